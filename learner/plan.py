"""The settings of learning, and the random streams that follow from its seed."""

from enum import IntEnum
from typing import Annotated, Literal

import numpy as np
from numpy.typing import NDArray
from pydantic import BeforeValidator, Field, ValidationInfo, field_validator

from protocol.messages import MAX_POPULATION
from protocol.plumbing.models import AnyCase, Strict

# Each with the settings that only some optimisers take.
OPTIMISERS = {
    "ga": ("selection", "crossover", "mutation"),
    "cma": ("step_size",),
    "es": ("step_size",),
    "pg": (),
}


class Purpose(IntEnum):
    BREEDING = 0
    SIMULATED_TRIALS = 1
    LIVE_TRIALS = 2
    CLOSING_TRIALS = 3
    DEALING = 4
    FITTING = 5
    MEASURING = 6  # games that select nothing
    STARTING = 7
    SAMPLING = 8  # who takes part in a round
    CONTEST = 9
    OBSERVING = 10
    SHARING = 11  # which group has the next generation
    RACING = 12


def _name_or_file(given: object) -> str:
    text = str(given).strip()
    if text.lower() in OPTIMISERS:
        return text.lower()
    if not text.lower().endswith(".py"):
        raise ValueError(f"give one of {', '.join(OPTIMISERS)}, or a .py file")
    return text


class Plan(Strict):
    # These three are the genetic algorithm's. Their defaults are the papers'.
    selection: Annotated[Literal["roulette", "tournament"], AnyCase] = "roulette"
    crossover: Annotated[Literal["mixed", "genes", "bits", "none"], AnyCase] = "mixed"
    mutation: float = Field(1 / 300, ge=0, le=1)  # the chance that a bit flips
    method: Annotated[Literal["paper", "adaptive"], AnyCase] = "paper"
    optimiser: Annotated[str, BeforeValidator(_name_or_file)] = "ga"
    step_size: float | None = Field(None, gt=0, le=1)  # of `cma` and `es`; None: their own
    seed: int = Field(0, ge=0, lt=2**63)
    generations: int = Field(115, ge=0)  # 0: until stopped
    minutes: float | None = Field(None, gt=0)  # of learning, over all the learner's starts
    interval: int = Field(15, ge=1)
    anytime: bool = False  # go on learning while a round is out
    population: int = Field(64, ge=2, le=MAX_POPULATION)
    round_size: int | None = Field(None, ge=2, le=MAX_POPULATION)  # None: the population's
    champion: Annotated[Literal["method", "contest"], AnyCase] = "method"  # who chooses it
    league: int = Field(0, ge=0, le=64)  # past champions to train against
    sim_trials: int = Field(4, ge=1, le=1000)
    live_trials: int | None = Field(None, ge=1, le=10**9)  # at most, over all the learner's starts
    closing_trials: int = Field(64, ge=0, le=MAX_POPULATION)
    fit_trials: int = Field(5000, ge=2000, le=10_000_000)  # simulated, a round; for `adaptive`

    @field_validator("closing_trials")
    @classmethod
    def _enough_for_an_interval(cls, count: int, known: ValidationInfo) -> int:
        if count < 2 and (count or not known.data.get("live_trials")):
            raise ValueError("give 2 or more, or 0 with live_trials")
        return count

    @property
    def round_trials(self) -> int:
        """Unless it is set, the rounds share `live_trials` out among them."""
        if self.round_size or not (self.live_trials and self.generations):
            return self.round_size or self.population
        rounds = max(1, self.generations // self.interval)
        return min(max(2, -((self.closing_trials - self.live_trials) // rounds)), self.population)

    def rng(self, purpose: Purpose, generation: int) -> np.random.Generator:
        """A stream that needs no saving: a resumed run makes the same one."""
        return np.random.default_rng([purpose, generation, self.seed])


def draw_seeds(rng: np.random.Generator, count: int) -> NDArray[np.int64]:
    return rng.integers(2**63, size=count, dtype=np.int64)
