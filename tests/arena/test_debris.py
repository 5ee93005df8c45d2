"""Debris pushes the ship that is left."""

import numpy as np

from arena.maps.reader import parse_map
from arena.maps.world import build_world
from arena.physics.ships import spawn
from arena.physics.state import Duel
from arena.physics.step import step

MAP = """gravity: 0
playerStartsShielded: no
mapWidth: 20
mapHeight: 13
mapData: \\multiline: END
{open}{divided}x     _  {wall}  _      x
{divided}{open}END"""


def speeds_after_a_crash(wall):
    """The first push on a ship at rest, after the other crashes to its left, for many seeds."""
    divided = f"x        {wall}         x\n" * 5
    world = build_world(parse_map(MAP.format(open="x" * 20 + "\n", divided=divided, wall=wall)))
    speeds = []
    for seed in range(30):
        duel = Duel.new()
        duel.rng.state, duel.fixed_bases, duel.has_debris = seed, True, True
        for side in range(2):
            duel.ships[side].home = side
            spawn(duel, world, side, world.initial_fuel)
        duel.ships[0].vx = -6
        for _ in range(70):
            step(duel, world)
            if duel.ships[1].vx:
                break
        assert not duel.ships[0].alive
        speeds.append((duel.ships[1].vx, duel.ships[1].vy))
    return np.array(speeds)


def test_debris_pushes_away_from_the_explosion():
    pushes = speeds_after_a_crash(" ")[:, 0]
    assert pushes.min() >= 0
    assert pushes.mean() > 1


def test_a_wall_stops_debris():
    assert not speeds_after_a_crash("x").any()
