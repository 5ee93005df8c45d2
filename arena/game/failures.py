"""Finding the line at which a compiled pilot failed, by running the same frame as Python."""

import math
import sys
from types import FrameType, FunctionType
from typing import Any

import numpy as np

from arena.game.pilot_state import PilotState
from arena.jit.calling import Action, as_record
from arena.pilots.loading import Pilot
from protocol.common.errors import InputError
from protocol.common.sources import blame


def pilot_failure(pilot: Pilot, state: PilotState) -> InputError:
    fly = _as_python(pilot)
    lines: list[int] = []

    def watch_returns(frame: FrameType, event: str, value: Any) -> None:
        ours = event == "return" and frame.f_code.co_filename == str(pilot.source)
        if ours and isinstance(value, Action) and not math.isfinite(value.turn):
            lines.append(frame.f_lineno)

    genes, memory = map(as_record, (state.genes, state.memory), pilot.layouts)
    usual = sys.getprofile()
    sys.setprofile(watch_returns)
    try:
        with np.errstate(all="ignore"):
            fly(state.senses, genes, memory, state.pilot_rng)
    except Exception as error:
        return blame(pilot.source, error)
    finally:
        sys.setprofile(usual)
    if lines:
        return InputError(f"{pilot.source}:{lines[0]}: it returns a turn that is NaN or infinite")
    # Its memory and its random stream have moved on, so it need not fail twice.
    line = fly.__code__.co_firstlineno + 1
    return InputError(f"{pilot.source}:{line}: fly raised an exception or turned by NaN")


def _as_python(pilot: Pilot) -> FunctionType:
    """`fly`, calling uncompiled copies of the other functions in its file."""
    scope = dict(getattr(pilot.fly, "py_func", pilot.fly).__globals__)
    for name, value in scope.items():
        function = getattr(value, "py_func", value)
        if isinstance(function, FunctionType) and function.__code__.co_filename == str(
            pilot.source
        ):
            scope[name] = FunctionType(function.__code__, scope, name, function.__defaults__)
    fly: FunctionType = scope["fly"]
    return fly
