"""What a run may count on from every optimiser, and what it refuses of a user's."""

from pathlib import Path

import numpy as np
import pytest

from learner.optimisers.base import FileOptimiser
from learner.optimisers.cma import CmaEs
from learner.optimisers.es import EvolutionStrategy
from learner.optimisers.ga import GeneticAlgorithm
from learner.plan import Plan
from learner.store.database import pack_arrays, unpack_arrays
from protocol.genes import GeneTable, gene
from protocol.genomes import BitGenome, RealGenome
from protocol.plumbing.errors import InputError

EXAMPLE = Path(__file__).parents[3] / "examples/own_optimiser.py"
GENES = GeneTable({"x": gene(-1, 1, count=5)})
BITS, REAL = BitGenome(GENES), RealGenome(GENES)
START, SIZE, GOAL = REAL.encode(GENES.defaults), 24, 0.4

KINDS = {
    "ga": (
        BITS,
        lambda: GeneticAlgorithm(BITS, Plan(population=SIZE, selection="tournament"), None),
    ),
    "ga without crossover": (
        BITS,
        lambda: GeneticAlgorithm(
            BITS,
            Plan(population=SIZE, selection="tournament", crossover="none", mutation=0.02),
            None,
        ),
    ),
    "es": (REAL, lambda: EvolutionStrategy(START, SIZE)),
    "cma": (REAL, lambda: CmaEs(START, SIZE)),
    "file": (REAL, lambda: FileOptimiser(EXAMPLE, START, SIZE)),
}
EVERY = pytest.mark.parametrize(("genome", "new"), KINDS.values(), ids=KINDS)


def fitness(genome, batch):
    return 10 - np.abs(genome.decode(batch.chromosomes) - GOAL).sum(axis=1)


def search(genome, optimiser, batch, generations):
    for generation in generations:
        optimiser.tell(fitness(genome, batch))
        batch = optimiser.ask(np.random.default_rng(generation))
    return batch


@EVERY
def test_it_asks_for_a_population_and_climbs(genome, new):
    optimiser = new()
    first = optimiser.ask(np.random.default_rng(0))
    before = fitness(genome, first).mean()
    last = search(genome, optimiser, first, range(1, 80))
    assert np.array_equal(genome.unpack(genome.pack(last.chromosomes)), last.chromosomes)
    assert len(last.chromosomes) == SIZE
    best = optimiser.recommend()
    found = genome.decode(last.chromosomes if best is None else best)
    assert np.abs(found - GOAL).mean() < 0.15
    assert fitness(genome, last).mean() > before


@EVERY
def test_its_stored_state_goes_on_to_the_bit(genome, new):
    first, second = new(), new()
    batch = search(genome, first, first.ask(np.random.default_rng(0)), range(1, 5))
    second.restore(unpack_arrays(pack_arrays(first.state())))
    ends = [search(genome, it, batch, range(5, 9)).chromosomes for it in (first, second)]
    assert np.array_equal(*ends)


def test_a_ga_with_a_start_begins_with_it_and_its_mutants():
    start = BITS.encode(np.full(5, GOAL))
    batch = GeneticAlgorithm(BITS, Plan(population=200), start).ask(np.random.default_rng(0))
    assert np.array_equal(batch.chromosomes[0], start)
    assert (batch.chromosomes != start).mean() == pytest.approx(0.02, abs=0.01)


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("return self.batch", "return self.batch[1:]", r"ask returned the shape \(23, 5\), not"),
        ("return self.batch", "return self.batch * np.nan", "ask returned a number that is NaN"),
        ("return self.batch", "return 'many'", "ask must return an array of numbers"),
        ("return self.batch", "return 1 / 0", r"mine.py:18: ZeroDivisionError"),
        ("return self.batch", "raise SystemExit", "SystemExit"),
        ("return self.centre", "return self.batch", "recommend returned the shape"),
        ("self.batch = np.tile", "self.log = []; self.batch = np.tile", "self.log is a list"),
        ("def tell", "def told", "needs a class Optimiser with the methods ask and tell"),
    ],
)
def test_a_faulty_file_names_the_cause(tmp_path, old, new, cause):
    (path := tmp_path / "mine.py").write_text(EXAMPLE.read_text().replace(old, new))

    def use():
        optimiser = FileOptimiser(path, START, SIZE)
        optimiser.ask(np.random.default_rng(0))
        optimiser.recommend()

    with pytest.raises(InputError, match=cause):
        use()
