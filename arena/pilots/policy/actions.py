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


def decision_of(action: Any) -> tuple[float, bool, bool]:
    """The turn in degrees, thrust and fire, from an action of either form."""
    plain = action.tolist() if hasattr(action, "tolist") else action  # NumPy's, or PyTorch's
    if type(plain) is int and 0 <= plain < len(_DISCRETE):
        plain = _DISCRETE[plain]
    try:
        turn, thrust, fire = plain
        if math.isfinite(turn + thrust + fire):
            return TURN_RATE * max(-1.0, min(1.0, turn)), thrust > 0, fire > 0
    except (TypeError, ValueError):
        pass
    raise ValueError(f"{_WANTED}, not {action!r:.80}")


def set_decisions(decisions: NDArray[Any], actions: Any, discrete: bool) -> None:
    """The same for an array of actions, into records with the fields of an `Action`."""
    actions = np.asarray(actions)
    shape = decisions.shape if discrete else (*decisions.shape, CONTINUOUS_SIZE)
    if actions.shape != shape:
        raise ValueError(f"the actions must have the shape {shape}, not {actions.shape}")
    if discrete:
        if actions.dtype.kind not in "iu" or actions.min() < 0 or actions.max() >= len(_DISCRETE):
            raise ValueError(f"a discrete action is a whole number from 0 to {len(_DISCRETE) - 1}")
        actions = DISCRETE_ACTIONS.take(actions, axis=0)
    elif actions.dtype.kind not in "biuf" or not np.isfinite(actions).all():
        raise ValueError("a continuous action is three finite numbers")
    decisions["turn"] = TURN_RATE * actions[..., 0].astype(np.float64).clip(-1, 1)
    decisions["thrust"], decisions["fire"] = actions[..., 1] > 0, actions[..., 2] > 0
