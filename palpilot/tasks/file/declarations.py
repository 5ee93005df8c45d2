"""What a task file declares, checked."""

import inspect
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from pydantic import ConfigDict, Field, ValidationError

from palpilot.tasks.file.conditions import DeclaredConditions, plain
from protocol.common.errors import InputError
from protocol.common.genes import GeneTable
from protocol.common.models import Strict
from protocol.common.sources import Sources, load_module
from protocol.messages import MAX_FITNESS

REQUIRED = ("Genes", "simulate", "live_trial")
_TRIAL = ("genes", "conditions", "seed")
ARGUMENTS = {"simulate": _TRIAL, "live_trial": _TRIAL, "play": _TRIAL, "veto": _TRIAL[:2]}


class _Constants(Strict):
    model_config = ConfigDict(allow_inf_nan=True)  # FITNESS = (0, math.inf)

    FITNESS: tuple[float, float] = (-MAX_FITNESS, MAX_FITNESS)
    TRIAL_SECONDS: float = Field(600, gt=0)
    SIMULATE_SECONDS: float = Field(600, gt=0)
    AGENTS: int = Field(1, ge=1, le=256)
    LIVE: dict[str, Any] = {}


class TaskFile:
    def __init__(self, path: Path) -> None:
        self.source = path.resolve()  # which may be the copy that a run keeps
        names = vars(load_module(path))
        self.inputs = Sources.of(path).inputs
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
            self.fitness_range = _fitness_range(*constants.FITNESS)
        except InputError as error:
            raise InputError(f"{self.path}: {error}") from None
        self.agents = constants.AGENTS
        # `math.inf` is welcome, but messages and timers need a number.
        self.trial_seconds = min(constants.TRIAL_SECONDS, 1e6)
        self.simulate_seconds = min(constants.SIMULATE_SECONDS, 1e6)

    @property
    def plays(self) -> bool:
        return "play" in self.functions


def _function(name: str, function: Any) -> Callable[..., Any]:
    """Checked now, so that a slip is not first found with the robot switched on."""
    try:
        inspect.signature(function).bind(*ARGUMENTS[name])
    except TypeError:
        raise InputError(f"{name} must be a function of ({', '.join(ARGUMENTS[name])})") from None
    except ValueError:
        pass  # a compiled function may not tell its arguments
    checked: Callable[..., Any] = function
    return checked


def _constants(names: Mapping[str, Any]) -> _Constants:
    given = {name: plain(names[name]) for name in _Constants.model_fields if name in names}
    try:
        return _Constants.model_validate(given)
    except ValidationError as error:
        first = error.errors()[0]
        found = f"the {type(first['input']).__name__} {first['input']!r:.60}"
        raise InputError(f"{first['loc'][0]}: {first['msg']}, not {found}") from None


def _fitness_range(lowest: float, highest: float) -> tuple[float, float]:
    if not lowest < highest:
        raise InputError(f"FITNESS must rise, and ({lowest}, {highest}) does not")
    return max(lowest, -MAX_FITNESS), min(highest, MAX_FITNESS)
