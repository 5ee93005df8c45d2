"""A huge penalty ranks last, and leaves the differences among the other scores as they are."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from learner.methods.biases import corrected, penalties, softened
from learner.methods.judging import _heritable_part
from learner.optimisers.ga import roulette
from learner.rounds import Generation
from learner.simulator import Simulator
from protocol.bias import Biasing
from tests.learner.toys import play_run


@given(
    st.lists(st.integers(-900, 900), min_size=1),
    st.lists(st.floats(-1e100, -1e6), min_size=1),
)
def test_softening_keeps_the_order_and_the_other_scores(scores, huge):
    fitness = np.array(scores + huge)
    soft = softened(fitness)
    assert penalties(fitness).tolist() == [False] * len(scores) + [True] * len(huge)
    assert soft[: len(scores)].tolist() == scores
    assert np.array_equal(np.argsort(soft, kind="stable"), np.argsort(fitness, kind="stable"))
    assert np.ptp(soft) <= 2 * max(np.ptp(scores), 1)


@pytest.mark.parametrize("scores", [[-1e-30, -0.5, -900], [1e9, 3, 0], [-1e20, -3e20], [-1e20]])
def test_scores_that_are_merely_far_apart_or_all_huge_are_no_penalties(scores):
    assert not penalties(np.array(scores)).any()


@pytest.mark.parametrize("bias", [0, -1e20, 1e20])
def test_a_wheel_still_favours_the_better_of_those_allowed(bias):
    fitness = np.tile([-1e20, -2.0, -1.0], 1000)
    told = corrected(Generation(1, None, fitness, np.full(3000, bias)), Biasing.DIFFERENCE)
    picks = np.bincount(roulette(told, np.random.default_rng(0)) % 3)
    assert picks == pytest.approx([0, 1000, 2000], rel=0.1)


class Walled(Simulator):
    """Each gene is best at 15, but the first is forbidden to pass 7."""

    knobs = {}

    def __init__(self, penalty):
        self.penalty = penalty

    def score(self, values, seeds, model):
        return {"fitness": values.sum(axis=1) - 112 - self.penalty * (values[:, 0] > 7)}


@pytest.mark.parametrize("champion", ["method", "contest"])
@pytest.mark.parametrize("method", ["paper", "adaptive"])
@pytest.mark.parametrize(("simulated", "live"), [(1e20, 1e20), (0, 1e20), (1e20, 0)])
def test_a_run_finds_the_best_that_is_allowed(simulated, live, method, champion):
    plan = {"method": method, "champion": champion, "generations": 60, "interval": 5}
    run, _ = play_run(
        Walled(simulated), lambda _: Walled(live), Biasing.DIFFERENCE, sim_trials=1, **plan
    )
    assert Walled(live).score(run.genome.decode(run.champion[None]), None, {})["fitness"] > -12


@pytest.mark.parametrize("size", [1e-200, 0.1, 1e200])
def test_genes_that_all_share_or_of_any_size_leave_the_judging_sound(size):
    genes = np.column_stack([np.full((10, 40), np.linspace(0.1, 1, 40)), np.arange(10)]) * size
    surprises = np.arange(10) - 4.5
    assert _heritable_part(genes, surprises)[0] == pytest.approx(surprises, abs=0.1)
