"""The floating-point in-circle test of several edges at once, in LLVM's vector instructions.

Numba cannot vectorise the indirect loads of the four corners of each edge.
"""

from dataclasses import dataclass
from typing import Any

from llvmlite import ir
from numba import types

from tdadask.core.jit.numba_compat import intrinsic
from tdadask.geometry.predicates.planar import IN_CIRCLE_ERROR, estimate_in_circle

EDGE_LANES = 4
_INT32, _INT64 = ir.IntType(32), ir.IntType(64)
_POINT = ir.VectorType(ir.DoubleType(), 2)


@dataclass(frozen=True)
class _Lanes:
    """A vector of floats in code being compiled. Its operators emit instructions."""

    builder: Any
    value: Any

    def __add__(self, other: "_Lanes") -> "_Lanes":
        return _Lanes(self.builder, self.builder.fadd(self.value, other.value))

    def __sub__(self, other: "_Lanes") -> "_Lanes":
        return _Lanes(self.builder, self.builder.fsub(self.value, other.value))

    def __mul__(self, other: "_Lanes") -> "_Lanes":
        return _Lanes(self.builder, self.builder.fmul(self.value, other.value))


@intrinsic
def filter_edges(
    _typing: Any, vertices: Any, origin: Any, following: Any, queue: Any, start: Any, epsilon: Any
) -> Any:
    """Test the `EDGE_LANES` half-edges from `queue[start]`, whose arrays are uint32.

    Return bit masks of the edges that are not certainly legal, and of those certainly illegal.
    """

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        vertices, origin, following, queue = (
            context.make_array(kind)(context, builder, array).data
            for kind, array in zip(signature.args[:4], arguments[:4], strict=True)
        )
        start, epsilon = arguments[4:]
        points = builder.bitcast(vertices, _POINT.as_pointer())

        def take(array: Any, indices: list[Any]) -> list[Any]:
            pointers = (builder.gep(array, [builder.zext(i, _INT64)]) for i in indices)
            return [builder.load(pointer, align=4) for pointer in pointers]

        def reverse(edges: list[Any]) -> list[Any]:
            return [builder.xor(edge, _INT32(1)) for edge in edges]

        edges = take(queue, [builder.add(start, _INT64(lane)) for lane in range(EDGE_LANES)])
        twins = reverse(edges)
        corners = edges, twins, reverse(take(following, edges)), reverse(take(following, twins))
        estimate: Any = estimate_in_circle  # A polynomial also accepts `_Lanes`.
        volume, size = estimate(
            *(_transpose(builder, take(points, take(origin, corner))) for corner in corners)
        )
        factor = builder.fmul(epsilon, ir.DoubleType()(IN_CIRCLE_ERROR))
        first = builder.insert_element(_POINT(None), factor, _INT32(0))
        error = builder.fmul(size.value, _shuffle(builder, first, first, [0] * EDGE_LANES))
        masks = [
            builder.bitcast(builder.fcmp_ordered(">", volume.value, bound), ir.IntType(EDGE_LANES))
            for bound in (builder.fneg(error), error)
        ]
        words = [builder.zext(mask, _INT64) for mask in masks]
        return context.make_tuple(builder, signature.return_type, words)

    result = types.UniTuple(types.int64, 2)
    return result(vertices, origin, following, queue, types.int64, types.float64), generate


def _transpose(builder: Any, points: list[Any]) -> Any:
    """Return the x and the y coordinates of four points."""
    even, odd = (_shuffle(builder, points[i], points[i + 2], [0, 1, 2, 3]) for i in (0, 1))
    x, y = _shuffle(builder, even, odd, [0, 4, 2, 6]), _shuffle(builder, even, odd, [1, 5, 3, 7])
    return _Lanes(builder, x), _Lanes(builder, y)


def _shuffle(builder: Any, first: Any, second: Any, indices: list[int]) -> Any:
    return builder.shuffle_vector(first, second, ir.VectorType(_INT32, len(indices))(indices))
