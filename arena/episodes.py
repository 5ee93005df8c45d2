"""Games whose first ships are flown by a learner that gives actions and takes rewards.

A ship that is dead sees only zeros until it returns, and its actions count for nothing. A reward
is a weighted sum of what a step added to the ship's counts.

The loops around a step are kernels, since in NumPy they would take a quarter of its time.
"""

import math
from collections.abc import Mapping
from functools import cached_property
from numbers import Real
from pathlib import Path
from typing import Any

import numpy as np
from numpy.lib.recfunctions import structured_to_unstructured
from numpy.typing import ArrayLike, NDArray

from arena.game.conditions import KILL_POINTS
from arena.game.fitness import Measures
from arena.game.games import Chosen, Games, Snapshot
from arena.game.scenes import Camera
from arena.game.scoring import Tally
from arena.game.setups import Lineup
from arena.jit.compiling import F, entry_kernel, kernel
from arena.pilots.net.layout import INPUT_COUNT
from arena.pilots.policy import continuous_actions, decision_from
from protocol.plumbing.errors import InputError
from protocol.scenes import Scene

Array = NDArray[Any]

_decision_from = kernel(decision_from)

# An episode's rewards then add up to its fitness, in units of one kill.
USUAL_REWARDS = {"kills": 1.0, "frames_alive": 1 / KILL_POINTS}


def _entry(function: F) -> F:
    return entry_kernel(function, Path(__file__).with_name("pilots"))


@_entry
def set_decisions(decisions: Array, actions: Array) -> bool:
    """From continuous actions, by game and ship. Says whether all were finite."""
    finite = True
    for game in range(actions.shape[0]):
        for ship in range(actions.shape[1]):
            decision, action = decisions[game, ship], actions[game, ship]
            turn, thrust, fire = action[0], action[1], action[2]
            finite &= math.isfinite(turn + thrust + fire)
            decision.turn, decision.thrust, decision.fire = _decision_from(turn, thrust, fire)
    return finite


@_entry
def take_rewards(counts: Array, weights: Array, earned: Array, rewards: Array) -> None:
    """What each ship's weighted counts have gained since they were last `earned`."""
    for game in range(counts.shape[0]):
        for ship in range(counts.shape[1]):
            total = 0.0
            for kind in range(len(weights)):
                total += weights[kind] * counts[game, ship, kind]
            rewards[game, ship], earned[game, ship] = total - earned[game, ship], total


@_entry
def copy_inputs(inputs: Array, alive: Array, ship: int, observations: Array) -> None:
    """One ship's, in every game. A row of `inputs` may end in padding."""
    for game in range(len(inputs)):
        is_alive = alive[game, ship]
        for index in range(observations.shape[2]):
            observations[game, ship, index] = inputs[game, index] if is_alive else 0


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
        self._weights, self._discrete = _weights(rewards), discrete
        self._games = games = Games(lineup, count)
        self.stop = games.stop  # ends games where they are, and the processes of any bots in them
        self._frames = lineup.ships[0].handicaps.every  # in a step: until it sees one again
        self._inputs = [
            games.memory(ship).view(np.float32).reshape(count, -1) for ship in range(learners)
        ]
        self._decisions = games.actions[:, :learners]
        self._tallies = games.tallies[:, :learners]
        self._counts = structured_to_unstructured(self._tallies)  # a view
        self._alive = games.events["alive"][:, :learners]
        self._earned = np.zeros((count, learners))  # so far in each episode

    def begin(self, games: Chosen, seeds: ArrayLike) -> None:
        self._games.reset(games, seeds)
        self._earned[games] = 0

    def step(self, actions: Any) -> NDArray[np.float64]:
        """Returns the rewards. A game that is over stands still."""
        rewards = np.empty(self._earned.shape)
        actions = continuous_actions(actions, rewards.shape, self._discrete)
        if not set_decisions(self._decisions, actions):
            raise ValueError("a continuous action is three finite numbers")
        self._games.step(self._frames)
        take_rewards(self._counts, self._weights, self._earned, rewards)
        return rewards

    @property
    def over(self) -> NDArray[np.bool_]:
        return self._games.over

    def observe(self) -> NDArray[np.float32]:
        """A new array."""
        observations = np.empty((*self._earned.shape, INPUT_COUNT), np.float32)
        for ship, inputs in enumerate(self._inputs):
            copy_inputs(inputs, self._alive, ship, observations)
        return observations

    def measures(self, games: Chosen) -> Measures:
        """The fitness and the counts of these games, so far."""
        return self._games.lineup.measures(self._tallies[games])

    def scene(self, game: int) -> Scene:
        return self._camera.scene(self._games, game)

    def __getstate__(self) -> tuple[Snapshot, NDArray[np.float64]]:
        return self._games.snapshot(), self._earned

    def __setstate__(self, state: tuple[Snapshot, NDArray[np.float64]]) -> None:
        """Of episodes that have been made as the others were."""
        snapshot, self._earned[:] = state
        self._games.restore(snapshot)

    @cached_property
    def _camera(self) -> Camera:
        return Camera(self._games.lineup)


def _weights(rewards: Mapping[str, float]) -> NDArray[np.float64]:
    counts = Tally.dtype.names or ()
    for name, weight in rewards.items():
        if name not in counts:
            raise InputError(f"rewards: there is no count {name!r}; there are {', '.join(counts)}")
        if not isinstance(weight, Real) or not math.isfinite(weight):
            raise InputError(f"rewards: {name} takes a finite number, not {weight!r}")
    return np.array([rewards.get(name, 0) for name in counts], np.float64)
