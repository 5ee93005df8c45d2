"""Evidence from live play, and what the learner believes of one agent's conditions."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Protocol

import numpy as np

from learner.simulator import Knob, Model
from protocol.champions import Knobs
from protocol.genes import Values
from protocol.messages import Flight

UNEXPLAINED = "it cannot explain the gap between its simulator and live play"


class Stretch(NamedTuple):
    """A few seconds of an agent's play."""

    agent: str
    record: bytes  # of what it observed, which only the task's estimator can read
    map_text: str = ""
    flight: Flight = Flight()  # of its champion, in this time; it names none if trials flew


class Tried(NamedTuple):
    """A live trial. It has no measures if it failed, or was vetoed."""

    values: Sequence[float]  # of its genes
    measures: Mapping[str, float]  # one is "fitness"


Evidence = Sequence[Stretch] | Sequence[Tried]


@dataclass(frozen=True)
class Belief:
    """About one agent, from its evidence since its conditions last changed."""

    model: Model = field(default_factory=dict)
    ranges: Mapping[str, tuple[float, float]] = field(default_factory=dict)  # that numbers lie in
    phrases: Sequence[str] = ()  # one for each way in which it differs from the simulator
    grounds: str = field(default="", compare=False)  # how sure it is; empty until it says anything
    misfit: float = field(default=0.0, compare=False)  # in standard errors beyond chance
    is_explained: bool = True  # the simulator behaves as live play does, under this model
    changes: int = 0  # that have been noticed so far
    trials: Sequence[Tried] = ()  # those that the estimator wants to see again
    knobs: Knobs | None = None  # of a task file
    setting: Sequence[float] = ()  # from which the estimator's next fit starts
    # The estimator's own notes. They are not stored, so it must be able to do without them.
    scratch: Any = field(default=None, compare=False, repr=False)

    @property
    def words(self) -> list[str]:
        return [*self.phrases, *[UNEXPLAINED] * (not self.is_explained)]

    def distance(self, model: Model, knobs: Mapping[str, Knob]) -> float:
        """0 if it allows that model. Otherwise up to 1 for each condition that it rules out."""
        total = 0.0
        for name in self.model.keys() | model.keys():
            usual = knobs[name].start if name in knobs else None
            theirs = model.get(name, usual)
            if name in self.ranges and isinstance(theirs, int | float):
                nearest = float(np.clip(theirs, *self.ranges[name]))
                total += abs(theirs - nearest) / (abs(theirs) + abs(nearest) or 1)
            else:
                total += theirs != self.model.get(name, usual)
        return total


class Company(NamedTuple):
    """What the learner knows beyond one agent."""

    models: Sequence[Model]  # of every group, past and present
    champions: Sequence[Values]  # of the same groups
    alike: int  # agents in this one's group, among which any costly work is to be shared out


class Estimator(Protocol):
    """It turns evidence into beliefs. A task makes it, as it makes the simulator."""

    watches: bool  # whether agents are to report stretches; if not, trials are the only evidence

    def revise(
        self, belief: Belief, evidence: Evidence, company: Company, rng: np.random.Generator
    ) -> Belief | None:
        """With one agent's new evidence. None if it is of no use.

        It raises ValueError for evidence that is malformed.
        """

    def worth(self, stretch: Stretch) -> tuple[float, float]:
        """The fitness that it earned, and the share of a trial that it stands for. Both add up."""
