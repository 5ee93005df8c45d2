"""Small problems with known answers, which every optimiser must solve."""

from collections.abc import Callable
from pathlib import Path
from types import SimpleNamespace
from typing import NamedTuple

import numpy as np
import pytest

from learner.methods.biases import corrected
from learner.rounds import Generation
from palpilot.settings import Settings
from palpilot.tasks.base import genome_for, optimiser_for
from protocol.bias import Biasing
from protocol.genes import Gene, GeneTable, bits, gene

OPTIMISERS = {
    "ga": {},
    "ga by tournament": {"selection": "tournament"},
    "es": {"optimiser": "es"},
    "cma": {"optimiser": "cma"},
    "example": {"optimiser": str(Path(__file__).parents[3] / "examples/own_optimiser.py")},
}


class Problem(NamedTuple):
    genes: list[Gene]
    cost: Callable  # of rows of values; 0 at the optimum
    enough: float
    roughly: float = 0  # enough for those that never narrow their search: `ga` and the example
    noise: float = 0
    at_first: Callable | None = None  # the cost before the optimum moves


def bowl(x, centre):
    return ((x - centre) ** 2).sum(axis=1)


def walled(penalty):
    return lambda x: np.where(x[:, 0] < 1, penalty(x), bowl(x[:, 1:], 1.5))


REAL = gene(0, 10, count=3)
PROBLEMS = {
    "on bounds": Problem(
        [REAL] * 4, lambda x: 60 - x[:, :6].sum(axis=1) + bowl(x[:, 6:], 3), 1, 10
    ),
    "from a bound": Problem([gene(0, 10, count=3, default=0)], lambda x: bowl(x, 7), 0.1, 2),
    "switches": Problem([bits(1, count=8)], lambda x: 8 - x.sum(axis=1), 0),
    "many switches": Problem([bits(1, count=80)], lambda x: bowl(x, np.arange(80) % 2), 0),
    "whole numbers": Problem([bits(2, count=4)], lambda x: bowl(x, [0, 1, 2, 3]), 0),
    "whole and real": Problem(
        [bits(1, count=3), REAL], lambda x: bowl(x, [1, 0, 1, 3, 3, 7]), 0.1, 2
    ),
    "unlike ranges": Problem(
        [gene(0, 1e-6), gene(-1e6, 1e6)], lambda x: bowl(x * [1e6, 1e-6], 0.7), 0.001, 0.02
    ),
    "unlike weights": Problem([REAL], lambda x: bowl(x * [10, 3, 1], [70, 21, 7]), 1, 100),
    "tiny fitness": Problem([REAL], lambda x: 1e-15 * bowl(x, 7), 1e-16, 2e-15),
    "noise": Problem([REAL], lambda x: bowl(x, 7), 0.5, 3, noise=1),
    "steps": Problem([REAL], lambda x: bowl(x // 2, 4), 0, 1),
    "a wide plateau": Problem([gene(0, 10)], lambda x: np.minimum(bowl(x, 9.7), 0.5), 0.1),
    "a huge penalty": Problem([gene(-2, 2, count=3)], walled(lambda x: 1e20), 0.02, 0.3),
    "a graded penalty": Problem(
        [gene(-2, 2, count=3)], walled(lambda x: 1e90 * (2 - x[:, 0])), 0.02, 0.3
    ),
    "a moving optimum": Problem([REAL], lambda x: bowl(x, 8), 0.1, 5, 0, lambda x: bowl(x, 5.5)),
    "moving switches": Problem(
        [bits(1, count=4)], lambda x: bowl(x, 0), 0, at_first=lambda x: bowl(x, 1)
    ),
}


def solve(problem, choice, seed, generations=100):
    """The cost of the optimiser's recommendation, or else of the last generation's best."""
    settings, rng = Settings(**choice), np.random.default_rng(seed)
    genes = GeneTable({f"gene{place}": each for place, each in enumerate(problem.genes)})
    task = SimpleNamespace(genes=genes, start=lambda rng: None)
    genome, optimiser = genome_for(settings, task), optimiser_for(settings, task)
    for cost in filter(None, [problem.at_first, problem.cost]):
        for number in range(generations):
            chromosomes = optimiser.ask(rng).chromosomes
            fitness = rng.normal(-cost(genome.decode(chromosomes)), problem.noise)
            generation = Generation(number, chromosomes, fitness, np.zeros(len(fitness)))
            optimiser.tell(corrected(generation, Biasing.DIFFERENCE))
    best = optimiser.recommend()
    return problem.cost(genome.decode(chromosomes if best is None else best[None])).min()


@pytest.mark.parametrize("optimiser", OPTIMISERS)
@pytest.mark.parametrize("name", PROBLEMS)
def test_it_finds_the_optimum(name, optimiser):
    problem = PROBLEMS[name]
    enough = problem.enough if optimiser in ("es", "cma") else max(problem.enough, problem.roughly)
    assert solve(problem, OPTIMISERS[optimiser], seed=0) <= enough
