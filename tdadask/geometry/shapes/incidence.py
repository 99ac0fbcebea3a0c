"""The irregular edges of a mesh: those that do not have exactly two triangles."""

from typing import NamedTuple

import numpy as np

from tdadask.core.jit.decorators import kernel, unsigned
from tdadask.core.typing import Ints
from tdadask.geometry.shapes.sides import Sides, link_sides, read_side
from tdadask.geometry.shapes.simplices import list_faces


class Incidence(NamedTuple):
    """The distinct triangles, and the irregular edges with the number of triangles on each.

    That number is 0 on an isolated edge, 1 on an open boundary, and over 2 if non-manifold.
    """

    triangles: Ints
    irregular_edges: Ints
    triangle_counts: Ints


def compute_incidence(cells: Ints, vertex_count: int) -> Incidence:
    if cells.shape[1] == 3:
        edges, counts, is_distinct = _count_sides(cells, vertex_count)
        if is_distinct:
            return Incidence(cells, edges, counts)
    triangles = list_faces(cells, 2, vertex_count)
    edges, counts, _ = _count_sides(triangles, vertex_count)
    isolated = _find_isolated_edges(cells, triangles, vertex_count)
    return Incidence(
        triangles, np.concatenate([edges, isolated]), np.pad(counts, (0, len(isolated)))
    )


def _find_isolated_edges(cells: Ints, triangles: Ints, vertex_count: int) -> Ints:
    """Return the cells with two distinct vertices that are not a side of any triangle."""
    distinct_counts = 1 + np.count_nonzero(np.diff(np.sort(cells)), axis=1)
    edges = list_faces(cells[distinct_counts == 2], 1, vertex_count)
    if len(edges) == 0:
        return edges
    key = np.array([vertex_count, 1], np.int64)
    return edges[~np.isin(edges @ key, list_faces(triangles, 1, vertex_count) @ key)]


def _count_sides(triangles: Ints, vertex_count: int) -> tuple[Ints, Ints, bool]:
    """Return the irregular edges, their counts, and whether the triangles are proven distinct."""
    sides = link_sides(triangles, vertex_count, has_codes=False)
    edges = np.empty((triangles.size, 3), np.int32)
    edge_count, may_repeat = _list_irregular_edges(
        sides, np.full(vertex_count, -1, np.int32), edges
    )
    counts = edges[:edge_count, 2].copy()
    return edges[:edge_count, :2].copy(), counts, not (may_repeat or counts.max(initial=0) > 2)


@kernel
def _list_irregular_edges(sides: Sides, latest: Ints, edges: Ints) -> tuple[int, bool]:
    """Fill `edges` with rows of a low vertex, a high vertex and a triangle count.

    Return the number of rows, and whether a triangle is degenerate or shares its opposite vertex
    with the one before it on an edge. `latest` has each high vertex's last row of `edges`.
    """
    may_repeat = False
    for row in range(1, len(sides.lows) - 1):
        (high, apex), link = read_side(sides, row), sides.links[row]
        may_repeat |= (sides.lows[row] == high) | (link & (read_side(sides, link >> 1)[1] == apex))
    edge_count = 0
    for row in range(1, len(sides.links)):
        is_repeat, previous = sides.links[row] & 1, unsigned(sides.links[row] >> 1)
        if is_repeat == sides.links[previous] & 1:  # It is alone, or the second of several.
            low, high = sides.lows[previous], read_side(sides, previous)[0]
            if is_repeat and latest[high] >= 0 and edges[latest[high], 0] == low:
                edges[latest[high], 2] += 1
            else:
                edges[edge_count, 0], edges[edge_count, 1] = low, high
                edges[edge_count, 2], latest[high] = 1 + 2 * is_repeat, edge_count
                edge_count += 1
    return edge_count, may_repeat != 0
