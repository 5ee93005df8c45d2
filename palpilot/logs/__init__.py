"""Logs on standard error: strict JSON lines, or short lines for a person.

Code logs events through structlog, and `configure_logs` hands each to one sink. For a person, an
event has a sentence in the table at the end; one that has none shows its fields.
"""

import json
import sys
import threading
from collections import deque
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from datetime import datetime
from typing import Any

import structlog
from rich.console import Console
from rich.text import Text

from protocol.plumbing.errors import printable
from protocol.plumbing.intervals import Estimate, format_duration, format_number

Event = dict[str, Any]
Sink = Callable[[Event], None]

STDERR = Console(stderr=True, highlight=False)
MAX_HELD_EVENTS = 1000
MAX_NAMES = 6
NO_DIFFERENCE = "no difference from the simulator"
_ENVELOPE = {"event", "timestamp", "level", "role"}
# The shortest and the longest gap between lines, in seconds.
_ROUTINE = {
    "generation_done": (2, 60),
    "round_progress": (30, 60),
    "waiting_for_agents": (30, 300),
    "agent_stats": (600, 600),
    "champion_changed": (10, 60),  # by a race
    "champion_flown": (10, 300),
}
_COLOURS = {"warning": "yellow", "error": "red"}


def write_json(event: Event) -> None:
    sys.stderr.write(json.dumps(event, allow_nan=False, default=str) + "\n")
    sys.stderr.flush()


class ConsoleLog:
    """Lines for a person. A routine event shows soon at first, and ever more rarely after.

    All are held back while a live trial waits for a person's answer.
    """

    def __init__(self) -> None:
        self._routine: dict[tuple[str, object], tuple[float, float]] = {}  # next time, and gap
        self._held: deque[Event] = deque(maxlen=MAX_HELD_EVENTS)
        self._open_questions, self._lock = 0, threading.Lock()

    def __call__(self, event: Event) -> None:
        with self._lock:
            if step := {"question_asked": 1, "question_closed": -1}.get(event["event"]):
                self._open_questions += step
            else:
                self._held.append(event)
            while self._held and self._open_questions <= 0:
                self._write(self._held.popleft())

    def _write(self, event: Event) -> None:
        moment = datetime.fromisoformat(event["timestamp"]).astimezone()
        if self._is_news(event, moment.timestamp()):
            who = event.get("agent", "agent") if event["role"] == "agent" else event["role"]
            name, colour = event["event"].replace("_", " "), _COLOURS.get(event["level"], "")
            head = (f"{moment:%H:%M:%S} {who:<7} ", "dim"), (f"{name:<18} ", f"bold {colour}")
            STDERR.print(Text.assemble(*head, sentence(event)), soft_wrap=True)

    def _is_news(self, event: Event, now: float) -> bool:
        name = event["event"]
        if name == "champion_changed" and event.get("reason") != "race":
            # Before the first round, it may change in each generation.
            return bool(event["round"] or "reason" in event) and event["role"] != "agent"
        if name == "round_started":
            self._routine.pop(("round_progress", None), None)
        if name not in _ROUTINE:
            return True
        shortest, longest = _ROUTINE[name]
        key = name, event.get("agent", None if name == "generation_done" else event.get("group"))
        due, gap = self._routine.get(key, (now, shortest))
        if 0 < due - now <= longest:  # beyond that, the clock has been set back
            return False
        self._routine[key] = now + gap, min(2 * gap, longest)
        return True


write_console = ConsoleLog()
SINKS: dict[str, Sink] = {"json": write_json, "console": write_console}


def configure_logs(role: str, sink: Sink, **fields: object) -> None:
    """Each event gets the `fields`."""

    def deliver(_logger: object, _method: str, event: Mapping[str, Any]) -> Event:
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


def sentence(event: Event) -> str:
    """On one line, whatever the event holds."""
    return printable(_SENTENCES.get(event["event"], _fields)(event))


def count(number: float, noun: str) -> str:
    figure = format_number(int(number) if number == int(number) else number)
    return f"{figure} {noun}{'' if number == 1 else 's'}"


def kills_to_deaths(record: Event) -> str:
    return f"{count(record['kills'], 'kill')} to {count(record['deaths'], 'death')}"


def _generation_done(event: Event) -> str:
    mean, best = (format_number(event[key]) for key in ("mean_fitness", "best_fitness"))
    whose = f", for group {event['group']}" if event.get("group") else ""
    return f"generation {event['generation']:,}{whose}: simulated fitness {mean}, best {best}"


def _round_started(event: Event) -> str:
    if left := event.get("trials_left"):
        return f"round {event['round']}: {count(event['total'], 'live trial')}, of {left:,} left"
    now, first = (format_number(event[key]) for key in ("sim_mean", "first_sim_mean"))
    return (
        f"round {event['round']}: {count(event['total'], 'live trial')}{_on_agents(event)}. "
        f"Generation {event['generation']:,} has simulated fitness {now} (the first had {first})"
    )


def _closing_started(event: Event) -> str:
    trials = count(event["total"], "fresh live trial")
    return f"{trials} of the champion{_on_agents(event)}; then the run ends"


def _round_progress(event: Event) -> str:
    """With no fitness so far, since the worst trials end first."""
    return (
        f"round {event['round']}: {event['done']:,} of {event['total']:,} trials"
        f"{_on_agents(event)}, about {format_duration(event['eta_s'])} left{_free_play(event)}"
    )


def _round_is_long(event: Event) -> str:
    return (
        f"round {event['round']} may take {format_duration(event['eta_s'])}. To shorten it, "
        f"attach more agents or arenas, or start a run with a smaller {event['setting']}"
    )


def _round_done(event: Event) -> str:
    earlier = {"last round": event["last_live_mean"], "first": event["first_live_mean"]}
    beside = [f"{name} {format_number(mean)}" for name, mean in earlier.items() if mean is not None]
    beside.append(f"simulated {format_number(event['sim_mean'])}")
    text = f"round {event['round']}: live fitness {format_number(event['live_mean'])}"
    text += f" ({', '.join(beside)}){_free_play(event)}"
    for agent, (own, rest) in list(event["far_behind"].items())[:MAX_NAMES]:
        text += f". {agent} does far worse than the rest: {format_number(own)}"
        text += f" against {format_number(rest)}"
    return text


def _free_play(event: Event) -> str:
    flown = event["champion_flown"]
    if not flown or not (flown["kills"] or flown["deaths"]):
        return ""
    return f"; champion in free play: {kills_to_deaths(flown)}"


def _champion_changed(event: Event) -> str:
    text, record = str(event["champion"]), event.get("record")
    if reason := event.get("reason"):
        text += f" goes to {_names(event)}" * bool(event["agents"]) + f": {_REASONS[reason]}"
        if expected := event.get("expected"):
            text += f", and should score {Estimate(*expected)}"
        elif event["predicted"] is not None:
            gain = f", {format_number(event['gain'])} above the last one's" if event["gain"] else ""
            text += f", with a simulated fitness of {format_number(event['predicted'])}{gain}"
    if not record:
        return text
    text += f": fitness {format_number(record['fitness'])}"
    if "kills" in record:
        text += f", {kills_to_deaths(record)}"
    return f"{text}, in the {count(record['trials'], 'live trial')} that chose it"


def _model_changed(event: Event) -> str:
    believes = "; ".join(event["believes"]) or NO_DIFFERENCE
    flies = f". It flies {event['champion']}, the pilot of group {event['group']}" * bool(
        event["champion"]
    )
    return f"{event['agent']}: {believes} ({event['grounds']}){flies}"


def _champion_flown(event: Event) -> str:
    live, predicted = Estimate(event["fitness"], *event["fitness_ci"]), event["predicted"]
    text = f"{_names(event)}: live fitness {live}, where {format_number(predicted)} was predicted"
    if event["event"] == "champion_withdrawn":
        return f"{text}; so {event['champion']} flies again"
    if (before := event["before"]) is None:
        return text
    return f"{text}. Its earlier pilot would score about {format_number(before)} here"


def _names(event: Event) -> str:
    return _on_agents(event).removeprefix(" on ") or f"group {event['group']}"


def _run_done(event: Event) -> str:
    if not event["champion_ci"]:
        return "too few live trials were left to measure the champion"
    fitness = Estimate(event["champion_fitness"], *event["champion_ci"])
    if event.get("fresh_trials", 2) < 2:
        return f"the champion should score {fitness}"
    return f"after {count(event['generation'], 'generation')}, the champion has fitness {fitness}"


def _agent_stats(event: Event) -> str:
    rate = f"{format_number(event['fps'])} frames a second, {event['late_frames']:,} late"
    return f"{rate}; {kills_to_deaths(event)} since it joined"


def _on_agents(event: Event) -> str:
    if event["agents"] > MAX_NAMES:
        return f" on {event['agents']:,} agents"
    return f" on {', '.join(event['agent_names'])}" if event["agents"] else ""


def _fields(event: Event) -> str:
    hidden = _ENVELOPE | {"agent"} if event.get("role") == "agent" else _ENVELOPE
    return " ".join(f"{key}={_brief(event[key])}" for key in event if key not in hidden)


def _brief(value: Any) -> str:
    match value:
        case float():
            return format_number(value)
        case dict():
            return "{" + ", ".join(f"{_brief(key)}: {_brief(value[key])}" for key in value) + "}"
        case list() | tuple():
            return "[" + ", ".join(map(_brief, value)) + "]"
        case str() if set(value) & set(' ="'):
            return json.dumps(value, ensure_ascii=False)
    return str(value)


_REASONS = {
    "race": "it won a simulated race",
    "repertoire": "it is the best pilot known for these conditions",
    "round": "it was the best of a round",
    "trial": "it is the best that has been tried",
    "withdrawal": "it was the last to do well live",
}

_SENTENCES: dict[str, Callable[[Event], str]] = {
    "generation_done": _generation_done,
    "round_started": _round_started,
    "closing_started": _closing_started,
    "round_progress": _round_progress,
    "round_is_long": _round_is_long,
    "round_done": _round_done,
    "champion_changed": _champion_changed,
    "model_changed": _model_changed,
    "champion_flown": _champion_flown,
    "champion_withdrawn": _champion_flown,
    "live_conditions_changed": "{agent} no longer plays as it did".format_map,
    "round_dropped": "round {round}: each agent's one arena flies its champion instead".format_map,
    "trial_lost": "round {round}: its agent went in mid-trial, which counts as a try".format_map,
    "schedule_advanced": "the conditions of second {seconds} now hold".format_map,
    "run_done": _run_done,
    "agent_stats": _agent_stats,
    "learner_started": "run {run} in {dir}, listening on {address}".format_map,
    "run_resumed": "at generation {generation:,}, after round {rounds}".format_map,
    "waiting_for_agents": "round {round} has {done} of {total} trials, and no agent".format_map,
    "agent_started": "looking for its learner at {learner}".format_map,
    "agent_joined": lambda event: f"{event['agent']}, with {count(event['arenas'], 'arena')}",
    "agent_lost": "{agent}: {reason}".format_map,
    "run_joined": "run {run}, which evolves {pilot}".format_map,
    "playing_trials": "round {round}".format_map,
    "flying_champion": "its trials of round {round} are done".format_map,
    "waiting_for_trials": "its trials of round {round} are done".format_map,
    "agent_rejoined": "{was} is {agent}, restarted".format_map,
    "learner_away": "it plays on, and holds {results_held} results until it can rejoin".format_map,
    "learner_back": "this agent has rejoined its run".format_map,
    "compiling": "{what}".format_map,
    "map_note": "{map}: {note}".format_map,
    "page_served": "{url}".format_map,
    "file_changed": "{file}: {reason}".format_map,
    "columns_unused": lambda event: f"the task has no gene or measure {event['columns']}",
}
