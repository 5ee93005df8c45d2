"""All that a task file needs. docs/own-task.md shows how to write one."""

from typing import Any

import numpy as np

from learner.simulator import Knob, Setting
from protocol.common.genes import bits, gene

__all__ = ["bits", "choice", "gene", "knob"]


def knob(value: float, low: float, high: float, steps: int = 41) -> Any:
    """A number that `adaptive` may fit: `value`, or one of `steps` from `low` to `high`."""
    if not (low <= value <= high and low < high and 2 <= steps <= 1000):
        raise ValueError("a knob needs low <= value <= high, and 2 to 1000 steps")
    return Knob.among(float(value), [float(f"{it:.6g}") for it in np.linspace(low, high, steps)])


def choice(value: Setting, *others: Setting) -> Any:
    """A condition that `adaptive` may fit: `value` at first, or one of the others."""
    return Knob.among(value, others)
