"""The learner's one way into a game: score these chromosomes under these conditions."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Protocol, Self

import numpy as np
from numpy.typing import NDArray

from protocol.common.genes import Values

Setting = bool | int | float | str
Model = Mapping[str, Setting]  # the conditions that differ from the simulator's own
Measures = dict[str, Values]  # columns with a row for each trial; one is "fitness"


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


class Simulator(Protocol):
    @property
    def knobs(self) -> Mapping[str, Knob]: ...

    def score(
        self, values: Values, seeds: NDArray[np.int64], model: Model, detailed: bool = False
    ) -> Measures:
        """One trial a row, a pure function of its arguments. `detailed` asks for all measures."""
        ...


def mean_fitness(
    simulator: Simulator, values: Values, seeds: NDArray[np.int64], model: Model
) -> Values:
    """Each chromosome's mean over its row of `seeds`."""
    repeated = np.repeat(values, seeds.shape[1], axis=0)
    fitness = simulator.score(repeated, seeds.ravel(), model)["fitness"]
    means: Values = fitness.reshape(seeds.shape).mean(axis=1)
    return means
