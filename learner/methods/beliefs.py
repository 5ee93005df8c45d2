"""A fitted model of the live arena, in words."""

from collections.abc import Mapping
from typing import Any

from learner.simulator import Model

MAX_MISFIT = 15.0  # standard errors beyond chance, summed over the measures
UNEXPLAINED = "it cannot explain the gap between its simulator and live play"
STANDING_IN = "the opponent is like no built-in pilot, so it trains against a stand-in for it"

_PHRASES = {
    "lag": "lag about {} frames",
    "jitter": "up to {} more frames of lag at random",
    "every": "it sees one frame in {}",
    "drop": "about {:.0%} of frames missed",
    "senses": "{} senses",
    "power": "engine power about {}",
    "turn_limit": "turns of about {} degrees at most",
    "shot_speed": "shot speed about {}",
    "opponent": "the opponent flies like {}",
}


def is_explained(notes: Mapping[str, Any]) -> bool:
    return bool(notes.get("misfit", 0) <= MAX_MISFIT)


def describe(model: Model, notes: Mapping[str, Any]) -> list[str]:
    """A phrase for each way in which the live arena differs from the simulator.

    A model that still errs on trials that it was not fitted to is no evidence of its parts.
    """
    maps = notes.get("maps", 0)
    seen = (
        ["agents report another map" if maps == 1 else f"agents report {maps} maps"] if maps else []
    )
    if model.get("opponent") == "standin":
        seen.append(STANDING_IN)
        own = {name: it for name, it in model.items() if name in _PHRASES.keys() - {"opponent"}}
        return seen + (describe(own, {}) if is_explained(notes) else [])
    if not is_explained(notes):
        return [*seen, UNEXPLAINED]
    return seen + [
        _PHRASES[name].format(value)
        if name in _PHRASES
        else f"{name.replace('style.', 'the opponent has ')} about {value}"
        for name, value in model.items()
    ]
