"""Records that are stored eight together, field by field, so that they can be worked on together.

A kernel may hold one record of a group, or the whole group. Both have the fields of the record's
class. In a group each field is lanes, with one for each record.
"""

from collections.abc import Callable
from functools import cache
from typing import Any, ClassVar, TypeVar, cast

import numba
import numpy as np
from numba.core import cgutils
from numba.core.imputils import lower_getattr_generic, lower_setattr_generic
from numba.core.typing.templates import AttributeTemplate, infer_getattr
from numba.extending import lower_builtin, models, register_model, type_callable
from numpy.typing import NDArray

from arena.jit.compiling import kernel
from arena.jit.instructions import compiles_to, constant_lanes, item_as
from arena.jit.lanes import Lanes, LanesType
from arena.jit.pointers import address_of, records_at
from arena.jit.structs import Struct, record

GROUP = 8  # records
GROUP_WHOLES = LanesType(numba.int32, GROUP)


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


@register_model(GroupedType)
class _Model(models.StructModel):  # type: ignore[misc]
    def __init__(self, manager: Any, kind: Any) -> None:
        super().__init__(manager, kind, [("start", numba.types.voidptr), ("lane", numba.int64)])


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
    size, offset = struct.group.itemsize, cast(Any, header.dtype.fields)[start][1]

    def item_at(owner: Any, index: int) -> G:
        address = address_of(owner) + int(owner[start]) + int(index) // GROUP * size
        group = records_at(struct.group, address, 1)[0]
        return cast(G, _View(group, slice(None) if whole else int(index) % GROUP))

    def lower(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        owner, index = builder.bitcast(arguments[0], cgutils.voidptr_t), arguments[1]
        number = index.type
        distance = builder.load(item_as(builder, owner, number(offset), number))
        before = builder.mul(builder.udiv(index, number(GROUP)), number(size))
        group = builder.gep(owner, [builder.add(distance, before)])
        lane = number(0) if whole else builder.urem(index, number(GROUP))
        return cgutils.make_anonymous_struct(builder, [group, lane])

    owner, result = numba.from_dtype(header.dtype), GroupedType(struct.dtype, whole)
    type_callable(item_at)(lambda _: lambda record, index: result(owner, numba.int64))
    lower_builtin(item_at, owner, numba.int64)(lower)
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
        target, source = (kind.place_of(context, builder, it, field) for it in arguments)
        builder.store(builder.load(source), target)
    return context.get_dummy_value()


@cache
def _only(dtype: np.dtype[Any], fields: tuple[str, ...]) -> np.dtype[Any]:
    return record([(field, dtype[field]) for field in fields])


def members_of(struct: type[Grouped], address: int, count: int, *fields: str) -> NDArray[Any]:
    """A copy of so many, as plain records with only these fields."""
    groups = records_at(struct.group, address, -(-count // GROUP))
    members = np.empty(count, _only(struct.dtype, fields))
    for field in fields:
        members[field] = groups[field].flat[:count]
    return members


@compiles_to(lambda _: constant_lanes(range(GROUP)), GROUP_WHOLES)
def _lane_numbers() -> Lanes:
    return np.arange(GROUP)


@kernel
def numbers_from(first: int) -> Lanes:
    """The index of each record of the group from `first`."""
    return _lane_numbers() + first


@kernel
def among_first(count: int) -> Lanes:
    """A flag for each record of a group, of which only so many may be in use."""
    return _lane_numbers() < count
