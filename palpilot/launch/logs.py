"""Logs on standard error: strict JSON lines, or short lines for a person."""

import json
import sys
import threading
from collections import deque
from collections.abc import Callable, Iterator, MutableMapping
from contextlib import contextmanager
from datetime import datetime
from typing import Any

import structlog
from rich.console import Console
from rich.text import Text

Event = MutableMapping[str, Any]
Sink = Callable[[Event], None]

STDERR = Console(stderr=True, highlight=False)
MAX_HELD_EVENTS = 1000
_COLOURS = {"warning": "yellow", "error": "red"}


def write_json(event: Event) -> None:
    sys.stderr.write(json.dumps(event, allow_nan=False, default=str) + "\n")
    sys.stderr.flush()


def write_console(event: Event) -> None:
    """Leaves out what comes many times a second."""
    fields = dict(event)
    name = fields.pop("event")
    if name == "generation_done" or (name == "champion_changed" and not fields["round"]):
        return
    clock = datetime.fromisoformat(fields.pop("timestamp")).astimezone().strftime("%H:%M:%S")
    line = Text.assemble(
        (f"{clock} {fields.pop('role'):<7} ", "dim"),
        (f"{name.replace('_', ' '):<18}", f"bold {_COLOURS.get(fields.pop('level'), '')}"),
        *(f" {key}={_brief(value)}" for key, value in fields.items()),
    )
    STDERR.print(line, soft_wrap=True)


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


def configure_logs(role: str, sink: Sink) -> None:
    def deliver(_logger: object, _method: str, event: Event) -> Event:
        sink({"role": role, **event})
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


def _brief(value: Any) -> str:
    """Short, and on one line whatever the value holds."""
    match value:
        case float():
            return f"{value:.0f}" if abs(value) >= 100 else f"{value:.4g}"
        case dict():
            return "{" + ", ".join(f"{_brief(k)}: {_brief(v)}" for k, v in value.items()) + "}"
        case list() | tuple():
            return "[" + ", ".join(map(_brief, value)) + "]"
        case str() if not value.isprintable() or set(value) & set(' ="'):
            return json.dumps(value, ensure_ascii=not value.isprintable())
    return str(value)
