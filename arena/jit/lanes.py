"""Many numbers at once, in the processor's vector registers.

LLVM makes no such code of plain loops. Interpreted, lanes are NumPy arrays. Compiled, they take
the same operators, and become whatever vector instructions the processor has. A plain number
beside them counts in every lane, and a comparison gives a flag for each. So a kernel that is all
arithmetic serves both plain numbers and lanes.

`/` is only for floats, `//` for whole numbers that are not negative, and a shift must be of fewer
than 32 places.
"""

import operator
from typing import Any, TypeAlias

import numba
import numpy as np
from llvmlite import ir
from numba.extending import lower_builtin, models, register_model, type_callable

from arena.jit.instructions import spread

Lanes: TypeAlias = Any  # or a plain number, so that one kernel can take either

_FLOATS = {numba.float32: ir.FloatType(), numba.float64: ir.DoubleType()}


class LanesType(numba.types.Type):  # type: ignore[misc]
    def __init__(self, item: Any, count: int) -> None:
        self.item, self.count = item, count
        element = _FLOATS.get(item) or ir.IntType(getattr(item, "bitwidth", 1))
        self.vector = ir.VectorType(element, count)
        super().__init__(f"Lanes({item} x {count})")


register_model(LanesType)(lambda manager, it: models.PrimitiveModel(manager, it, it.vector))


def least(first: Lanes, second: Lanes) -> Lanes:
    return np.minimum(first, second)


def greatest(first: Lanes, second: Lanes) -> Lanes:
    return np.maximum(first, second)


def choose(flags: Lanes, if_so: Lanes, if_not: Lanes) -> Lanes:
    chosen: Lanes = np.where(flags, if_so, if_not)
    return chosen[()]  # a plain number, if they were


def _lanes_among(*kinds: Any) -> Any:
    return next((kind for kind in kinds if isinstance(kind, LanesType)), None)


def _convert(context: Any, builder: Any, value: Any, kind: Any, wanted: Any) -> Any:
    if isinstance(wanted, LanesType) and not isinstance(kind, LanesType):
        return spread(builder, context.cast(builder, value, kind, wanted.item), wanted.count)
    return context.cast(builder, value, kind, wanted)


def _lanewise(function: Any, of_wholes: Any, of_floats: Any = None, *, flags: bool = False) -> None:
    """Define an operation with two operands, by its instructions for each kind of item."""

    def result_of(first: Any, second: Any) -> Any:
        lanes = _lanes_among(first, second)
        if not lanes or (lanes.item not in _FLOATS and (first in _FLOATS or second in _FLOATS)):
            return None  # the float would be cut to a whole number, which NumPy would not do
        return LanesType(numba.boolean, lanes.count) if flags else lanes

    def lower(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        lanes, pairs = _lanes_among(*signature.args), zip(arguments, signature.args, strict=True)
        vectors = [_convert(context, builder, value, kind, lanes) for value, kind in pairs]
        return (of_floats if lanes.item in _FLOATS else of_wholes)(builder, *vectors)

    type_callable(function)(lambda _: result_of)
    lower_builtin(function, LanesType, LanesType)(lower)
    lower_builtin(function, LanesType, numba.types.Number)(lower)
    lower_builtin(function, numba.types.Number, LanesType)(lower)


def _comparing(sign: str) -> list[Any]:
    return [
        lambda builder, first, second: builder.icmp_signed(sign, first, second),
        lambda builder, first, second: builder.fcmp_ordered(sign, first, second),
    ]


def _keeping(sign: str) -> list[Any]:
    return [
        lambda builder, a, b, compare=compare: builder.select(compare(builder, a, b), a, b)
        for compare in _comparing(sign)
    ]


_lanewise(least, *_keeping("<"))
_lanewise(greatest, *_keeping(">"))
_lanewise(operator.add, ir.IRBuilder.add, ir.IRBuilder.fadd)
_lanewise(operator.sub, ir.IRBuilder.sub, ir.IRBuilder.fsub)
_lanewise(operator.mul, ir.IRBuilder.mul, ir.IRBuilder.fmul)
_lanewise(operator.truediv, None, ir.IRBuilder.fdiv)
_lanewise(operator.floordiv, ir.IRBuilder.udiv)
_lanewise(operator.and_, ir.IRBuilder.and_)
_lanewise(operator.or_, ir.IRBuilder.or_)
_lanewise(operator.lshift, ir.IRBuilder.shl)
_lanewise(operator.rshift, ir.IRBuilder.ashr)
for _name, _sign in {"lt": "<", "le": "<=", "gt": ">", "ge": ">=", "eq": "==", "ne": "!="}.items():
    _lanewise(getattr(operator, _name), *_comparing(_sign), flags=True)


def _lower_invert(_: Any, builder: Any, __: Any, arguments: Any) -> Any:
    return builder.not_(*arguments)


def _lower_abs(_: Any, builder: Any, __: Any, arguments: Any) -> Any:
    (wholes,) = arguments
    keep_greater, _ = _keeping(">")
    return keep_greater(builder, wholes, builder.sub(wholes.type(None), wholes))


for _function, _lower in ((operator.invert, _lower_invert), (abs, _lower_abs)):
    type_callable(_function)(lambda _: lambda wholes: _lanes_among(wholes))
    lower_builtin(_function, LanesType)(_lower)


@type_callable(choose)  # type: ignore[untyped-decorator]
def _type_choose(typing: Any) -> Any:
    def result_of(flags: Any, if_so: Any, if_not: Any) -> Any:
        result = _lanes_among(if_so, if_not) or typing.unify_pairs(if_so, if_not)
        if isinstance(flags, LanesType) and not isinstance(result, LanesType):
            return LanesType(result if result in _FLOATS else numba.int32, flags.count)
        return numba.types.unliteral(result)

    return result_of


@lower_builtin(choose, *[numba.types.Any] * 3)  # type: ignore[untyped-decorator]
def _lower_choose(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    (flags, _), *choices = zip(arguments, signature.args, strict=True)
    wanted = signature.return_type
    chosen = builder.select(flags, *(_convert(context, builder, *it, wanted) for it in choices))
    chosen.set_metadata("unpredictable", builder.module.add_metadata([]))
    return chosen
