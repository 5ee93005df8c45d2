"""Finding the line at which a compiled pilot failed, by running the same frame as Python."""

import math
import sys
from types import FrameType, FunctionType
from typing import Any

import numpy as np

from arena.game.pilot_state import PilotState
from arena.jit.pointers import records_at
from arena.pilots.loading import Pilot
from arena.senses.actions import Action
from protocol.bundles import blame
from protocol.plumbing.errors import InputError


class PilotError(InputError):
    """The failure of one ship's pilot in one game."""

    def __init__(self, cause: InputError, game: int, ship: int) -> None:
        super().__init__(cause, game, ship)
        self.cause, self.game, self.ship = cause, game, ship

    def __str__(self) -> str:
        return str(self.cause)


def pilot_failure(pilot: Pilot, state: PilotState) -> InputError:
    def arguments() -> tuple[Any, ...]:
        addresses = state.genes_address, state.memory_address
        genes, memory = map(records_at, pilot.layouts, addresses, (1, 1))
        return state.senses, genes.copy()[0], memory.copy()[0], state.pilot_rng

    try:  # compiled first, since Python would take minutes to reach the limit of a loop
        pilot.fly(*arguments())
    except TimeoutError as error:
        return InputError(str(error))
    except Exception:
        pass
    fly = _as_python(pilot)
    lines: list[int] = []

    def watch_returns(frame: FrameType, event: str, value: Any) -> None:
        ours = event == "return" and frame.f_code.co_filename == str(pilot.source)
        if ours and isinstance(value, Action) and not math.isfinite(value.turn):
            lines.append(frame.f_lineno)

    usual = sys.getprofile()
    sys.setprofile(watch_returns)
    try:
        with np.errstate(all="ignore"):
            fly(*arguments())
    except Exception as error:
        return blame(pilot.source, error)
    finally:
        sys.setprofile(usual)
    if lines:
        return InputError(f"{pilot.source}:{lines[0]}: it returns a turn that is NaN or infinite")
    # Its memory and its random stream have moved on, so it need not fail twice.
    line = fly.__code__.co_firstlineno + 1
    return InputError(f"{pilot.source}:{line}: fly raised an exception, looped or turned by NaN")


def _as_python(pilot: Pilot) -> FunctionType:
    """`fly`, calling uncompiled copies of the other functions in its file."""
    scope = dict(getattr(pilot.fly, "py_func", pilot.fly).__globals__)
    filename = str(pilot.source)
    for name, value in scope.items():
        function = getattr(value, "py_func", value)
        if isinstance(function, FunctionType) and function.__code__.co_filename == filename:
            scope[name] = FunctionType(function.__code__, scope, name, function.__defaults__)
    fly: FunctionType = scope["fly"]
    return fly
