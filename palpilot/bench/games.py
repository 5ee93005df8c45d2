"""The parts of the benchmark that play games: maps and senses, many ships, tournaments and bots.

The maps that it makes for itself all have the physics of `box`.
"""

import math
import shutil
import time
from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from itertools import product
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
from joblib import cpu_count

from arena.game.conditions import Conditions, Rules
from arena.game.setups import Lineup, Setup
from arena.game.trials import play, play_lineup
from arena.maps.blocks import Grid
from arena.maps.reader import Map, load_map
from arena.pilots.loading import load_pilot
from arena.units import FPS
from palpilot import api
from palpilot.bench.processes import afresh, cost_of, run_module
from palpilot.jobs.pool import cpu_seconds
from palpilot.matches.duels import LEAST_TRIALS_A_PROCESS
from palpilot.tasks.xpilot.imitation import load_teacher, start_weights
from protocol.champions import ChampionFile, write_champion

SECONDS = 1.0  # of CPU time for each rate
TRIALS = 4000
CLASS_SIZE = 40
NET_SIZES = 16, 64, 256
_TURNS = 5
_BOX_INSIDE = 30  # blocks a side
_BASE_SPACING = 8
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


def arena(other_map: str) -> None:
    usual = load_map("box")
    rapid = replace(usual, physics=usual.physics.model_copy(update={"fire_repeat": 2}))
    with TemporaryDirectory() as folder:
        lineups = {
            "box": _against_sel(),
            "with live senses": _against_sel(senses="client"),
            "with live senses and a shot every other frame": _against_sel(rapid, senses="client"),
            f"on {other_map}": _against_sel(map=other_map),
            "on a walled map of 128 by 128": _against_sel(_maze()),
            "with expert as a user's file": _against_sel(pilot=_copy_of_expert(folder)),
        }
        rates = _rates(lineups)
    box, cores = rates.pop("box"), cpu_count()
    print(f"expert against sel on box: {box / 1e6:.2f} million frames per CPU-second")
    for title, rate in rates.items():
        print(f"  {title}: {rate / 1e6:.2f} million, {rate / box:.2f} of box")
    one, many = (whole_trials(TRIALS, threads) for threads in (1, cores))
    print(f"  both ships are alive in {one['both_alive']:.0%} of the frames")
    gain, agree = many["per_second"] / one["per_second"], _agree(one["total"], many["total"])
    print(f"  on {cores} threads: {gain:.2f} times one thread; {agree}")
    slow = afresh(f"{__name__}:whole_trials", 1, 1, NUMBA_DISABLE_JIT="1")
    rate, agree = slow["per_cpu_second"], _agree(one["first"], slow["first"])
    print(f"  the same code interpreted: {rate:,.0f} frames per CPU-second; {agree}")


@np.errstate(over="ignore")  # interpreted, NumPy warns of the random streams' wrapping
def whole_trials(count: int, threads: int) -> dict[str, float]:
    """Rates of frames, with the first trial's fitness and the total of all."""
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
        "first": fitness[0],
        "total": fitness.sum(),
    }


def ships() -> None:
    """Two equal teams. All play for the whole time, so that every frame has as many ships."""
    for senses in ("exact", "client"):
        lineups = {}
        for side in (1, 6, 60):
            lineup = _against_sel(_field(2 * side), ships=side, enemies=side, senses=senses)
            untimed = tuple(replace(ship, timed=False) for ship in lineup.ships)
            lineups[str(2 * side)] = replace(lineup, ships=untimed)
        for size, rate in _rates(lineups).items():
            each = f"{1e9 / rate / int(size):.0f} ns for each ship"
            print(f"{size} ships with {senses} senses: {rate:,.0f} frames per CPU-second, {each}")


def networks() -> None:
    """With the weights that a run starts from, since a ship that is dead costs nothing."""
    lineups, conditions = {"expert": _against_sel(senses="client")}, Conditions(senses="client")
    for pilot in (load_pilot(f"net{hidden}") for hidden in NET_SIZES):
        weights = start_weights(pilot, load_teacher(None), conditions, np.random.default_rng(0))
        lineups[pilot.name] = Setup(pilot, conditions, Rules()).lineup(weights)
    rates = _rates(lineups)
    expert = rates.pop("expert")
    for name, rate in rates.items():
        speed = f"{rate / 1e6:.2f} million frames per CPU-second, {rate / expert:.2f} of expert"
        print(f"{name} against sel, with live senses: {speed}")


def tournament() -> None:
    pilots = "expert", "sel", "robot", "rules", "idle"
    api.tournament(*pilots, trials=2, threads=1)
    before = cpu_seconds()
    games = api.tournament(*pilots, trials=TRIALS // 20, threads=1).games
    rate = len(games) / (cpu_seconds() - before)
    print(f"a tournament of five built-in pilots: {rate:,.0f} games per CPU-second")


def class_tournament() -> None:
    """Champions with random genes, entered as files."""
    expert, rng = load_pilot("expert"), np.random.default_rng(0)
    with TemporaryDirectory() as folder:
        files = [Path(folder, f"student-{number}.json") for number in range(CLASS_SIZE)]
        for file in files:
            values = expert.genes.within_range(rng.uniform(expert.genes.low, expert.genes.high))
            write_champion(file, ChampionFile(pilot="expert", genes=expert.describe(values)))
        for turn, count in enumerate((2, 2, CLASS_SIZE)):  # the first compiles
            options = "--trials", 10, "--threads", 1, "--out", Path(folder, str(turn))
            cost = cost_of("tournament", *files[:count], *options)
            if turn:
                print(f"tournament of {count}, 10 games a pair, with ratings and page: {cost}")


def start() -> None:
    with TemporaryDirectory() as folder:
        own_pilot, duel = _copy_of_expert(folder), ("palpilot", "duel", "--trials=2")
        for title, arguments in {
            "first start, compiling, to the end of a two-trial duel": [*duel, "expert", "sel"],
            "  a later start": [*duel, "expert", "sel"],
            "  the first with a user's pilot": [*duel, own_pilot, "sel"],
            "  a later one with that pilot": [*duel, own_pilot, "sel"],
            "palpilot --help": ["palpilot", "--help"],
            "import palpilot.api": ["palpilot.api"],
        }.items():
            started = time.perf_counter()
            run_module(*arguments, NUMBA_CACHE_DIR=folder)
            print(f"{title}: {time.perf_counter() - started:.2f} s")


def bots() -> None:
    """The CPU time of a bot's process counts too. Workers are started before they are timed."""
    sel, cores = load_pilot("sel"), cpu_count()
    with TemporaryDirectory() as folder:
        for feelers, games in ((8, 20), (360, 2)):
            (file := Path(folder, f"bot{feelers}.py")).write_text(_BOT.format(feelers=feelers))
            setup = Setup(sel, Conditions(opponent=str(file)), Rules())
            values = np.tile(sel.genes.defaults, (games, 1))
            play(setup, values[:1], np.arange(1))
            before = cpu_seconds()
            frames = play(setup, values, np.arange(games))["frames"].sum()
            speed = f"{frames / FPS / (cpu_seconds() - before):,.0f} times real time on one core"
            print(f"sel against a bot with {feelers} feelers: {speed}")
        bot, genes = str(Path(folder, "bot8.py")), sel.genes.defaults[None]
        duel = partial(api.duel, "sel", bot)
        training = partial(api.evaluate, genes, pilot="sel", sim={"opponent": bot})
        for name, job in (("a duel", duel), ("training", training)):
            seconds, fitness = [], []
            for threads in (1, cores):
                job(LEAST_TRIALS_A_PROCESS * threads, threads=threads, trial_seconds=1)
                started = time.perf_counter()
                fitness.append(repr(job(2 * LEAST_TRIALS_A_PROCESS * cores, threads=threads)))
                seconds.append(time.perf_counter() - started)
            gain = f"{seconds[0] / seconds[1]:.2f} times as fast as with threads=1"
            print(f"{name} against a bot on {cores} cores: {gain}; {_agree(*fitness)}")


def _agree(first: object, second: object) -> str:
    return "the same results" if first == second else "DIFFERENT RESULTS"


def _copy_of_expert(folder: str) -> str:
    return str(shutil.copy(load_pilot("expert").source, Path(folder, "copy.py")))


def _against_sel(game_map: Map | None = None, pilot: str = "expert", **conditions: Any) -> Lineup:
    setup = Setup(load_pilot(pilot), Conditions(**conditions), Rules(), game_map=game_map)
    return setup.lineup(setup.pilot.genes.defaults)


def _rates(lineups: Mapping[str, Lineup]) -> dict[str, float]:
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
            trials[name] = max(1, round(trials[name] * SECONDS / _TURNS / spent))
    return {name: float(np.median(rates[name][-_TURNS:])) for name in rates}


def _field(ships: int) -> Map:
    """An open square that gives each of so many ships as much room as `box` gives one of two."""
    return _as_map(_walled_square(round(_BOX_INSIDE * math.sqrt(ships / 2)) + 2))


def _maze() -> Map:
    """A square of 128 blocks a side, strewn with 260 short walls."""
    grid, rng = _walled_square(128), np.random.default_rng(0)
    for _ in range(260):
        (row, column), length = rng.integers(1, len(grid) - 1, 2), rng.integers(2, 9)
        (grid if rng.random() < 0.5 else grid.T)[row, column : column + length] = "x"
    return _as_map(grid)


def _walled_square(side: int) -> Grid:
    return np.pad(np.full((side - 2, side - 2), " "), 1, constant_values="x")


def _as_map(grid: Grid) -> Map:
    """With bases at even spaces, wherever no wall is near. Its top row comes first."""
    for row, column in product(range(4, len(grid) - 3, _BASE_SPACING), repeat=2):
        if (grid[row - 2 : row + 3, column - 2 : column + 3] == " ").all():
            grid[row, column] = "_"
    return replace(load_map("box"), grid=grid[::-1].copy())
