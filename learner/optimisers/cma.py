"""CMA-ES, from the `cmaes` library. It learns how far, and in which directions, to search.

With many genes it keeps one spread for each gene, and no correlations (separable CMA-ES). A
generation plays on common seeds. The library saves itself only by pickling, and inexactly, so the
state here is the arrays and numbers among its attributes.
"""

import numpy as np
from cmaes import CMA, SepCMA

from learner.optimisers.base import Batch, State
from protocol.common.errors import InputError
from protocol.common.genes import Values
from protocol.common.genomes import Chromosomes

MOST_CORRELATED_GENES = 64
LEAST_POPULATION = 4


class CmaEs:
    def __init__(self, start: Chromosomes, population: int, step_size: float | None = None) -> None:
        """`step_size` is the first spread of a gene, as a share of its range."""
        if population < LEAST_POPULATION:
            raise InputError(f"cma needs a population of {LEAST_POPULATION} or more")
        self._population = population
        self._step_size = step_size or min(0.2, 0.8 / np.sqrt(len(start)))
        self._search = self._search_around(start.astype(np.float64))
        self._asked = np.empty((0, len(start)), np.float32)

    def ask(self, rng: np.random.Generator) -> Batch:
        self._search.reseed_rng(int(rng.integers(1 << 32)))
        self._asked = np.array([self._search.ask() for _ in range(self._population)], np.float32)
        self.restore(self.state())  # the order of a matrix in memory sways how its sums round
        return Batch(self._asked, seed_groups=np.zeros(self._population, np.int64))

    def tell(self, fitness: Values) -> None:
        self._search.tell(list(zip(self._asked.astype(np.float64), -fitness, strict=True)))
        with np.errstate(all="ignore"):
            if self._search.should_stop():  # it has converged, but the conditions may yet change
                self._search = self._search_around(self._search.mean)

    def recommend(self) -> Chromosomes:
        return np.array(self._search.mean, np.float32)

    def state(self) -> State:
        numbers = (np.ndarray, int, float)
        own = {name: it for name, it in vars(self._search).items() if isinstance(it, numbers)}
        return {"asked": self._asked} | {name: np.array(it) for name, it in own.items()}

    def restore(self, state: State) -> None:
        self._asked = state["asked"]
        for name in state.keys() & vars(self._search).keys():
            array = np.array(state[name], order="C")
            setattr(self._search, name, array if array.ndim else array.item())

    def _search_around(self, centre: Values) -> CMA | SepCMA:
        kind = CMA if len(centre) <= MOST_CORRELATED_GENES else SepCMA
        search = kind(
            np.clip(centre, 0, 1),
            float(self._step_size),
            bounds=np.tile([0.0, 1.0], (len(centre), 1)),
            n_max_resampling=0,  # with many genes, some gene of every sample is out of range
            population_size=self._population,
        )
        search._funhist_values[:] = 0  # it starts unset
        search._cmu = min(search._cmu, 1 - search._c1)  # SepCMA's passes 1 in a large population
        return search
