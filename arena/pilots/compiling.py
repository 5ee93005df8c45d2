"""Compiling a pilot's `fly`, once for each content, and naming the line at which that fails."""

import hashlib
import pickle
import re
import warnings
from inspect import ismodule
from pathlib import Path
from typing import Any

from numba.core.errors import NumbaError, NumbaWarning

from arena.jit.callees import named_by, users_functions
from arena.jit.compiling import cached, compiling
from arena.senses.actions import Layouts, compile_pilot
from protocol.common.errors import InputError
from protocol.common.inputs import OWNER, WRITTEN


def compiled_address(fly: Any, layouts: Layouts, name: str, source: Path, fingerprint: str) -> int:
    """`fingerprint` is that of a user's file with its imports, and empty for a built-in pilot."""
    own = [fingerprint, _frozen_values(fly)] if fingerprint else []
    for function in users_functions(fly) if own else ():
        # numba links by name, and one process may load the code of two sets of constants.
        function.__qualname__ = f"{function.__name__}_{own[1][:16]}"
    try:
        with compiling(f"the pilot {name}"), warnings.catch_warnings():
            # A pilot with a huge constant array is compiled at each start, and is no worse for it.
            warnings.filterwarnings("ignore", "(?s).*Cannot cache", NumbaWarning)
            return compile_pilot(cached(fly, Path(__file__).parent, *own), layouts)
    except NumbaError as error:
        raise _compile_error(source, str(error)) from None
    except KeyError as error:  # all that numba says of a field that a record lacks
        raise _unknown_field(source, error.args[0]) from None


def _frozen_values(fly: Any) -> str:
    """A digest of all that the code has read, and of the globals that become constants in it.

    The same source may give them other values at each start, from the environment, say.
    """
    digest = hashlib.sha256()
    for function in users_functions(fly):
        digest.update(Path(function.__code__.co_filename).read_bytes())
        if inputs := function.__builtins__.get(OWNER):  # type: ignore[attr-defined]
            digest.update(repr(sorted(set(inputs.seen.values()) - {WRITTEN})).encode())
        for value in named_by(function):
            if type(value) is not tuple and not callable(value) and not ismodule(value):
                digest.update(_as_bytes(value))
    return digest.hexdigest()


def _as_bytes(value: object) -> bytes:
    try:
        return pickle.dumps(value)
    except Exception:
        return repr(value).encode()


def _unknown_field(source: Path, name: str) -> InputError:
    lines = source.read_text("utf-8-sig").splitlines()
    uses = (n for n, line in enumerate(lines, 1) if re.search(rf"\.{re.escape(name)}\b", line))
    return InputError(f"{source}:{next(uses, 1)}: does not compile: no field {name!r}")


def _compile_error(source: Path, report: str) -> InputError:
    # numba reports the innermost place first, by a path that may be relative.
    place = re.search(rf'{re.escape(source.name)}(?:", line | \()(\d+)', report)
    lines = [line for line in report.splitlines() if line and "Failed in nopython" not in line]
    reason = next((line.strip() for line in lines if " of dense must " in line), lines[0])
    if "No conversion from" in reason and "return" in reason:
        reason = "fly must return Action(turn, thrust, fire)"
    return InputError(f"{source}:{place[1] if place else 1}: does not compile: {reason}")
