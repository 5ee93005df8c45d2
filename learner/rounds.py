"""A generation, what a round asks, what comes back, and what a method concludes from it."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import compress
from typing import TypedDict

import numpy as np
from numpy.typing import NDArray

from learner.plan import Plan, Purpose, draw_seeds
from learner.simulator import Model, Seeds
from protocol.genes import Values
from protocol.genomes import Chromosomes

NO_FITNESS = "its fitness was not a finite number"


@dataclass(frozen=True)
class Generation:
    number: int
    chromosomes: Chromosomes
    fitness: Values  # simulated, with no bias
    biases: Values


@dataclass(frozen=True)
class Round:
    """Row i of each array is trial i. A closing round holds the champion, many times over."""

    number: int
    generation: int
    closing: bool
    chromosomes: Chromosomes
    sim_fitness: Values
    seeds: Seeds
    order: NDArray[np.int64]  # in which the trials are dealt


def make_round(
    plan: Plan,
    number: int,
    generation: int,
    chromosomes: Chromosomes,
    sim_fitness: Values,
    closing: bool = False,
) -> Round:
    size, purpose = len(chromosomes), Purpose.CLOSING_TRIALS if closing else Purpose.LIVE_TRIALS
    seeds = draw_seeds(plan.rng(purpose, generation), size)
    order = plan.rng(Purpose.DEALING, generation).permutation(size)
    return Round(number, generation, closing, chromosomes, sim_fitness, seeds, order)


@dataclass(frozen=True)
class LiveTrial:
    agent: str
    fitness: float
    bias: float
    measures: dict[str, float]


@dataclass(frozen=True)
class Failure:
    """Why a live trial gave no fitness. Its chromosome is set aside, and never goes live again."""

    agent: str  # empty if it is not to blame: it had been set aside before, or its agent was lost
    cause: str = NO_FITNESS
    vetoed: bool = False


@dataclass
class FailureLog:
    """Of the live trials of one run of a study."""

    set_aside: dict[bytes, Failure] = field(default_factory=dict)  # by gene values
    last_cause: str = NO_FITNESS
    is_measuring: bool = False  # such games must select nothing, so they set nothing aside


@dataclass(frozen=True)
class RoundResults:
    """The trials of a round that gave a fitness, in the order of its rows."""

    round: Round
    trials: Sequence[LiveTrial]

    @cached_property
    def fitness(self) -> Values:
        return np.array([trial.fitness for trial in self.trials])


@dataclass(frozen=True)
class RoundOutcome:
    """A round in which every trial has ended, one way or the other."""

    round: Round
    endings: Sequence[LiveTrial | Failure]

    @cached_property
    def failed(self) -> NDArray[np.bool_]:
        return np.array([isinstance(ending, Failure) for ending in self.endings])

    @cached_property
    def results(self) -> RoundResults:
        played = self.part(~self.failed).round if self.failed.any() else self.round
        return RoundResults(played, [end for end in self.endings if isinstance(end, LiveTrial)])

    def part(self, rows: NDArray[np.bool_]) -> "RoundOutcome":
        whole = self.round
        chosen = replace(
            whole,
            chromosomes=whole.chromosomes[rows],
            sim_fitness=whole.sim_fitness[rows],
            seeds=whole.seeds[rows],
        )
        return RoundOutcome(chosen, list(compress(self.endings, rows)))


class Notes(TypedDict, total=False):
    """What a method says of a round, for reports and studies."""

    conditions_changed: bool
    model_changed: bool
    believes: list[str]  # its model in words
    misfit: float
    heritability: float
    champion_estimate: float  # of its live fitness, by a contest


@dataclass(frozen=True)
class Update:
    """What the learner takes from a round."""

    biases: Values  # for each of the round's rows
    champion: Chromosomes
    runner_up: Chromosomes | None = None  # who takes part in the next contest too
    model: Model = field(default_factory=dict)  # under which it was concluded
    notes: Notes = field(default_factory=Notes)
