"""Means with their 95% intervals, and how numbers and times are written for people."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray


class Estimate(NamedTuple):
    mean: float
    low: float
    high: float

    def __str__(self) -> str:
        mean, low, high = (format(number, style_for(self.mean)) for number in self)
        return f"{mean} (95%: {low} to {high})"


def style_for(fitness: float) -> str:
    """A format that keeps its leading digits, on whatever scale a task scores."""
    return ",.0f" if abs(fitness) >= 100 else ".2f" if abs(fitness) >= 0.1 else ".3g"


def format_number(value: float) -> str:
    """A count in full, and any other number to its leading digits."""
    return f"{value:,}" if isinstance(value, int) else format(value, style_for(value))


def format_duration(seconds: float) -> str:
    if seconds < 100:
        return f"{seconds:.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 100 * 60 else f"{seconds / 3600:,.1f} h"


def estimate(samples: ArrayLike) -> Estimate:
    """Student's interval. It takes two samples or more."""
    values = np.asarray(samples, np.float64)
    mean, margin = float(values.mean()), student_factor(len(values)) * standard_error(values)
    return Estimate(mean, mean - margin, mean + margin)


def standard_error(samples: NDArray[np.float64]) -> float:
    return float(samples.std(ddof=1) / math.sqrt(len(samples)))


def student_factor(count: int) -> float:
    """The standard errors on each side of a mean of so many samples, in its 95% interval."""
    from scipy.special import stdtrit  # slow to import, and a start does not need it

    return float(stdtrit(count - 1, 0.975))
