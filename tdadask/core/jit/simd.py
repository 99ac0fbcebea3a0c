"""Operations on 64 directions at once. A set of directions is a word with one bit for each lane.

Numba cannot convert a vector comparison to a bit mask, so these are written in LLVM's portable
vector instructions. Every array is C-ordered with a last axis of length `LANES`.
"""

from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import models, register_model

from tdadask.core.jit.numba_compat import intrinsic, unpack_tuple

LANES = 64
_WORD = ir.IntType(LANES)
_FLAGS = ir.VectorType(ir.IntType(1), LANES)


class _FloatLanes(types.Type):
    """A float32 in each lane, stored in registers."""


@register_model(_FloatLanes)
class _FloatLanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, numba_type: Any) -> None:
        super().__init__(manager, numba_type, ir.VectorType(ir.FloatType(), LANES))


_FLOAT_LANES = _FloatLanes("lanes of float32")


@intrinsic
def dot(_typing: Any, axes: Any, vector: Any) -> Any:
    """Multiply a vector, rounded to float32, with each column of the (3, 64) `axes`."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        total = None
        for row, component in enumerate(unpack_tuple(builder, arguments[1])):
            pointer = get_row_pointer(context, builder, axes, arguments[0], ir.IntType(64)(row))
            factor = broadcast_scalar(builder, builder.fptrunc(component, ir.FloatType()))
            term = builder.fmul(builder.load(pointer, align=1), factor, flags=["contract"])
            total = term if total is None else builder.fadd(total, term, flags=["contract"])
        return total

    return _FLOAT_LANES(axes, types.UniTuple(types.float64, 3)), generate


@intrinsic
def find_positive_lanes(_typing: Any, values: Any) -> Any:
    """Return the lanes in which the value is above 0."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        (values,) = arguments
        return builder.bitcast(builder.fcmp_ordered(">", values, values.type(None)), _WORD)

    return types.uint64(_FLOAT_LANES), generate


@intrinsic
def find_near_zero_lanes(_typing: Any, vectors: Any, tolerance: Any) -> Any:
    """Return the lanes in which any of a tuple of values lies within `tolerance` of 0."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        vectors, tolerance = arguments
        # Without their signs, floats are ordered as their bits are.
        bits = ir.VectorType(ir.IntType(32), LANES)
        minimum = None
        for values in unpack_tuple(builder, vectors):
            magnitude = builder.and_(builder.bitcast(values, bits), bits([2**31 - 1] * LANES))
            minimum = (
                magnitude
                if minimum is None
                else builder.select(
                    builder.icmp_signed("<", magnitude, minimum), magnitude, minimum
                )
            )
        limit = builder.bitcast(broadcast_scalar(builder, tolerance), bits)
        return builder.bitcast(builder.icmp_signed("<=", minimum, limit), _WORD)

    return types.uint64(vectors, types.float32), generate


@intrinsic
def add_in_lanes(_typing: Any, counts: Any, row: Any, lanes: Any, amount: Any) -> Any:
    """Add `amount` to ``counts[row]`` in the given lanes."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        counts, row, lanes, amount = arguments
        pointer = get_row_pointer(context, builder, signature.args[0], counts, row)
        old = builder.load(pointer, align=1)
        new = builder.add(old, broadcast_scalar(builder, amount))
        builder.store(builder.select(builder.bitcast(lanes, _FLAGS), new, old), pointer, align=1)

    return types.none(counts, types.int64, types.uint64, counts.dtype), generate


@intrinsic
def find_unequal_lanes(_typing: Any, counts: Any, row: Any, value: Any) -> Any:
    """Return the lanes in which ``counts[row]`` differs from `value`."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        counts, row, value = arguments
        stored = builder.load(
            get_row_pointer(context, builder, signature.args[0], counts, row), align=1
        )
        return builder.bitcast(
            builder.icmp_signed("!=", stored, broadcast_scalar(builder, value)), _WORD
        )

    return types.uint64(counts, types.int64, counts.dtype), generate


@intrinsic
def pop_first_lane(_typing: Any, lanes: Any) -> Any:
    """Return the first of the lanes, and the bit mask of the others."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        (lanes,) = arguments
        first = builder.cttz(lanes, ir.IntType(1)(0))
        remaining = builder.and_(lanes, builder.sub(lanes, _WORD(1)))
        return context.make_tuple(builder, signature.return_type, [first, remaining])

    return types.Tuple([types.int64, types.uint64])(types.uint64), generate


def get_row_pointer(context: Any, builder: Any, array_type: Any, array: Any, row: Any) -> Any:
    """Return a pointer to one row of an array, as a vector."""
    data = context.make_array(array_type)(context, builder, array).data
    vector = ir.VectorType(context.get_data_type(array_type.dtype), LANES)
    return builder.gep(builder.bitcast(data, vector.as_pointer()), [row])


def broadcast_scalar(builder: Any, value: Any) -> Any:
    undefined = ir.VectorType(value.type, LANES)(ir.Undefined)
    first = builder.insert_element(undefined, value, ir.IntType(32)(0))
    return builder.shuffle_vector(first, undefined, ir.VectorType(ir.IntType(32), LANES)(None))
