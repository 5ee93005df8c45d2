"""The measurements. Each runs in a fresh process: `python -m palpilot.bench.probes`."""

import json
import resource
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from unittest.mock import patch

import numpy as np

from arena.game.games import Games
from palpilot.bench import bots, games, outside
from palpilot.launch.agent import play
from palpilot.launch.experiment import ResolvedRun
from palpilot.launch.learner import open_learner
from palpilot.launch.logs import Event, configure_logs, write_json
from palpilot.settings import Settings

Figures = dict[str, float]


def learner(population: int, generations: int) -> Figures:
    """A learner between rounds, with its store, its socket and its log."""
    in_kernel: list[tuple[float, float]] = []
    kernel = Games.run

    def timed(*arguments: Any) -> None:
        started = time.perf_counter()
        kernel(*arguments)
        in_kernel.append((started, time.perf_counter()))

    settings = Settings(population=population, interval=10**6, bind="tcp://127.0.0.1:*")
    with (
        TemporaryDirectory() as folder,
        open_learner(ResolvedRun(settings, Path(folder))) as running,
        patch.object(Games, "run", timed),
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


_PROBES: list[Callable[..., Figures]] = [learner, agent, games.variants, games.whole_trials]
_PROBES += [games.crowds, games.networks, bots.bot, games.tournament, outside.task_file]
_PROBES += [outside.vector_env, outside.single_env, outside.parallel_env]
PROBES = {probe.__name__: probe for probe in _PROBES}

if __name__ == "__main__":
    configure_logs("bench", write_json)
    with np.errstate(over="ignore"):  # interpreted, NumPy warns of the random streams' wrapping
        figures = PROBES[sys.argv[1]](**json.loads(sys.argv[2]))
    print(json.dumps({name: float(value) for name, value in figures.items()}))
