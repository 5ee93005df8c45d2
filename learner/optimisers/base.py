"""What a run needs from an optimiser, and how a user's class in a Python file gives it.

Calls alternate: `ask`, `tell`, `ask`, and so on.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from protocol.bundles import blame, load_module
from protocol.genes import Values
from protocol.genomes import Chromosomes
from protocol.plumbing.errors import InputError

State = Mapping[str, NDArray[Any]]
Grain = Values | float  # the share of each gene's range between its values; 0 unless it is whole
MOST_SPREAD = 0.5  # of a gene's range, to which a search widens on a plateau


@dataclass(frozen=True)
class Batch:
    """One generation, with a row for each chromosome."""

    chromosomes: Chromosomes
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


def set_attributes(target: object, state: State) -> None:
    """To copies of these arrays. One with no dimensions becomes a plain number again."""
    for name, array in state.items():
        vars(target)[name] = array.copy() if array.ndim else array.item()


class FileOptimiser:
    """It checks all that the user's class returns. That class's attributes are its state."""

    def __init__(self, path: Path, start: Chromosomes, population: int) -> None:
        self._path, self._shape = path.resolve(), (population, len(start))
        kind = getattr(load_module(path), "Optimiser", None)
        if not all(callable(getattr(kind, name, None)) for name in ("ask", "tell")):
            raise InputError(f"{path}: it needs a class Optimiser with the methods ask and tell")
        self._theirs = self._call(kind, start.astype(np.float64), population)

    def ask(self, rng: np.random.Generator) -> Batch:
        batch = Batch(self._checked("ask", self._call(self._theirs.ask, rng), self._shape))
        self.state()  # so that what cannot be saved is refused in the first generation
        return batch

    def tell(self, fitness: Values) -> None:
        self._call(self._theirs.tell, fitness.copy())

    def recommend(self) -> Chromosomes | None:
        best = self._call(getattr(self._theirs, "recommend", lambda: None))
        return None if best is None else self._checked("recommend", best, self._shape[1:])

    def state(self) -> State:
        attributes = {
            name: value for name, value in vars(self._theirs).items() if value is not None
        }
        for name, value in attributes.items():
            is_plain = isinstance(value, int | float | np.generic | np.ndarray)
            if not is_plain or np.asarray(value).dtype.kind not in "biuf":
                raise InputError(
                    f"{self._path}: self.{name} is a {type(value).__name__}, which a run cannot "
                    "save; keep only numbers and NumPy arrays of numbers"
                )
        return {name: np.array(value) for name, value in attributes.items()}

    def restore(self, state: State) -> None:
        vars(self._theirs).update(dict.fromkeys(vars(self._theirs)))
        set_attributes(self._theirs, state)

    def _call(self, function: Callable[..., Any] | Any, *arguments: object) -> Any:
        try:
            return function(*arguments)
        except (Exception, SystemExit) as error:
            raise blame(self._path, error) from None

    def _checked(self, method: str, answer: Any, shape: tuple[int, ...]) -> Chromosomes:
        try:
            array: NDArray[Any] = np.array(answer, np.float32)
        except (TypeError, ValueError):
            raise InputError(f"{self._path}: {method} must return an array of numbers") from None
        if array.shape != shape:
            raise InputError(
                f"{self._path}: {method} returned the shape {array.shape}, not {shape}"
            )
        if not np.isfinite(array).all():
            raise InputError(f"{self._path}: {method} returned a number that is NaN or infinite")
        return array
