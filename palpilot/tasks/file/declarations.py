"""What a task file declares, checked: its genes, functions, constants and `Conditions`.

`LIVE`, the settings and `adaptive` may change a condition, but only to a value of its own type.
"""

import inspect
from collections.abc import Callable, Mapping
from functools import cache
from pathlib import Path
from types import GenericAlias
from typing import Any, NamedTuple

import numpy as np
from pydantic import ConfigDict, Field, TypeAdapter, ValidationError

from learner.simulator import Knob
from palpilot.settings import refuse_unknown
from protocol.bundles import Bundle, load_module
from protocol.genes import GeneTable
from protocol.messages import MAX_FITNESS
from protocol.plumbing.errors import InputError
from protocol.plumbing.models import Strict

REQUIRED = ("Genes", "simulate", "live_trial")
_TRIAL = ("genes", "conditions", "seed")
ARGUMENTS = {"simulate": _TRIAL, "live_trial": _TRIAL, "play": _TRIAL, "veto": _TRIAL[:2]}
_NUMBER_TYPES: dict[object, type] = {int: int, "int": int, float: float, "float": float}


class Overrides(NamedTuple):
    """The conditions of a trial, as a worker is told them: it reads the rest from the file."""

    live: bool  # whether `LIVE` applies
    changes: Mapping[str, Any]

    def changed(self, changes: Mapping[str, Any]) -> "Overrides":
        return Overrides(self.live, {**self.changes, **changes})


class DeclaredConditions:
    def __init__(self, declaration: type | None, live: Mapping[str, Any]) -> None:
        members = vars(declaration) if declaration else {}
        annotations = getattr(declaration, "__annotations__", {})
        declared = {
            name: _as_annotated(name, _plain(value), annotations.get(name))
            for name, value in members.items()
            if not name.startswith("_")
        }
        if odd := [name for name in declared if name != name.lower()]:
            raise InputError(f"Conditions.{odd[0]} must be named in lower case")
        self.knobs = {name: value for name, value in declared.items() if isinstance(value, Knob)}
        self._usual = declared | {name: knob.start for name, knob in self.knobs.items()}
        self._usual_live = self._usual | self._typed(live, "LIVE.")

    def change(self, overrides: Overrides, changes: Mapping[str, Any], table: str) -> Overrides:
        """Each change must name a condition, and have its type. `table` is where it was set."""
        self._typed(changes, f"{table}.")
        return overrides.changed(changes)

    def values_in(self, overrides: Overrides) -> dict[str, Any]:
        usual = self._usual_live if overrides.live else self._usual
        return usual | self._typed(overrides.changes, "")

    def _typed(self, changes: Mapping[str, Any], prefix: str) -> dict[str, Any]:
        refuse_unknown(changes, self._usual, prefix)
        return {
            name: _like(self._usual[name], _plain(value), prefix + name)
            for name, value in changes.items()
        }


def _plain(value: Any) -> Any:
    """A NumPy scalar as the Python value that it stands for."""
    return value.item() if isinstance(value, np.generic) else value


def _as_annotated(name: str, value: Any, annotation: object) -> Any:
    """`lag: int = knob(...)` takes whole numbers, and `mass: float = 1` may become 1.5."""
    kind = _NUMBER_TYPES.get(annotation)
    if kind is None or value is None:
        return value
    key = f"Conditions.{name}"
    if not isinstance(value, Knob):
        return _like(kind(), value, key)
    start = _like(kind(), value.start, key)
    numbers = map(float, value.values)
    return Knob.among(start, map(round, numbers) if kind is int else numbers)


def _like(usual: Any, value: Any, key: str) -> Any:
    """`value` in the type of `usual`."""
    if usual is None:
        return value
    try:
        if isinstance(usual, np.ndarray):
            return np.asarray(value).astype(usual.dtype, casting="same_kind")
        # In a list, since pydantic takes no configuration for a bare dataclass.
        return _validator(GenericAlias(list, type(usual))).validate_python([value])[0]
    except (ValueError, TypeError):
        raise InputError(
            f"setting {key}: it takes a value of type {type(usual).__name__}, "
            f"not the {type(value).__name__} {value!r:.60}"
        ) from None


@cache
def _validator(kind: Any) -> TypeAdapter[Any]:
    config = ConfigDict(allow_inf_nan=False, arbitrary_types_allowed=True)
    return TypeAdapter(kind, config=config)


class _Constants(Strict):
    model_config = ConfigDict(allow_inf_nan=True)  # FITNESS = (0, math.inf)

    FITNESS: tuple[float, float] = (-MAX_FITNESS, MAX_FITNESS)
    TRIAL_SECONDS: float = Field(600, gt=0)
    SIMULATE_SECONDS: float = Field(600, gt=0)
    MAX_STEP: float | None = Field(None, ge=0.001, le=1)
    AGENTS: int = Field(1, ge=1, le=256)
    LIVE: dict[str, Any] = {}


class TaskFile:
    def __init__(self, path: Path) -> None:
        self.source = path.resolve()  # which may be the copy that a run keeps
        names = vars(load_module(path))
        self.inputs = Bundle.of(path).inputs
        self.path = Path(names["__spec__"].origin)  # the one to name in errors
        try:
            if missing := [name for name in REQUIRED if not callable(names.get(name))]:
                raise InputError(f"a task file must define {missing[0]}")
            self.functions = {
                name: _function(name, names[name]) for name in ARGUMENTS if name in names
            }
            self.genes = GeneTable.of(names["Genes"])
            if not self.genes:
                raise InputError("Genes declares no genes")
            constants = _constants(names)
            self.conditions = DeclaredConditions(names.get("Conditions"), constants.LIVE)
            lowest, highest = constants.FITNESS
            if not lowest < highest:
                raise InputError(f"FITNESS must rise, and ({lowest}, {highest}) does not")
        except InputError as error:
            raise InputError(f"{self.path}: {error}") from None
        self.fitness_range = max(lowest, -MAX_FITNESS), min(highest, MAX_FITNESS)
        self.max_step = constants.MAX_STEP
        self.agents, self.plays = constants.AGENTS, "play" in self.functions
        # `math.inf` is welcome, but messages and timers need a number.
        self.trial_seconds = min(constants.TRIAL_SECONDS, 1e6)
        self.simulate_seconds = min(constants.SIMULATE_SECONDS, 1e6)


def _function(name: str, function: Callable[..., Any]) -> Callable[..., Any]:
    """Checked now, so that a slip is not first found with the robot switched on."""
    try:
        inspect.signature(function).bind(*ARGUMENTS[name])
    except TypeError:
        raise InputError(f"{name} must be a function of ({', '.join(ARGUMENTS[name])})") from None
    except ValueError:
        pass  # a compiled function may not tell its arguments
    return function


def _constants(names: Mapping[str, Any]) -> _Constants:
    given = {name: _plain(names[name]) for name in _Constants.model_fields if name in names}
    try:
        return _Constants.model_validate(given)
    except ValidationError as error:
        first = error.errors()[0]
        found = f"the {type(first['input']).__name__} {first['input']!r:.60}"
        raise InputError(f"{first['loc'][0]}: {first['msg']}, not {found}") from None
