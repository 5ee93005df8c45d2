"""A bias: what turns a chromosome's simulated fitness into its live fitness."""

from enum import StrEnum
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

Fitness = TypeVar("Fitness", float, NDArray[np.float64])


class Biasing(StrEnum):
    RATIO = "ratio"  # the paper's
    DIFFERENCE = "difference"  # where fitness can be negative, and a ratio would mean nothing

    @staticmethod
    def for_fitness_from(lowest: float) -> "Biasing":
        return Biasing.RATIO if lowest >= 0 else Biasing.DIFFERENCE

    @property
    def neutral(self) -> float:
        return 1.0 if self is Biasing.RATIO else 0.0

    def between(self, live: float, simulated: float) -> float:
        if self is Biasing.DIFFERENCE:
            return live - simulated
        return live / simulated if simulated else self.neutral

    def apply(self, simulated: Fitness, bias: Fitness) -> Fitness:
        return simulated * bias if self is Biasing.RATIO else simulated + bias
