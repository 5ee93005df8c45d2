"""Between the lanes of a group, and a row of plain records such as a pilot reads."""

from collections.abc import Callable
from typing import Any

import numba
import numpy as np
from llvmlite import ir
from numba.core import cgutils
from numba.core.registry import cpu_target

from arena.jit.groups import GROUP, GROUP_WHOLES
from arena.jit.instructions import bits_as_flags, call, compiles_to, item_as, name_of, shuffle
from arena.jit.lanes import Lanes, LanesType
from arena.jit.structs import Row, Struct, as_array

_KEPT_FIRST = np.argsort(~np.arange(2**GROUP)[:, None] >> np.arange(GROUP) & 1, kind="stable")


def _keep(builder: Any, lanes: Any, bits: Any) -> Any:
    _, _, features = cpu_target.target_context.codegen().magic_tuple()
    if "+avx2" in features and "+avx512vl" not in features:
        return _keep_by_table(builder, lanes, bits)
    name, flags = (
        f"experimental.vector.compress.{name_of(lanes.type)}",
        bits_as_flags(builder, bits, GROUP),
    )
    return call(builder, name, lanes.type, lanes, flags, lanes.type(ir.Undefined))


def _keep_by_table(builder: Any, lanes: Any, bits: Any) -> Any:
    """AVX2 has no instruction for it, and LLVM would move the lanes one by one."""
    name, order = ".kept_first", ir.VectorType(cgutils.int8_t, GROUP)
    table = builder.module.globals.get(name) or cgutils.global_constant(
        builder.module, name, cgutils.make_bytearray(_KEPT_FIRST.astype(np.uint8).tobytes())
    )
    places = builder.load(builder.gep(builder.bitcast(table, order.as_pointer()), [bits]), align=1)
    return call(builder, "x86.avx2.permd", lanes.type, lanes, builder.zext(places, lanes.type))


@compiles_to(_keep, GROUP_WHOLES)
def keep(lanes: Lanes, bits: int) -> Lanes:
    """Move the lanes that have their bit set to the front, in order. The rest may be anything."""
    return lanes[_KEPT_FIRST[bits]]


def _pick_group(builder: Any, lanes: Any, first: Any) -> Any:
    lower, upper = (shuffle(builder, lanes, lanes, range(it, it + GROUP)) for it in (0, GROUP))
    return builder.select(cgutils.is_true(builder, first), upper, lower)


@compiles_to(_pick_group, GROUP_WHOLES)
def group_among(lanes: Lanes, first: int) -> Lanes:
    """One of the two that sixteen lanes hold."""
    return lanes[first : first + GROUP]


def _shuffle_passes(fields: int) -> range:
    if fields.bit_count() != 1:
        raise TypeError(f"a record's number of fields must be a power of two, not {fields}")
    return range(fields.bit_length() - 1)


def _interleaved(builder: Any, columns: list[Any]) -> list[Any]:
    """Their lanes by turns, a group at a time. LLVM makes poor code of wider shuffles."""
    turns, half = np.arange(2 * GROUP).reshape(2, GROUP).T.reshape(2, GROUP), len(columns) // 2
    for _ in _shuffle_passes(len(columns)):
        pairs = zip(columns[:half], columns[half:], strict=True)
        columns = [shuffle(builder, *pair, lanes) for pair in pairs for lanes in turns.tolist()]
    return columns


def _separated(builder: Any, groups: list[Any]) -> list[Any]:
    """The reverse of `_interleaved`."""
    for _ in _shuffle_passes(len(groups)):
        pairs = list(zip(groups[::2], groups[1::2], strict=True))
        groups = [shuffle(builder, *it, range(odd, 2 * GROUP, 2)) for odd in (0, 1) for it in pairs]
    return groups


def _groups_at(builder: Any, row: Any, first: Any, kind: Any, count: int) -> list[Any]:
    start = item_as(builder, row, first, kind)
    return [builder.gep(start, [cgutils.int32_t(index)]) for index in range(count)]


def _store(builder: Any, row: Any, first: Any, fields: Any) -> None:
    groups = _interleaved(builder, list(cgutils.unpack_tuple(builder, fields)))
    places = _groups_at(builder, row, first, groups[0].type, len(groups))
    for group, place in zip(groups, places, strict=True):
        builder.store(group, place, align=2)


@compiles_to(_store, numba.none)
def store_group(row: Row[Any], first: int, fields: tuple[Lanes, ...]) -> None:
    """Fill a group's worth of records, which must be made of one, two or four such numbers."""
    numbers = np.column_stack(fields)
    kind = np.float64 if numbers.dtype.kind == "f" else np.int32
    as_array(row)[first : first + GROUP].view(kind)[:] = numbers.ravel()


def group_loader(struct: type[Struct]) -> Callable[[Row[Any], int], tuple[Lanes, ...]]:
    """A function that reads each field of a group's worth of records of one, two or four floats."""
    names = struct.dtype.names or ()
    floats = LanesType(numba.float64, GROUP)

    def load(builder: Any, row: Any, first: Any) -> Any:
        places = _groups_at(builder, row, first, floats.vector, len(names))
        groups = [builder.load(place, align=8) for place in places]
        return cgutils.pack_array(builder, _separated(builder, groups))

    @compiles_to(load, numba.types.UniTuple(floats, len(names)))
    def load_group(row: Row[Any], first: int) -> tuple[Lanes, ...]:
        return tuple(as_array(row)[name][first : first + GROUP] for name in names)

    return load_group
