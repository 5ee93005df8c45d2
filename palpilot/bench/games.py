"""Probes of the arena itself: maps and senses, crowds, networks and tournaments.

Maps that the benchmark makes for itself, all with the physics of `box`.

The speed of a libpyAI bot, counting the CPU time of its process and of the game's.
"""

import math
import re
import shutil
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
from numpy.typing import NDArray

from arena.game.conditions import Conditions, Rules
from arena.game.setups import Lineup, Setup
from arena.game.trials import play, play_lineup
from arena.maps.reader import BUILT_IN, parse_map
from arena.pilots.loading import load_pilot
from arena.units import FPS
from palpilot import api
from palpilot.jobs.pool import cpu_seconds
from palpilot.tasks.xpilot.imitation import load_teacher, start_weights

_BOX_INSIDE = 30  # blocks a side
_BASE_SPACING = 8


def rapid_fire() -> str:
    """`box`, with a shot every other frame."""
    return re.sub(r"(?i)(fireRepeatRate\s*:\s*)\d+", r"\g<1>2", BUILT_IN["box"].read_text())


def field(ships: int) -> str:
    """An open square that gives each of so many ships as much room as `box` gives one of two."""
    return _as_text(_walled_square(round(_BOX_INSIDE * math.sqrt(ships / 2)) + 2))


def maze() -> str:
    """A square of 128 blocks a side, strewn with 260 short walls."""
    grid, rng = _walled_square(128), np.random.default_rng(0)
    for _ in range(260):
        (row, column), length = rng.integers(1, len(grid) - 1, 2), rng.integers(2, 9)
        (grid if rng.random() < 0.5 else grid.T)[row, column : column + length] = "x"
    return _as_text(grid)


def _walled_square(side: int) -> NDArray[np.str_]:
    return np.pad(np.full((side - 2, side - 2), " "), 1, constant_values="x")


def _as_text(grid: NDArray[np.str_]) -> str:
    """With bases at even spaces, wherever no wall is near."""
    places = range(4, len(grid) - 3, _BASE_SPACING)
    for row in places:
        for column in places:
            if (grid[row - 2 : row + 3, column - 2 : column + 3] == " ").all():
                grid[row, column] = "_"
    options = re.split(r"(?i)mapData", BUILT_IN["box"].read_text())[0]
    options = re.sub(r"(?i)(map(Width|Height)\s*:\s*)\d+", rf"\g<1>{len(grid)}", options)
    return "\n".join([options + r"mapData: \multiline: END", *map("".join, grid), "END\n"])


Figures = dict[str, float]

CROWDS = 2, 12, 120
NET_SIZES = 16, 64, 256
_TURNS = 5


def variants(seconds: float, other_map: str) -> Figures:
    with TemporaryDirectory() as folder:
        copy = str(shutil.copy(load_pilot("expert").source, Path(folder, "copy.py")))
        lineups = {
            "box": _against_sel(),
            "with live senses": _against_sel(senses="client"),
            "with live senses and a shot every other frame": _against_sel(
                map_text=rapid_fire(), senses="client"
            ),
            f"on {other_map}": _against_sel(map=other_map),
            "on a walled map of 128 by 128": _against_sel(map_text=maze()),
            "with expert as a user's file": _against_sel(copy),
        }
        return _rates(lineups, seconds)


def crowds(seconds: float, senses: str) -> Figures:
    """Two equal teams. All play for the whole time, so that every frame has as many ships."""
    lineups = {}
    for ships in CROWDS:
        sides: dict[str, Any] = {"ships": ships // 2, "enemies": ships // 2, "senses": senses}
        lineup = _against_sel(map_text=field(ships), **sides)
        untimed = tuple(replace(ship, timed=False) for ship in lineup.ships)
        lineups[str(ships)] = replace(lineup, ships=untimed)
    return _rates(lineups, seconds)


def networks(seconds: float) -> Figures:
    """With the weights that a run starts from, since a ship that is dead costs nothing."""
    lineups, conditions = {"expert": _against_sel(senses="client")}, Conditions(senses="client")
    for pilot in (load_pilot(f"net{hidden}") for hidden in NET_SIZES):
        weights = start_weights(pilot, load_teacher(None), conditions, np.random.default_rng(0))
        lineups[pilot.name] = Setup(pilot, conditions, Rules()).lineup(weights)
    return _rates(lineups, seconds)


def tournament(trials: int) -> Figures:
    pilots = "expert", "sel", "robot", "rules", "idle"
    api.tournament(*pilots, trials=2, threads=1)
    before = cpu_seconds()
    api.tournament(*pilots, trials=trials, threads=1)
    games = trials * len(pilots) * (len(pilots) - 1) // 2
    return {"games_per_cpu_second": games / (cpu_seconds() - before)}


def whole_trials(count: int, threads: int) -> Figures:
    lineup = _against_sel()
    play_lineup(replace(lineup, rules=Rules(frames=1)), np.arange(1))
    wall, cpu = time.perf_counter(), time.process_time()
    measures = play_lineup(lineup, np.arange(count), threads)
    wall, cpu = time.perf_counter() - wall, time.process_time() - cpu
    frames, fitness = measures["frames"][:, 0].sum(), measures["fitness"][:, 0]
    return {
        "per_second": frames / wall,
        "per_cpu_second": frames / cpu,
        "both_alive": measures["frames_both_alive"][:, 0].sum() / frames,
        "first_fitness": fitness[0],
        "total_fitness": fitness.sum(),
    }


def _against_sel(name: str = "expert", map_text: str = "", **conditions: object) -> Lineup:
    pilot, game_map = load_pilot(name), parse_map(map_text) if map_text else None
    setup = Setup(pilot, Conditions.model_validate(conditions), Rules(), game_map=game_map)
    return setup.lineup(pilot.genes.defaults)


def _rates(lineups: Mapping[str, Lineup], seconds: float) -> Figures:
    """Frames a CPU-second. The cases take turns, so that a busy moment slows them alike."""
    rates: dict[str, list[float]] = {name: [] for name in lineups}
    trials = dict.fromkeys(lineups, 1)
    for turn in range(-2, _TURNS):  # the first compiles, and the second finds how many to play
        for name, lineup in lineups.items():
            before = time.process_time()
            seeds = np.arange(trials[name]) + (turn + 2) * 2**32
            frames = play_lineup(lineup, seeds)["frames"].max(axis=1).sum()
            spent = time.process_time() - before
            rates[name].append(frames / spent)
            trials[name] = max(1, round(trials[name] * seconds / _TURNS / spent))
    return {name: float(np.median(it[-_TURNS:])) for name, it in rates.items()}


_BOT = """
import libpyAI as ai
def loop():
    heading = int(ai.selfHeadingDeg())
    room = [ai.wallFeeler(500, heading + step * 360 // {feelers}) for step in range({feelers})]
    ai.thrust(room[0] > 200 and ai.selfSpeed() < 4 or 0 < ai.shotAlert(0) < 60)
    ai.turnLeft(room[0] < 200)
    ai.turnToDeg(ai.aimdir(0))
    ai.fireShot()
ai.start(loop)
"""


def bot(feelers: int, games: int) -> dict[str, float]:
    """Sel against a bot that casts this many feelers in every frame."""
    sel = load_pilot("sel")
    with _bot_file(feelers) as file:
        setup = Setup(sel, Conditions(opponent=file), Rules())
        values = np.tile(sel.genes.defaults, (games, 1))
        play(setup, values[:1], np.arange(1))
        before = cpu_seconds()
        frames = play(setup, values, np.arange(games))["frames"].sum()
        return {"times_real_time": frames / FPS / (cpu_seconds() - before)}


def bot_duel(trials: int, threads: int) -> dict[str, float]:
    """By the clock, with the start of any other processes."""
    with _bot_file(feelers=8) as file:
        api.duel("sel", file, 2, trial_seconds=1)
        started = time.perf_counter()
        score = api.duel("sel", file, trials, threads=threads)
        return {"seconds": time.perf_counter() - started, "fitness": score.fitness.mean}


@contextmanager
def _bot_file(feelers: int) -> Iterator[str]:
    with TemporaryDirectory() as folder:
        (file := Path(folder, "bot.py")).write_text(_BOT.format(feelers=feelers))
        yield str(file)
