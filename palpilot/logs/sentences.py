"""Log events as a person reads them. An event that has no sentence shows its fields."""

import json
from collections.abc import Callable, Mapping
from typing import Any

from palpilot.process import printable
from protocol.plumbing.intervals import Estimate, format_duration, format_number

Fields = Mapping[str, Any]

MAX_NAMES = 6
_ENVELOPE = {"event", "timestamp", "level", "role"}


def sentence(event: Fields) -> str:
    """On one line, whatever the event holds."""
    return printable(_SENTENCES.get(event["event"], _fields)(event))


def count(number: float, noun: str) -> str:
    figure = format_number(int(number) if number == int(number) else number)
    return f"{figure} {noun}{'' if number == 1 else 's'}"


def kills_to_deaths(record: Fields) -> str:
    return f"{count(record['kills'], 'kill')} to {count(record['deaths'], 'death')}"


def _generation_done(event: Fields) -> str:
    mean, best = (format_number(event[key]) for key in ("mean_fitness", "best_fitness"))
    return f"generation {event['generation']:,}: simulated fitness {mean}, best {best}"


def _round_started(event: Fields) -> str:
    now, first = (format_number(event[key]) for key in ("sim_mean", "first_sim_mean"))
    return (
        f"round {event['round']}: {count(event['total'], 'live trial')}{_on_agents(event)}. "
        f"Generation {event['generation']:,} has simulated fitness {now} (the first had {first})"
    )


def _closing_started(event: Fields) -> str:
    trials = count(event["total"], "fresh live trial")
    return f"{trials} of the champion{_on_agents(event)}; then the run ends"


def _round_progress(event: Fields) -> str:
    text = (
        f"round {event['round']}: {event['done']:,} of {event['total']:,} trials"
        f"{_on_agents(event)}, about {format_duration(event['eta_s'])} left"
    )
    if event["live_mean"] is not None:
        text += f"; live fitness so far {format_number(event['live_mean'])}"
    return text + _free_play(event)


def _round_done(event: Fields) -> str:
    earlier = {"last round": event["last_live_mean"], "first": event["first_live_mean"]}
    beside = [f"{name} {format_number(it)}" for name, it in earlier.items() if it is not None]
    beside.append(f"simulated {format_number(event['sim_mean'])}")
    text = f"round {event['round']}: live fitness {format_number(event['live_mean'])}"
    return f"{text} ({', '.join(beside)}){_free_play(event)}"


def _free_play(event: Fields) -> str:
    flown = event["champion_flown"]
    if not flown or not (flown["kills"] or flown["deaths"]):
        return ""
    return f"; champion in free play: {kills_to_deaths(flown)}"


def _champion_changed(event: Fields) -> str:
    text, record = str(event["champion"]), event.get("record")
    if not record:
        return text
    text += f": fitness {format_number(record['fitness'])}"
    if "kills" in record:
        text += f", {kills_to_deaths(record)}"
    return f"{text}, in the {count(record['trials'], 'live trial')} that chose it"


def _run_done(event: Fields) -> str:
    fitness = Estimate(event["champion_fitness"], *event["champion_ci"])
    return f"after {count(event['generation'], 'generation')}, the champion has fitness {fitness}"


def _agent_stats(event: Fields) -> str:
    rate = f"{format_number(event['fps'])} frames a second, {event['late_frames']:,} late"
    return f"{rate}; {kills_to_deaths(event)} since it joined"


def _on_agents(event: Fields) -> str:
    if event["agents"] > MAX_NAMES:
        return f" on {event['agents']:,} agents"
    return f" on {', '.join(event['agent_names'])}" if event["agents"] else ""


def _fields(event: Fields) -> str:
    hidden = _ENVELOPE | {"agent"} if event.get("role") == "agent" else _ENVELOPE
    return " ".join(f"{key}={_brief(it)}" for key, it in event.items() if key not in hidden)


def _brief(value: Any) -> str:
    match value:
        case float():
            return format_number(value)
        case dict():
            return "{" + ", ".join(f"{_brief(k)}: {_brief(v)}" for k, v in value.items()) + "}"
        case list() | tuple():
            return "[" + ", ".join(map(_brief, value)) + "]"
        case str() if set(value) & set(' ="'):
            return json.dumps(value, ensure_ascii=False)
    return str(value)


_SENTENCES: dict[str, Callable[[Fields], str]] = {
    "generation_done": _generation_done,
    "round_started": _round_started,
    "closing_started": _closing_started,
    "round_progress": _round_progress,
    "round_done": _round_done,
    "champion_changed": _champion_changed,
    "run_done": _run_done,
    "agent_stats": _agent_stats,
    "learner_started": "run {run} in {dir}, listening on {address}".format_map,
    "run_resumed": "at generation {generation:,}, after round {rounds}".format_map,
    "waiting_for_agents": "round {round} has {done} of {total} trials, and no agent".format_map,
    "agent_started": "looking for its learner at {learner}".format_map,
    "agent_joined": lambda it: f"{it['agent']}, with {count(it['arenas'], 'arena')}",
    "agent_lost": "{agent}: {reason}".format_map,
    "run_joined": "run {run}, which evolves {pilot}".format_map,
    "playing_trials": "round {round}".format_map,
    "flying_champion": "its trials of round {round} are done".format_map,
    "waiting_for_trials": "its trials of round {round} are done".format_map,
    "agent_rejoined": "{was} is {agent}, restarted".format_map,
    "learner_away": "it plays on, and holds {results_held} results until it can rejoin".format_map,
    "learner_back": lambda it: "this agent has rejoined its run",
    "compiling": "{what}".format_map,
    "map_note": "{map}: {note}".format_map,
    "page_served": "{url}".format_map,
    "file_changed": "{file}: {reason}".format_map,
}
