"""Every message, with its limits.

Both ends repeat their whole state instead of announcing changes: an agent its `Status` and
unacknowledged `Results`, the learner its `Orders`. So any message may be lost, repeated or late.
"""

import hashlib
from functools import lru_cache
from typing import Annotated, Literal

from pydantic import AfterValidator, BaseModel, ConfigDict, Field

from protocol.bias import Biasing
from protocol.genomes import Encoding

HEARTBEAT_SECONDS = 1.0
SILENCE_SECONDS = 10.0  # after which either end takes the other for lost

MAX_POPULATION = 10_000
MAX_POPULATION_BYTES = 64_000_000
PART_BYTES = 128_000  # of a population, so that a slow link is never silent for long
MAX_ARENAS = 4096
MAX_VIEWS = 32  # arenas of a run that are watched at once
MAX_RESULTS = 128  # in one message
MAX_MEASURES = 1024  # of a trial, with each number of a trajectory
MAX_MEASURES_SENT = 8192  # in one message
MAX_FITNESS = 1e100
MAX_REASON = 500  # characters
MAX_MAP_CHARACTERS = 2_000_000
MAX_RECORD_BYTES = 32_000  # in one observation


def _printable(text: str) -> str:
    if not text.isprintable():
        raise ValueError("it must hold only printable characters")
    return text


Name = Annotated[str, Field(max_length=64), AfterValidator(_printable)]
Reason = Annotated[str, Field(max_length=MAX_REASON), AfterValidator(_printable)]
Count = Annotated[int, Field(ge=0, lt=2**63)]
Amount = Annotated[float, Field(ge=0)]
Number = Annotated[float, Field(ge=-MAX_FITNESS, le=MAX_FITNESS)]


class Record(BaseModel):
    model_config = ConfigDict(strict=True, frozen=True, extra="forbid", allow_inf_nan=False)


class Job(Record):
    """What a run's trials are. It names code and never carries any."""

    run: Name
    pilot: Name  # a built-in pilot, or the name of the user's pilot or task file
    fingerprint: Name  # of that file
    encoding: Encoding = "bits"
    bits: Annotated[int, Field(ge=1, le=8 * MAX_POPULATION_BYTES)]
    rules: Annotated[dict[Name, int | Name], Field(max_length=16)]
    lowest_fitness: Number
    highest_fitness: Number
    play_seconds: Amount
    watches: bool = False  # agents are to send observations

    @property
    def chromosome_bytes(self) -> int:
        return -(-self.bits // 8)

    @property
    def biasing(self) -> Biasing:
        return Biasing.for_fitness_from(self.lowest_fitness)


class Champion(Record):
    id: Name
    round: Count
    chromosome: bytes


class Stats(Record):
    fps: Amount = 0.0
    late_frames: Count = 0
    kills: Count = 0
    deaths: Count = 0


class Flight(Record):
    """One agent's games with a champion, outside trials. They select nothing."""

    champion: Name = ""
    seconds: Number = Field(0.0, ge=0)  # of game time, over all arenas
    kills: Count = 0
    deaths: Count = 0


class TrialKey(Record):
    round: Count
    trial: Count


class TrialResult(Record):
    key: TrialKey
    fitness: Number
    bias: float
    measures: Annotated[dict[Name, Number], Field(max_length=MAX_MEASURES)] = {}


class TrialFailure(Record):
    """A trial that gave no fitness, through no fault of the agent or its link."""

    key: TrialKey
    cause: Reason
    vetoed: bool = False  # the task refused these genes, so they never went live


class Status(Record):
    kind: Literal["status"] = "status"
    sequence: Count
    name: Name
    arenas: Annotated[int, Field(ge=1, le=MAX_ARENAS)]
    fingerprint: Name  # of its own copy of a pilot or task file
    run: Name  # empty until it is welcomed
    start: Count  # of the learner that welcomed it
    population: tuple[Count, Count]  # a round, and how many of its chromosomes the agent holds
    ready_for: Count  # the latest round in which it offers its arenas
    trial_seconds: Amount  # the longest that it expects a trial to take
    stats: Stats
    flight: Flight
    needs_trials: bool = False  # it flies no champion, or its conditions are scheduled by round


class TrialResults(Record):
    kind: Literal["results"] = "results"
    run: Name
    results: Annotated[tuple[TrialResult | TrialFailure, ...], Field(max_length=MAX_RESULTS)]


class Observation(Record):
    """What an agent has seen since its last one. It is sent once, and a lost one is not missed."""

    kind: Literal["observation"] = "observation"
    run: Name
    sequence: Count
    record: Annotated[bytes, Field(max_length=MAX_RECORD_BYTES)]  # of its first arena's frames
    map: Name  # the `map_id` of that arena's
    # What any player on that map is told, as an .xp file. It is sent only if the orders want it.
    map_text: Annotated[str, Field(max_length=MAX_MAP_CHARACTERS)] = ""
    flight: Flight  # in this time alone


class Goodbye(Record):
    kind: Literal["goodbye"] = "goodbye"


class Welcome(Record):
    kind: Literal["welcome"] = "welcome"
    job: Job
    start: Count  # a learner may resume with another `play_seconds`


class Population(Record):
    """A part of a round's population; mostly all of it. A status asks for the next part."""

    kind: Literal["population"] = "population"
    run: Name
    round: Count
    first: Count  # the trial of its first chromosome
    chromosomes: bytes
    sim_fitness: Annotated[tuple[Number, ...], Field(max_length=MAX_POPULATION)]
    seeds: Annotated[tuple[Count, ...], Field(max_length=MAX_POPULATION)]


class Orders(Record):
    kind: Literal["orders"] = "orders"
    run: Name
    # The last status heard, the learner's start, and a count within that start. The status
    # comes first because a run that is restored from a copy has had fewer starts.
    sequence: tuple[Count, Count, Count]
    rounds_done: Count
    rounds_unjudged: Count = 0  # of those: closing rounds and the like, which no schedule counts
    trials: Annotated[tuple[Count, ...], Field(max_length=MAX_POPULATION)]  # of the next round
    champion: Champion | None
    paused: bool = False  # end the trials under way, start none, and fly no champion
    wants_map: bool = False  # the last observation named a map that the learner has not seen
    watched: Annotated[tuple[Count, ...], Field(max_length=MAX_VIEWS)] = ()  # arenas, by a browser
    relay_port: Annotated[int, Field(ge=0, le=65535)] = 0  # to which their scenes are to go


class Receipt(Record):
    """These results are on the learner's disk, or will never count: stop sending them."""

    kind: Literal["receipt"] = "receipt"
    run: Name
    keys: Annotated[tuple[TrialKey, ...], Field(max_length=MAX_RESULTS)]


class Refusal(Record):
    kind: Literal["refusal"] = "refusal"
    reason: Reason


ToLearner = Status | TrialResults | Observation | Goodbye
ToAgent = Welcome | Population | Orders | Receipt | Refusal


@lru_cache(16)
def map_id(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:12] if text else ""
