"""Groups of alike agents, each with its own search and champion, and the news of them."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from learner.beliefs import Belief
from learner.rounds import Generation
from learner.simulator import Model
from protocol.champions import Knobs
from protocol.genes import Values
from protocol.genomes import Chromosomes


@dataclass(frozen=True)
class Standing:
    """How a group came about, and what is expected of its champion. It is stored as JSON."""

    words: Sequence[str] = ()  # its model, as a person reads it
    is_explained: bool = True  # the simulator explains its agents' play
    founder: str = ""  # the agent that it was made for, and the count of that agent's changes
    predicted: float | None = None  # the champion's fitness, in simulation
    spread: float = 0.0  # of one such trial
    before: float | None = None  # predicted for the pilot that the founder flew until then
    proven_fitness: float = 0.0  # of `Group.proven`: live, once it has flown for long enough
    knobs: Knobs | None = None  # of a task file
    expected: Sequence[float] | None = None  # of a champion tried live: a fitness and its interval
    race_at: int = 0  # the age at which the champion is next challenged


@dataclass
class Group:
    """Its fields are replaced and never changed in place, so a shallow copy is a snapshot."""

    number: int
    league: Chromosomes  # past champions to train against
    model: Model = field(default_factory=dict)  # under which it is simulated
    latest: Generation | None = None
    age: int = 0  # generations since its optimiser began
    stale: bool = False  # `latest` was scored before an accepted change
    champion: Chromosomes | None = None  # None until one has been chosen
    runner_up: Chromosomes | None = None  # who takes part in the next contest too
    proven: Chromosomes | None = None  # who flies again if the champion is withdrawn
    tested: Chromosomes | None = None  # in its last round
    biases: Values | None = None  # of those
    standing: Standing = Standing()

    @property
    def generation(self) -> Generation:
        if self.latest is None:
            raise RuntimeError("nothing has evolved yet")
        return self.latest


class Presence(NamedTuple):
    """An agent that is there now."""

    arenas: int = 1
    needs_trials: bool = False  # even in its only arena


class Placing(NamedTuple):
    """An agent that the learner has a belief about."""

    belief: Belief
    group: int
    arenas: int


@dataclass
class Record:
    """Live play beside what was predicted of it. Each field is a sum."""

    trials: float = 0.0  # that the play is worth
    live: float = 0.0
    predicted: float = 0.0

    def add(self, trials: float, live: float, predicted_for_a_trial: float) -> None:
        self.trials += trials
        self.live += live
        self.predicted += trials * predicted_for_a_trial

    def error(self, spread: float) -> float:
        """The standard error of its mean, if one trial has this spread."""
        return spread / math.sqrt(self.trials) + 1e-12


class BeliefNews(NamedTuple):
    agent: str
    placing: Placing
    changed: bool  # its conditions have, and not only what is known of them


class ChampionNews(NamedTuple):
    group: int
    reason: str  # race, repertoire, round, trial or withdrawal
    gain: float | None = None  # on the last champion, in simulation


class FlightNews(NamedTuple):
    """How a group's latest champions have flown."""

    group: int
    fitness: float
    error: float
    predicted: float
    withdrawn: bool


class RefusalNews(NamedTuple):
    """An agent's evidence could not be used."""

    agent: str
    reason: str


News = BeliefNews | ChampionNews | FlightNews | RefusalNews
