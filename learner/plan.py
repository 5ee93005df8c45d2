"""The settings of evolution, and the random streams that follow from its seed."""

from enum import IntEnum
from typing import Annotated, Literal

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from protocol.common.models import AnyCase, Strict
from protocol.messages import MAX_POPULATION


class Purpose(IntEnum):
    BREEDING = 0
    SIMULATED_TRIALS = 1
    LIVE_TRIALS = 2
    CLOSING_TRIALS = 3
    DEALING = 4
    FITTING = 5
    MEASURING = 6  # games that select nothing


class Plan(Strict):
    method: Annotated[Literal["paper", "adaptive"], AnyCase] = "paper"
    seed: int = Field(0, ge=0, lt=2**63)
    generations: int = Field(115, ge=0)  # 0: until stopped
    interval: int = Field(15, ge=1)
    population: int = Field(64, ge=2, le=MAX_POPULATION)
    sim_trials: int = Field(4, ge=1, le=1000)
    closing_trials: int = Field(64, ge=2, le=MAX_POPULATION)
    selection: Annotated[Literal["roulette", "tournament"], AnyCase] = "roulette"
    fit_trials: int = Field(5000, ge=2000, le=10_000_000)  # simulated, a round; for `adaptive`

    def rng(self, purpose: Purpose, generation: int) -> np.random.Generator:
        """A stream that needs no saving: a resumed run makes the same one."""
        return np.random.default_rng([purpose, generation, self.seed])


def draw_seeds(rng: np.random.Generator, count: int) -> NDArray[np.int64]:
    return rng.integers(2**63, size=count, dtype=np.int64)
