"""What the learner may expect of every `Simulator`. The cluster's is tested on a cluster."""

from typing import NamedTuple

import numpy as np
import pytest

from agent.xpilot.server import find_xpilots
from learner.rounds import FailureLog
from learner.simulator import Simulator, in_league
from palpilot.settings import validated
from palpilot.tasks.base import Task, load_task
from tests.palpilot.tasks.file.files import load

NOISY = """
    class Conditions:
        wind = knob(0, 0, 2)
    def simulate(genes, conditions, seed):
        return {"fitness": genes.x + conditions.wind + seed % 3, "luck": seed % 3}
    live_trial = simulate
"""
SEEDS = np.array([5, 0, 2**63 - 1, 7, 5, 4])


def game(**settings):
    return load_task(validated({"trial_seconds": 20} | settings))


def on_a_server(_):
    if not find_xpilots():
        pytest.skip("needs the Xpilot 4.5.5 server, xpilots, on PATH")
    return game(live_arena="xpilot", trial_seconds=2)


def learners(task, threads):
    return task.simulator(threads)


def live(task, threads):
    return task.unpaced_live(threads, 0, FailureLog())


def league(task, threads):
    return in_league(task.simulator(threads), np.stack([task.genes.defaults, task.genes.low]))


KINDS = {
    "arena": (lambda _: game(), learners),
    "teams": (lambda _: game(sim={"ships": 2, "enemies": 2}), learners),
    "randomised": (lambda _: game(sim={"lag": [0, 3], "opponent": ["sel", "idle"]}), learners),
    "league": (lambda _: game(), league),
    "file": (lambda folder: load(folder, NOISY), learners),
    "live file": (lambda folder: load(folder, NOISY), live),
    "server": (on_a_server, live),
}


class Subject(NamedTuple):
    task: Task
    simulator: Simulator
    on_three_threads: Simulator
    values: np.ndarray
    is_seeded: bool  # a real server seeds itself


@pytest.fixture(scope="module", params=KINDS)
def it(request, tmp_path_factory):
    new_task, new_simulator = KINDS[request.param]
    task = new_task(tmp_path_factory.mktemp("task"))
    low, high = task.genes.low, task.genes.high
    values = task.genes.within_range(np.random.default_rng(0).uniform(low, high, (6, len(low))))
    values.flags.writeable = False
    simulators = new_simulator(task, 1), new_simulator(task, 3)
    yield Subject(task, *simulators, values, is_seeded=request.param != "server")
    for simulator in simulators:
        simulator.close()


def test_each_measure_has_a_row_for_each_trial_and_fitness_is_in_range(it):
    measures = it.simulator.score(it.values[:2], SEEDS[:2], {})
    assert len(measures) > 1
    assert {(column.shape, column.dtype.kind) for column in measures.values()} == {((2,), "f")}
    lowest, highest = it.task.fitness_range
    assert ((lowest <= measures["fitness"]) & (measures["fitness"] <= highest)).all()


def test_a_trial_depends_on_its_genes_and_seed_alone(it):
    if not it.is_seeded:
        pytest.skip("it seeds itself")
    fitness = it.simulator.score(it.values, SEEDS, {})["fitness"]
    assert len(set(fitness)) > 1
    backwards = it.on_three_threads.score(it.values[::-1], SEEDS[::-1], {})
    assert backwards["fitness"][::-1].tolist() == fitness.tolist()
    assert it.simulator.score(it.values[3:4], SEEDS[3:4], {})["fitness"] == fitness[3]


def test_a_knob_starts_where_the_simulator_is_and_takes_each_of_its_ends(it):
    def fitness(model):
        return it.simulator.score(it.values, SEEDS, model)["fitness"].tolist()

    knobs = it.simulator.knobs
    if not knobs:
        pytest.skip("it has no knobs")
    usual, starts = fitness({}), {name: knob.start for name, knob in knobs.items()}
    assert all(knob.start in knob.values for knob in knobs.values())
    assert fitness(starts) == usual
    ends = [fitness({name: knob.values[end]}) for name, knob in knobs.items() for end in (0, -1)]
    assert np.isfinite(ends).all()
    is_searched = any(len(knob.values) > 1 for knob in knobs.values())
    assert any(other != usual for other in ends) == is_searched
    assert fitness({}) == usual
