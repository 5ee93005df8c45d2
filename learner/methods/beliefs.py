"""A fitted model of the live arena, in words."""

from learner.simulator import Model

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


def describe(model: Model) -> list[str]:
    """A phrase for each way in which the live arena seems to differ from the simulator."""
    return [
        _PHRASES[name].format(value)
        if name in _PHRASES
        else f"{name.replace('style.', 'the opponent has ')} about {value}"
        for name, value in model.items()
    ]
