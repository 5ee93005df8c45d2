"""Kernels that are compiled on their own, and only for games that need them.

numba copies a called kernel into its caller and optimises it again, at every level of calls. A
separate kernel is called through a slot that holds its address. So it is compiled and cached once,
and its callers can be compiled without it. A call that finds the slot empty fills it first.
That holds up a frame, so `load` does it beforehand for the kernels that a game is known to need.
"""

import ctypes
import gc
import inspect
import os
import pkgutil
import traceback
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import Any, get_type_hints

import llvmlite.binding
import numba
from llvmlite import ir
from numba.core import cgutils
from numba.extending import lower_builtin, type_callable

from arena.jit.compiling import INTERPRETED, THE_ARENA, F, cache_directory, compiling, entry_kernel
from arena.jit.groups import Grouped, GroupedType
from arena.jit.structs import Struct
from protocol.plumbing.processes import Child

_STARTED = "started"  # a file in the cache

_slots: dict[Callable[..., Any], ctypes.c_void_p] = {}
_loaded: list[Any] = []  # dispatchers and callbacks, whose code lives as long as they do


def separate(function: F) -> F:
    """Its arguments and result are structs, numbers and named tuples of numbers, as annotated."""
    if INTERPRETED:
        return function
    symbol = f"{function.__module__}.{function.__name__}.slot"
    _slots[function] = ctypes.c_void_p()
    llvmlite.binding.add_symbol(symbol, ctypes.addressof(_slots[function]))
    _loaded.append(loader := ctypes.CFUNCTYPE(None)(partial(_load_for_a_caller, function)))
    llvmlite.binding.add_symbol(f"{symbol}.load", ctypes.cast(loader, ctypes.c_void_p).value)

    def typer(*_: Any) -> Any:
        return _signature(function)

    def lower(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        result, types = signature.return_type, signature.args
        pointer = context.call_conv.get_function_type(result, types).as_pointer()
        module = builder.module
        slot = module.globals.get(symbol) or ir.GlobalVariable(module, pointer, symbol)
        with cgutils.if_unlikely(builder, cgutils.is_null(builder, builder.load(slot))):
            plain = ir.FunctionType(ir.VoidType(), [])
            builder.call(cgutils.get_or_insert_function(module, plain, f"{symbol}.load"), [])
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
            _fill_slot(function)


def _load_for_a_caller(function: Callable[..., Any]) -> None:
    try:
        load(function)
    except BaseException as error:  # none can pass through the caller, which cannot go on
        error.add_note(f"A kernel called {function.__name__}, which could not be loaded.")
        traceback.print_exc()
        os._exit(1)


@contextmanager
def loading_meanwhile(functions: Sequence[Callable[..., Any]]) -> Iterator[None]:
    """Load these by the end of the block.

    On a first start another process compiles them, while this one compiles what the block needs.
    """
    directory = None if INTERPRETED else cache_directory()
    if directory is None or (directory / _STARTED).exists():
        yield
        load(*functions)
        return
    with compiling(THE_ARENA), ExitStack() as children:
        from joblib import cpu_count

        helper = None
        if cpu_count() > 1 and not (directory / _STARTED).exists():  # it may have, in the wait
            names = [f"{it.__module__}:{it.__name__}" for it in functions]
            helper = children.enter_context(Child(f"{__name__}:_fill_cache", *names))
        yield
        if helper:
            helper.wait()
        load(*functions)
        (directory / _STARTED).touch()


def _fill_cache(*names: str) -> None:
    gc.disable()
    for name in names:
        _fill_slot(pkgutil.resolve_name(name))
    os._exit(0)  # tidying up would take a second


def _fill_slot(function: Callable[..., Any]) -> None:
    dispatcher: Any = entry_kernel(function, no_cpython_wrapper=True)
    signature = _signature(function)
    dispatcher.compile(signature)
    result = dispatcher.overloads[signature.args]
    _loaded.append(dispatcher)
    _slots[function].value = result.library.get_pointer_to_function(result.fndesc.llvm_func_name)


def _signature(function: Callable[..., Any]) -> Any:
    *arguments, result = map(_numba_type, get_type_hints(function).values())
    return result(*arguments)


def _numba_type(hint: type) -> Any:
    if issubclass(hint, Grouped):
        return GroupedType(hint.dtype)
    if issubclass(hint, Struct):
        return numba.from_dtype(hint.dtype)
    if issubclass(hint, tuple):
        return numba.typeof(hint(*(kind() for kind in get_type_hints(hint).values())))
    return numba.typeof(hint())
