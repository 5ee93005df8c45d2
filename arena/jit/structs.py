"""Typed classes as NumPy records, so that kernels use named fields and mypy checks them."""

import math
from collections.abc import Callable
from typing import (
    Annotated,
    Any,
    ClassVar,
    Protocol,
    Self,
    TypeVar,
    cast,
    get_args,
    get_origin,
    get_type_hints,
)

import numpy as np
from numpy.typing import DTypeLike, NDArray

T = TypeVar("T")

_WORD = 8  # bytes
LINE = 64  # bytes that the cache fetches at once
_APART = 2 * LINE  # bytes that two threads should not both write to

Single = Annotated[float, np.float32]
Int8 = Annotated[int, np.int8]
Int16 = Annotated[int, np.int16]
Int32 = Annotated[int, np.int32]
UInt64 = Annotated[int, np.uint64]

# Rounds as the server's 32-bit arithmetic does.
single = cast(Callable[[float], float], np.float32)

# In 64 bits with no sign. As an index, it spares the compiler Python's rule for negative ones.
unsigned = cast(Callable[[int], int], np.uint64)


class Row(Protocol[T]):
    """A fixed number of items inside a struct, declared as `Annotated[Row[Item], count]`."""

    def __getitem__(self, index: int, /) -> T: ...
    def __setitem__(self, index: int, item: T, /) -> None: ...
    def __len__(self) -> int: ...


class Struct:
    """Declares a record. Instances are zeroed views of NumPy memory, never Python objects."""

    dtype: ClassVar[np.dtype[Any]]

    def __init_subclass__(cls, unit: int = _WORD) -> None:
        """It is padded to whole `unit`s of bytes.

        With `LINE`, a field of whole cache lines begins on one, since a vector across two is slow.
        """
        hints = get_type_hints(cls, include_extras=True)
        own = (name for name in hints if get_origin(hints[name]) is not ClassVar)
        fields = [(name, _layout(hints[name])) for name in own]
        cls.dtype = record(fields, unit)

    @classmethod
    def array(cls, count: int) -> NDArray[Any]:
        return np.zeros(count, cls.dtype)

    @classmethod
    def new(cls) -> Self:
        return cast(Self, cls.array(1)[0])


def record(fields: list[tuple[str, Any]], unit: int = _WORD) -> np.dtype[Any]:
    # Padded here, since numba rejects NumPy's own aligned records inside one another.
    layout: Any = {"names": [], "formats": [], "offsets": [], "itemsize": 0}
    for name, kind in fields:
        dtype = np.dtype(kind)
        alignment = _WORD if dtype.base.names else dtype.alignment
        if unit == LINE and dtype.itemsize % LINE == 0:
            alignment = LINE
        offset = layout["itemsize"] + -layout["itemsize"] % alignment
        layout["names"].append(name)
        layout["formats"].append(dtype)
        layout["offsets"].append(offset)
        layout["itemsize"] = offset + dtype.itemsize
    layout["itemsize"] += -layout["itemsize"] % unit
    return np.dtype((np.record, np.dtype(layout)))


def zeros(shape: int | tuple[int, ...], dtype: DTypeLike) -> NDArray[Any]:
    """An array that shares no cache line with another, which another thread may be writing."""
    size = np.dtype(dtype).itemsize * (shape if isinstance(shape, int) else math.prod(shape))
    memory = np.zeros(size + 2 * _APART, np.uint8)
    return np.ndarray(shape, dtype, memory, -memory.ctypes.data % _APART)


def as_array(row: Row[T]) -> NDArray[Any]:
    """A row as the NumPy array that it is, for slicing it outside kernels."""
    return cast(NDArray[Any], row)


def _layout(hint: Any) -> Any:
    if get_origin(hint) is Annotated:
        kind, detail = get_args(hint)
        return (_layout(get_args(kind)[0]), (detail,)) if get_origin(kind) is Row else detail
    if isinstance(hint, type) and issubclass(hint, Struct):
        return hint.dtype
    if hint not in (int, float, bool):
        raise TypeError(f"a field is an int, a float, a bool, a Struct or a Row, not {hint}")
    return np.dtype(hint)
