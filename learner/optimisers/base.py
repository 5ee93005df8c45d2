"""What a run needs from an optimiser. Calls alternate: `ask`, `tell`, `ask`, and so on."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Protocol, runtime_checkable

import numpy as np
from numpy.typing import NDArray

from protocol.common.genes import Values
from protocol.common.genomes import Chromosomes

State = Mapping[str, NDArray[Any]]


@dataclass(frozen=True)
class Batch:
    """One generation, with a row for each chromosome."""

    chromosomes: Chromosomes
    parents: NDArray[np.int64] | None = None  # (rows, 2): each one's rows in the batch before
    seed_groups: NDArray[np.int64] | None = None  # rows with one number play on the same seeds


class Optimiser(Protocol):
    def ask(self, rng: np.random.Generator) -> Batch:
        """The next generation. All its randomness comes from `rng`."""
        ...

    def tell(self, fitness: Values) -> None:
        """The corrected fitness of the last batch, just before the next `ask`. More is better."""
        ...

    def recommend(self) -> Chromosomes | None:
        """Its own best guess, such as the centre of its search. None leaves it to the scores."""
        ...

    def state(self) -> State:
        """All that it knows after `ask`, as arrays of numbers. They are never pickled."""
        ...

    def restore(self, state: State) -> None:
        """Go on exactly as the optimiser that gave this state would, with `tell`."""
        ...


@runtime_checkable
class TakesNewcomers(Protocol):
    def admit(self, newcomers: Chromosomes) -> Chromosomes:
        """Put these in the last places of the batch just asked for, and return that batch."""
        ...
