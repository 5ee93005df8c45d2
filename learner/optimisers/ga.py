"""The genetic algorithm of Parker, Doherty and Parker (2005), section 3.3."""

import numpy as np
from numpy.typing import NDArray

from learner.optimisers.base import Batch, State
from learner.plan import Plan
from protocol.genes import Values
from protocol.genomes import BitGenome, Chromosomes

TOURNAMENT_SIZE = 3
START_MUTATION = 0.02  # the share of bits in which a first generation differs from its start
_ODDS_OF_WHOLE_GENES = {"mixed": 0.5, "genes": 1.0, "bits": 0.0}


class GeneticAlgorithm:
    """Fitness must not be negative. With no `start`, the first generation is random."""

    def __init__(self, genome: BitGenome, plan: Plan, start: Chromosomes | None) -> None:
        self._genome, self._size, self._plan, self._start = genome, plan.population, plan, start
        self._population: Chromosomes = np.zeros((0, genome.bits), np.uint8)
        self._fitness: Values | None = None

    def ask(self, rng: np.random.Generator) -> Batch:
        batch = self._first(rng) if self._fitness is None else self._breed(self._fitness, rng)
        self._population = batch.chromosomes
        return batch

    def tell(self, fitness: Values) -> None:
        self._fitness = fitness

    def recommend(self) -> None:
        return None

    def state(self) -> State:
        return {"population": np.frombuffer(self._genome.pack(self._population), np.uint8)}

    def restore(self, state: State) -> None:
        self._population = self._genome.unpack(state["population"].tobytes())

    def _first(self, rng: np.random.Generator) -> Batch:
        if self._start is None:
            return Batch(rng.integers(2, size=(self._size, self._genome.bits), dtype=np.uint8))
        copies = np.tile(self._start, (self._size, 1))
        copies[1:] ^= coin_flips(copies[1:].shape, START_MUTATION, rng)
        return Batch(copies)

    def _breed(self, fitness: Values, rng: np.random.Generator) -> Batch:
        how = self._plan
        select = roulette if how.selection == "roulette" else tournament
        mothers = select(fitness, rng)
        if how.crossover == "none":
            fathers, children = mothers, self._population[mothers]
        else:
            fathers = select(fitness, rng)
            pair = self._population[mothers], self._population[fathers]
            children = cross(*pair, self._genome.widths, _ODDS_OF_WHOLE_GENES[how.crossover], rng)
        mutants = children ^ coin_flips(children.shape, how.mutation, rng)
        return Batch(mutants, parents=np.column_stack([mothers, fathers]))


def roulette(fitness: Values, rng: np.random.Generator) -> NDArray[np.int64]:
    total = fitness.sum()
    return rng.choice(len(fitness), size=len(fitness), p=fitness / total if total > 0 else None)


def tournament(fitness: Values, rng: np.random.Generator) -> NDArray[np.int64]:
    rivals = rng.integers(len(fitness), size=(len(fitness), TOURNAMENT_SIZE))
    return np.take_along_axis(rivals, fitness[rivals].argmax(axis=1, keepdims=True), 1).ravel()


def cross(
    mothers: Chromosomes,
    fathers: Chromosomes,
    widths: NDArray[np.int64],
    odds_of_whole_genes: float,
    rng: np.random.Generator,
) -> Chromosomes:
    """Uniform crossover. Each child takes either whole genes or single bits from its parents."""
    count = len(mothers)
    by_gene = np.repeat(coin_flips((count, len(widths)), 0.5, rng), widths, axis=1)
    from_mother = coin_flips(mothers.shape, 0.5, rng)
    np.copyto(from_mother, by_gene, where=coin_flips((count, 1), odds_of_whole_genes, rng))
    children: Chromosomes = fathers ^ ((mothers ^ fathers) & from_mother)  # `where` is far slower
    return children


def coin_flips(shape: tuple[int, ...], odds: float, rng: np.random.Generator) -> NDArray[np.bool_]:
    """As `rng.random(shape) < odds`, without eight bytes in memory for every flip."""
    flips = np.empty(shape, bool)
    flat, part = flips.reshape(-1), 1 << 16
    for first in range(0, flat.size, part):
        np.less(rng.random(min(part, flat.size - first)), odds, out=flat[first : first + part])
    return flips
