import weakref

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from arena import units
from arena.game.conditions import Conditions, Rules
from arena.game.games import Games
from arena.game.setups import Setup
from arena.game.trials import play
from arena.physics.hull import _HULL_X as HULL_X
from arena.physics.hull import _HULL_Y as HULL_Y
from arena.physics.state import shots_of
from arena.pilots.loading import load_flyer, load_pilot
from protocol.genomes import BitGenome
from tests.arena.scenes import watch

EXPERT = load_pilot("expert")
CHROMOSOMES = np.random.default_rng(0).integers(2, size=(24, 132), dtype=np.uint8)
VALUES, SEEDS = BitGenome(EXPERT.genes).decode(CHROMOSOMES), np.arange(24)


def measures(name="sel", rules=None, **conditions):
    pilot, values = load_flyer(name)
    setup = Setup(pilot, Conditions(**conditions), rules or Rules())
    return play(setup, np.tile(values, (len(SEEDS), 1)), SEEDS)


def test_a_game_that_waits_for_the_next_batch_keeps_none_of_the_last():
    play(Setup(EXPERT, Conditions(), Rules(frames=9)), VALUES, SEEDS)  # compiling leaves garbage
    values = VALUES.copy()
    kept = weakref.ref(values)
    play(Setup(EXPERT, Conditions(), Rules(frames=10)), values, SEEDS)
    del values
    assert kept() is None


def test_two_idle_ships_live_the_whole_two_minutes():
    assert set(measures("idle", opponent="idle")["fitness"]) == {1920}


def test_fitness_and_the_clock_are_the_papers():
    got = measures()
    assert got["kills"].sum() > 0 < got["deaths"].sum()
    assert np.array_equal(got["fitness"], got["frames_alive"] + 1000 * got["kills"])
    spent = got["frames"] + 320 * got["deaths"]
    assert ((spent >= 1920) & (spent < 1920 + 320)).all()
    assert (got["kills"] + got["collisions"] <= got["enemy_deaths"]).all()


def test_survival_is_one_life_squared():
    got = measures("idle", Rules(fitness="survival", frames=5000))
    assert got["deaths"].max() == 1
    assert np.array_equal(got["fitness"], (got["frames"] - got["deaths"]) ** 2)


def test_a_trial_depends_on_neither_threads_nor_order_nor_pace():
    conditions = Conditions(map="pinwheel", senses="client", lag=1, jitter=2, drop=0.1)
    setup = Setup(EXPERT, conditions, Rules())
    alone = play(setup, VALUES, SEEDS)["fitness"]
    assert len(set(alone)) > 12
    assert np.array_equal(play(setup, VALUES, SEEDS, threads=5)["fitness"], alone)
    assert np.array_equal(play(setup, VALUES[::-1], SEEDS[::-1])["fitness"][::-1], alone)
    games = Games(setup.lineup(VALUES), len(SEEDS))
    games.genes(0)[:] = VALUES
    games.reset(range(len(SEEDS)), SEEDS)
    for _ in range(1920):
        games.step()
    assert np.array_equal(games.measures()["fitness"][:, 0], alone)


@pytest.mark.parametrize(
    ("conditions", "measure", "expected"),
    [
        ({}, "lag", 0),
        ({"lag": 3}, "lag", 3),
        ({"lag": 2, "jitter": 2}, "lag", 4),
        ({"every": 2}, "seen", 0.5),
        ({"drop": 0.25}, "seen", 0.75),
        ({}, "sharpest_turn", 5),
        ({"turn_limit": 6}, "sharpest_turn", 2),
        ({"power": 25}, "thrust_gain", 25 / 25),
        ({"shot_speed": 14}, "shot_speed", 14),
        ({"senses": "client"}, "whole_speed", 1),
    ],
)
def test_each_condition_shows_in_a_flight(conditions, measure, expected):
    pilot, values = load_flyer("sel")
    setup = Setup(pilot, Conditions(**conditions), Rules(frames=100_000))
    ship, senses, seen = watch(setup, values, 1000)
    alive, flew_on = ship["alive"], ship["alive"][1:] & ship["alive"][:-1]
    gains = abs(np.diff(ship["vx"] + 1j * ship["vy"]))[flew_on & ship["controls"]["thrust"][1:]]
    found = {
        "lag": senses["lag"].max(),
        "seen": seen[alive].mean(),
        "sharpest_turn": abs((np.diff(ship["heading"]) + 64) % 128 - 64)[flew_on].max(),
        "thrust_gain": np.median(gains),
        "shot_speed": ship["shot_speed"].max(),
        "whole_speed": (senses["vx"] % 1 == 0).mean(),
    }
    assert found[measure] == pytest.approx(expected, rel=0.1)


@pytest.fixture(scope="module")
def open_map(tmp_path_factory):
    path = tmp_path_factory.mktemp("maps") / "open.xp"
    options = "gravity: 0\nplayerStartsShielded: no\nmapWidth: 9\nmapHeight: 6\n"
    limits = "maxUnshieldedBounceSpeed: 100\nmaxUnshieldedBounceAngle: 180\nfireRepeat: 9\n"
    path.write_text(f"{options}{limits}mapData: \\multiline: END\n_   s\n\n  qw x\n  as\n\n   _")
    return str(path)


@settings(max_examples=25)
@given(seed=st.integers(0, 2**63 - 1), walled=st.booleans())
def test_ships_and_shots_stay_out_of_walls_and_on_the_map(open_map, seed, walled):
    setup = Setup(EXPERT, Conditions(map="pinwheel" if walled else open_map), Rules())
    world, games = setup.world, Games(setup.lineup(VALUES[seed % len(VALUES)]), 1)
    games.reset(0, seed)
    for _ in range(60):
        games.step(7)
        assert games.ships(0)["shots_in_flight"].sum() == len(shots_of(games.state(0)))
        points = [(shot.x, shot.y) for shot in shots_of(games.state(0))]
        for ship in games.ships(
            0
        ):  # only its hull points collide, so a corner may reach its centre
            points += zip(ship.x + HULL_X[ship.heading], ship.y + HULL_Y[ship.heading], strict=True)
        for x, y in points:
            column, row = x // units.BLOCK, y // units.BLOCK
            assert 0 <= column < world.columns
            assert 0 <= row < world.rows
            on_edge = x % units.BLOCK == 0 or y % units.BLOCK == 0
            assert world.blocks[row * world.columns + column].solid != units.WALL or on_edge
