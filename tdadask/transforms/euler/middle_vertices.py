"""The inner loop of the mesh ECT: a triangle's middle vertex in 64 directions at once.

Edges and directions are rounded to int16, and a slope is the sum of the high halves of three
products. Truncation lowers it by less than 3, and rounding changes it by less than 1.5. So its sign
is certain outside a small interval, and everything after that takes one byte for each direction.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types

from tdadask.core.jit.decorators import inline
from tdadask.core.jit.numba_compat import declare_function, intrinsic, unpack_tuple
from tdadask.core.jit.simd import LANES, broadcast_scalar, get_row_pointer
from tdadask.geometry.predicates.spatial import Vector

MAX_INT16 = 2**15 - 1
# The inclusive ranges in which the sign of a slope, and of the sum of two, is uncertain.
_UNCERTAIN_SLOPES, _UNCERTAIN_SUMS = (-4, 1), (-8, 2)
_BYTES, _SHORTS, _INTEGERS = (ir.VectorType(ir.IntType(bits), LANES) for bits in (8, 16, 32))
# The column of `axes` in each lane. AVX2 packs int16 to int8 in this order, without a permutation.
LANE_COLUMNS = np.arange(LANES).reshape(-1, 2, 2, 8).transpose(0, 2, 1, 3).ravel()
_EDGE = types.UniTuple(types.int16, 3)


@inline
def quantize_vector(vector: Vector, scale: float) -> tuple[Any, Any, Any]:
    """Return `scale` * `vector`, whose components must fit int16, rounded to integers."""
    return (
        np.int32(np.rint(scale * vector[0])),
        np.int32(np.rint(scale * vector[1])),
        np.int32(np.rint(scale * vector[2])),
    )


@intrinsic
def count_certain_middles(
    _typing: Any, axes: Any, first: Any, second: Any, counts: Any, vertices: Any
) -> Any:
    """Add 1 to the count of the middle vertex in each certain lane; return the other lanes.

    `axes` is (3, 64) int16, in the order of `LANE_COLUMNS`. `first` and `second` are the edges from
    vertex 0 to 1 and from 1 to 2.
    """

    def generate(context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        pointers = (
            get_row_pointer(context, builder, axes, arguments[0], ir.IntType(64)(axis))
            for axis in range(3)
        )
        rows = [builder.load(pointer, align=1) for pointer in pointers]
        slopes = [_project_edge(builder, rows, edge) for edge in arguments[1:3]]
        add_type = ir.FunctionType(_SHORTS, [_SHORTS, _SHORTS])
        add_saturating = declare_function(builder.module, add_type, f"llvm.sadd.sat.v{LANES}i16")
        slopes.append(builder.call(add_saturating, slopes))
        ab, bc, ac = (_saturate(builder, slope) for slope in slopes)
        is_certain = builder.and_(
            _test_outside(builder, [ab, bc], *_UNCERTAIN_SLOPES),
            _test_outside(builder, [ac], *_UNCERTAIN_SUMS),
        )
        # An end vertex is the middle if its two edges have slopes of opposite signs.
        certain = builder.sext(is_certain, _BYTES)
        is_a, is_c = (
            builder.and_(certain, builder.ashr(builder.xor(slope, ac), _BYTES([7] * LANES)))
            for slope in (ab, bc)
        )
        is_b = builder.xor(certain, builder.or_(is_a, is_c))
        indices = unpack_tuple(builder, arguments[4])
        for vertex, lanes in zip(indices, (is_a, is_b, is_c), strict=True):
            pointer = get_row_pointer(context, builder, counts, arguments[3], vertex)
            old = builder.load(pointer, align=1)
            builder.store(builder.sub(old, builder.sext(lanes, old.type)), pointer, align=1)
        return builder.not_(builder.bitcast(is_certain, ir.IntType(LANES)))

    return types.uint64(axes, _EDGE, _EDGE, counts, types.UniTuple(types.int64, 3)), generate


def _project_edge(builder: Any, rows: list[Any], edge: Any) -> Any:
    total = _SHORTS(None)
    for row, component in zip(rows, unpack_tuple(builder, edge), strict=True):
        factors = row, broadcast_scalar(builder, component)
        product = builder.mul(*(builder.sext(factor, _INTEGERS) for factor in factors))
        high_half = builder.trunc(builder.lshr(product, _INTEGERS([16] * LANES)), _SHORTS)
        total = builder.add(total, high_half)
    return total


def _saturate(builder: Any, values: Any) -> Any:
    """Clamp int16 columns to int8 lanes."""
    for comparison, limit in ("<", 127), (">", -128):
        limits = _SHORTS([limit] * LANES)
        values = builder.select(builder.icmp_signed(comparison, values, limits), values, limits)
    columns = builder.trunc(values, _BYTES)
    return builder.shuffle_vector(columns, columns, _INTEGERS(LANE_COLUMNS.tolist()))


def _test_outside(builder: Any, vectors: list[Any], lower: int, upper: int) -> Any:
    """Flag the lanes in which no value of the int8 `vectors` is from `lower` to `upper`."""
    # With wraparound, the offset moves that range to the lowest values.
    first, *others = (builder.add(values, _BYTES([-128 - lower] * LANES)) for values in vectors)
    for other in others:
        first = builder.select(builder.icmp_signed("<", other, first), other, first)
    return builder.icmp_signed(">", first, _BYTES([upper - lower - 128] * LANES))
