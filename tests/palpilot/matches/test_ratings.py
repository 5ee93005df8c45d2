import math
from itertools import combinations

import numpy as np
import pytest

from palpilot.matches.standings import AVERAGE, POINTS, rate

WIN, DRAW, LOSS = ((0, 1), (1, 0)), ((0, 2), (1, 2)), ((0, -math.inf), (1, -3))


def test_ten_wins_to_one_are_400_points():
    first, second = rate(2, [WIN] * 1000 + [LOSS] * 100)
    assert (first.mean, second.mean) == pytest.approx((1700, 1300), abs=1)


def test_two_draws_count_as_a_win_and_a_loss():
    drawn, split = rate(2, [WIN] * 5 + [DRAW] * 2), rate(2, [WIN] * 6 + [LOSS])
    assert drawn[0].mean == pytest.approx(split[0].mean)


def test_a_game_that_both_forfeit_is_no_draw():
    won, forfeited = ((0, 0), (1, -math.inf)), ((0, -math.inf), (1, -math.inf))
    assert rate(2, [won] * 3 + [forfeited] * 20) == rate(2, [((0, 1), (1, 0))] * 3)
    assert [rating.mean for rating in rate(2, [forfeited])] == [AVERAGE, AVERAGE]


def test_winning_every_game_shows_little_if_they_are_few():
    (few, _), (many, _) = rate(2, [WIN] * 2), rate(2, [WIN] * 200)
    assert few.low < AVERAGE < few.mean < many.low < many.mean < many.high < 4000


def games_in_pairs(rng, strength, trials):
    return [
        ((a, float(won)), (b, 0.5))
        for a, b in combinations(range(len(strength)), 2)
        for won in rng.logistic(size=trials) < strength[a] - strength[b]
    ]


def games_all_at_once(rng, strength, trials):
    """With this noise, each pair in a game follows the model."""
    return [tuple(enumerate(strength + rng.gumbel(size=len(strength)))) for _ in range(trials)]


@pytest.mark.parametrize(
    ("play", "entrants", "trials"),
    [
        (games_in_pairs, 2, 10),
        (games_in_pairs, 5, 20),
        (games_in_pairs, 30, 2),
        (games_all_at_once, 12, 4),
        (games_all_at_once, 8, 20),
    ],
)
def test_the_intervals_hold_the_true_ratings_95_times_in_100(play, entrants, trials):
    rng, covered = np.random.default_rng(0), []
    for _ in range(1200 // entrants):
        strength = rng.normal(0, 1, entrants)
        ratings = rate(entrants, play(rng, strength, trials))
        true = AVERAGE + POINTS * (strength - strength.mean())
        covered += [found.low < x < found.high for found, x in zip(ratings, true, strict=True)]
    assert 0.935 < np.mean(covered) < 0.98


def test_six_wins_in_six_show_the_better_entrant_and_draws_narrow_an_interval():
    winner, loser = rate(2, [WIN] * 6)
    assert winner.low > loser.high
    assert rate(2, [WIN, LOSS] * 25 + [DRAW] * 50)[0].high < rate(2, [WIN, LOSS] * 50)[0].high
