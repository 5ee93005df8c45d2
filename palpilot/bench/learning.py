"""The parts of the benchmark for the learner, an agent, environments and task files.

Those of the learner also give the share of its time that is spent outside compiled code.
"""

import resource
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from importlib.util import find_spec
from operator import itemgetter
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from unittest.mock import patch

import numpy as np

from arena.game.games import Games
from learner.adapting import AdaptiveRun
from palpilot.bench.cost import megabytes
from palpilot.bench.games import NET_SIZES
from palpilot.bench.processes import Command, afresh
from palpilot.jobs.pool import cpu_seconds
from palpilot.logs import Event, configure_logs
from palpilot.runs.agent import play
from palpilot.runs.experiment import ResolvedRun
from palpilot.runs.learner import open_learner
from palpilot.settings import Settings
from palpilot.studies.methods import Flights
from palpilot.tasks.base import load_task, new_run

GENERATIONS = 30
_SMALLEST_TASK = """\
from palpilot.task import gene
class Genes:
    x = gene(0, 1)
def simulate(genes, conditions, seed):
    return genes.x
live_trial = simulate
"""


def learner() -> None:
    """Between rounds, with its store, its socket and its log."""
    usual, large = (afresh(f"{__name__}:learning", size, GENERATIONS) for size in (64, 640))
    outside = f"{usual['outside_kernel']:.1%} of it outside the kernel; {usual['megabytes']:.0f} MB"
    print(f"learner, {GENERATIONS} generations: {usual['seconds']:.2f} s, {outside}")
    slower, larger = (large[key] / usual[key] for key in ("seconds", "megabytes"))
    print(f"  ten times the population: {slower:.1f} times the time, {larger:.2f} times the memory")


def learning(population: int, generations: int) -> dict[str, float]:
    settings = Settings(population=population, interval=10**6, bind="tcp://127.0.0.1:*")
    with TemporaryDirectory() as folder, open_learner(ResolvedRun(settings, Path(folder))) as run:
        run.serve(lambda: run.learner.generation >= 1)
        with _timed(time.perf_counter) as figures:
            run.serve(lambda: run.learner.generation > generations)
    return figures | {"megabytes": megabytes(resource.getrusage(resource.RUSAGE_SELF))}


def generation() -> None:
    """The first generations of the preset `strong`, on one thread."""
    for hidden in NET_SIZES:
        settings, count = Settings(preset="strong", hidden=hidden).with_presets(), GENERATIONS // 3
        task = load_task(settings)
        run = new_run(settings, task, task.simulator(1))
        run.evolve()
        with _timed(time.process_time) as figures:
            for _ in range(count):
                run.evolve()
        print(
            f"a generation of strong with net{hidden}: {figures['seconds'] / count:.3f} "
            f"CPU-seconds, {figures['outside_kernel']:.0%} of it outside the kernel"
        )


def fit() -> None:
    """What `adaptive` does with an agent's first two minutes of flight, on one thread."""
    cases: dict[str, dict[str, Any]] = {
        "adaptive's first two minutes with an agent": {},
        "  with lag": {"lag": 3},
        "  with an opponent that must be copied": {"opponent": "standin", "style": {"spin": 1}},
    }
    for title, live in cases.items():
        settings = Settings(preset="strong", pilot="ace", live=live).with_presets()
        task, seconds = load_task(settings), 0.0
        run = new_run(settings, task, task.simulator(1))
        assert isinstance(run, AdaptiveRun)
        run.evolve()
        for serial, stretches in enumerate(Flights({"agent": task}, 0).fly(run, 0, until=120)):
            with _timed(time.process_time) as figures:
                run.observe(stretches, serial)
            seconds += figures["seconds"]
        print(f"{title}: {seconds:.2f} CPU-seconds")


def agent() -> None:
    """An agent's first ten seconds at the true speed, with a trial in every arena."""
    marks: dict[str, tuple[float, float, Event]] = {}

    def note(event: Event) -> None:
        marks.setdefault(event["event"], (time.perf_counter(), time.process_time(), event))

    configure_logs("agent", note)
    for arenas in (32, 1000):
        marks.clear()
        options = "--bind=tcp://127.0.0.1:*", "--set=interval=1", f"--set=population={arenas}"
        with TemporaryDirectory() as folder, Command("learner", "--dir", folder, *options) as run:
            address = run.wait_for("learner_started")["address"]
            play(Settings(connect=address, arenas=arenas), lambda: "agent_stats" in marks)
        (began, before, _), (ended, cpu, stats) = marks["champion_changed"], marks["agent_stats"]
        pace = f"{stats['fps']:.2f} FPS, {stats['late_frames']:.0f} late frames"
        share = (cpu - before) / (ended - began)
        print(f"agent with {arenas:,} arenas: {pace}, {share:.1%} of a core")


def envs() -> None:
    if not (find_spec("gymnasium") and find_spec("pettingzoo")):
        print("environments: not measured; they need pip install 'palpilot[envs]'")
        return
    from palpilot.envs.duels import DuelEnv
    from palpilot.envs.parallel import ShipsEnv

    for title, rate in {
        "vector environment, 1,024 games, random actions": _vector_rate(),
        "  with a ship that aims": _vector_rate(aiming=True),
        "  with live senses": _vector_rate(senses="client"),
        "  with 64 games": _vector_rate(games=64),
    }.items():
        print(f"{title}: {rate / 1e6:.2f} million steps per CPU-second")
    moves = np.random.default_rng(0).uniform(-1, 1, (20_000, 8, 3))
    rate = _step_rate(DuelEnv(), moves[:, 0], is_over=bool)
    print(f"single environment: {rate:,.0f} steps per CPU-second")
    for ships in (2, 8):
        names = (env := ShipsEnv(ships)).possible_agents
        actions = [dict(zip(names, rows, strict=False)) for rows in moves]
        rate = ships * _step_rate(env, actions, is_over=itemgetter(names[0]))
        print(f"parallel environment, {ships} ships: {rate:,.0f} ships' steps per CPU-second")


def _vector_rate(games: int = 1024, aiming: bool = False, **options: Any) -> float:
    """The best of three timings of `step` alone. A ship that aims lives longer, and costs more."""
    from palpilot.envs import Input
    from palpilot.envs.duels import DuelVectorEnv

    env, rng = DuelVectorEnv(games, **options), np.random.default_rng(0)
    reflexes, offsets = [Input.AIM_TURN, Input.BRAKE_AHEAD, Input.AIMED], [0, 0.3, 0.5]
    timings, steps = [], 1000
    for _ in range(3):
        (seen, _), spent = env.reset(seed=0), 0.0
        for _ in range(steps):
            actions = seen[:, reflexes] - offsets if aiming else rng.uniform(-1, 1, (games, 3))
            started = time.process_time()
            seen = env.step(actions)[0]
            spent += time.process_time() - started
        timings.append(spent)
    return games * steps / min(timings)


def _step_rate(env: Any, actions: Any, is_over: Callable[[Any], bool]) -> float:
    env.reset(seed=0)
    env.step(actions[0])
    started = time.process_time()
    for action in actions:
        if is_over(env.step(action)[3]):
            env.reset()
    return len(actions) / (time.process_time() - started)


def task_file(batch: int = 256, batches: int = 2000) -> None:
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
        each = 1e6 * (cpu_seconds() - started) / (batch * batches)
    print(f"task file: palpilot adds {each:.1f} microseconds to each simulated trial")


@contextmanager
def _timed(clock: Callable[[], float]) -> Iterator[dict[str, float]]:
    """The figures are filled in when the block ends."""
    figures: dict[str, float] = {}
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
    covered = reached = 0.0
    for start, end in sorted(in_kernel):  # threads' spans overlap
        covered += max(0.0, end - max(start, reached))
        reached = max(reached, end)
    figures["outside_kernel"] = 1 - covered / figures["seconds"]
