"""What a round asks, what comes back, and what a method makes of it."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from learner.simulator import Measures, Model
from protocol.common.genes import Values
from protocol.common.genomes import Chromosomes


@dataclass(frozen=True)
class Round:
    """Row i of each array is trial i. A closing round holds the champion, many times over."""

    number: int
    generation: int
    closing: bool
    chromosomes: Chromosomes
    sim_fitness: Values
    seeds: NDArray[np.int64]
    order: NDArray[np.int64]  # in which the trials are dealt


@dataclass(frozen=True)
class LiveTrial:
    agent: str
    fitness: float
    bias: float
    measures: dict[str, float]


@dataclass(frozen=True)
class RoundResults:
    """A round with the result of every trial."""

    round: Round
    trials: Sequence[LiveTrial]

    @cached_property
    def measures(self) -> Measures:
        """NaN stands where a trial did not report a measure."""
        names = sorted({name for trial in self.trials for name in trial.measures})
        columns = {n: np.array([t.measures.get(n, np.nan) for t in self.trials]) for n in names}
        return columns | {"fitness": np.array([trial.fitness for trial in self.trials])}


@dataclass(frozen=True)
class Update:
    biases: Values
    champion: Chromosomes
    model: Model = field(default_factory=dict)  # to simulate under from now on
    newcomers: Chromosomes | None = None  # to join the next generation
    notes: dict[str, Any] = field(default_factory=dict)  # the method's own memory, as JSON


class Method(Protocol):
    @property
    def rounds_remembered(self) -> int: ...

    def conclude(self, results: Sequence[RoundResults], previous: Update | None) -> Update:
        """A pure function of the latest rounds, oldest first, and the last verdict."""
        ...


class FitnessBiasing:
    """The paper's method: the agents' biases stand, and the best live trial wins."""

    rounds_remembered = 1

    def conclude(self, results: Sequence[RoundResults], previous: Update | None) -> Update:
        latest = results[-1]
        return Update(
            biases=np.array([trial.bias for trial in latest.trials]),
            champion=latest.round.chromosomes[latest.measures["fitness"].argmax()],
        )
