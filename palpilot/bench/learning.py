"""Probes of learning, each with the share of its time that is spent outside compiled code.

Probes of the ways in for other people's code: environments and task files.
"""

import resource
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from unittest.mock import patch

import numpy as np

from arena.game.games import Games
from palpilot.bench.cost import megabytes
from palpilot.jobs.pool import cpu_seconds
from palpilot.runs.experiment import ResolvedRun
from palpilot.runs.learner import open_learner
from palpilot.settings import Settings
from palpilot.studies.live import play_round
from palpilot.tasks.base import load_task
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


_SMALLEST_TASK = """\
from palpilot.task import gene
class Genes:
    x = gene(0, 1)
def simulate(genes, conditions, seed):
    return genes.x
live_trial = simulate
"""


def vector_env(games: int, steps: int, aiming: bool = False, **options: Any) -> Figures:
    """The best of three timings of `step` alone. A ship that aims lives longer, and costs more."""
    from palpilot.envs import Input
    from palpilot.envs.vector import DuelVectorEnv

    env, rng = DuelVectorEnv(games, **options), np.random.default_rng(0)
    reflexes, offsets = [Input.AIM_TURN, Input.BRAKE_AHEAD, Input.AIMED], [0, 0.3, 0.5]
    timings = []
    for _ in range(3):
        (seen, _), spent = env.reset(seed=0), 0.0
        for _ in range(steps):
            actions = seen[:, reflexes] - offsets if aiming else rng.uniform(-1, 1, (games, 3))
            started = time.process_time()
            seen = env.step(actions)[0]
            spent += time.process_time() - started
        timings.append(spent)
    return {"per_cpu_second": games * steps / min(timings)}


def single_env(steps: int) -> Figures:
    from palpilot.envs.duel import DuelEnv

    env, actions = DuelEnv(), np.random.default_rng(0).uniform(-1, 1, (steps, 3))
    env.reset(seed=0)
    env.step(actions[0])
    started = time.process_time()
    for action in actions:
        if env.step(action)[3]:
            env.reset()
    return {"per_cpu_second": steps / (time.process_time() - started)}


def parallel_env(ships: int, steps: int) -> Figures:
    """In steps of one ship."""
    from palpilot.envs.parallel import ShipsEnv

    env, rng = ShipsEnv(ships), np.random.default_rng(0)
    env.reset(seed=0)
    actions = [dict(zip(env.agents, it, strict=True)) for it in rng.uniform(-1, 1, (99, ships, 3))]
    env.step(actions[0])
    started = time.process_time()
    for step in range(steps):
        env.step(actions[step % len(actions)])
        if not env.agents:
            env.reset()
    return {"per_cpu_second": ships * steps / (time.process_time() - started)}


def task_file(batch: int, batches: int) -> Figures:
    """Trials of a `simulate` that does nothing, with the CPU time of its worker."""
    with TemporaryDirectory() as folder:
        path = Path(folder, "task.py")
        path.write_text(_SMALLEST_TASK)
        simulator = load_task(Settings(task=str(path))).simulator(1)
        values, seeds = np.zeros((batch, 1)), np.arange(batch)
        simulator.score(values, seeds, {})
        started = cpu_seconds()
        for _ in range(batches):
            simulator.score(values, seeds, {})
        return {"per_cpu_second": batch * batches / (cpu_seconds() - started)}
