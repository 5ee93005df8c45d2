"""A limit on the loops in users' compiled code, which nothing could otherwise interrupt.

Each function counts the passes of all its loops, and raises past the limit. A count, unlike a
clock, gives the same result on every machine. The functions to rewrite are found by following the
names that a kernel's code mentions.
"""

import ast
import sys
from collections.abc import Iterator
from functools import lru_cache
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any

_ARENA = Path(__file__).parents[1]
_LIBRARIES = Path(sys.prefix, "lib"), Path(sys.base_prefix, "lib")
MAX_PASSES = 10_000_000  # in one call of one function
WHILE_WEIGHT = 10  # these are the loops that fail to end, so they are given up sooner
_COUNT = "_loop_passes"


def users_functions(kernel: Any) -> list[FunctionType]:
    """The Python functions of a kernel and of all that it can call, where they are the user's."""
    pending, found, users = [kernel], [], []
    while pending:
        function = getattr(candidate := pending.pop(), "py_func", candidate)
        if isinstance(function, FunctionType) and function not in found:
            file = Path(function.__code__.co_filename)
            if file.is_relative_to(_ARENA) or not any(map(file.is_relative_to, _LIBRARIES)):
                found.append(function)
                pending += named_by(function)
                if file.is_file() and not file.is_relative_to(_ARENA):
                    users.append(function)
    return users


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


def limit_loops(kernel: Any) -> None:
    """Rewrite a function that is not yet compiled, and each of the user's that it can call."""
    for function in users_functions(kernel):
        old = function.__code__
        for code in _limited_code(old.co_filename, Path(old.co_filename).read_bytes()):
            if (code.co_name, code.co_firstlineno) == (old.co_name, old.co_firstlineno):
                function.__code__ = code


@lru_cache(16)
def _limited_code(filename: str, source: bytes) -> list[CodeType]:
    tree = ast.parse(source, filename)
    for node in list(ast.walk(tree)):
        if isinstance(node, ast.FunctionDef):
            node.body[:0] = _statements(f"{_COUNT} = 0", node.body[0])
        elif isinstance(node, ast.For | ast.While):
            node.body[:0] = _statements(_counting(filename, node), node)
    return list(all_code(compile(ast.fix_missing_locations(tree), filename, "exec")))


def _counting(filename: str, loop: ast.stmt) -> str:
    weight = WHILE_WEIGHT if isinstance(loop, ast.While) else 1
    message = (
        f"{filename}:{loop.lineno}: this loop did not end within "
        f"{MAX_PASSES // weight:,} passes in one frame"
    )
    return f"{_COUNT} += {weight}\nif {_COUNT} > {MAX_PASSES}: raise TimeoutError({message!r})"


def _statements(text: str, place: ast.stmt) -> list[ast.stmt]:
    module = ast.parse(text)
    for node in ast.walk(module):
        ast.copy_location(node, place)
    return module.body
