"""The loops around a step. In NumPy they took a quarter of its time."""

import math
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

from numpy.typing import NDArray

from arena.jit.compiling import entry_kernel, kernel
from arena.pilots.policy.actions import decision_from

F = TypeVar("F", bound=Callable[..., Any])
Array = NDArray[Any]

_decision_from = kernel(decision_from)


def _entry(function: F) -> F:
    here = Path(__file__).parent
    return entry_kernel(function, here, here.parent / "pilots")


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
