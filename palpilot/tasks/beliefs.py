"""A fitted model of the live arena, in words. It loads no task, as a report may have none."""

from collections.abc import Mapping
from typing import Any

from learner.methods.adaptive.fitting import is_explained
from learner.rounds import Notes
from learner.simulator import Model

UNEXPLAINED = "it cannot explain the gap between its simulator and live play"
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
}


def beliefs(model: Model, notes: Notes | Mapping[str, Any], *, xpilot: bool) -> list[str]:
    """A phrase for each way in which the live arena differs from the simulator.

    A model that still errs on trials that it was not fitted to is no evidence of its parts.
    """
    notes = Notes.model_validate(notes)
    maps = "another map" if notes.maps == 1 else f"{notes.maps} maps"
    seen = [f"agents report {maps}"] if notes.maps else []
    if xpilot and model.get("opponent") == "standin":
        seen.append(STANDING_IN)
        own = {name: model[name] for name in model if name in _XPILOT_PHRASES.keys() - {"opponent"}}
        return seen + (beliefs(own, {}, xpilot=True) if is_explained(notes) else [])
    if not is_explained(notes):
        return [*seen, UNEXPLAINED]
    if not xpilot:  # a task file's knob may share a name with one of the game's
        return seen + [f"{name} about {value}" for name, value in model.items()]
    return seen + [
        _XPILOT_PHRASES[name].format(value)
        if name in _XPILOT_PHRASES
        else f"{name.replace('style.', 'the opponent has ')} about {value}"
        for name, value in model.items()
    ]
