"""The genetic algorithm (Parker, Doherty and Parker 2005, 3.3) with biases (2011, III)."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from learner.plan import Plan, Purpose
from protocol.bias import Biasing
from protocol.common.genes import Values
from protocol.common.genomes import Chromosomes

MUTATION_RATE = 1 / 300
TOURNAMENT_SIZE = 3


@dataclass(frozen=True)
class Generation:
    number: int
    chromosomes: Chromosomes  # (population, bits)
    fitness: Values  # simulated, unbiased
    biases: Values


class Evolution:
    """Ask for chromosomes, score them anywhere, and tell their fitness."""

    def __init__(self, plan: Plan, gene_widths: Sequence[int], biasing: Biasing) -> None:
        self.latest: Generation | None = None
        self._plan, self._widths, self._biasing = plan, np.array(gene_widths), biasing
        self._asked: tuple[Chromosomes, Values] | None = None

    @property
    def generation(self) -> int:
        return self.latest.number if self.latest else 0

    def ask(self, newcomers: Chromosomes | None = None) -> Chromosomes:
        """The next generation. Any `newcomers` take the places of its last children."""
        rng = self._plan.rng(Purpose.BREEDING, self.generation + 1)
        if self.latest:
            chromosomes, biases = self._breed(self.latest, rng)
        else:
            shape = self._plan.population, self._widths.sum()
            chromosomes = rng.integers(2, size=shape, dtype=np.uint8)
            biases = np.full(len(chromosomes), self._biasing.neutral)
        if newcomers is not None and len(newcomers):
            chromosomes[-len(newcomers) :] = newcomers
            biases[-len(newcomers) :] = biases.mean()
        self._asked = chromosomes, biases
        return chromosomes

    def tell(self, fitness: Values) -> Generation:
        if self._asked is None:
            raise RuntimeError("tell must follow ask")
        (chromosomes, biases), self._asked = self._asked, None
        self.latest = Generation(self.generation + 1, chromosomes, fitness, biases)
        return self.latest

    def _breed(self, parents: Generation, rng: np.random.Generator) -> tuple[Chromosomes, Values]:
        merit = self._biasing.apply(parents.fitness, parents.biases)
        if self._biasing is Biasing.DIFFERENCE:
            merit = merit - merit.min()  # a roulette wheel has no negative slices
        select = roulette if self._plan.selection == "roulette" else tournament
        mothers, fathers = select(merit, rng), select(merit, rng)
        pair = parents.chromosomes[mothers], parents.chromosomes[fathers]
        children = mutate(cross(*pair, self._widths, rng), rng)
        return children, (parents.biases[mothers] + parents.biases[fathers]) / 2


def roulette(merit: Values, rng: np.random.Generator) -> NDArray[np.int64]:
    total = merit.sum()
    return rng.choice(len(merit), size=len(merit), p=merit / total if total > 0 else None)


def tournament(merit: Values, rng: np.random.Generator) -> NDArray[np.int64]:
    rivals = rng.integers(len(merit), size=(len(merit), TOURNAMENT_SIZE))
    return np.take_along_axis(rivals, merit[rivals].argmax(axis=1, keepdims=True), 1).ravel()


def cross(
    mothers: Chromosomes, fathers: Chromosomes, widths: NDArray[np.int64], rng: np.random.Generator
) -> Chromosomes:
    """Uniform crossover: with even odds, of whole genes or of single bits."""
    count = len(mothers)
    by_gene = np.repeat(rng.random((count, len(widths))) < 0.5, widths, axis=1)
    by_bit = rng.random(mothers.shape) < 0.5
    from_mother = np.where(rng.random((count, 1)) < 0.5, by_gene, by_bit)
    return np.where(from_mother, mothers, fathers)


def mutate(chromosomes: Chromosomes, rng: np.random.Generator) -> Chromosomes:
    return chromosomes ^ (rng.random(chromosomes.shape) < MUTATION_RATE)
