"""Kernels that are compiled on their own, and only for games that need them.

numba copies a called kernel into its caller and optimises it again, at every level of calls. A
separate kernel is called through a slot that holds its address. So it is compiled and cached once,
and its callers can be compiled without it. `load` must fill the slot before any call is made.
"""

import ctypes
import inspect
from collections.abc import Callable
from typing import Any, get_type_hints

import llvmlite.binding
import numba
from llvmlite import ir
from numba.extending import lower_builtin, type_callable

from arena.jit.compiling import INTERPRETED, THE_ARENA, F, compiling, entry_kernel
from arena.jit.structs import Struct

_slots: dict[Callable[..., Any], ctypes.c_void_p] = {}
_loaded: list[Any] = []  # their code lives as long as they do


def separate(function: F) -> F:
    """Its arguments and result are structs, numbers and named tuples of numbers, as annotated."""
    if INTERPRETED:
        return function
    symbol = f"{function.__module__}.{function.__name__}.slot"
    _slots[function] = ctypes.c_void_p()
    llvmlite.binding.add_symbol(symbol, ctypes.addressof(_slots[function]))

    def typer(*_: Any) -> Any:
        return _signature(function)

    def lower(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        result, types = signature.return_type, signature.args
        pointer = context.call_conv.get_function_type(result, types).as_pointer()
        module = builder.module
        slot = module.globals.get(symbol) or ir.GlobalVariable(module, pointer, symbol)
        callee = builder.load(slot)
        return context.call_conv.call_function(builder, callee, result, types, arguments)[1]

    typer.__signature__ = inspect.signature(function)  # type: ignore[attr-defined]
    type_callable(function)(lambda _: typer)
    lower_builtin(function, numba.types.VarArg(numba.types.Any))(lower)
    return function


def load(*functions: Callable[..., Any]) -> None:
    """Compile these separate kernels, or take them from the cache."""
    missing = [] if INTERPRETED else [function for function in functions if not _slots[function]]
    if not missing:
        return
    with compiling(THE_ARENA):
        for function in missing:
            dispatcher: Any = entry_kernel(function, no_cpython_wrapper=True)
            signature = _signature(function)
            dispatcher.compile(signature)
            result = dispatcher.overloads[signature.args]
            _loaded.append(dispatcher)
            name = result.fndesc.llvm_func_name
            _slots[function].value = result.library.get_pointer_to_function(name)


def _signature(function: Callable[..., Any]) -> Any:
    *arguments, result = map(_numba_type, get_type_hints(function).values())
    return result(*arguments)


def _numba_type(hint: type) -> Any:
    if issubclass(hint, Struct):
        return numba.from_dtype(hint.dtype)
    if issubclass(hint, tuple):
        return numba.typeof(hint(*(kind() for kind in get_type_hints(hint).values())))
    return numba.typeof(hint())
