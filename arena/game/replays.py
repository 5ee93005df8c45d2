"""A trial of the built-in arena, scene by scene."""

from collections.abc import Iterator

from arena.game.games import Games, OnFailure
from arena.game.lineups import Lineup
from arena.game.scenes import Camera
from arena.game.setups import Setup
from protocol.common.genes import Values
from protocol.scenes import Scene


def play_scenes(setup: Setup, values: Values, seed: int) -> Iterator[Scene]:
    return lineup_scenes(setup.lineup(values), seed)


def lineup_scenes(
    lineup: Lineup, seed: int, on_failure: OnFailure | None = None
) -> Iterator[Scene]:
    games, camera = Games(lineup, 1, on_failure), Camera(lineup)
    try:
        games.reset(0, seed)
        yield camera.scene(games, 0)
        while not games.over[0]:
            games.step()
            yield camera.scene(games, 0)
    finally:
        games.stop()
