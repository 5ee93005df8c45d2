"""A dense layer of a neural network, in vector instructions.

LLVM does not vectorise the plain loops, so the vectors are written out here. Each lane holds one
output, and adds its products in the order of the inputs, with no fused multiply-add. The result
is therefore the same on every CPU, whatever the width of its vectors, and when interpreted.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.errors import TypingError
from numba.extending import lower_builtin, type_callable

from arena.jit.compiling import compiled
from arena.jit.instructions import call, spread
from arena.jit.structs import Row, as_array

LANES = 16  # outputs that are summed at once
# These leave alone the memory of the lanes that their mask turns off.
_MASKED_LOAD, _MASKED_STORE = f"masked.load.v{LANES}f64.p0", f"masked.store.v{LANES}f64.p0"

Numbers = Row[float] | Sequence[float]


@compiled
def dense(inputs: Numbers, weights: Row[float], outputs: Row[float]) -> None:
    """Set each output to a weighted sum of the inputs, which must be another row.

    `weights[i * len(outputs) + j]` joins input i to output j. If there is a further weight for
    each output, those are the biases.
    """
    products = len(inputs) * len(outputs)
    if len(weights) != products and len(weights) != products + len(outputs):
        raise ValueError("dense needs inputs x outputs weights, or (inputs + 1) x outputs")
    for first in range(0, len(outputs), LANES):
        _sum_lanes(inputs, weights, outputs, first)
    for index in range(len(weights) - products):
        outputs[index] += weights[products + index]


@compiled
def relu(row: Row[float]) -> None:
    """Set the negative numbers of a row to 0."""
    for index in range(len(row)):
        row[index] = max(row[index], 0.0)


def _is_row(kind: Any) -> bool:
    return isinstance(kind, types.Array) and kind.ndim == 1 and kind.layout == "C"


def _check_types(inputs: Any, weights: Any, outputs: Any, first: Any) -> Any:
    if not (_is_row(inputs) or isinstance(inputs, types.UniTuple)):
        raise TypingError("the inputs of dense must be a row, or a tuple of floats")
    if not all(_is_row(row) and row.dtype == types.float64 for row in (weights, outputs)):
        raise TypingError("the weights and the outputs of dense must be rows of floats")
    if not outputs.mutable:
        raise TypingError("the outputs of dense must be a row that can be written")
    return types.void(inputs, weights, outputs, types.intp)


def _items(context: Any, builder: Any, kind: Any, value: Any) -> tuple[Any, Any]:
    """The address of the first item of a row or a tuple, and how many there are."""
    if isinstance(kind, types.UniTuple):
        copy = cgutils.alloca_once_value(builder, value)
        return cgutils.gep(builder, copy, 0, 0), cgutils.intp_t(len(kind))
    array = context.make_array(kind)(context, builder, value)
    return array.data, array.nitems


def _generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    rows = zip(signature.args[:3], arguments[:3], strict=True)
    items = (_items(context, builder, *row) for row in rows)
    (inputs, input_count), (weights, _), (outputs, output_count) = items
    first, alignment = arguments[3], cgutils.int32_t(8)
    zeros = ir.VectorType(ir.DoubleType(), LANES)(None)
    lanes = ir.VectorType(first.type, LANES)(list(range(LANES)))
    used = builder.icmp_signed("<", lanes, spread(builder, builder.sub(output_count, first), LANES))
    sums = cgutils.alloca_once_value(builder, zeros)
    with cgutils.for_range(builder, input_count) as loop:
        place = builder.gep(inputs, [loop.index])
        item = context.unpack_value(builder, signature.args[0].dtype, place)
        item = context.cast(builder, item, signature.args[0].dtype, types.float64)
        place = builder.gep(weights, [builder.add(builder.mul(loop.index, output_count), first)])
        row = call(builder, _MASKED_LOAD, zeros.type, place, alignment, used, zeros)
        products = builder.fmul(row, spread(builder, item, LANES))
        builder.store(builder.fadd(builder.load(sums), products), sums)
    stored = [builder.load(sums), builder.gep(outputs, [first]), alignment, used]
    call(builder, _MASKED_STORE, ir.VoidType(), *stored)
    return context.get_dummy_value()


def _sum_lanes(inputs: Numbers, weights: Row[float], outputs: Row[float], first: int) -> None:
    """Set the outputs from `first` on, up to LANES of them, to their sums of products."""
    lanes = slice(first, first + LANES)
    table = as_array(weights)[: len(inputs) * len(outputs)].reshape(-1, len(outputs))[:, lanes]
    sums = np.zeros(table.shape[1])
    for index, row in enumerate(table):
        sums += row * float(inputs[index])
    as_array(outputs)[lanes] = sums


type_callable(_sum_lanes)(lambda _: _check_types)
lower_builtin(_sum_lanes, types.VarArg(types.Any))(_generate)
