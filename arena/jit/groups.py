"""Records that are stored eight together, field by field, so that they can be worked on together.

A kernel may hold one record of a group, or the whole group. Both have the fields of the record's
class. In a group each field is lanes, with one for each record.

`keep`, `store_group` and `group_loader` carry numbers between the lanes of a group and a row of
plain records, such as a pilot reads.
"""

from collections.abc import Callable
from functools import cache
from typing import Any, ClassVar, TypeVar, cast

import numba
import numpy as np
from llvmlite import ir
from numba.core import cgutils
from numba.core.imputils import lower_getattr_generic, lower_setattr_generic
from numba.core.registry import cpu_target
from numba.core.typing.templates import AttributeTemplate, infer_getattr
from numba.extending import lower_builtin, models, register_model, type_callable

from arena.jit.compiling import kernel
from arena.jit.instructions import (
    bits_as_flags,
    call,
    compiles_to,
    constant_lanes,
    item_as,
    name_of,
    shuffle,
)
from arena.jit.lanes import Lanes, LanesType
from arena.jit.pointers import address_of, records_at, row_start
from arena.jit.structs import Row, Struct, as_array, record

GROUP = 8  # records
GROUP_WHOLES = LanesType(numba.int32, GROUP)
_KEPT_FIRST = np.argsort(~np.arange(2**GROUP)[:, None] >> np.arange(GROUP) & 1, kind="stable")
_EVEN_THEN_ODD = range(0, 2 * GROUP, 2), range(1, 2 * GROUP, 2)


class Grouped(Struct):
    """Declares such a record."""

    group: ClassVar[np.dtype[Any]]

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        cls.group = _group_of(cls.dtype)


G = TypeVar("G", bound=Grouped)


@cache
def _group_of(dtype: np.dtype[Any]) -> np.dtype[Any]:
    return record([(name, (dtype[name], GROUP)) for name in dtype.names or ()])


class GroupedType(numba.types.Type):  # type: ignore[misc]
    """The address of a group, and a record's lane in it, which the whole group has no use for."""

    def __init__(self, dtype: np.dtype[Any], whole: bool = False) -> None:
        self.fields, self.whole = cast(Any, _group_of(dtype).fields), whole
        super().__init__(f"{'Group' if whole else 'Member'}({dtype})")

    def type_of(self, field: str) -> Any:
        item = numba.from_dtype(self.fields[field][0].base)
        return LanesType(item, GROUP) if self.whole else item

    def read_as(self, field: str) -> Any:
        """A record's whole numbers are all widened, so that kernels are compiled for one size."""
        kind = self.type_of(field)
        return numba.int64 if isinstance(kind, numba.types.Integer) else kind

    def place_of(self, context: Any, builder: Any, value: Any, field: str) -> Any:
        (column, offset), (start, lane) = self.fields[field], cgutils.unpack_tuple(builder, value)
        within = builder.add(builder.mul(lane, lane.type(column.base.itemsize)), lane.type(offset))
        return item_as(builder, start, within, context.get_value_type(self.type_of(field)))


_PARTS = [("start", numba.types.voidptr), ("lane", numba.int64)]
register_model(GroupedType)(lambda manager, kind: models.StructModel(manager, kind, _PARTS))


@infer_getattr
class _Fields(AttributeTemplate):  # type: ignore[misc]
    key = GroupedType

    def generic_resolve(self, kind: GroupedType, field: str) -> Any:
        return kind.read_as(field)


@lower_getattr_generic(GroupedType)  # type: ignore[untyped-decorator]
def _read(context: Any, builder: Any, kind: GroupedType, value: Any, field: str) -> Any:
    stored = builder.load(kind.place_of(context, builder, value, field), align=4)
    return context.cast(builder, stored, kind.type_of(field), kind.read_as(field))


@lower_setattr_generic(GroupedType)  # type: ignore[untyped-decorator]
def _write(context: Any, builder: Any, signature: Any, arguments: Any, field: str) -> None:
    (kind, given), (target, value) = signature.args, arguments
    value = context.cast(builder, value, given, kind.type_of(field))
    builder.store(value, kind.place_of(context, builder, target, field), align=4)


class _View:
    """What Python holds in place of a `GroupedType`."""

    def __init__(self, group: Any, lanes: int | slice) -> None:
        vars(self).update(_group=group, _lanes=lanes)

    def __getattr__(self, field: str) -> Any:
        stored = self._group[field][self._lanes]
        return stored.astype(np.int64 if stored.dtype.kind == "i" else stored.dtype)

    def __setattr__(self, field: str, value: Any) -> None:
        self._group[field][self._lanes] = value


def groups_behind(
    header: type[Struct], start: str, struct: type[G], whole: bool = False
) -> Callable[[Any, int], G]:
    """As `row_behind`. If `whole`, the function gives the group that the record is in."""
    size = struct.group.itemsize

    def locate(builder: Any, owner: Any, index: Any) -> Any:
        number = index.type
        before = builder.mul(builder.udiv(index, number(GROUP)), number(size))
        group = builder.gep(row_start(builder, header, start, owner), [before])
        lane = number(0) if whole else builder.urem(index, number(GROUP))
        return cgutils.make_anonymous_struct(builder, [group, lane])

    @compiles_to(locate, GroupedType(struct.dtype, whole))
    def item_at(owner: Any, index: int) -> G:
        address = address_of(owner) + int(owner[start]) + int(index) // GROUP * size
        group = records_at(struct.group, address, 1)[0]
        return cast(G, _View(group, slice(None) if whole else int(index) % GROUP))

    return item_at


def copy_member(target: G, source: G) -> None:
    """Of one record over another."""
    for field in cast(Any, source)._group.dtype.names:
        setattr(target, field, getattr(source, field))


type_callable(copy_member)(lambda _: lambda target, source: numba.none)


@lower_builtin(copy_member, GroupedType, GroupedType)  # type: ignore[untyped-decorator]
def _lower_copy(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    kind = signature.args[0]
    for field in kind.fields:
        target, source = (kind.place_of(context, builder, member, field) for member in arguments)
        builder.store(builder.load(source), target)
    return context.get_dummy_value()


@compiles_to(lambda _: constant_lanes(range(GROUP)), GROUP_WHOLES)
def places_in_group() -> Lanes:
    return np.arange(GROUP)


@kernel
def among_first(count: int) -> Lanes:
    """A flag for each record of a group, of which only so many may be in use."""
    return places_in_group() < count


def _keep(builder: Any, lanes: Any, bits: Any) -> Any:
    _, _, features = cpu_target.target_context.codegen().magic_tuple()
    if "+avx2" in features and "+avx512vl" not in features:
        return _keep_by_table(builder, lanes, bits)
    name = f"experimental.vector.compress.{name_of(lanes.type)}"
    flags = bits_as_flags(builder, bits, GROUP)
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
    lower, upper = (shuffle(builder, lanes, lanes, range(low, low + GROUP)) for low in (0, GROUP))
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
        groups = [shuffle(builder, *pair, lanes) for lanes in _EVEN_THEN_ODD for pair in pairs]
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
