"""The shortcuts give just what plain feelers do, on maps of every kind."""

import numpy as np
import pytest

from arena.jit.compiling import entry_kernel
from arena.jit.pointers import address_of
from arena.maps.reader import parse_map
from arena.maps.world import build_world, is_open
from arena.senses.detours import load_fans, wall_feelers, way_round
from arena.senses.queries import (
    Senses,
    enemy_bearing,
    enemy_distance,
    is_clear_ahead,
    track,
    wall_feeler,
    wall_hides_enemy,
)
from arena.units import BLOCK, BLOCK_PIXELS
from tests.arena.physics.games import map_text

MAPS = {  # rows, columns, share of walls, the rim
    "sparse": (150, 150, 0.004, "walled"),
    "dense": (40, 40, 0.15, "walled"),
    "long": (12, 300, 0.01, "walled"),
    "open rim": (90, 50, 0.01, "open"),
    "wrapped": (70, 45, 0.01, "wrapped"),
    "small and wrapped": (9, 14, 0.03, "wrapped"),
}


@pytest.fixture(params=MAPS)
def scene(request):
    """Senses on a random map, which of its blocks are solid, and a generator."""
    rows, columns, share, rim = MAPS[request.param]
    rng = np.random.default_rng(rows)
    grid = np.where(
        rng.random((rows, columns)) < share, rng.choice(list("xxxwqsa"), (rows, columns)), " "
    )
    if rim == "walled":
        grid[[0, -1]] = grid[:, [0, -1]] = "x"
    grid[3, 3:5] = "_"
    game_map = parse_map(
        map_text(list(map("".join, grid)), edgeWrap=rim == "wrapped", edgeBounce=True)
    )
    world, senses = build_world(game_map), Senses.new()
    senses.world_address, senses.enemy_on_radar = address_of(world), True
    load_fans(world)
    return senses, world, game_map.shapes != 0, rng


def places(solid, rng, count):
    """Half are at the centres of blocks, from where diagonals pass through corners."""
    pixels = rng.integers(0, np.array(solid.shape[::-1]) * BLOCK_PIXELS, (count, 2))
    pixels[::2] = pixels[::2] // BLOCK_PIXELS * BLOCK_PIXELS + BLOCK_PIXELS // 2
    return pixels.astype(float)


@entry_kernel
def count_detours(senses, cases):
    """How many differ from those found with one feeler after another, and how many there are."""
    wrong = hidden = 0
    for case in range(len(cases)):
        senses.x, senses.y = cases[case, 0], cases[case, 1]
        senses.enemy_dx, senses.enemy_dy, step = cases[case, 2], cases[case, 3], cases[case, 4]
        bearing, distance = enemy_bearing(senses), enemy_distance(senses)
        best, longest, offset = bearing, -1.0, 0.0
        while abs(offset) <= 90 and longest < distance:
            reach = wall_feeler(senses, distance, bearing + offset)
            if reach > longest:
                best, longest = bearing + offset, reach
            offset = -offset if offset > 0 else step - offset
        direction = way_round(senses, step)
        is_hidden = direction is not None
        wrong += is_hidden != wall_hides_enemy(senses) or (is_hidden and direction != best)
        hidden += is_hidden
    return wrong, hidden


def test_a_detour_is_the_one_that_single_feelers_find(scene):
    senses, _, solid, rng = scene
    count = 100_000
    enemies = rng.normal(size=(count, 2)) * rng.choice([200, 1000, 5000], (count, 1))
    enemies[::4] = enemies[::4, :1] * rng.choice([-1, 0, 1], (count // 4, 2))
    steps = rng.choice([2, 5.625, 11.25, 12, 15, 45, 65], count)
    wrong, hidden = count_detours(
        senses, np.column_stack([places(solid, rng, count), enemies, steps])
    )
    assert wrong == 0
    assert hidden > count / 20


@entry_kernel
def count_unlike(senses, cases):
    wrong = 0
    for case in range(len(cases)):
        senses.x, senses.y = cases[case, 0], cases[case, 1]
        length, first = cases[case, 2], cases[case, 3]
        angles = first, first + 45, first + 90, first + 0.4, first - 101, first + 180, -first
        wall_feelers(senses, length, angles)
        for ray, angle in enumerate(angles):
            wrong += senses.fan.reach[ray] != wall_feeler(senses, length, angle)
    return wrong


def test_feelers_cast_together_are_as_long_as_single_ones(scene):
    senses, _, solid, rng = scene
    count = 200_000
    lengths = rng.uniform(0, 1, count) * rng.choice([600, 4000, np.inf], count, p=[0.5, 0.49, 0.01])
    angles = np.where(rng.random(count) < 0.2, 0, rng.uniform(-360, 360, count))
    assert count_unlike(senses, np.column_stack([places(solid, rng, count), lengths, angles])) == 0


@entry_kernel
def count_clear(senses, cases):
    wrong = clear = 0
    for case in range(len(cases)):
        senses.x, senses.y, senses.vx, senses.vy = (
            cases[case, 0],
            cases[case, 1],
            cases[case, 2],
            cases[case, 3],
        )
        senses.speed, length, spread = (
            np.hypot(senses.vx, senses.vy),
            cases[case, 4],
            cases[case, 5],
        )
        if is_clear_ahead(senses, length / senses.speed, spread):
            clear += 1
            for side in (-spread, spread):
                wrong += wall_feeler(senses, 600.0, track(senses) + side) < length
    return wrong, clear


def test_no_feeler_meets_a_wall_where_the_way_is_called_clear(scene):
    senses, _, solid, rng = scene
    count = 100_000
    rest = rng.normal(0, 5, (count, 2)), rng.uniform(0, 500, count), rng.uniform(0, 63, count)
    wrong, clear = count_clear(senses, np.column_stack([places(solid, rng, count), *rest]))
    assert wrong == 0
    assert clear > count / 50


def test_a_box_is_open_when_no_block_under_it_is_solid(scene):
    _, world, solid, rng = scene
    for _ in range(500):
        left, bottom = rng.integers(0, [world.width, world.height])
        right, top = np.array([left, bottom]) + rng.integers(0, rng.choice([2, 15]) * BLOCK, 2)
        under = solid[bottom // BLOCK : top // BLOCK + 1, left // BLOCK : right // BLOCK + 1]
        on_map = right < world.width and top < world.height
        assert is_open(world, left, bottom, right, top) == (on_map and not under.any())
