"""The cross-entropy method, as an optimiser of your own.

palpilot run --speed 50 --set optimiser=own_optimiser.py
"""

import numpy as np


class Optimiser:
    """Each gene runs from 0 to 1 here. palpilot saves the attributes, so that a run can resume."""

    def __init__(self, start, population):
        self.centre, self.spread = start, np.full(len(start), 0.25)
        self.batch = np.tile(start, (population, 1))

    def ask(self, rng):
        self.batch = np.clip(rng.normal(self.centre, self.spread, self.batch.shape), 0, 1)
        return self.batch

    def tell(self, fitness):
        elite = self.batch[np.argsort(-fitness)[: max(2, len(fitness) // 4)]]
        self.centre, self.spread = elite.mean(axis=0), elite.std(axis=0) + 0.02

    def recommend(self):
        return self.centre
