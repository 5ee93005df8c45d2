"""The benchmark's lines, each made by comparing probes."""

import json
import os
import shutil
import subprocess
import sys
import time
from collections.abc import Iterator
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from arena.pilots.loading import load_pilot
from palpilot.bench.games import NET_SIZES
from palpilot.bench.soak import ROUNDS_A_WEEK
from protocol.champions import ChampionFile, write_champion
from protocol.plumbing.errors import RunError
from protocol.plumbing.processes import usable_cores

SECONDS = 1.0  # of CPU time for each rate
TRIALS = 4000
GENERATIONS = 30
CLASS_SIZE = 40
SHORT_RUN, WEEK = 10, round(ROUNDS_A_WEEK)  # rounds


def arena_lines(other_map: str) -> Iterator[str]:
    rates = _probe("variants", seconds=SECONDS, other_map=other_map)
    box = rates.pop("box")
    yield f"expert against sel on box: {box / 1e6:.2f} million frames per CPU-second"
    for title, rate in rates.items():
        yield f"  {title}: {rate / 1e6:.2f} million, {rate / box:.2f} of box"
    cores = usable_cores()
    one, many = (_probe("whole_trials", count=TRIALS, threads=it) for it in (1, cores))
    yield f"  both ships are alive in {one['both_alive']:.0%} of the frames"
    yield (
        f"  on {cores} threads: {many['per_second'] / one['per_second']:.2f} times one thread; "
        f"{_agree(one, many, 'total_fitness')}"
    )
    slow = _probe("whole_trials", {"NUMBA_DISABLE_JIT": "1"}, count=1, threads=1)
    yield (
        f"  the same code interpreted: {slow['per_cpu_second']:,.0f} frames per CPU-second; "
        f"{_agree(one, slow, 'first_fitness')}"
    )


def ship_lines() -> Iterator[str]:
    for senses in ("exact", "client"):
        for ships, rate in _probe("crowds", seconds=SECONDS, senses=senses).items():
            yield (
                f"{ships} ships with {senses} senses: {rate:,.0f} frames per CPU-second, "
                f"{1e9 / rate / int(ships):.0f} ns for each ship"
            )


def net_lines() -> Iterator[str]:
    rates = _probe("networks", seconds=SECONDS)
    expert = rates.pop("expert")
    for name, rate in rates.items():
        yield (
            f"{name} against sel, with live senses: {rate / 1e6:.2f} million frames per "
            f"CPU-second, {rate / expert:.2f} of expert"
        )


def tournament_lines() -> Iterator[str]:
    rate = _probe("tournament", trials=TRIALS // 20)["games_per_cpu_second"]
    yield f"a tournament of five built-in pilots: {rate:,.0f} games per CPU-second"


def class_lines() -> Iterator[str]:
    """Champions with random genes, entered as files."""
    expert, rng = load_pilot("expert"), np.random.default_rng(0)
    with TemporaryDirectory() as folder:
        files = [Path(folder, f"student-{number}.json") for number in range(CLASS_SIZE)]
        for file in files:
            values = expert.genes.within_range(rng.uniform(expert.genes.low, expert.genes.high))
            write_champion(file, ChampionFile(pilot="expert", genes=expert.describe(values)))
        for turn, count in enumerate((2, 2, CLASS_SIZE)):  # the first compiles
            options = "--trials", 10, "--threads", 1, "--out", Path(folder, str(turn))
            cost = _cost("tournament", *files[:count], *options)
            if turn:
                yield f"tournament of {count}, 10 games a pair, with ratings and page: {cost}"


def learner_lines() -> Iterator[str]:
    usual, large = (_probe("learner", population=n, generations=GENERATIONS) for n in (64, 640))
    yield (
        f"learner, {GENERATIONS} generations: {usual['seconds']:.2f} s, "
        f"{usual['outside_kernel']:.1%} of it outside the kernel; {usual['megabytes']:.0f} MB"
    )
    yield (
        f"  ten times the population: {large['seconds'] / usual['seconds']:.1f} times the time, "
        f"{large['megabytes'] / usual['megabytes']:.2f} times the memory"
    )


def generation_lines() -> Iterator[str]:
    for hidden in NET_SIZES:
        it = _probe("net_generation", hidden=hidden, generations=GENERATIONS // 3)
        yield (
            f"a generation of strong with net{hidden}: {it['seconds']:.3f} CPU-seconds, "
            f"{it['outside_kernel']:.0%} of it outside the kernel"
        )


def fit_lines() -> Iterator[str]:
    cases: dict[str, dict[str, Any]] = {
        "adaptive's first round, with live senses the only gap": {},
        "  with lag": {"live": {"lag": 3}},
        "  with lag and an opponent that needs a stand-in": {"live": {"lag": 3, "opponent": "ace"}},
        "  with lag, under strong": {"preset": "strong", "live": {"lag": 3}},
    }
    for title, settings in cases.items():
        it = _probe("fit", None, **settings)
        yield (
            f"{title}: {it['seconds']:.2f} CPU-seconds, as much as {it['generations']:.0f} "
            f"generations; {it['outside_kernel']:.0%} of it outside the kernel"
        )


def week_lines() -> Iterator[str]:
    for preset in ("paper", "strong"):
        short = _uses_of_a_run(preset, SHORT_RUN)
        yield f"a run under {preset}, after {SHORT_RUN} rounds and after a week's {WEEK:,}"
        for use, cost in _uses_of_a_run(preset, WEEK).items():
            yield f"  {use}: {short[use]}; then {cost}"


def _uses_of_a_run(preset: str, rounds: int) -> dict[str, str]:
    with TemporaryDirectory() as run:
        size = _probe("long_run", directory=run, preset=preset, rounds=rounds)["megabytes"]
        if rounds == SHORT_RUN:
            _cost("explain", run, "--trials", 2, "--set", "trial_seconds=1")  # it compiles
        page = _probe("page", directory=run)
        uses = {
            "resuming": _probe("resume", directory=run)["seconds"],
            "the page's first load": page["first_load"],
            "the page's refresh": page["refresh"],
            "a replay on the page": page["replay"],
        }
        return (
            {"its store": f"{size:,.0f} MB"}
            | {command: _cost(command, run) for command in ("status", "report", "export")}
            | {use: f"{seconds:.2f} CPU-seconds" for use, seconds in uses.items()}
        )


def start_lines() -> Iterator[str]:
    with TemporaryDirectory() as folder:
        own_pilot = str(shutil.copy(load_pilot("expert").source, Path(folder, "copy.py")))
        for title, arguments in {
            "first start, compiling, to the end of a two-trial duel": _short_duel("expert"),
            "  a later start": _short_duel("expert"),
            "  the first with a user's pilot": _short_duel(own_pilot),
            "  a later one with that pilot": _short_duel(own_pilot),
            "palpilot --help": ["palpilot", "--help"],
            "import palpilot.api": ["palpilot.api"],
        }.items():
            started = time.perf_counter()
            _python(arguments, {"NUMBA_CACHE_DIR": folder})
            yield f"{title}: {time.perf_counter() - started:.2f} s"


def _short_duel(pilot: str) -> list[str]:
    return ["palpilot", "duel", pilot, "sel", "--trials", "2"]


def agent_lines() -> Iterator[str]:
    for arenas in (32, 1000):
        agent = _probe("agent", arenas=arenas)
        yield (
            f"agent with {arenas:,} arenas: {agent['fps']:.2f} FPS, "
            f"{agent['late_frames']:.0f} late frames, {agent['core_share']:.1%} of a core"
        )


def env_lines() -> Iterator[str]:
    if not (find_spec("gymnasium") and find_spec("pettingzoo")):
        yield "environments: not measured; they need pip install 'palpilot[envs]'"
        return
    variants: dict[str, dict[str, Any]] = {
        "vector environment, 1,024 games, random actions": {},
        "  with a ship that aims": {"aiming": True},
        "  with live senses": {"senses": "client"},
        "  with 64 games": {"games": 64},
    }
    for title, arguments in variants.items():
        rate = _probe("vector_env", None, **{"games": 1024, "steps": 1000} | arguments)[
            "per_cpu_second"
        ]
        yield f"{title}: {rate / 1e6:.2f} million steps per CPU-second"
    rate = _probe("single_env", steps=50_000)["per_cpu_second"]
    yield f"single environment: {rate:,.0f} steps per CPU-second"
    for ships in (2, 8):
        rate = _probe("parallel_env", ships=ships, steps=20_000)["per_cpu_second"]
        yield f"parallel environment, {ships} ships: {rate:,.0f} ships' steps per CPU-second"


def task_lines() -> Iterator[str]:
    rate = _probe("task_file", batch=256, batches=2000)["per_cpu_second"]
    yield f"task file: palpilot adds {1e6 / rate:.1f} microseconds to each simulated trial"


def bot_lines() -> Iterator[str]:
    for feelers, games in ((8, 20), (360, 2)):
        speed = _probe("bot", feelers=feelers, games=games)["times_real_time"]
        yield f"sel against a bot with {feelers} feelers: {speed:,.0f} times real time on one core"
    cores = usable_cores()
    one, many = (_probe("bot_duel", trials=TRIALS // 100, threads=it) for it in (1, cores))
    yield (
        f"a duel with a bot on {cores} cores: {one['seconds'] / many['seconds']:.2f} times as fast "
        f"as with threads=1; {_agree(one, many, 'fitness')}"
    )


def _agree(first: dict[str, float], second: dict[str, float], key: str) -> str:
    return "the same results" if first[key] == second[key] else "DIFFERENT RESULTS"


def _probe(name: str, env: dict[str, str] | None = None, **arguments: Any) -> dict[str, float]:
    output = _python(["palpilot.bench.probes", name, json.dumps(arguments)], env or {})
    figures: dict[str, float] = json.loads(output)
    return figures


def _cost(*command: object) -> str:
    used = json.loads(_python(["palpilot.bench.cost", *map(str, command)], {}))
    return f"{used['seconds']:.1f} CPU-seconds and {used['megabytes']:.0f} MB"


def _python(arguments: list[str], env: dict[str, str]) -> str:
    command = [sys.executable, "-m", *arguments]
    done = subprocess.run(command, env=os.environ | env, capture_output=True, text=True)
    if done.returncode:
        raise RunError(f"a measurement failed: {done.stderr.strip().rpartition(chr(10))[2]}")
    return done.stdout
