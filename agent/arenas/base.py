"""An agent's one way into a game: start a trial, poll for finished ones, cancel one.

Each kind of `Arenas` may use the two helpers here. A `FrameClock` makes frames due at fixed times
from the start, so it cannot drift. A `Schedule` holds conditions that change in mid-run.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Generic, NamedTuple, TypeVar

import numpy as np

from arena.units import FPS
from protocol.genes import GeneTable, Values
from protocol.messages import TrialKey
from protocol.scenes import Scene

POLL_SECONDS = 0.1  # at most, between two polls
MIN_SLEEP_SECONDS = 0.005  # a fast clock plays its frames in batches
MAX_BACKLOG_SECONDS = 1.0

T = TypeVar("T")


class Trial(NamedTuple):
    key: TrialKey
    values: Values  # of its genes
    seed: int
    stage: int = 0  # its place in the schedule


class Ended(NamedTuple):
    key: TrialKey
    measures: dict[str, float] | None  # with "fitness"; None if it broke off and cannot count
    failure: str | None = None  # the cause, if it was the chromosome that failed
    vetoed: bool = False  # the task refused the chromosome


def one_row(columns: Mapping[str, Any]) -> dict[str, float]:
    """For `Ended`, from columns of one row."""
    return {name: float(value) for name, (value,) in columns.items()}


@dataclass
class Totals:
    """Since the arenas opened. Frames and seconds are those of one arena."""

    game_seconds: float = 0.0
    frames: float = 0
    late_frames: int = 0
    kills: int = 0
    deaths: int = 0


class Arenas(ABC):
    """No method blocks. An arena with no trial flies the champion."""

    flies_champion = True  # a task may have no `play`
    trial_seconds: float  # the longest that a trial should take, by the wall clock

    def __init__(self, genes: GeneTable) -> None:
        self.genes, self.totals = genes, Totals()
        self.rng = np.random.default_rng()  # for the seeds of the champion's games

    @property
    @abstractmethod
    def free(self) -> int:
        """How many could start a trial now."""

    @property
    def sockets(self) -> Sequence[int]:
        """File descriptors whose input calls for a poll."""
        return ()

    @abstractmethod
    def start(self, trial: Trial) -> None: ...

    @abstractmethod
    def cancel(self, key: TrialKey) -> None: ...

    @abstractmethod
    def poll(self, now: float) -> list[Ended]:
        """Play up to `now`."""

    def fly(self, champion: Values | None, stage: int) -> None:
        """Take a new champion, or none, in mid-game."""
        return

    def poll_again_at(self, now: float) -> float:
        return now + POLL_SECONDS

    def observe(self) -> tuple[bytes, str]:
        """Any record of the first arena's frames since the last call, and its map."""
        return b"", ""

    def scene(self, arena: int) -> Scene | None:
        """As of the last poll; None with no game there. Asked only while someone watches."""
        return None

    def close(self) -> None:
        return


class FrameClock:
    def __init__(self, speed: float, max_batch: int, fps: int = FPS) -> None:
        self._rate = fps * speed
        self._max_batch = max_batch
        self._grace = max(1, int(speed))  # frames in a sixteenth of a real second
        self._started_at: float | None = None
        self._counted = 0

    def due(self, now: float) -> tuple[int, int]:
        """The frames to play now, and how many are over a frame behind their time or given up.

        After a long stall it skips ahead instead of racing.
        """
        if self._started_at is None:
            self._started_at = now
        behind = int((now - self._started_at) * self._rate) - self._counted
        given_up = max(0, behind - max(1, int(MAX_BACKLOG_SECONDS * self._rate)))
        frames = min(behind - given_up, self._max_batch)
        self._counted += given_up + frames
        return frames, given_up + min(frames, max(0, behind - given_up - self._grace))

    def next_at(self, now: float) -> float:
        if self._started_at is None:
            return now
        next_frame = self._started_at + (self._counted + 1) / self._rate
        return next_frame + (MIN_SLEEP_SECONDS if self._rate * MIN_SLEEP_SECONDS > 1 else 0)


class Schedule(Generic[T]):
    """What holds from each round, or second, on. Each change builds on those before it."""

    def __init__(
        self,
        first: T,
        changes: Mapping[int, Mapping[str, Any]],
        change: Callable[[T, Mapping[str, Any]], T],
    ) -> None:
        self.stages = {0: first}
        for round_ in sorted(changes):
            self.stages[round_] = change(self.at(round_), changes[round_])

    def at(self, round_: int) -> T:
        return self.stages[max(start for start in self.stages if start <= round_)]
