"""The benchmark's lines, each made by comparing probes."""

import json
import os
import subprocess
import sys
import time
from collections.abc import Iterator
from importlib.util import find_spec
from tempfile import TemporaryDirectory
from typing import Any

from palpilot.launch.cores import usable_cores
from protocol.common.errors import RunError

SECONDS = 1.0  # of CPU time for each rate
TRIALS = 4000
GENERATIONS = 30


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


def start_lines() -> Iterator[str]:
    with TemporaryDirectory() as cache:
        for title in ("first start, compiling", "later start"):
            started = time.perf_counter()
            _python(
                ["palpilot", "duel", "expert", "sel", "--trials", "2"], {"NUMBA_CACHE_DIR": cache}
            )
            yield f"{title}, to the end of a two-trial duel: {time.perf_counter() - started:.1f} s"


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


def _agree(first: dict[str, float], second: dict[str, float], key: str) -> str:
    return "the same results" if first[key] == second[key] else "DIFFERENT RESULTS"


def _probe(name: str, env: dict[str, str] | None = None, **arguments: Any) -> dict[str, float]:
    output = _python(["palpilot.bench.probes", name, json.dumps(arguments)], env or {})
    figures: dict[str, float] = json.loads(output)
    return figures


def _python(arguments: list[str], env: dict[str, str]) -> str:
    command = [sys.executable, "-m", *arguments]
    done = subprocess.run(command, env=os.environ | env, capture_output=True, text=True)
    if done.returncode:
        raise RunError(f"a measurement failed: {done.stderr.strip().rpartition(chr(10))[2]}")
    return done.stdout
