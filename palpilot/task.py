"""All that a task file needs. docs/guides/own-task.md shows how to write one."""

from typing import Any

import numpy as np

from learner.simulator import Knob, Setting
from protocol.genes import as_integer, as_number, bits, gene

__all__ = ["bits", "choice", "gene", "knob"]

MAX_STEPS = 1000


def knob(value: float, low: float, high: float, steps: int = 41, *, log: bool = False) -> Any:
    """A number that `adaptive` may fit: `value`, or one of `steps` from `low` to `high`.

    With `log` the steps are equal ratios, which suits a range of several orders of magnitude.
    """
    given = {"value": value, "low": low, "high": high}
    value, low, high = (float(as_number(name, given[name], "knob")) for name in given)
    steps = as_integer("steps", steps, "knob")
    if not (-np.inf < low <= value <= high < np.inf and low < high and 2 <= steps <= MAX_STEPS):
        raise ValueError(f"a knob needs low <= value <= high, and 2 to {MAX_STEPS} steps")
    if log and low <= 0:
        raise ValueError(f"with log=True, a knob's low must be above 0, not {low}")
    spaced = np.geomspace(low, high, steps) if log else np.linspace(low, high, steps)
    readable = (float(f"{step:.6g}") for step in spaced)
    return Knob.among(value, [min(max(step, low), high) for step in readable])


def choice(value: Setting, *others: Setting) -> Any:
    """A condition that `adaptive` may fit: `value` at first, or one of the others."""
    options = [
        option.item() if isinstance(option, np.generic) else option for option in (value, *others)
    ]
    kinds = {type(option) for option in options}
    if kinds == {int, float}:
        options = [float(option) for option in options]
    elif len(kinds) > 1 or not isinstance(options[0], Setting):
        found = " and ".join(sorted(kind.__name__ for kind in kinds))
        raise TypeError(f"a choice is among numbers, strings or booleans alone, not {found}")
    return Knob.among(options[0], options[1:])
