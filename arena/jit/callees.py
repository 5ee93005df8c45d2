"""What a kernel can reach: the functions that it may call, and the values that those read."""

import sys
from collections.abc import Iterator
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any

_ARENA = Path(__file__).parents[1]
_LIBRARIES = Path(sys.prefix, "lib"), Path(sys.base_prefix, "lib")


def users_functions(kernel: Any) -> list[FunctionType]:
    """The Python functions of a kernel and of all that it can call, where they are the user's."""
    files = {function: Path(function.__code__.co_filename) for function in _functions(kernel)}
    return [it for it, file in files.items() if file.is_file() and not file.is_relative_to(_ARENA)]


def _functions(kernel: Any) -> list[FunctionType]:
    pending, found = [kernel], []
    while pending:
        function = getattr(candidate := pending.pop(), "py_func", candidate)
        if isinstance(function, FunctionType) and function not in found:
            file = Path(function.__code__.co_filename)
            if file.is_relative_to(_ARENA) or not any(map(file.is_relative_to, _LIBRARIES)):
                found.append(function)
                pending += named_by(function)
    return found


def named_by(function: FunctionType) -> list[object]:
    """All that it may read from its globals and closure, or through modules and tuples there."""
    names = [name for code in all_code(function.__code__) for name in code.co_names]
    found = [function.__globals__.get(name) for name in names]
    found += [cell.cell_contents for cell in function.__closure__ or ()]
    found += function.__defaults__ or ()
    opened = set()
    for value in found:  # which grows meanwhile
        if isinstance(value, ModuleType) and value not in opened:
            opened.add(value)
            found += [vars(value).get(name) for name in names]
        elif isinstance(value, tuple):
            found += value
    return found


def all_code(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from all_code(constant)
