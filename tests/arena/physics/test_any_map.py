"""On any accepted map, kernels stay within their tables, and every frame ends.

Maps, options and conditions are drawn from their whole ranges, and often from the ends of those.
Compiled games are checked after each frame; interpreted ones at each reading of a table.
"""

import os
import random
import subprocess
import sys

import numpy as np
import pytest

from arena.game.conditions import Conditions, Rules
from arena.game.games import Games
from arena.game.setups import Setup
from arena.jit.pointers import address_of, records_at
from arena.maps import world as worlds
from arena.maps.options import Gravity, Physics
from arena.maps.reader import parse_map
from arena.physics import fates
from arena.physics.state import Shot, shots_of
from arena.physics.walls import MAX_SPEED
from arena.pilots.loading import observing_pilot
from arena.units import BLOCK, HEADINGS
from tests.arena.physics.games import Game, map_text
from tests.processes import PATIENCE

BLOCKS = ["x", "xqwas", "@()", "rdfc", "+-><imjk", "z#", "xqwas@()rdfc+-z#"]
TURNS = [0, 7, -15, 1e308, -1e308]


def any_value(rng, field):
    if field.annotation is bool:
        return rng.choice(["yes", "no"])
    if field.annotation not in (int, float):
        return f"{rng.choice([-(10**30), 0, 3])},{rng.choice([10**30, 0, 3])}"
    low, high = (
        next((getattr(limit, side) for limit in field.metadata if hasattr(limit, side)), clamped)
        for side, clamped in (("ge", 0), ("le", 10**7))
    )
    share = rng.choice([0, 1, rng.random(), 10 ** rng.uniform(-8, 0)])
    return field.annotation(low + (high - low) * share)


def any_map(rng, ships):
    columns, rows = rng.choice([1, 2, 5, 18, 40]), rng.choice([1, 2, 5, 12, 40])
    columns = max(columns, -(-ships // rows))
    kinds, density = rng.choice(BLOCKS), rng.choice([0, 0.03, 0.3, 1])
    cells = [rng.choice(kinds) if rng.random() < density else " " for _ in range(columns * rows)]
    for place in rng.sample(range(len(cells)), ships):
        cells[place] = "_"
    changed = rng.choice([0.1, 0.5, 1])
    options = {
        field.alias: any_value(rng, field)
        for field in (Physics.model_fields | Gravity.model_fields).values()
        if rng.random() < changed
    }
    lines = ["".join(cells[first : first + columns]) for first in range(0, len(cells), columns)]
    return parse_map(map_text(lines, extraBorder=rng.choice(["yes", "no", "no"]), **options))


def any_games(rng, count):
    """Our ships take random actions, and the enemies are pilots that use the senses."""
    ships, enemies = rng.choice([(1, 1), (1, 1), (2, 3)])
    handicaps = {"lag": rng.choice([0, 32]), "jitter": rng.choice([0, 15])}
    handicaps |= {"shot_speed": rng.choice([None, 1, 1000]), "turn_limit": rng.choice([15, 180])}
    conditions = Conditions(
        ships=ships,
        enemies=enemies,
        opponent=rng.choice(["sel", "expert", "ace"]),
        senses=rng.choice(["exact", "client"]),
        lives=rng.choice([0, 0, 1]),
        enemy=handicaps,
        **handicaps,
    )
    pilot = observing_pilot()
    setup = Setup(pilot, conditions, Rules(frames=10**6), game_map=any_map(rng, ships + enemies))
    games = Games(setup.lineup(pilot.genes.defaults), count)
    games.reset(slice(None), range(count))
    return games


def check(games, game):
    world, state, ships = games.lineup.world, games.state(game), games.ships(game)
    assert 0 <= state.shot_count <= state.shot_capacity
    assert 0 <= state.piece_count <= state.piece_capacity
    groups = records_at(
        Shot.group, address_of(state) + state.pieces_start, state.piece_count // 8 + 1
    )
    pieces = {axis: groups[axis].flat[: state.piece_count] for axis in "xy"}
    for things in ships, shots_of(state, "x", "y"), pieces:
        assert ((things["x"] >= 0) & (things["x"] < world.width)).all()
        assert ((things["y"] >= 0) & (things["y"] < world.height)).all()
    assert np.isfinite(ships["vx"] + ships["vy"]).all()


def play(first_seed, maps, count, steps, frames_a_step):
    for seed in range(first_seed, first_seed + maps):
        print("seed", seed, flush=True)
        rng = random.Random(seed)
        games = any_games(rng, count)
        for _ in range(steps):
            keys = (rng.random() < odds for odds in (0.5, 0.8, 0.2, 0.5))
            games.actions[:] = (rng.choice(TURNS), *keys)
            for game in range(count):  # as a recoil or a hit may, if seldom
                pushed = games.ships(game)[rng.randrange(2)]
                pushed.vx, pushed.vy = (
                    rng.choice([-1, 1]) * 10 ** rng.uniform(-2, 3) for _ in "xy"
                )
            games.step(frames_a_step)
            for game in range(count):
                check(games, game)


def check_each_reading():
    """NumPy checks the other tables, but that of the blocks is as long as the largest map needs."""
    unchecked = worlds.block_at

    def block_at(world, x, y):
        assert worlds.on_map(world, x, y)
        return unchecked(world, x, y)

    for name, module in list(sys.modules.items()):
        if name.startswith("arena.") and vars(module).get("block_at") is unchecked:
            module.block_at = block_at


def play_apart(*arguments, **variables):
    """In another process, since a fault would end it or hang it."""
    command = [sys.executable, "-m", __name__, *map(str, arguments)]
    done = subprocess.run(
        command, env=os.environ | variables, timeout=PATIENCE, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout[-20:] + done.stderr


def test_all_that_flies_stays_on_the_map():
    play_apart(0, 60, 8, 12, 40)


@pytest.mark.slow
def test_no_table_is_read_beyond_its_bounds():
    play_apart(1000, 8, 1, 20, 1, NUMBA_DISABLE_JIT="1")


def test_a_ship_that_falls_hard_on_an_open_rim_stays_on_the_map():
    game, rng = Game([" " * 18] * 11 + ["_".center(18)], teams=[0]), random.Random(0)
    for _ in range(3000):
        ship = game.start().ships[0]
        ship.x, ship.y = rng.randrange(2 * BLOCK, 16 * BLOCK), rng.randrange(BLOCK // 2, BLOCK)
        ship.fine_heading = ship.heading = rng.randrange(HEADINGS)
        ship.vx, ship.vy = rng.uniform(-0.2, 0.2), rng.uniform(-200, -20)
        game.play()
        assert ship.y >= 0


@pytest.mark.parametrize(("speed", "lives"), [(MAX_SPEED, True), (MAX_SPEED + 1, False)])
def test_a_ship_beyond_the_speed_limit_is_lost(speed, lives):
    game = Game(["_  "], teams=[0], edgeWrap="yes").start()
    game.ships["vy"] = speed
    game.play()
    assert (game.ships["alive"][0], game.ships["fate"][0] == fates.CRASHED_FAST) == (
        lives,
        not lives,
    )


if __name__ == "__main__":
    if os.environ.get("NUMBA_DISABLE_JIT"):
        check_each_reading()
    with np.errstate(all="ignore"):  # the generator's words wrap, as they should
        play(*map(int, sys.argv[1:]))
