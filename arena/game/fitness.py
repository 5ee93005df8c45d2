"""Fitness, from the counts of trials: by a built-in formula, or by a user's function."""

import math
from collections.abc import Callable
from functools import partial
from numbers import Real
from pathlib import Path
from types import ModuleType, SimpleNamespace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from arena.game.conditions import BUILT_IN_FITNESS, KILL_POINTS, Rules
from protocol.bundles import blame, fingerprint, load_module
from protocol.plumbing.errors import InputError

Measures = dict[str, NDArray[np.float64]]  # columns of the same shape, by name
Fitness = Callable[[NDArray[Any]], NDArray[Any]]  # of an array of tallies

_LARGEST = 1e100  # beyond this, sums and squares of fitness could overflow

_FORMULAS: dict[str, Fitness] = {
    "combat": lambda tallies: tallies["frames_alive"] + KILL_POINTS * tallies["kills"],
    "survival": lambda tallies: tallies["frames_alive"] ** 2,
}


class Counts(SimpleNamespace):
    """One ship's counts in one trial. Both `counts.kills` and `counts["kills"]` work."""

    def __getattr__(self, name: str) -> int:
        raise AttributeError(f"there is no count {name!r}; there are {', '.join(vars(self))}")

    def __getitem__(self, name: str) -> int:
        return int(getattr(self, name))


def load_fitness(rules: Rules) -> Fitness:
    if rules.fitness in _FORMULAS:
        return _FORMULAS[rules.fitness]
    function = _module_of(rules).fitness
    return partial(_users_fitness, Path(rules.fitness).resolve(), function, fitness_range(rules))


def fitness_range(rules: Rules) -> tuple[float, float]:
    """The lowest and the highest that a trial can score, under any conditions."""
    if rules.fitness == "combat":
        return 0.0, (1.0 + KILL_POINTS) * rules.frames  # no gun fires twice in a frame
    if rules.fitness == "survival":
        return 0.0, float(rules.frames) ** 2
    declared = getattr(_module_of(rules), "FITNESS", (-math.inf, math.inf))
    match declared:
        case (Real() as lowest, Real() as highest) if lowest < highest:
            return max(float(lowest), -_LARGEST), min(float(highest), _LARGEST)
    raise InputError(f"{rules.fitness}: FITNESS must be (lowest, highest), not {declared!r}")


def fitness_name(rules: Rules) -> str:
    """The same wherever the fitness is the same, whatever the name and place of its file."""
    if rules.fitness in _FORMULAS:
        return rules.fitness
    _module_of(rules)
    return f"file {fingerprint(Path(rules.fitness))}"


def _module_of(rules: Rules) -> ModuleType:
    path = Path(rules.fitness)
    if path.suffix.lower() != ".py":
        choices = ", ".join(BUILT_IN_FITNESS)
        raise InputError(f"there is no fitness {rules.fitness!r}; give {choices}, or a .py file")
    module = load_module(path)
    if not callable(getattr(module, "fitness", None)):
        raise InputError(f"{path}: it needs `def fitness(counts)`, which returns a number")
    return module


def tally_measures(tallies: NDArray[Any], fitness: Fitness) -> Measures:
    """Fitness and every count, as columns."""
    columns = {name: tallies[name] for name in tallies.dtype.names or ()}
    measures = {"fitness": fitness(tallies)} | columns
    return {name: column.astype(np.float64) for name, column in measures.items()}


def _users_fitness(
    path: Path,
    function: Callable[[Counts], object],
    limits: tuple[float, float],
    tallies: NDArray[Any],
) -> NDArray[np.float64]:
    names, scores = tallies.dtype.names or (), []
    for row in tallies.ravel().tolist():
        counts = Counts(**dict(zip(names, row, strict=True)))
        try:
            score = function(counts)
        except (Exception, SystemExit) as error:
            raise InputError(f"{blame(path, error)}, for {counts}") from None
        if not isinstance(score, Real | np.bool_) or not limits[0] <= float(score) <= limits[1]:
            wanted = f"a number from {limits[0]:g} to {limits[1]:g}"
            raise InputError(f"{path}: fitness must return {wanted}, not {score!r}, for {counts}")
        scores.append(float(score))
    return np.array(scores).reshape(tallies.shape)
