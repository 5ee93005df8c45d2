"""The frame clock. Frames are due at fixed times from the start, so it cannot drift."""

from typing import NamedTuple

from arena.units import FPS

MIN_SLEEP_SECONDS = 0.005  # a fast clock plays its frames in batches
MAX_BACKLOG_SECONDS = 1.0


class Due(NamedTuple):
    frames: int
    late: int  # those over a frame behind their time, and those given up


class FrameClock:
    def __init__(self, speed: float, max_batch: int, fps: int = FPS) -> None:
        self._rate = fps * speed
        self._max_batch = max_batch
        self._grace = max(1, int(speed))  # frames in a sixteenth of a real second
        self._started_at: float | None = None
        self._counted = 0

    def due(self, now: float) -> Due:
        """The frames to play now. After a long stall it skips ahead instead of racing."""
        if self._started_at is None:
            self._started_at = now
        behind = int((now - self._started_at) * self._rate) - self._counted
        given_up = max(0, behind - max(1, int(MAX_BACKLOG_SECONDS * self._rate)))
        frames = min(behind - given_up, self._max_batch)
        self._counted += given_up + frames
        return Due(frames, given_up + min(frames, max(0, behind - given_up - self._grace)))

    def next_at(self, now: float) -> float:
        if self._started_at is None:
            return now
        next_frame = self._started_at + (self._counted + 1) / self._rate
        return next_frame + (MIN_SLEEP_SECONDS if self._rate * MIN_SLEEP_SECONDS > 1 else 0)
