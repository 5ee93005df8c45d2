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


def estimate(samples: ArrayLike, step: float = 0) -> Estimate:
    """Student's interval, lengthened on the side of a long tail. It takes two samples or more.

    Skewed samples that miss the tail have both a low mean and a low spread, so Student's alone is
    too sure of them. Hall's transformation (1992) allows for that. Counts may show no spread at
    all: given their `step`, the interval allows for one that the samples could have missed.
    """
    values = np.asarray(samples, np.float64)
    count, mean, error = len(values), float(values.mean()), standard_error(values)
    below = above = factor = student_factor(count)
    if count > 2 and error:
        cubes = float((((values - mean) / (error * math.sqrt(count))) ** 3).sum())
        bend = cubes * math.sqrt(count) / ((count - 1) * (count - 2) * 6)  # skewness / (6 √count)
        below, above = (max(factor, _halls_factor(factor, side * bend)) for side in (-1, 1))
    unseen = step * (1 - 0.025 ** (1 / count))
    return Estimate(mean, mean - max(below * error, unseen), mean + max(above * error, unseen))


def _halls_factor(factor: float, bend: float) -> float:
    """The standard errors above the mean, in a form that holds as `bend` goes to 0."""
    root = math.cbrt(1 - 6 * bend * (factor + bend))
    return 3 * (factor + bend) / (1 + root + root**2)


def standard_error(samples: NDArray[np.float64]) -> float:
    return float(samples.std(ddof=1) / math.sqrt(len(samples)))


def student_factor(count: int) -> float:
    """The standard errors on each side of a mean of so many samples, in its 95% interval."""
    from scipy.special import stdtrit  # slow to import, and a start does not need it

    return float(stdtrit(count - 1, 0.975))
