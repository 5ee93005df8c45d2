import numpy as np
import pytest

from arena.game.conditions import Conditions, Rules
from arena.game.setups import Setup
from arena.game.trials import play
from arena.pilots.loading import load_pilot
from tests.arena.scenes import watch


def totals(opponent):
    setup = Setup(load_pilot("robot"), Conditions(opponent=opponent), Rules(frames=100_000))
    measures = play(setup, np.zeros((20, 0)), np.arange(20))
    return {name: column.mean() for name, column in measures.items()}


def test_two_robots_die_much_as_the_servers_do():
    """The server's: a life of 149 frames at speed 6.4; 23% end in collisions and 11% on walls."""
    flown = totals("robot")
    assert 149 / 2 < flown["frames_alive"] / flown["deaths"] < 149 * 2
    setup = Setup(load_pilot("robot"), Conditions(opponent="robot"), Rules(frames=100_000))
    _, senses, seen = watch(setup, np.zeros(0), 5000)
    assert senses["speed"][seen].mean() == pytest.approx(6.4, abs=1)
    assert flown["collisions"] / flown["deaths"] == pytest.approx(0.23, abs=0.08)
    assert flown["wall_deaths"] / flown["deaths"] == pytest.approx(0.11, abs=0.05)


def test_it_shoots_down_a_ship_that_does_nothing():
    flown = totals("idle")
    assert flown["kills"] > 3 * flown["deaths"]
