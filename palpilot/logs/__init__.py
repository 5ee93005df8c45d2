"""Logs on standard error: strict JSON lines, or short lines for a person."""

import json
import sys
import threading
from collections import deque
from collections.abc import Callable, Iterator, MutableMapping
from contextlib import contextmanager, nullcontext
from datetime import datetime
from typing import Any

import structlog
from rich.console import Console
from rich.text import Text

from palpilot.logs.sentences import sentence

Event = MutableMapping[str, Any]
Sink = Callable[[Event], None]

STDERR = Console(stderr=True, highlight=False)
MAX_HELD_EVENTS = 1000
# The shortest and the longest gap between lines, in seconds.
_ROUTINE = {
    "generation_done": (2, 60),
    "round_progress": (30, 60),
    "waiting_for_agents": (30, 300),
    "agent_stats": (600, 600),
}
_COLOURS = {"warning": "yellow", "error": "red"}


def write_json(event: Event) -> None:
    sys.stderr.write(json.dumps(event, allow_nan=False, default=str) + "\n")
    sys.stderr.flush()


class ConsoleLog:
    """Lines for a person. A routine event shows soon at first, and ever more rarely after."""

    def __init__(self) -> None:
        self._routine: dict[tuple[str, object], tuple[float, float]] = {}  # next time, and gap

    def __call__(self, event: Event) -> None:
        moment = datetime.fromisoformat(event["timestamp"]).astimezone()
        if self._is_news(event, moment.timestamp()):
            who = event.get("agent", "agent") if event["role"] == "agent" else event["role"]
            name, colour = event["event"].replace("_", " "), _COLOURS.get(event["level"], "")
            head = (f"{moment:%H:%M:%S} {who:<7} ", "dim"), (f"{name:<18} ", f"bold {colour}")
            STDERR.print(Text.assemble(*head, sentence(event)), soft_wrap=True)

    def _is_news(self, event: Event, now: float) -> bool:
        name = event["event"]
        if name == "champion_changed":  # before the first round, it changes in each generation
            return bool(event["round"]) and event["role"] != "agent"
        if name == "round_started":
            self._routine.pop(("round_progress", None), None)
        if name not in _ROUTINE:
            return True
        shortest, longest = _ROUTINE[name]
        key = name, event.get("agent")
        due, gap = self._routine.get(key, (now, shortest))
        if 0 < due - now <= longest:  # beyond that, the clock has been set back
            return False
        self._routine[key] = now + gap, min(2 * gap, longest)
        return True


write_console = ConsoleLog()


class _ClearOfQuestions:
    """Holds the log back while a live trial waits for a person's answer."""

    def __init__(self, sink: Sink) -> None:
        self._sink, self._open_questions = sink, 0
        self._held: deque[Event] = deque(maxlen=MAX_HELD_EVENTS)
        self._lock = threading.Lock()

    def __call__(self, event: Event) -> None:
        with self._lock:
            if step := {"question_asked": 1, "question_closed": -1}.get(event["event"]):
                self._open_questions += step
            else:
                self._held.append(event)
            while self._held and self._open_questions <= 0:
                self._sink(self._held.popleft())


SINKS: dict[str, Sink] = {"json": write_json, "console": _ClearOfQuestions(write_console)}


def configure_logs(role: str, sink: Sink, **fields: object) -> None:
    """Each event gets the `fields`."""

    def deliver(_logger: object, _method: str, event: Event) -> Event:
        sink({"role": role, **fields, **event})
        raise structlog.DropEvent

    stamp = structlog.processors.TimeStamper(fmt="iso", utc=True)
    structlog.configure(processors=[structlog.processors.add_log_level, stamp, deliver])


@contextmanager
def logging_to(sink: Sink | None) -> Iterator[Sink]:
    """To the sink alone, if there is one. The caller's own use of structlog is left as it was."""
    theirs = structlog.get_config() if structlog.is_configured() else None
    sink = sink or (lambda event: None)
    configure_logs("learner", sink)
    try:
        yield sink
    finally:
        structlog.reset_defaults()
        if theirs:
            structlog.configure(**theirs)


@contextmanager
def silent_by_default() -> Iterator[None]:
    """For a function that scripts call too. Left to itself, structlog would print each event."""
    with nullcontext() if structlog.is_configured() else logging_to(None):
        yield
