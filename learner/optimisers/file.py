"""A user's optimiser: a class with `ask` and `tell`, in one Python file."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from learner.optimisers.base import Batch, State
from protocol.bundles import blame, load_module
from protocol.genes import Values
from protocol.genomes import Chromosomes
from protocol.plumbing.errors import InputError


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
        attributes = vars(self._theirs)
        attributes |= dict.fromkeys(attributes)
        attributes |= {
            name: value.copy() if value.ndim else value.item() for name, value in state.items()
        }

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
