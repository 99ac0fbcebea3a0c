"""A fast triangulation that is close to Delaunay for evenly spread points.

The cloud is cut into vertical strips, about as wide as its points are apart. The points of a strip
form a chain that rises from a frame vertex below the cloud to one above it. The space between two
chains is a monotone polygon, which one sweep triangulates (Garey, Johnson, Preparata and Tarjan).
"""

from typing import NamedTuple

import numpy as np

from tdadask.core.jit.decorators import inline, step, unsigned
from tdadask.core.jit.grouping import group_by
from tdadask.core.jit.hints import assume_width
from tdadask.core.typing import Floats, Ints
from tdadask.geometry.delaunay.halfedges import NO_ROW, Triangulation
from tdadask.geometry.predicates.exact import compute_bounds, snap_to_grid
from tdadask.geometry.predicates.planar import compute_orientation, load_point

_FRAME_DISTANCE = 3.0  # from the cloud's first point
_STRIP_WIDTH = 1.2  # in mean distances between points


class StripGrid(NamedTuple):
    """The bounding box of a cloud, and the number of strips that divide it."""

    left: float
    bottom: float
    width: float
    height: float
    n_strips: int


@step
def choose_strips(points: Floats) -> StripGrid:
    n = len(points)
    (left, right), (bottom, top) = compute_bounds(points, 0), compute_bounds(points, 1)
    width, height = max(right - left, 1e-9), max(top - bottom, 1e-9)
    n_strips = int(min(np.sqrt(n * width / height) / _STRIP_WIDTH, n)) + 1
    return StripGrid(left, bottom, width, height, n_strips)


@step
def triangulate_strips(
    points: Floats, grid: StripGrid, mesh: Triangulation, scratch: Ints, epsilon: float, budget: int
) -> tuple[int, int]:
    """Triangulate normalised points into `mesh`, and return the numbers of vertices and edges.

    Both are 0 if sorting the points would take over `budget` steps.
    """
    assume_width(points, 2)
    assume_width(mesh.vertices, 2)
    n, n_strips = len(points), grid.n_strips
    order, strip_bounds = scratch[:n], scratch[n : n + n_strips + 1]
    rest = scratch[n + n_strips + 1 :]
    _sort_into_strips(points, grid, order, strip_bounds, rest)
    starts, front = rest[: n_strips + 3], rest[n_strips + 3 :]
    n_chains = _write_chains(points, order, strip_bounds[1:], mesh, starts, budget)
    if n_chains == 0:
        return 0, 0

    # Edge v runs from vertex v up to the next. The one from the top of a chain stays unused.
    n_vertices: int = np.int64(starts[n_chains])  # type: ignore[assignment]
    for vertex in range(n_vertices - 1):
        mesh.origin[2 * vertex], mesh.origin[2 * vertex + 1] = vertex, vertex + 1
    for edge in range(6 * n_vertices):
        mesh.following[edge] = edge
    size, front = 2 * (n_vertices - 1), front[: 2 * n_vertices]
    for chain in range(n_chains - 1):
        size = _triangulate_between_chains(
            mesh, starts[chain], starts[chain + 1], starts[chain + 2], size, front, epsilon
        )
    return n_vertices, size // 2


@step
def _sort_into_strips(
    points: Floats, grid: StripGrid, order: Ints, ends: Ints, scratch: Ints
) -> None:
    """Order the rows by strip and approximately by y. Strip k is `order[ends[k] : ends[k + 1]]`."""
    n, (left, bottom, width, height, n_strips) = len(points), grid
    cells = scratch[:n]
    for strip in range(n_strips + 1):
        ends[strip] = 0
    for row in range(n):
        # Points that snap to one x must share a strip.
        cells[row] = min(
            int((snap_to_grid(points[row, 0]) - left) * (n_strips / width)), n_strips - 1
        )
        ends[cells[row] + 1] += 1
    for strip in range(n_strips):
        ends[strip + 1] += ends[strip]

    for row in range(n):  # A strip has two cells for each of its points.
        first, last = 2 * ends[cells[row]], 2 * ends[cells[row] + 1] - 1
        cells[row] = first + int((points[row, 1] - bottom) * (1 / height) * (last - first))
    group_by(cells, scratch[n : 3 * n + 1], order)


@step
def _write_chains(
    points: Floats, order: Ints, strip_ends: Ints, mesh: Triangulation, starts: Ints, budget: int
) -> int:
    """Write the vertices chain by chain; return the number of chains, or 0 if over budget.

    The first and last chain hold no points, and close the frame at the sides.
    """
    x, y = snap_to_grid(points[0, 0]), snap_to_grid(points[0, 1])
    below, above = y - _FRAME_DISTANCE, y + _FRAME_DISTANCE
    _set_vertex(mesh, 0, x - _FRAME_DISTANCE, below, NO_ROW)
    _set_vertex(mesh, 1, x - _FRAME_DISTANCE, above, NO_ROW)
    starts[0], n_chains, size, first = 0, 1, 2, 0
    for last in strip_ends:
        if last == first:
            continue
        starts[n_chains], n_chains = size, n_chains + 1
        middle = snap_to_grid(points[order[first], 0])
        _set_vertex(mesh, size, middle, below, NO_ROW)
        size += 1
        for i in range(first, last):
            size, moves = _insert_sorted(mesh, size, points, order[unsigned(i)])
            budget -= moves
            if budget < 0:
                return 0
        _set_vertex(mesh, size, middle, above, NO_ROW)
        size, first = size + 1, last
    _set_vertex(mesh, size, x + _FRAME_DISTANCE, below, NO_ROW)
    _set_vertex(mesh, size + 1, x + _FRAME_DISTANCE, above, NO_ROW)
    starts[n_chains], starts[n_chains + 1] = size, size + 2
    return n_chains + 1


@inline
def _set_vertex(mesh: Triangulation, vertex: int, x: float, y: float, row: int) -> None:
    position = unsigned(vertex)
    mesh.vertices[position, 0], mesh.vertices[position, 1], mesh.source[position] = x, y, row


@inline
def _insert_sorted(mesh: Triangulation, size: int, points: Floats, row: int) -> tuple[int, int]:
    """Insert a new point into the last chain, by y and then x. Return the size and step count."""
    vertices, x, y = mesh.vertices, snap_to_grid(points[row, 0]), snap_to_grid(points[row, 1])
    index = size
    while (vertices[unsigned(index - 1), 1], vertices[unsigned(index - 1), 0]) >= (y, x):
        index -= 1
        if load_point(vertices, index) == (x, y):
            return size, size - index
    for vertex in range(size, index, -1):
        _set_vertex(mesh, vertex, *load_point(vertices, vertex - 1), mesh.source[vertex - 1])
    _set_vertex(mesh, index, x, y, row)
    return size + 1, size - index


@inline
def _triangulate_between_chains(
    mesh: Triangulation, left: int, right: int, end: int, size: int, front: Ints, epsilon: float
) -> int:
    """Triangulate between the chains that start at `left` and `right`; return the new `size`.

    `front[low : high + 1]` holds the half-edges, from left to right, of the triangulated part. The
    next vertex adds an edge at one end, and then clips each ear there that is visible from it.
    """
    vertices, _, origin, _ = mesh
    assume_width(vertices, 2)
    left_top, right_top = right - 1, end - 1
    low = high = unsigned(len(front) // 2)
    front[low], origin[size], origin[size + 1] = size, left, right
    size += 2
    while right < right_top:  # The tops are level, so the left chain ends first.
        is_left = (left < left_top) & (vertices[left + 1, 1] <= vertices[right + 1, 1])
        vertex, edge = _select(is_left, left, right) + 1, front[low]
        # Most steps add one triangle on a single edge. They need no branch on the side.
        if low == high and _is_visible(vertices, unsigned(vertex), left, right, epsilon):
            first, second = _select(is_left, 2 * left + 1, edge), _select(is_left, edge, 2 * right)
            left, right = unsigned(left + is_left), unsigned(right + 1 - is_left)
            _clip_ear(mesh, first, second, size, left, right)
            front[low], size = size, size + 2
        elif is_left:
            edge, left = 2 * left + 1, unsigned(left + 1)
            while low <= high and _is_edge_visible(mesh, left, front[low], epsilon):
                _clip_ear(mesh, edge, front[low], size, left, origin[front[low] ^ 1])
                edge, size, low = size, size + 2, unsigned(low + 1)
            low = unsigned(low - 1)
            front[low] = edge
        else:
            edge, right = 2 * right, unsigned(right + 1)
            while low <= high and _is_edge_visible(mesh, right, front[high], epsilon):
                _clip_ear(mesh, front[high], edge, size, origin[front[high]], right)
                edge, size, high = size, size + 2, unsigned(high - 1)
            high = unsigned(high + 1)
            front[high] = edge
    return size


@inline
def _select(condition: bool, if_true: int, if_false: int) -> int:
    """Choose by arithmetic, which LLVM does not turn into a branch."""
    return unsigned(if_false ^ (if_true ^ if_false) & -np.int64(condition))


@inline
def _is_visible(vertices: Floats, vertex: int, a: int, b: int, epsilon: float) -> bool:
    """Return whether `vertex` lies on the left of the line from vertex `a` to vertex `b`."""
    start, end = load_point(vertices, a), load_point(vertices, b)
    return compute_orientation(start, end, load_point(vertices, vertex), epsilon) > 0


@inline
def _is_edge_visible(mesh: Triangulation, vertex: int, edge: int, epsilon: float) -> bool:
    return _is_visible(mesh.vertices, vertex, mesh.origin[edge], mesh.origin[edge ^ 1], epsilon)


@inline
def _clip_ear(mesh: Triangulation, first: int, second: int, new: int, a: int, b: int) -> None:
    """Make a triangle of the path of two half-edges from a to b, and a new edge."""
    forward, backward = unsigned(new), unsigned(new + 1)
    mesh.origin[forward], mesh.origin[backward] = a, b
    mesh.following[unsigned(first)], mesh.following[unsigned(second)] = second, backward
    mesh.following[backward] = first
