"""Games whose first ships are flown by a learner that gives actions and takes rewards.

A ship that is dead sees only zeros until it returns, and its actions count for nothing. A reward
is a weighted sum of what a step added to the ship's counts.
"""

import math
from collections.abc import Mapping
from functools import cached_property
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from arena.game.conditions import KILL_POINTS
from arena.game.fitness import Measures
from arena.game.games import Games
from arena.game.lineups import Lineup
from arena.game.scenes import Camera
from arena.game.scoring import Tally
from arena.pilots.net.layout import INPUT_COUNT
from arena.pilots.policy.actions import set_decisions
from protocol.common.errors import InputError
from protocol.scenes import Scene

# An episode's rewards then add up to its fitness, in units of one kill.
USUAL_REWARDS = {"kills": 1.0, "frames_alive": 1 / KILL_POINTS}


class Episodes:
    """Arrays have a row for each game, and in it an item for each learning ship."""

    def __init__(
        self,
        lineup: Lineup,
        learners: int,
        count: int,
        rewards: Mapping[str, float],
        discrete: bool,
    ) -> None:
        self._weights, self._discrete = _checked(rewards), discrete
        self._games = games = Games(lineup, count)
        self._frames = lineup.ships[0].handicaps.every  # in a step: until it sees one again
        self._inputs = [games.memory(ship)["inputs"] for ship in range(learners)]
        self._decisions = games.actions[:, :learners]
        self._tallies = games.tallies[:, :learners]
        self._alive = games.events["alive"][:, :learners]
        self._earned = np.zeros((count, learners))  # so far in each episode

    def begin(self, games: ArrayLike, seeds: ArrayLike) -> None:
        chosen: Any = games
        self._games.reset(chosen, seeds)
        self._earned[chosen] = 0

    def step(self, actions: Any) -> NDArray[np.float64]:
        """Returns the rewards. A game that is over stands still."""
        set_decisions(self._decisions, actions, self._discrete)
        self._games.step(self._frames)
        before, self._earned = self._earned, np.zeros_like(self._earned)
        for name, weight in self._weights.items():
            self._earned += weight * self._tallies[name]
        return self._earned - before

    @property
    def over(self) -> NDArray[np.bool_]:
        return self._games.over

    def observe(self) -> NDArray[np.float32]:
        """A new array."""
        observations = np.empty((*self._earned.shape, INPUT_COUNT), np.float32)
        for ship, inputs in enumerate(self._inputs):
            observations[:, ship] = inputs
        observations[~self._alive] = 0
        return observations

    def measures(self, games: ArrayLike) -> Measures:
        """The fitness and the counts of these games, so far."""
        chosen: Any = games
        return self._games.lineup.measures(self._tallies[chosen])

    def scene(self, game: int) -> Scene:
        return self._camera.scene(self._games, game)

    def close(self) -> None:
        """Bots among the opponents have processes."""
        self._games.stop()

    @cached_property
    def _camera(self) -> Camera:
        return Camera(self._games.lineup)


def _checked(rewards: Mapping[str, float]) -> dict[str, float]:
    counts = Tally.dtype.names or ()
    for name, weight in rewards.items():
        if name not in counts:
            raise InputError(f"rewards: there is no count {name!r}; there are {', '.join(counts)}")
        if not isinstance(weight, Real) or not math.isfinite(weight):
            raise InputError(f"rewards: {name} takes a finite number, not {weight!r}")
    return {name: float(weight) for name, weight in rewards.items()}
