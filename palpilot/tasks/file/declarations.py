"""What a task file declares, checked, and calls into it."""

import math
from collections.abc import Mapping
from numbers import Real
from pathlib import Path
from types import SimpleNamespace
from typing import Any, NamedTuple

import numpy as np
from pydantic import ValidationError, create_model

from learner.simulator import Knob
from palpilot.settings import refuse_unknown
from protocol.common.errors import InputError, explain
from protocol.common.genes import GeneTable, Values
from protocol.common.models import Strict
from protocol.common.sources import blame, load_module
from protocol.messages import MAX_FITNESS, MAX_MEASURES

DEFAULT_TRIAL_SECONDS = 600.0


class Call(NamedTuple):
    function: str
    values: Values
    conditions: Mapping[str, Any]
    seed: int


class _Declared(Strict):
    FITNESS: tuple[float, float] = (-MAX_FITNESS, MAX_FITNESS)
    TRIAL_SECONDS: float = DEFAULT_TRIAL_SECONDS
    LIVE: dict[str, Any] = {}


class TaskFile:
    def __init__(self, path: Path) -> None:
        self.path = path.resolve()
        self._module = module = load_module(path)
        for name in ("Genes", "simulate", "live_trial"):
            if not callable(getattr(module, name, None)):
                raise InputError(f"{path}: a task file must define {name}")
        self.plays = hasattr(module, "play")
        try:
            self.genes = GeneTable.of(module.Genes)
            declared = _declared(vars(module))
        except InputError as error:
            raise InputError(f"{path}: {error}") from None
        if not self.genes:
            raise InputError(f"{path}: Genes declares no genes")
        self.fitness_range, self.trial_seconds = declared.FITNESS, declared.TRIAL_SECONDS
        members = vars(module.Conditions) if hasattr(module, "Conditions") else {}
        conditions = {name: it for name, it in members.items() if not name.startswith("_")}
        if odd := [name for name in conditions if name != name.lower()]:
            raise InputError(f"{path}: Conditions.{odd[0]} must be named in lower case")
        self.knobs = {name: it for name, it in conditions.items() if isinstance(it, Knob)}
        self.usual = conditions | {name: knob.start for name, knob in self.knobs.items()}
        self.usual_live = self.changed(self.usual, declared.LIVE, "LIVE")

    def changed(
        self, conditions: Mapping[str, Any], changes: Mapping[str, Any], table: str
    ) -> dict[str, Any]:
        """Each change must name a condition, and have its type."""
        refuse_unknown(changes, self.usual, f"{table}.")
        fields: Any = {name: (type(self.usual[name]), ...) for name in changes}
        try:
            typed = create_model("Conditions", __base__=Strict, **fields).model_validate(changes)
        except ValidationError as error:
            raise InputError(f"setting {explain(error, f'{table}.')}") from None
        return {**conditions, **vars(typed)}

    def call(self, call: Call) -> dict[str, float]:
        """The measures of one trial. Whatever goes wrong is an error that names the user's line."""
        named = self.genes.named(call.values)
        genes = {name: np.array(it) if isinstance(it, list) else it for name, it in named.items()}
        function = getattr(self._module, call.function)
        try:
            answer = function(
                SimpleNamespace(**genes), SimpleNamespace(**call.conditions), call.seed
            )
        except Exception as error:
            raise blame(self.path, error) from None
        if call.function == "play":
            return {}
        measures = answer if isinstance(answer, Mapping) else {"fitness": answer}
        if flaw := self._flaw(measures):
            line = getattr(getattr(function, "__code__", None), "co_firstlineno", 1)
            raise InputError(f"{self.path}:{line}: {call.function} {flaw}")
        # A measure that could not be taken is left out.
        return {name: float(it) for name, it in measures.items() if abs(float(it)) <= MAX_FITNESS}

    def _flaw(self, measures: Mapping[Any, Any]) -> str | None:
        if "fitness" not in measures or not all(isinstance(it, Real) for it in measures.values()):
            return "must return a number, or a dict of numbers with the key 'fitness'"
        names_fit = all(
            isinstance(it, str) and it.isprintable() and len(it) <= 64 for it in measures
        )
        if len(measures) > MAX_MEASURES or not names_fit:
            return f"may return {MAX_MEASURES} measures, each named in at most 64 characters"
        fitness, (lowest, highest) = float(measures["fitness"]), self.fitness_range
        if not math.isfinite(fitness):
            return f"returned a fitness of {fitness}"
        if not lowest <= fitness <= highest:
            return f"returned a fitness of {fitness}, outside FITNESS = ({lowest}, {highest})"
        return None


def _declared(names: Mapping[str, Any]) -> _Declared:
    given = {name: names[name] for name in _Declared.model_fields if name in names}
    try:
        if "FITNESS" in given:
            given["FITNESS"] = np.clip(given["FITNESS"], -MAX_FITNESS, MAX_FITNESS).tolist()
        declared = _Declared.model_validate(given)
    except ValidationError as error:
        raise InputError(explain(error)) from None
    except TypeError:
        raise InputError("FITNESS must be the lowest and the highest fitness") from None
    if declared.FITNESS[0] >= declared.FITNESS[1] or declared.TRIAL_SECONDS <= 0:
        raise InputError("FITNESS must rise, and TRIAL_SECONDS must be above 0")
    return declared
