"""Ratings on the Elo scale, with 95% intervals.

The model is Bradley and Terry's (1952), fitted by `choix`: an entrant rated 400 points above
another wins ten games to its one. A draw is half a win each way. All games count alike, so the
order in which they were played changes nothing.

The intervals come from Rubin's Bayesian bootstrap (1981): the model is fitted again and again,
with each game given a random weight of mean 1. A game of many ships keeps one weight for all the
pairs in it, since their results are not independent. Each entrant also gets half a win and half a
loss, spread over its opponents and weighted in the same way (Jeffreys's prior). So one that won
every game has a finite rating, and an interval that admits that it might have lost.
"""

import math
from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import permutations

import numpy as np
from choix import ilsr_pairwise_dense
from numpy.typing import NDArray
from scipy.sparse import csr_array

from protocol.common.intervals import Estimate

AVERAGE = 1500
POINTS = 400 / math.log(10)  # for one unit of the model's log-odds
PRIOR_GAMES = 0.5
RESAMPLES = 400

Scores = tuple[tuple[int, float], ...]  # of one game: each entrant's number, with its score
Matrix = NDArray[np.float64]


def rate(entrants: int, games: Iterable[Scores]) -> list[Estimate]:
    alike = Counter(map(_as_places, games))
    counts, wins = np.array([*alike.values()], float), _wins(entrants, [*alike])
    prior = np.full((2, entrants), PRIOR_GAMES)
    best = _fit(wins @ counts, prior, np.zeros(entrants))
    rng = np.random.default_rng(0)
    # The sum of k random weights of mean 1 has the gamma distribution of shape k.
    samples = [_fit(wins @ rng.gamma(counts), rng.gamma(prior), best) for _ in range(RESAMPLES)]
    ends = np.quantile(samples, [0.025, 0.975], axis=0)
    return [Estimate(*row) for row in (AVERAGE + POINTS * np.vstack([best, ends])).T.tolist()]


def share_won(ours: float, theirs: float) -> float:
    return 0.5 if ours == theirs else float(ours > theirs)


def _as_places(game: Scores) -> Scores:
    """Only the order of the scores matters, so many games come to the same thing."""
    levels = sorted({score for _, score in game})
    return tuple(sorted((entrant, levels.index(score)) for entrant, score in game))


def _wins(entrants: int, games: Sequence[Scores]) -> csr_array:
    """A column for each game: its table of wins by [winner, loser], flattened."""
    cells = np.fromiter(
        (
            (first * entrants + second, column, share_won(ours, theirs))
            for column, game in enumerate(games)
            for (first, ours), (second, theirs) in permutations(game, 2)
            if ours >= theirs
        ),
        [("row", np.int32), ("column", np.int32), ("share", np.float64)],
    )
    return csr_array((cells["share"], (cells["row"], cells["column"])), (entrants**2, len(games)))


def _fit(flat_wins: Matrix, prior: Matrix, start: Matrix) -> Matrix:
    """Log-odds with a mean of 0. `prior` holds each entrant's added wins, then its losses."""
    entrants = len(start)
    # A cell gets a part of its row's wins and of its column's losses, hence the 2.
    added = np.add.outer(*prior) * (1 - np.eye(entrants)) / (2 * (entrants - 1))
    wins = flat_wins.reshape(entrants, entrants) + added
    fitted: Matrix = ilsr_pairwise_dense(
        wins, initial_params=start, max_iter=10_000, tol=1e-4 * entrants
    )
    return fitted
