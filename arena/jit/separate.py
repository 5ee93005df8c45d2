"""Calls by address: of kernels that are compiled on their own, and of pilots.

numba copies a called kernel into its caller and optimises it again, at every level of calls. A
separate kernel is called through a slot that holds its address. So it is compiled and cached once,
and its callers can be compiled without it. A call that finds the slot empty fills it first. That
holds up a frame, so a kernel says with `separate_when` which games should load it beforehand.

This is the only module that uses numba's private calling convention.
"""

import ctypes
import gc
import inspect
import math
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
_conditions: dict[Callable[..., Any], Callable[[Any, Any], object]] = {}


def separate(function: F) -> F:
    """Its arguments and result are structs, numbers and named tuples of numbers, as annotated."""
    if INTERPRETED:
        return function
    symbol = f"{function.__module__}.{function.__name__}.slot"
    _slots[function] = ctypes.c_void_p()
    llvmlite.binding.add_symbol(symbol, ctypes.addressof(_slots[function]))
    _loaded.append(loader := ctypes.CFUNCTYPE(None)(partial(_load_for_a_caller, function)))
    llvmlite.binding.add_symbol(f"{symbol}.load", ctypes.cast(loader, ctypes.c_void_p).value)

    def lower(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        pointer = _function_pointer(context, signature)
        module = builder.module
        slot = module.globals.get(symbol) or ir.GlobalVariable(module, pointer, symbol)
        with cgutils.if_unlikely(builder, cgutils.is_null(builder, builder.load(slot))):
            plain = ir.FunctionType(ir.VoidType(), [])
            builder.call(cgutils.get_or_insert_function(module, plain, f"{symbol}.load"), [])
        return _call(context, builder, builder.load(slot), signature, arguments)[1]

    return _define(function, lower)


def separate_when(is_needed: Callable[[Any, Any], object]) -> Callable[[F], F]:
    """A separate kernel that a game loads before it begins, if `is_needed(state, world)`."""

    def declare(function: F) -> F:
        _conditions[function] = is_needed
        return separate(function)

    return declare


def always(*_: object) -> bool:
    return True


def needed_by(state: Struct, world: Struct) -> list[Callable[..., Any]]:
    return [function for function, is_needed in _conditions.items() if is_needed(state, world)]


def calls_address(function: F) -> F:
    """In kernels, it calls the `compiled_address` that is its first argument, with the others.

    Those are records, or their addresses. The result is a named tuple, which begins with NaN if
    the callee raised.
    """

    def lower(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        address, *records = arguments
        # Every record is passed as a pointer, so one function type fits all callees.
        signature = signature.return_type(*[numba.types.voidptr] * len(records))
        for place, record in enumerate(records):
            convert = builder.inttoptr if record.type == address.type else builder.bitcast
            records[place] = convert(record, cgutils.voidptr_t)
        callee = builder.inttoptr(address, _function_pointer(context, signature))
        status, result = _call(context, builder, callee, signature, records)
        first = builder.extract_value(result, 0)
        first = builder.select(status.is_error, first.type(math.nan), first)
        return builder.insert_value(result, first, 0)

    return _define(function, lower)


def compiled_address(dispatcher: Any, signature: Any) -> int:
    dispatcher.compile(signature)
    result = dispatcher.overloads[signature.args]
    return int(result.library.get_pointer_to_function(result.fndesc.llvm_func_name))


def _define(function: F, lower: Callable[..., Any]) -> F:
    def typer(*_: Any) -> Any:
        return _signature(function)

    typer.__signature__ = inspect.signature(function)  # type: ignore[attr-defined]
    type_callable(function)(lambda _: typer)
    lower_builtin(function, numba.types.VarArg(numba.types.Any))(lower)
    return function


def _function_pointer(context: Any, signature: Any) -> Any:
    return context.call_conv.get_function_type(signature.return_type, signature.args).as_pointer()


def _call(context: Any, builder: Any, callee: Any, signature: Any, arguments: Any) -> Any:
    """Its status and its result."""
    result, types = signature.return_type, signature.args
    return context.call_conv.call_function(builder, callee, result, types, arguments)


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
            names = [f"{function.__module__}:{function.__name__}" for function in functions]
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
    _loaded.append(dispatcher := entry_kernel(function, no_cpython_wrapper=True))
    _slots[function].value = compiled_address(dispatcher, _signature(function))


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
