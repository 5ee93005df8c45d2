"""A trial of the built-in arena, scene by scene."""

from collections.abc import Iterator
from typing import Any

from agent.scenes import Camera
from arena.genes import Values
from arena.match import Match, advance
from arena.setups import Setup
from protocol.frames import Scene


def film(setup: Setup, values: Values, seed: int) -> Iterator[Scene]:
    matches: Any = Match.array(1)
    match, camera = matches[0], Camera(setup)
    setup.start(match, values, seed)
    yield camera.scene(match)
    while match.clock.frames_left > 0:
        advance(matches, 1)
        setup.check(match)
        yield camera.scene(match)
