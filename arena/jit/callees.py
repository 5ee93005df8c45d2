"""What a kernel can reach: the functions that it may call, and the names that those mention."""

import sys
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any

_ARENA = Path(__file__).parents[1]
_LIBRARIES = Path(sys.prefix, "lib"), Path(sys.base_prefix, "lib")


def users_functions(kernel: Any) -> list[FunctionType]:
    """The Python functions of a kernel and of all that it can call, where they are the user's."""
    files = {function: Path(function.__code__.co_filename) for function in _functions(kernel)}
    return [it for it, file in files.items() if file.is_file() and not file.is_relative_to(_ARENA)]


@cache
def names_in(kernel: Any) -> frozenset[object]:
    """A field of a record that is not among these is one that the kernel cannot read."""
    codes = [code for function in _functions(kernel) for code in all_code(function.__code__)]
    values = [it for function in _functions(kernel) for it in named_by(function)]
    values += [it for code in codes for it in (*code.co_names, *code.co_consts)]
    return frozenset(it for it in values if isinstance(it, str))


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
    """All that it may read from its globals, its closure, or a module among those."""
    names = [name for code in all_code(function.__code__) for name in code.co_names]
    found = [function.__globals__.get(name) for name in names]
    found += [cell.cell_contents for cell in function.__closure__ or ()]
    modules = [it for it in found if isinstance(it, ModuleType)]
    return found + [vars(module).get(name) for module in modules for name in names]


def all_code(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from all_code(constant)
