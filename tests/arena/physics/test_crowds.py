"""Games of any size: their bases, their state, and the index that finds their hits."""

import numpy as np
import pytest

from arena.physics import fates, state
from protocol.plumbing.errors import InputError
from tests.arena.physics.games import Game, walled

FIELD = ["_   " * 16, *["    " * 16] * 3] * 8  # 128 bases
TEAM_BASES = walled("2 2 2 5 5 _")


def fly_at_random(game, frames):
    """Each frame's ships, under controls that are the same for every game of that size."""
    rng, controls = np.random.default_rng(0), game.ships["controls"]
    for _ in range(frames):
        controls["thrust"], controls["fire"] = rng.random((2, len(controls))) < 0.4
        controls["pointer"] = rng.integers(-9, 10, len(controls))
        game.play()
        yield game.ships


@pytest.mark.parametrize("wraps", ["yes", "no"])
def test_the_index_finds_every_hit_that_testing_all_pairs_finds(wraps):
    games = [Game(FIELD, range(128), state.AT_RANDOM, edgeWrap=wraps) for _ in range(2)]
    assert games[0].state.strip_bits == 12
    games[1].state.strip_bits = 30  # one strip, which every ship is in
    victims = set()
    flights = (fly_at_random(game.start(), 80) for game in games)
    for indexed, all_pairs in zip(*flights, strict=True):
        assert indexed.tobytes() == all_pairs.tobytes()
        victims |= set(np.flatnonzero(indexed["fate"] == fates.SHOT))
    assert len(victims) > 50


def test_a_duels_own_search_for_hits_agrees_with_the_general_one():
    games = [Game(walled(*["_     _"] * 6), respawn=state.AT_RANDOM) for _ in range(2)]
    games[1].state.is_duel = games[0].state.has_debris = games[1].state.has_debris = False
    columns, befallen = ["x", "y", "vx", "fate", "killer", "fuel"], set()
    for duel, general in zip(*(fly_at_random(game.start(), 3000) for game in games), strict=True):
        assert duel[columns].tolist() == general[columns].tolist()
        befallen |= set(duel["fate"])
    assert {fates.SHOT, fates.COLLIDED, fates.CRASHED_FAST} <= befallen


def test_each_death_is_counted_and_has_its_killer():
    game = Game(FIELD, [index % 4 for index in range(120)], state.AT_RANDOM, edgeWrap="yes").start()
    kills = 0
    for ships in fly_at_random(game, 200):
        assert game.state.death_count == np.count_nonzero(ships["fate"])
        killed = ships[np.isin(ships["fate"], (fates.SHOT, fates.COLLIDED))]
        assert (killed["killer"] >= 0).all()
        assert (ships["team"][killed["killer"]] != killed["team"]).all()
        assert len(set(ships["home"])) == 120
        assert ships["shots_in_flight"].sum() == game.state.shot_count
        kills += len(killed)
    assert kills > 100


@pytest.mark.parametrize(
    ("respawn", "first_homes", "homes_in_a_game"),
    [(state.AT_RANDOM, 3, 3), (state.AT_HOME, 3, 1), (state.AT_FIXED_BASES, 1, 1)],
)
def test_ships_respawn_on_the_bases_of_their_team(respawn, first_homes, homes_in_a_game):
    game = Game(TEAM_BASES, (2, 5), respawn, teamPlay="yes")
    firsts = {game.start(seed).ships[0].home for seed in range(30)}
    homes = set()
    for _ in range(30):
        game.ships[0].controls.self_destruct = True
        game.play()
        assert game.ships[0].fate == fates.SELF_DESTRUCTED
        game.play(game.world.respawn_frames)
        assert game.ships[0].born_at == game.state.frame
        homes.add(game.ships[0].home)
    assert (len(firsts), len(homes)) == (first_homes, homes_in_a_game)
    assert firsts | homes <= {0, 1, 2}


def test_teams_that_a_map_lacks_take_its_teams_in_order():
    game = Game(TEAM_BASES, (7, 8, 8), teamPlay="yes")
    assert game.ships["team"].tolist() == [0, 2, 2]


@pytest.mark.parametrize(
    ("teams", "cause"),
    [
        (range(4), "4 teams, but the map has bases for 3"),
        ((5, 5, 5), "3 ships of team 5 need a base each, but the map has 2"),
    ],
)
def test_a_game_that_does_not_fit_is_refused(teams, cause):
    with pytest.raises(InputError, match=cause):
        Game(TEAM_BASES, teams, teamPlay="yes")


def test_a_duels_state_is_small():
    assert Game(walled("_ _")).state.size < 32_000
