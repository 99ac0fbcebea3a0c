"""The sides of triangles, sorted so that one pass matches those of each edge.

A side is one occurrence of an edge in a triangle. With the sides in order of their low vertex, the
previous side of the same edge is the latest one with the same high vertex, if its low vertex is
equal too.
"""

from typing import NamedTuple

import numpy as np

from tdadask.core.jit.decorators import inline, kernel, unsigned
from tdadask.core.jit.hints import assume_width, get_prefetch_row, prefetch_item
from tdadask.core.typing import Ints

_MAX_CACHED_VERTICES = 2**15  # With more, prefetching the rows saves more than it costs.


class Sides(NamedTuple):
    """Sides in order of their low vertex, from row 1 on. Row 0 is a sentinel."""

    rows: Ints  # Flat pairs of the high vertex and a payload.
    lows: Ints
    # 2 * the previous row with the same high vertex + 1 if it is of the same edge. After the sides,
    # each vertex has an entry for its last row.
    links: Ints


def link_sides(cells: Ints, vertex_count: int, *, has_codes: bool) -> Sides:
    """Return the sides of triangles or of edges, whose sides are vertices.

    A payload is the opposite vertex of a triangle, or with `has_codes` the side's code: 8 * cell +
    2 * an index from 0 to 2 + a bit that differs between cells of consistent orientation.
    """
    count = cells.size + 1
    # One allocation, which NumPy backs with huge pages, and which malloc then keeps for reuse.
    buffer = np.empty(4 * count + 1 + vertex_count, np.uint32)
    rows, lows = buffer[: 2 * count], buffer[2 * count : 3 * count + 1]
    lows.fill(0)
    sides = Sides(rows, lows, buffer[3 * count + 1 :])
    if cells.shape[1] == 3:
        _sort_sides(cells, np.zeros(vertex_count, np.uint32), has_codes, sides)
    else:
        rows[2::2], rows[3::2] = (
            cells.ravel(),
            (8 * np.arange(len(cells))[:, None] + [0, 3]).ravel(),
        )
    _link_rows(sides, np.full(vertex_count, -1 << 32))
    return sides


@kernel
def _link_rows(sides: Sides, latest: Ints) -> None:
    """Fill `links`, and accumulate `lows`. `latest` has low << 32 | row for each high vertex."""
    count, low = len(sides.lows) - 1, 0
    sides.links[0] = 1
    for row in range(1, count):
        # No value stored in `latest` depends on a load from it, so iterations overlap.
        sides.lows[row] = low = low + sides.lows[row]
        high = read_side(sides, row)[0]
        sides.links[row] = 2 * latest[high] + (latest[high] >> 32 == low)
        latest[high] = low << 32 | row
    for vertex in range(len(latest)):
        sides.links[count + vertex] = 2 * latest[vertex]


@kernel
def _sort_sides(triangles: Ints, cursors: Ints, has_codes: bool, sides: Sides) -> None:
    """Run a counting sort, and set `lows` to the differences between consecutive low vertices."""
    assume_width(triangles, 3)
    for triangle in range(len(triangles)):
        a, b, _, _ = _sort_corners(triangles, triangle)
        cursors[a] += 2
        cursors[b] += 1
    total = 1
    for vertex in range(len(cursors)):
        total, cursors[vertex] = total + cursors[vertex], total
        sides.lows[unsigned(total)] += 1
    for triangle in range(len(triangles)):
        if len(cursors) > _MAX_CACHED_VERTICES:
            a, b, _, _ = _sort_corners(triangles, get_prefetch_row(triangles, triangle))
            prefetch_item(sides.rows, 2 * cursors[a])
            prefetch_item(sides.rows, 2 * cursors[b])
        a, b, c, is_even = _sort_corners(triangles, triangle)
        row, other_row = cursors[a], cursors[b]
        cursors[a] = row + 2
        cursors[b] += 1
        other_row += 2 * (a == b)
        code = 8 * triangle + is_even
        _write_side(sides, row, b, code if has_codes else c)
        _write_side(sides, row + 1, c, code ^ 3 if has_codes else b)
        _write_side(sides, other_row, c, code + 4 if has_codes else a)


@inline
def _sort_corners(triangles: Ints, row: int) -> tuple[int, int, int, bool]:
    """Return a triangle's vertices in ascending order, and whether that permutation is even."""
    a, b, c = triangles[row, 0], triangles[row, 1], triangles[row, 2]
    low, high = min(a, b), max(a, b)
    is_even = (a < b) ^ (a < c) ^ (b < c)
    return unsigned(min(low, c)), unsigned(max(low, min(high, c))), unsigned(max(high, c)), is_even


@inline
def _write_side(sides: Sides, row: int, high: int, payload: int) -> None:
    index = 2 * np.int64(unsigned(row))
    sides.rows[index], sides.rows[index + 1] = high, payload


@inline
def read_side(sides: Sides, row: int) -> tuple[int, int]:
    """Return a side's high vertex and its payload."""
    index = 2 * np.int64(unsigned(row))
    return sides.rows[index], sides.rows[index + 1]
