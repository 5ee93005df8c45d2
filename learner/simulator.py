"""The learner's one way into a game: score these chromosomes under these conditions."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Protocol, Self, runtime_checkable

import numpy as np
from numpy.typing import NDArray

from protocol.genes import Values
from protocol.genomes import Chromosomes, Genome

Setting = bool | int | float | str
Model = Mapping[str, Setting]  # the conditions that differ from the simulator's own
Seeds = NDArray[np.int64]
Measures = dict[str, Values]  # columns with a row for each trial; one is "fitness"

MAP_TEXT = "map_text"
BATCH_VALUES = 2**21  # in one call of a simulator, so that memory does not grow with the trials


@dataclass(frozen=True)
class Knob:
    """A condition that may be fitted to live results, and the values that it may take."""

    start: Setting
    values: tuple[Setting, ...]  # numbers are in rising order
    only_if: tuple[str, Setting] | None = None  # it matters only while that knob has that value

    @classmethod
    def among(
        cls, start: Setting, values: Iterable[Setting], only_if: tuple[str, Setting] | None = None
    ) -> Self:
        return cls(start, tuple(sorted({start, *values})), only_if)

    @property
    def is_number(self) -> bool:
        return not isinstance(self.start, str | bool)


@dataclass(frozen=True)
class StandIn:
    """An opponent with many settings, to be fitted to a live one that no knob can match."""

    choice: Model  # the conditions that put it in the game
    ranges: Mapping[str, tuple[float, float]]  # of its settings
    measures: tuple[str, ...]  # those that serve only to fit it

    def is_in(self, model: Model) -> bool:
        return self.choice.items() <= model.items()


class Simulator(Protocol):
    @property
    def knobs(self) -> Mapping[str, Knob]: ...

    def score(self, values: Values, seeds: Seeds, model: Model, detailed: bool = False) -> Measures:
        """One trial a row, a pure function of its arguments. `detailed` asks for all measures."""
        ...


@runtime_checkable
class HasMap(Protocol):
    """A simulator with a map. A model's `MAP_TEXT` gives it another, as an .xp file's text."""

    @property
    def map_text(self) -> str:
        """The map that it plays on, as an agent would report it."""
        ...

    def is_new_map(self, text: str) -> bool:
        """Whether it can play on this map, and does not already."""
        ...


@runtime_checkable
class HasOpponent(Protocol):
    def against(self, values: Values) -> Simulator:
        """The same game, against the evolving pilot with these genes."""
        ...


def stand_in_of(simulator: Simulator) -> StandIn | None:
    """A simulator may offer one, as its attribute `stand_in`."""
    return getattr(simulator, "stand_in", None)


def mean_fitness(
    simulator: Simulator, genome: Genome, chromosomes: Chromosomes, seeds: Seeds, model: Model
) -> Values:
    """Each chromosome's mean over its row of `seeds`."""
    means: Values = fitness_table(simulator, genome, chromosomes, seeds, model).mean(axis=1)
    return means


def fitness_table(
    simulator: Simulator, genome: Genome, chromosomes: Chromosomes, seeds: Seeds, model: Model
) -> Values:
    """A trial for each seed, in the shape of `seeds`, which has a row for each chromosome."""
    fitness, flat = np.empty(seeds.size), seeds.ravel()
    step = max(1, BATCH_VALUES // len(genome.decode(chromosomes[0])))
    for first in range(0, seeds.size, step):
        rows = np.arange(first, min(first + step, seeds.size)) // seeds.shape[1]
        values = genome.decode(chromosomes[rows[0] : rows[-1] + 1])
        if len(values) < len(rows):
            values = values[rows - rows[0]]
        part = slice(first, first + step)
        fitness[part] = simulator.score(values, flat[part], model)["fitness"]
    return fitness.reshape(seeds.shape)
