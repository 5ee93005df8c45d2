"""What a reader of a run is given."""

from dataclasses import dataclass
from typing import Any, NamedTuple

from learner.simulator import Model
from protocol.common.genes import Values
from protocol.common.intervals import Estimate, student_factor


class GenerationFigures(NamedTuple):
    number: int
    mean_fitness: float
    best_fitness: float
    standard_error: float  # of the mean
    population: int

    @property
    def estimate(self) -> Estimate:
        mean, margin = self.mean_fitness, student_factor(self.population) * self.standard_error
        return Estimate(mean, mean - margin, mean + margin)


@dataclass(frozen=True)
class RoundSummary:
    number: int
    generation: int
    size: int
    closing: bool
    started: float
    finished: float | None
    judged: bool  # a method has concluded from it
    model: Model
    notes: dict[str, Any]
    changes_before: int  # no figure may pool rounds that differ in this


class TrialFigures(NamedTuple):
    """Of one round's trials that gave a fitness, a row each."""

    agents: list[str]
    fitness: Values
    sim_fitness: Values
    biases: Values


class AgentTotals(NamedTuple):
    trials: int = 0
    compared: int = 0  # those of them that have a simulated fitness, since the last change
    live: float = 0.0  # the sum of their fitness
    simulated: float = 0.0


class FailedTrial(NamedTuple):
    round: int
    agent: str
    chromosome: str  # its id
    genes: dict[str, Any]
    cause: str
    vetoed: bool


class AcceptedChange(NamedTuple):
    after_round: int
    after_generation: int
    time: float
    description: str
