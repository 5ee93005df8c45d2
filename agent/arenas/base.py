"""An agent's one way into a game: start a trial, poll for finished ones, cancel one."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Protocol, runtime_checkable

from protocol.common.genes import GeneTable, Values
from protocol.messages import TrialKey
from protocol.scenes import Scene


class Trial(NamedTuple):
    key: TrialKey
    values: Values  # of its genes
    seed: int


class Ended(NamedTuple):
    key: TrialKey
    measures: dict[str, float] | None  # with "fitness"; None if it broke off and cannot count
    failure: str | None = None  # the cause, if it was the chromosome that failed
    vetoed: bool = False  # the task refused the chromosome
    map_text: str = ""  # the map as its player was told it, in the form of an .xp file


@dataclass
class Totals:
    """Since the arenas opened. Frames and seconds are those of one arena."""

    game_seconds: float = 0.0
    frames: float = 0
    late_frames: int = 0
    kills: int = 0
    deaths: int = 0


class Arenas(Protocol):
    """No method blocks. An arena with no trial flies the champion."""

    totals: Totals

    @property
    def genes(self) -> GeneTable:
        """Of the pilot or task that is tried here."""
        ...

    @property
    def free(self) -> int:
        """How many could start a trial now."""
        ...

    @property
    def trial_seconds(self) -> float:
        """The longest that a trial should take, by the wall clock."""
        ...

    @property
    def sockets(self) -> Sequence[int]:
        """File descriptors whose input calls for a poll."""
        ...

    def start(self, trial: Trial) -> None: ...

    def cancel(self, key: TrialKey) -> None: ...

    def fly(self, champion: Values | None, round_: int) -> None:
        """Take a new champion, or none. `round_` is the next one, for scheduled conditions."""
        ...

    def poll(self, now: float) -> list[Ended]:
        """Play up to `now`."""
        ...

    def poll_again_at(self, now: float) -> float: ...

    def close(self) -> None: ...


@runtime_checkable
class Watchable(Protocol):
    """Arenas that have this method too can be watched."""

    def scene(self, arena: int) -> Scene | None:
        """As of the last poll; None with no game there. Asked only while someone watches."""
        ...
