"""Debris, with a duel's own search for hits and with the general one."""

import numpy as np
import pytest

from arena.physics import fates
from tests.arena.physics.games import Game, walled


@pytest.fixture(params=[{}, {"shotsWallBounce": "yes"}], ids=["duel", "general"])
def after_a_crash(request):
    def second_ships(wall=" ", fuel=256_000, teams=(0, 1), linger=0, **options):
        """A ship at rest when it is first pushed, after the other crashes to its left."""
        empty = [f"        {wall}         "] * 5
        rows = walled(*empty, f"     _  {wall}  _      ", *empty)
        game, ships = Game(rows, teams, **request.param, **options), []
        for seed in range(30):
            game.start(seed)
            game.ships[0].vx, game.ships[1].fuel = -6, fuel
            while game.state.frame < 70 and not game.ships[1].vx:
                game.play()
            assert not game.ships[0].alive
            while game.state.frame < linger and game.ships[1].alive:
                game.play()
            ships.append(game.ships[1].copy())
        return np.array(ships, game.ships.dtype)

    return second_ships


def test_debris_pushes_away_from_the_explosion(after_a_crash):
    ships = after_a_crash()
    assert ships["alive"].all()
    assert ships["vx"].min() >= 0
    assert ships["vx"].mean() > 1


def test_a_wall_stops_debris(after_a_crash):
    assert not after_a_crash("x")["vx"].any()


def test_an_allys_debris_passes_through(after_a_crash):
    assert not after_a_crash(teams=(0, 0))["vx"].any()


def test_debris_kills_a_ship_that_it_leaves_without_fuel(after_a_crash):
    ships = after_a_crash(fuel=10)
    pushed = ships[ships["vx"] != 0]
    assert len(pushed) > 15
    assert set(pushed[["fate", "killer"]].tolist()) == {(fates.HIT_BY_DEBRIS, 0)}


def test_wreckage_kills_where_the_map_says_so(after_a_crash):
    deadly = {"wreckageCollisionMayKill": "yes", "linger": 50}
    assert fates.HIT_BY_DEBRIS in after_a_crash(**deadly)["fate"]
    assert fates.HIT_BY_DEBRIS not in after_a_crash(**deadly, useWreckage="no")["fate"]
