"""What is particular to `es` and `cma`. The contract of all optimisers is tested apart."""

import numpy as np
import pytest

from learner.optimisers.cma import CmaEs
from learner.optimisers.es import EvolutionStrategy
from protocol.plumbing.errors import InputError

BOTH = pytest.mark.parametrize("kind", [EvolutionStrategy, CmaEs])


def middle(genes):
    return np.full(genes, 0.5, np.float32)


def search(optimiser, goal, generations):
    for generation in generations:
        batch = optimiser.ask(np.random.default_rng(generation))
        optimiser.tell(-((batch.chromosomes.astype(float) - goal) ** 2).sum(axis=1))
    return optimiser.recommend()


@BOTH
@pytest.mark.parametrize(("genes", "population"), [(1, 8), (22, 33), (200, 64), (70, 600)])
def test_the_default_step_finds_an_optimum_even_at_the_end_of_a_range(kind, genes, population):
    goal = np.linspace(0.3, 0.7, genes)
    goal[0] = 1.1
    found = search(kind(middle(genes), population), goal, range(150 if population < 100 else 60))
    assert np.abs(found - np.clip(goal, 0, 1)).mean() < 0.03
    assert 0.9 < found[0] <= 1


@BOTH
@pytest.mark.parametrize("genes", [1, 22, 100])
def test_a_restored_optimiser_goes_on_to_the_bit(kind, genes):
    first, second = kind(middle(genes), 16), kind(middle(genes), 16)
    search(first, 0.3, range(5))
    first.ask(np.random.default_rng(5))
    second.restore({name: array.copy() for name, array in first.state().items()})
    for optimiser in (first, second):
        optimiser.tell(np.arange(16.0))
        search(optimiser, 0.3, range(6, 12))
    np.testing.assert_equal(second.state(), first.state())


@BOTH
def test_it_follows_an_optimum_that_moves_after_it_has_converged(kind):
    optimiser = kind(middle(2), 8)
    search(optimiser, 0.2, range(600))
    assert search(optimiser, 0.8, range(600, 1000)) == pytest.approx(0.8, abs=0.05)


def test_mirrored_pairs_share_seeds_and_equal_scores_move_nothing():
    optimiser = EvolutionStrategy(middle(5), 7)
    batch = optimiser.ask(np.random.default_rng(0))
    assert np.bincount(batch.seed_groups).tolist() == [2, 2, 2, 1]
    for group in range(4):
        assert batch.chromosomes[batch.seed_groups == group].mean(axis=0) == pytest.approx(0.5)
    optimiser.tell(np.zeros(7))
    assert optimiser.recommend().tolist() == [0.5] * 5


def test_cma_refuses_a_population_too_small_to_rank():
    with pytest.raises(InputError, match="population of 4 or more"):
        CmaEs(middle(3), 3)


def test_es_resumes_from_the_state_that_an_earlier_release_stored():
    first, second = (EvolutionStrategy(middle(14) + away, 16, 0.01) for away in (0.1, 0))
    search(first, 0.4, range(5))
    kept = ("centre", "average", "momentum", "mean_square", "generation", "noise_seed")
    second.restore({name: first.state()[name] for name in kept})
    assert search(second, 0.4, range(5, 200)) == pytest.approx(0.4, abs=0.02)
