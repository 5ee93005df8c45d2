"""A fitted model of the live arena, in words. It loads no task, as a report may have none."""

from collections.abc import Mapping
from typing import Any

from learner.beliefs import UNEXPLAINED
from learner.simulator import MAP_TEXT, Model, Setting

STANDING_IN = "the opponent is like no built-in pilot, so it trains against a stand-in for it"

_XPILOT_PHRASES = {
    "lag": "lag about {} frames",
    "jitter": "up to {} more frames of lag at random",
    "every": "it sees one frame in {}",
    "drop": "about {:.0%} of frames missed",
    "senses": "{} senses",
    "power": "engine power about {}",
    "turn_limit": "turns of about {} degrees at most",
    "shot_speed": "shot speed about {}",
    "opponent": "the opponent flies like {}",
    "opponent_genes": "the opponent is like no built-in pilot, so it trains against a copy of it",
    "stranger": "the opponent is like no pilot that it knows",
    MAP_TEXT: "another map",
}


def xpilot_phrase(name: str, value: Setting, limits: tuple[float, float] | None = None) -> str:
    phrase = _XPILOT_PHRASES[name].format(value)
    figure = "{:.0%}" if name == "drop" else "{:.0f}"
    return f"{phrase} ({' to '.join(map(figure.format, limits))})" if limits else phrase


def beliefs(model: Model, notes: Mapping[str, Any], *, xpilot: bool) -> list[str]:
    """A phrase for each way in which the live arena differs from the simulator.

    A round's notes hold them, unless release 0.2.0 or an earlier one stored it.
    """
    if "believes" in notes:
        return list(notes["believes"])
    count = notes.get("maps", 0)  # that it simulated on, if agents reported any but its own
    maps = "another map" if count == 1 else f"{count} maps"
    seen, is_explained = [f"agents report {maps}"] * bool(count), notes.get("misfit", 0) <= 15
    if xpilot and model.get("opponent") == "standin":
        seen.append(STANDING_IN)
        own = {name: model[name] for name in model if name in _XPILOT_PHRASES.keys() - {"opponent"}}
        return seen + (beliefs(own, {}, xpilot=True) if is_explained else [])
    if not is_explained:
        return [*seen, UNEXPLAINED]
    if not xpilot:  # a task file's knob may share a name with one of the game's
        return seen + [f"{name} about {value}" for name, value in model.items()]
    return seen + [
        _XPILOT_PHRASES[name].format(value)
        if name in _XPILOT_PHRASES
        else f"{name.replace('style.', 'the opponent has ')} about {value}"
        for name, value in model.items()
    ]
