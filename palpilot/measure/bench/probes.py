"""The measurements. Each runs in a fresh process: `python -m palpilot.benchmark.probes NAME`."""

import json
import resource
import shutil
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from unittest.mock import patch

import numpy as np

from arena.game import trials
from arena.game.conditions import Conditions, Rules
from arena.game.setups import Setup
from arena.pilots.loading import load_pilot
from palpilot.launch.agent import play
from palpilot.launch.experiment import ResolvedRun
from palpilot.launch.learner import open_learner
from palpilot.launch.logs import Event, configure_logs, write_json
from palpilot.measure.bench import bots, outside
from palpilot.settings import Settings

Figures = dict[str, float]


def arena(count: int, threads: int = 1, as_file: bool = False, **conditions: Any) -> Figures:
    """`expert` against `sel`: the best of three timings, since noise only ever slows one."""
    pilot = load_pilot("expert")
    with TemporaryDirectory() as folder:
        if as_file:
            pilot = load_pilot(str(shutil.copy(pilot.source, Path(folder, "copy.py"))))
        setup = Setup(pilot, Conditions(**conditions), Rules())
        values, seeds = np.tile(pilot.genes.defaults, (count, 1)), np.arange(count)
        trials.play(setup, values[:1], seeds[:1])
    timings = []
    for _ in range(3):
        wall, cpu = time.perf_counter(), time.process_time()
        measures = trials.play(setup, values, seeds, threads)
        timings.append((time.perf_counter() - wall, time.process_time() - cpu))
    wall, cpu = np.min(timings, axis=0)
    return {
        "per_second": measures["frames"].sum() / wall,
        "per_cpu_second": measures["frames"].sum() / cpu,
        "both_alive": measures["frames_both_alive"].sum() / measures["frames"].sum(),
        "first_fitness": measures["fitness"][0],
        "total_fitness": measures["fitness"].sum(),
    }


def learner(population: int, generations: int) -> Figures:
    """A learner between rounds, with its store, its socket and its log."""
    in_kernel: list[tuple[float, float]] = []
    kernel = vars(trials)["play_trials"]

    def timed(*arguments: Any) -> None:
        started = time.perf_counter()
        kernel(*arguments)
        in_kernel.append((started, time.perf_counter()))

    settings = Settings(population=population, interval=10**6, bind="tcp://127.0.0.1:*")
    with (
        TemporaryDirectory() as folder,
        open_learner(ResolvedRun(settings, Path(folder))) as running,
        patch.object(trials, "play_trials", timed),
    ):
        running.serve(lambda: running.learner.generation >= 1)
        in_kernel.clear()
        started = time.perf_counter()
        running.serve(lambda: running.learner.generation > generations)
        seconds = time.perf_counter() - started
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return {
        "seconds": seconds,
        "outside_kernel": 1 - _time_covered(in_kernel) / seconds,
        "megabytes": peak / (1e6 if sys.platform == "darwin" else 1e3),
    }


def _time_covered(spans: list[tuple[float, float]]) -> float:
    covered, reached = 0.0, 0.0
    for start, end in sorted(spans):
        covered += max(0.0, end - max(start, reached))
        reached = max(reached, end)
    return covered


def agent(arenas: int) -> Figures:
    """An agent's first ten seconds at the true speed, with a trial in every arena."""
    marks: dict[str, tuple[float, float, Event]] = {}

    def note(event: Event) -> None:
        marks.setdefault(event["event"], (time.perf_counter(), time.process_time(), event))

    configure_logs("agent", note)
    with TemporaryDirectory() as folder:
        command = [sys.executable, "-m", "palpilot", "learner", "--dir", folder]
        command += ["--bind", "tcp://127.0.0.1:*", "--log-format", "json"]
        command += ["--set", "interval=1", "--set", f"population={arenas}"]
        with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
            address = json.loads(next(iter(process.stderr or ())))["address"]
            try:
                play(Settings(connect=address, arenas=arenas), lambda: "agent_stats" in marks)
            finally:
                process.terminate()
    (began, cpu_before, _), (ended, cpu, stats) = marks["champion_changed"], marks["agent_stats"]
    share = (cpu - cpu_before) / (ended - began)
    return {"fps": stats["fps"], "late_frames": stats["late_frames"], "core_share": share}


PROBES: dict[str, Callable[..., Figures]] = {"arena": arena, "learner": learner, "agent": agent}
PROBES |= {"vector_env": outside.vector_env, "single_env": outside.single_env}
PROBES |= {"parallel_env": outside.parallel_env, "task_file": outside.task_file, "bot": bots.bot}

if __name__ == "__main__":
    configure_logs("bench", write_json)
    with np.errstate(over="ignore"):  # interpreted, NumPy warns of the random streams' wrapping
        figures = PROBES[sys.argv[1]](**json.loads(sys.argv[2]))
    print(json.dumps({name: float(value) for name, value in figures.items()}))
