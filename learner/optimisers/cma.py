"""CMA-ES, from the `cmaes` library. It learns how far, and in which directions, to search.

With many genes it keeps one spread for each gene, and no correlations (separable CMA-ES). A
generation plays on common seeds. The library saves itself only by pickling, and inexactly, so the
state here is the arrays and numbers among its attributes.

A sample beyond a bound plays at the bound. The library is told the sample as it was drawn, with a
cost for the distance, since clipped samples would mislead it about its own spread.
"""

import numpy as np
from cmaes import CMA, SepCMA

from learner.optimisers.base import MOST_SPREAD, Batch, Grain, State, ranks, set_attributes
from protocol.genes import Values
from protocol.genomes import Chromosomes
from protocol.plumbing.errors import InputError

MOST_CORRELATED_GENES = 64
LEAST_POPULATION = 4
_LEAST_SPREAD = 0.2  # of a whole gene's grain, so that its next values are still tried
_BLUR = 1e-7  # of a range: about what a 32-bit float can tell apart


class CmaEs:
    def __init__(
        self, start: Chromosomes, population: int, step_size: float | None = None, grain: Grain = 0
    ) -> None:
        """`step_size` is a gene's first spread, as a share of its range."""
        if population < LEAST_POPULATION:
            raise InputError(f"cma needs a population of {LEAST_POPULATION} or more")
        self._population, self._least_spread = population, _LEAST_SPREAD * grain
        kind = CMA if len(start) <= MOST_CORRELATED_GENES else SepCMA
        step_size = step_size or min(0.2, 0.8 / np.sqrt(len(start)))
        search = self._search = kind(start.astype(float), step_size, population_size=population)
        search._funhist_values[:] = 0  # it starts unset
        search._cmu = min(search._cmu, 1 - search._c1)  # SepCMA's passes 1 in a large population
        self._asked = np.empty((0, len(start)))

    def ask(self, rng: np.random.Generator) -> Batch:
        self._search.reseed_rng(int(rng.integers(1 << 32)))
        self._asked = np.array([self._search.ask() for _ in range(self._population)])
        self.restore(self.state())  # the order of a matrix in memory sways how its sums round
        inside = np.clip(self._asked, 0, 1).astype(np.float32)
        return Batch(inside, seed_groups=np.zeros(self._population, np.int64))

    def tell(self, fitness: Values) -> None:
        search, asked = self._search, self._asked.astype(np.float64)
        # Ranks and spreads have no units, so one weight suits every problem.
        beyond = (asked - np.clip(asked, 0, 1)) / (search._sigma * np.sqrt(self._variances))
        search.tell(list(zip(asked, (beyond**2).mean(axis=1) - ranks(fitness), strict=True)))
        self._limit_spreads(widening=1 if np.ptp(fitness) else 2)

    def recommend(self) -> Chromosomes:
        return np.array(np.clip(self._search.mean, 0, 1), np.float32)

    def state(self) -> State:
        numbers = (np.ndarray, int, float)
        own = {
            name: value for name, value in vars(self._search).items() if isinstance(value, numbers)
        }
        return {"asked": self._asked} | {name: np.array(value) for name, value in own.items()}

    def restore(self, state: State) -> None:
        self._asked = state["asked"]
        names = state.keys() & vars(self._search).keys() - {"_bounds"}  # which 0.2.0 stored
        set_attributes(self._search, {name: state[name] for name in names})

    @property
    def _variances(self) -> Values:
        """Each gene's, in units of the library's step size, as a view that can be written to."""
        matrix = self._search._C
        variances: Values = matrix if matrix.ndim == 1 else np.einsum("ii->i", matrix)
        return variances

    def _limit_spreads(self, widening: float) -> None:
        """No spread vanishes, so a search that has converged can still follow a change."""
        search, widest = self._search, np.sqrt(self._variances.max())
        search._C /= widest**2  # the scale goes into the step size, so that neither overflows
        search._pc /= widest
        search._sigma = float(np.clip(search._sigma * widest * widening, _BLUR, MOST_SPREAD))
        least = (self._least_spread / search._sigma) ** 2
        self._variances[:] = np.maximum(self._variances, least) + (_BLUR / search._sigma) ** 2
