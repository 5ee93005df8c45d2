"""Huge penalties, such as a fitness of -1e20 for genes that break a constraint.

A penalty ranks below every other score. But in a sum, a variance or a roulette wheel its size would
swamp the differences among those scores, so there it is softened first.
"""

import numpy as np
from numpy.typing import NDArray

from protocol.genes import Values

HUGE = 1000  # times the size of every better score, or of 1 if that is more


def penalties(fitness: Values) -> NDArray[np.bool_]:
    """Which of these scores are huge penalties."""
    ordered = np.sort(fitness, axis=None)[::-1]
    sizes = np.maximum.accumulate(np.maximum(np.abs(ordered), 1))
    huge = ordered[1:][ordered[1:] < -HUGE * sizes[:-1]]
    return fitness <= float(huge.max(initial=-np.inf))


def softened(fitness: Values) -> Values:
    """In the same order, with the penalties below the other scores by at most their spread."""
    penalised = penalties(fitness)
    if not penalised.any():
        return fitness
    others, soft = fitness[~penalised], fitness.copy()
    ranks = 1 + np.unique(-fitness[penalised], return_inverse=True)[1]
    soft[penalised] = others.min() - (np.ptp(others) or 1) * ranks / ranks.max()
    return soft
