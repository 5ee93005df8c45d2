"""Warnings that a peer can cause, logged at a rate that it cannot raise."""

from collections import Counter

import structlog

QUIET_SECONDS = 5.0


class Throttle:
    """Logs each event at most once in `QUIET_SECONDS`, with a count of those held back."""

    def __init__(self) -> None:
        self.counts: Counter[str] = Counter()
        self._last: dict[str, tuple[float, int]] = {}

    def warn(self, now: float, event: str, **fields: object) -> None:
        self.counts[event] += 1
        logged_at, logged_count = self._last.get(event, (-float("inf"), 0))
        if now - logged_at >= QUIET_SECONDS:
            self._last[event] = now, self.counts[event]
            if held_back := self.counts[event] - logged_count - 1:
                fields["not_logged"] = held_back
            structlog.get_logger().warning(event, **fields)
