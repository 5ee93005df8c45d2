"""Calls to a task file's functions, and the checks on what they return. It runs in a worker."""

import math
from collections.abc import Iterator, Mapping
from numbers import Real
from types import SimpleNamespace
from typing import Any

import numpy as np

from palpilot.tasks.file.declarations import TaskFile
from palpilot.tasks.file.questions import NoTerminal
from protocol.common.errors import InputError
from protocol.common.genes import GeneTable, Values
from protocol.common.sources import blame
from protocol.messages import MAX_FITNESS, MAX_MEASURES

MAX_NAME = 64


class VetoError(InputError):
    """The task refused these genes, so they never went live."""


class FatalError(InputError):
    """No trial can work, whatever its genes."""


class Stopping(BaseException):
    """Raised in the user's code when its worker must end, so that its `finally` blocks run."""


def run_trials(
    file: TaskFile, function: str, values: Values, seeds: list[int], conditions: Mapping[str, Any]
) -> Iterator[dict[str, float]]:
    """The measures of each trial. Whatever goes wrong is an error that names the user's line.

    Every way for genes to go live leads through here, and so past the veto.
    """
    guarded = function != "simulate" and "veto" in file.functions
    for row, seed in zip(_arguments(file.genes, values), seeds, strict=True):
        if guarded:
            _ask_veto(file, row, conditions)
        answer = _call(file, function, SimpleNamespace(**row), SimpleNamespace(**conditions), seed)
        try:
            yield {} if function == "play" else _measures(answer, file.fitness_range)
        except ValueError as flaw:
            raise InputError(f"{_place(file, function)}: {function} {flaw}") from None


def _arguments(genes: GeneTable, values: Values) -> Iterator[dict[str, Any]]:
    """Each row's genes by name: Python numbers, and an array for a row of genes."""
    values = genes.within_range(values)
    columns, first = [], 0
    for gene in genes.values():
        block = values[:, first : first + (gene.count or 1)].astype(int if gene.whole else float)
        columns.append(block if gene.count else block[:, 0].tolist())
        first += block.shape[1]
    names = list(genes)
    return (dict(zip(names, row, strict=True)) for row in zip(*columns, strict=True))


def _call(file: TaskFile, function: str, *arguments: object) -> Any:
    try:
        return file.functions[function](*arguments)
    except Stopping:
        raise
    except NoTerminal as error:
        raise FatalError(f"{_place(file, function)}: {function} {error}") from None
    except BaseException as error:  # `sys.exit()` too
        raise blame(file.path, error) from None


def _ask_veto(file: TaskFile, genes: Mapping[str, Any], conditions: Mapping[str, Any]) -> None:
    copies = {name: it.copy() if isinstance(it, np.ndarray) else it for name, it in genes.items()}
    answer = _call(file, "veto", SimpleNamespace(**copies), SimpleNamespace(**conditions))
    if not isinstance(answer, str | bool | np.bool_ | None):
        raise InputError(
            f"{_place(file, 'veto')}: veto must return a reason, True, False or None, "
            f"not {type(answer).__name__}"
        )
    if answer:
        raise VetoError(str(answer) if isinstance(answer, str) else "veto returned True")


def _place(file: TaskFile, function: str) -> str:
    code = getattr(file.functions[function], "__code__", None)
    return f"{code.co_filename}:{code.co_firstlineno}" if code else str(file.path)


def _measures(answer: Any, fitness_range: tuple[float, float]) -> dict[str, float]:
    """Raises ValueError with the rest of a sentence about the function."""
    if isinstance(answer, float) or not isinstance(answer, Mapping):
        answer = {"fitness": answer}
    if "fitness" not in answer:
        raise ValueError("must return a number, or a dict of numbers with the key 'fitness'")
    if len(answer) > MAX_MEASURES:
        raise ValueError(f"may return {MAX_MEASURES} measures, not {len(answer)}")
    measures = {}
    for name, value in answer.items():
        if not (isinstance(name, str) and len(name) <= MAX_NAME and name.isprintable()):
            raise ValueError(
                f"must name each measure by a string of at most {MAX_NAME} printable characters, "
                f"not the {type(name).__name__} {name!r:.70}"
            )
        number = value if type(value) is float else _number(name, value)
        if name == "fitness":
            _check_fitness(number, *fitness_range)
        if abs(number) <= MAX_FITNESS:  # a measure that could not be taken is left out
            measures[name] = number
    return measures


def _number(name: str, value: Any) -> float:
    if isinstance(value, np.ndarray) and value.ndim == 0:
        value = value.item()
    if not isinstance(value, float | Real | np.bool_):
        shape = f" of shape {value.shape}" if isinstance(value, np.ndarray) else ""
        raise ValueError(f"must return a number for {name!r}, not {type(value).__name__}{shape}")
    try:
        return float(value)
    except OverflowError:
        return math.inf


def _check_fitness(fitness: float, lowest: float, highest: float) -> None:
    if not lowest <= fitness <= highest:
        outside = f", outside FITNESS = ({lowest}, {highest})" if math.isfinite(fitness) else ""
        raise ValueError(f"returned a fitness of {fitness}{outside}")
