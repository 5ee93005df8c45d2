"""A trial of the built-in arena, scene by scene."""

from collections.abc import Iterator
from typing import Any

from arena.game.match import Match, advance
from arena.game.scenes import Camera
from arena.game.setups import Setup
from protocol.common.genes import Values
from protocol.scenes import Scene


def play_scenes(setup: Setup, values: Values, seed: int) -> Iterator[Scene]:
    matches: Any = Match.array(1)
    match, camera = matches[0], Camera(setup)
    setup.start(match, values, seed)
    yield camera.scene(match)
    while match.clock.frames_left > 0:
        advance(matches, 1)
        setup.check(match)
        yield camera.scene(match)
