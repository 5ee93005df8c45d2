"""What a pilot does in play: the rules that it follows, where it flies, and what kills it."""

from collections import Counter
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from arena.game.games import Games
from arena.game.setups import Setup
from arena.physics import state
from arena.units import BLOCK_PIXELS, CLICKS
from protocol.common.genes import Values

GAMES_AT_ONCE = 200
CAUSES = {
    state.SHOT: "shot by another ship",
    state.SHOT_ITSELF: "hit by its own shot",
    state.CRASHED_FAST: "hit a wall too fast",
    state.CRASHED_ASKEW: "hit a wall at a bad angle",
    state.COLLIDED: "collided with a ship",
    state.SHOT_BY_CANNON: "shot by a cannon",
    state.HIT_CANNON: "flew into a cannon",
    state.HIT_BY_DEBRIS: "hit by debris or wreckage",
    state.SELF_DESTRUCTED: "destroyed itself",
}


@dataclass(frozen=True)
class Death:
    cause: str
    rule: int  # the last that it followed
    x: float  # pixels
    y: float


@dataclass(frozen=True)
class Behaviour:
    """Totals over all trials, for the first of our ships while its clock ran."""

    rule_frames: Counter[int]
    visits: NDArray[np.int64]  # frames alive in each block, by [row from the bottom, column]
    deaths: list[Death]


def observe_behaviour(setup: Setup, values: Values, seeds: NDArray[np.int64]) -> Behaviour:
    seen = Behaviour(Counter(), np.zeros((setup.world.rows, setup.world.columns), np.int64), [])
    for batch in np.split(seeds, range(GAMES_AT_ONCE, len(seeds), GAMES_AT_ONCE)):
        games = Games(setup.lineup(values), len(batch))
        try:
            games.reset(np.arange(len(batch)), batch)
            while not games.over.all():
                _observe_frame(games, seen)
        finally:
            games.stop()
    return seen


def _observe_frame(games: Games, seen: Behaviour) -> None:
    tally, event, senses = games.tallies[:, 0], games.events[:, 0], games.observe()[:, 0]
    frames_alive, deaths = tally["frames_alive"].copy(), tally["deaths"].copy()
    rules = games.rules[:, 0].copy()  # those that the step obeys
    games.step()
    flew = tally["frames_alive"] > frames_alive
    seen.rule_frames.update(rules[flew].tolist())
    blocks = tuple((senses[axis][flew] // BLOCK_PIXELS).astype(np.int64) for axis in "yx")
    np.add.at(seen.visits, blocks, 1)
    for game in np.flatnonzero(tally["deaths"] > deaths).tolist():
        ship, cause = games.ships(game)[0], CAUSES[int(event["fate"][game])]
        x, y = (int(ship[axis]) / CLICKS for axis in "xy")
        seen.deaths.append(Death(cause, int(rules[game]), x, y))
