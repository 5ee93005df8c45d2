"""What a run needs from an optimiser. Calls alternate: `ask`, `tell`, `ask`, and so on."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from protocol.genes import Values
from protocol.genomes import Chromosomes

State = Mapping[str, NDArray[Any]]
Grain = Values | float  # the share of each gene's range between its values; 0 unless it is whole
MOST_SPREAD = 0.5  # of a gene's range, to which a search widens on a plateau


@dataclass(frozen=True)
class Batch:
    """One generation, with a row for each chromosome."""

    chromosomes: Chromosomes  # under `ga`, its own array: a run may put newcomers in the last rows
    parents: NDArray[np.int64] | None = None  # (rows, 2): each one's rows in the batch before
    seed_groups: NDArray[np.int64] | None = None  # rows with one number play on the same seeds


class Optimiser(Protocol):
    def ask(self, rng: np.random.Generator) -> Batch:
        """The next generation. All its randomness comes from `rng`."""

    def tell(self, fitness: Values) -> None:
        """The corrected fitness of the last batch, just before the next `ask`. More is better."""

    def recommend(self) -> Chromosomes | None:
        """Its own best guess, such as the centre of its search. None leaves it to the scores."""

    def state(self) -> State:
        """All that it knows after `ask`, as arrays of numbers. They are never pickled."""

    def restore(self, state: State) -> None:
        """Go on exactly as the optimiser that gave this state would, with `tell`."""


def ranks(fitness: Values) -> NDArray[np.float32]:
    """From 0 for the worst to 1 for the best. Equal values share a rank."""
    ordered = np.sort(fitness)
    twice = np.searchsorted(ordered, fitness, "left") + np.searchsorted(ordered, fitness, "right")
    return (twice / (2 * len(fitness))).astype(np.float32)
