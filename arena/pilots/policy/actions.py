"""The two forms of a policy's action, and what they mean.

A continuous action is three numbers, as `net` puts out: the turn from -1 (right) to 1 (left),
then thrust and fire, which are on above 0. A discrete action is a row of `DISCRETE_ACTIONS`.
"""

import math
from itertools import product
from typing import Any

import numpy as np
from numpy.typing import NDArray

from arena.pilots.net.passes import TURN_RATE

# A fifth of a full turn is the smallest that a ship can make, and is needed for aiming.
_TURNS = (0.0, 0.2, -0.2, 0.6, -0.6, 1.0, -1.0)
DISCRETE_ACTIONS = np.array(list(product(_TURNS, (-1.0, 1.0), (-1.0, 1.0))))
CONTINUOUS_SIZE = 3

_DISCRETE = DISCRETE_ACTIONS.tolist()
_WANTED = (
    f"an action is a whole number from 0 to {len(_DISCRETE) - 1}, or the three numbers "
    "(turn, thrust, fire)"
)


def decision_from(turn: float, thrust: float, fire: float) -> tuple[float, bool, bool]:
    """The turn in degrees, and whether to thrust and to fire."""
    return TURN_RATE * max(-1.0, min(1.0, turn)), thrust > 0, fire > 0


def decision_of(action: Any) -> tuple[float, bool, bool]:
    """The same, from a user's action of either form."""
    plain = action.tolist() if hasattr(action, "tolist") else action  # NumPy's, or PyTorch's
    if type(plain) is int and 0 <= plain < len(_DISCRETE):
        plain = _DISCRETE[plain]
    try:
        turn, thrust, fire = plain
        if math.isfinite(turn + thrust + fire):
            return decision_from(turn, thrust, fire)
    except (TypeError, ValueError):
        pass
    raise ValueError(f"{_WANTED}, not {action!r:.80}")


def continuous_actions(actions: Any, shape: tuple[int, ...], discrete: bool) -> NDArray[np.float64]:
    """An array of that shape of actions, in the continuous form."""
    given = np.asarray(actions)
    shape = shape if discrete else (*shape, CONTINUOUS_SIZE)
    if given.shape != shape:
        raise ValueError(f"the actions must have the shape {shape}, not {given.shape}")
    if not discrete:
        return np.ascontiguousarray(given, np.float64)
    if given.dtype.kind not in "iu" or given.min() < 0 or given.max() >= len(_DISCRETE):
        raise ValueError(f"a discrete action is a whole number from 0 to {len(_DISCRETE) - 1}")
    rows: NDArray[np.float64] = DISCRETE_ACTIONS.take(given, axis=0)
    return rows
