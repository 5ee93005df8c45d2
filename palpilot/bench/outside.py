"""Probes of the ways in for other people's code: environments and task files."""

import time
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from palpilot.launch.pool import cpu_seconds
from palpilot.settings import Settings
from palpilot.tasks.loading import load_task

Figures = dict[str, float]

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
