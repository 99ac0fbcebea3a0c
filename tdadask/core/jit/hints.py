"""Hints that change no result: the prefetching of vertex data, and the row length of an array."""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types

from tdadask.core.jit.decorators import inline, unsigned
from tdadask.core.jit.numba_compat import VOID_POINTER, declare_function, intrinsic
from tdadask.core.typing import Ints

_PREFETCH_DISTANCE = 24


@inline
def get_prefetch_row(cells: Ints, cell: int) -> int:
    """Return the row whose data to prefetch while `cell` is processed."""
    return unsigned(min(cell + _PREFETCH_DISTANCE, len(cells) - 1))


@inline
def prefetch_corners(by_vertex: np.ndarray, cells: Ints, cell: int) -> None:
    """Prefetch the rows of the 2D array `by_vertex` for an edge or a triangle after `cell`."""
    next_cell, width = get_prefetch_row(cells, cell), by_vertex.shape[1]
    prefetch_item(by_vertex, cells[next_cell, 0] * width)
    prefetch_item(by_vertex, cells[next_cell, 1] * width)
    prefetch_item(by_vertex, cells[next_cell, -1] * width)


@intrinsic
def assume_width(_typing: Any, array: Any, width: Any) -> Any:
    """Promise LLVM the row length of a 2D array, which turns a stride into a constant."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        shape = context.make_array(array)(context, builder, arguments[0]).shape
        builder.assume(builder.icmp_signed("==", builder.extract_value(shape, 1), arguments[1]))

    return types.none(array, types.int64), generate


@intrinsic
def prefetch_item(_typing: Any, array: Any, index: Any) -> Any:
    """Prefetch the cache line of an item of a C-ordered array, given its flat index."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        data = context.make_array(array)(context, builder, arguments[0]).data
        start = builder.gep(data, [arguments[1]])
        int32 = ir.IntType(32)
        function_type = ir.FunctionType(ir.VoidType(), [VOID_POINTER, int32, int32, int32])
        function = declare_function(builder.module, function_type, "llvm.prefetch.p0")
        builder.call(function, [builder.bitcast(start, VOID_POINTER), int32(0), int32(3), int32(1)])

    return types.none(array, types.int64), generate
