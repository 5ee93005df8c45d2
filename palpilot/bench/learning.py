"""Probes of learning, each with the share of its time that is spent outside compiled code."""

import resource
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from unittest.mock import patch

from arena.game.games import Games
from palpilot.bench.cost import megabytes
from palpilot.launch.experiment import ResolvedRun
from palpilot.launch.learner import open_learner
from palpilot.settings import Settings
from palpilot.studies.live import play_round
from palpilot.tasks.loading import load_task
from palpilot.tasks.runs import new_run

Figures = dict[str, float]


def learner(population: int, generations: int) -> Figures:
    """A learner between rounds, with its store, its socket and its log."""
    settings = Settings(population=population, interval=10**6, bind="tcp://127.0.0.1:*")
    with (
        TemporaryDirectory() as folder,
        open_learner(ResolvedRun(settings, Path(folder))) as running,
    ):
        running.serve(lambda: running.learner.generation >= 1)
        with _timed(time.perf_counter) as figures:
            running.serve(lambda: running.learner.generation > generations)
    return figures | {"megabytes": megabytes(resource.getrusage(resource.RUSAGE_SELF))}


def net_generation(hidden: int, generations: int) -> Figures:
    """One of the first generations of the preset `strong`, on one thread."""
    settings = Settings(preset="strong", hidden=hidden).with_presets()
    task = load_task(settings)
    run = new_run(settings, task, task.simulator(1))
    run.evolve()
    with _timed(time.process_time) as figures:
        for _ in range(generations):
            run.evolve()
    return figures | {"seconds": figures["seconds"] / generations}


def fit(**given: Any) -> Figures:
    """What `adaptive` does with its first round, on one thread."""
    for seed in (1, 0):  # the first compiles whatever a fit may try
        settings = Settings(method="adaptive", interval=5, seed=seed, **given).with_presets()
        task = load_task(settings)
        run = new_run(settings, task, task.simulator(1))
        with _timed(time.process_time) as evolving:
            for _ in range(settings.interval):
                run.evolve()
        live = {"live": task.oracle(1, 1)}
        outcome = play_round(live, run.open_round(), run.genome, run.method.biasing, detailed=True)
        with _timed(time.process_time) as figures:
            run.conclude(outcome)
    return figures | {"generations": settings.interval * figures["seconds"] / evolving["seconds"]}


@contextmanager
def _timed(clock: Callable[[], float]) -> Iterator[Figures]:
    """The figures are filled in when the block ends."""
    figures: Figures = {}
    in_kernel: list[tuple[float, float]] = []
    kernel = Games.run

    def timed(*arguments: Any) -> None:
        started = clock()
        kernel(*arguments)
        in_kernel.append((started, clock()))

    with patch.object(Games, "run", timed):
        started = clock()
        yield figures
        figures["seconds"] = clock() - started
    figures["outside_kernel"] = 1 - _time_covered(in_kernel) / figures["seconds"]


def _time_covered(spans: list[tuple[float, float]]) -> float:
    covered, reached = 0.0, 0.0
    for start, end in sorted(spans):
        covered += max(0.0, end - max(start, reached))
        reached = max(reached, end)
    return covered
