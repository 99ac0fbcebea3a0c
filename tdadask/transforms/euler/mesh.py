"""The critical vertices of a mesh, found for 64 directions at a time.

Order the vertices by height, with ties broken by index. A vertex weighs the alternating count of
the simplices that it tops. Distributing each edge among its triangles gives

    2 * weight = 2 - (triangles in which it is the middle vertex)
                   - (edges that it tops, each times 2 minus its number of triangles)
                   - 2 * (tetrahedra that it tops).

The second term vanishes on a closed surface, and the first is the same for v and -v.
"""

from typing import Any, NamedTuple

import numpy as np

from tdadask.core.jit.decorators import inline, kernel, step, unsigned
from tdadask.core.jit.hints import assume_width, prefetch_corners
from tdadask.core.jit.simd import (
    LANES,
    add_in_lanes,
    dot,
    find_near_zero_lanes,
    find_positive_lanes,
    find_unequal_lanes,
    pop_first_lane,
)
from tdadask.core.typing import Floats, Ints
from tdadask.geometry.predicates.spatial import Vector, load_vector, subtract
from tdadask.geometry.shapes.corner_blocks import (
    BLOCK_SIZE,
    gather_corners,
    load_columns,
    store_columns,
)
from tdadask.geometry.shapes.incidence import Incidence
from tdadask.geometry.shapes.measures import get_displacement, pad_to_3d
from tdadask.geometry.shapes.mesh import Mesh
from tdadask.transforms.euler.histogram import Histogram, accumulate_weight, compute_height
from tdadask.transforms.euler.middle_vertices import (
    LANE_COLUMNS,
    MAX_INT16,
    count_certain_middles,
    quantize_vector,
)

Word = np.uint64


class Batch(NamedTuple):
    """Up to 64 consecutive directions of a histogram, and the points that they order.

    `axes` is their (3, 64) float32 copy, `integer_axes` that in int16, and `lanes` the lanes in
    use. `max_coordinate` bounds the rounding error in a height.
    """

    points: Floats
    grids: Floats
    first: int
    axes: Floats
    integer_axes: Ints
    lanes: Word
    max_coordinate: float


class Buffers(NamedTuple):
    """Work arrays for a block of triangles."""

    corners: Floats
    edges: Ints
    pending: Ints  # Rows of a triangle and its uncertain lanes.


def accumulate_mesh(mesh: Mesh, histogram: Histogram) -> None:
    """Accumulate the mesh's critical vertices for every direction."""
    points, incidence = pad_to_3d(mesh.vertices), mesh.incidence
    tetrahedra = mesh.simplices(3) if mesh.cells.shape[1] == 4 else np.empty((0, 4), np.int32)
    bounds = np.zeros(len(points), np.uint32)
    _add_count_bounds(incidence, tetrahedra, bounds)
    maximum = int(bounds.max(initial=0))
    counts = np.empty((len(points) + 1) * LANES, np.min_scalar_type(-maximum - 1))
    start = -counts.ctypes.data % 64 // counts.itemsize  # No row straddles two cache lines.
    rows = counts[start : start + len(points) * LANES].reshape(-1, LANES)
    buffers = Buffers(
        np.empty(9 * BLOCK_SIZE),
        np.empty(6 * BLOCK_SIZE, np.int16),
        np.empty((BLOCK_SIZE, 2), Word),
    )
    max_coordinate = _find_max_magnitude(points.ravel().view(np.int64))
    _accumulate_batches(points, max_coordinate, incidence, tetrahedra, rows, buffers, histogram)


@kernel
def _add_count_bounds(incidence: Incidence, tetrahedra: Ints, bounds: Ints) -> None:
    """Bound the count that is subtracted at each vertex. One byte holds it in most meshes."""
    assume_width(incidence.triangles, 3)
    for triangle in range(len(incidence.triangles)):
        for corner in range(3):
            bounds[unsigned(incidence.triangles[triangle, corner])] += 1
    for edge in range(len(incidence.irregular_edges)):
        for end in range(2):
            bounds[incidence.irregular_edges[edge, end]] += abs(2 - incidence.triangle_counts[edge])
    for tetrahedron in range(len(tetrahedra)):
        for corner in range(4):
            bounds[tetrahedra[tetrahedron, corner]] += 2


@kernel
def _accumulate_batches(
    points: Floats,
    max_coordinate: float,
    incidence: Incidence,
    tetrahedra: Ints,
    counts: Ints,
    buffers: Buffers,
    histogram: Histogram,
) -> None:
    opposite = _find_antipode_offset(histogram.grids)
    axis_count = opposite if opposite else len(histogram.grids)
    for first in range(0, axis_count, LANES):
        axes, lane_count = np.empty((3, LANES), np.float32), min(LANES, axis_count - first)
        integer_axes = np.empty((3, LANES), np.int16)
        for axis in range(3):
            for lane in range(LANES):  # Unused lanes repeat the last direction.
                axes[axis, lane] = value = histogram.grids[first + min(lane, lane_count - 1), axis]
                integer_axes[axis, LANE_COLUMNS[lane]] = np.rint(MAX_INT16 * value)
        batch = Batch(
            points,
            histogram.grids,
            first,
            axes,
            integer_axes,
            ~Word(0) >> Word(LANES - lane_count),
            max_coordinate,
        )
        counts.fill(0)
        _count_middles(batch, incidence.triangles, counts, buffers)
        for side in range(2 if opposite else 1):
            _count_tops(batch, incidence, tetrahedra, counts, side == 1)
            _accumulate_critical_vertices(batch, counts, histogram, first + side * opposite)


@step
def _find_antipode_offset(grids: Floats) -> int:
    """Return half the direction count if the second half negates the first; else 0."""
    half = len(grids) // 2
    paired = len(grids) == 2 * half
    for direction in range(half):
        for axis in range(3):
            paired &= grids[direction, axis] == -grids[half + direction, axis]
    return half if paired else 0


@kernel
def _find_max_magnitude(bits: Ints) -> float:
    """Return the maximum magnitude of floats, given as bits: integer maxima are vectorised."""
    maximum = 0
    for index in range(len(bits)):
        maximum = max(maximum, bits[index] & (2**63 - 1))
    return np.int64(maximum).view(np.float64)


@step
def _count_middles(batch: Batch, triangles: Ints, counts: Ints, buffers: Buffers) -> None:
    assume_width(counts, LANES)
    assume_width(buffers.pending, 2)
    for start in range(0, len(triangles), BLOCK_SIZE):
        size, pending_count = gather_corners(batch.points, triangles, start, 3, buffers.corners), 0
        _quantize_edges(buffers.corners, size, batch.max_coordinate, buffers.edges)
        for row in range(size):
            triangle = unsigned(start + row)
            prefetch_corners(counts, triangles, triangle)
            first, second = load_columns(buffers.edges, 0, row), load_columns(buffers.edges, 1, row)
            vertices = _get_vertices(triangles, triangle)
            lanes = batch.lanes & count_certain_middles(
                batch.integer_axes, first, second, counts, vertices
            )
            index = unsigned(pending_count)
            buffers.pending[index, 0], buffers.pending[index, 1] = triangle, lanes
            pending_count += lanes != 0
        for index in range(pending_count):
            vertices = _get_vertices(triangles, unsigned(buffers.pending[index, 0]))
            _count_exact_middles(batch, vertices, buffers.pending[index, 1], counts)


@step
def _quantize_edges(corners: Floats, size: int, max_coordinate: float, edges: Ints) -> None:
    """Scale two edges of each triangle to the range of int16."""
    # This bounds the scale, so that the rounding error of a float64 height is under 0.1 units.
    min_span = 2e-9 * max_coordinate + 1e-300
    for row in range(size):
        first = subtract(load_columns(corners, 1, row), load_columns(corners, 0, row))
        second = subtract(load_columns(corners, 2, row), load_columns(corners, 1, row))
        scale = MAX_INT16 / _extend_span(_extend_span(min_span, first), second)
        store_columns(edges, 0, row, quantize_vector(first, scale))
        store_columns(edges, 1, row, quantize_vector(second, scale))


@inline
def _extend_span(span: float, edge: Vector) -> float:
    x, y, z = abs(edge[0]), abs(edge[1]), abs(edge[2])
    x, z = x if x > y else y, z if z > span else span  # Unlike max, these are vectorised.
    return x if x > z else z


@inline
def _get_vertices(triangles: Ints, row: int) -> tuple[np.int64, ...]:
    return np.int64(triangles[row, 0]), np.int64(triangles[row, 1]), np.int64(triangles[row, 2])


@inline
def _count_exact_middles(
    batch: Batch, vertices: tuple[Any, ...], lanes: Word, counts: Ints
) -> None:
    a, b, c = vertices
    while lanes:
        lane, lanes = pop_first_lane(lanes)
        ab, bc = _is_ascending(batch, lane, a, b), _is_ascending(batch, lane, b, c)
        ac = _is_ascending(batch, lane, a, c)
        middle = b + (ab ^ ac) * (a - b) + (ac ^ bc) * (c - b)
        counts[unsigned(middle), unsigned(lane)] += 1


@step
def _count_tops(
    batch: Batch, incidence: Incidence, tetrahedra: Ints, counts: Ints, is_reversed: bool
) -> None:
    for edge in range(len(incidence.irregular_edges)):
        amount = 2 - incidence.triangle_counts[edge]
        _count_top(batch, incidence.irregular_edges, edge, amount, counts, is_reversed)
    for tetrahedron in range(len(tetrahedra)):
        _count_top(batch, tetrahedra, tetrahedron, 2, counts, is_reversed)


@step
def _count_top(
    batch: Batch, cells: Ints, cell: int, amount: int, counts: Ints, is_reversed: bool
) -> None:
    """Count a cell at its top vertex or, for the reversed direction, move it to its bottom."""
    for corner in range(cells.shape[1]):
        vertex = cells[cell, corner]
        top = bottom = batch.lanes
        for other in range(cells.shape[1]):
            if other != corner:
                above = _find_ascending_lanes(batch, cells[cell, other], vertex)
                top, bottom = top & above, bottom & ~above
        add_in_lanes(counts, vertex, top, -amount if is_reversed else amount)
        if is_reversed:
            add_in_lanes(counts, vertex, bottom, amount)


@step
def _accumulate_critical_vertices(
    batch: Batch, counts: Ints, histogram: Histogram, first: int
) -> None:
    for vertex in range(len(counts)):
        critical = find_unequal_lanes(counts, vertex, 2) & batch.lanes
        point = _get_position(batch.points, vertex)
        while critical:
            lane, critical = pop_first_lane(critical)
            accumulate_weight(histogram, first + lane, point, 1 - counts[vertex, lane] / 2)


@step
def _find_ascending_lanes(batch: Batch, start: int, end: int) -> Word:
    """Return the lanes in which `end` comes after `start`."""
    edge = get_displacement(batch.points, start, end)
    slope = dot(batch.axes, edge)
    uncertain = (
        find_near_zero_lanes((slope,), _compute_error_bound(batch, _compute_l1_norm(edge)))
        & batch.lanes
    )
    return _resolve_uncertain_lanes(batch, start, end, find_positive_lanes(slope), uncertain)


@inline
def _compute_l1_norm(edge: Vector) -> float:
    return abs(edge[0]) + abs(edge[1]) + abs(edge[2])


@inline
def _compute_error_bound(batch: Batch, span: float) -> float:
    """Return the maximum error of a float32 height difference along edges of L1 norm `span`."""
    return 4e-7 * span + (1e-14 * batch.max_coordinate + 1e-36)


@inline
def _resolve_uncertain_lanes(
    batch: Batch, start: int, end: int, rising: Word, uncertain: Word
) -> Word:
    """Return `rising`, with the `uncertain` lanes decided by float64 heights."""
    rising &= ~uncertain
    while uncertain:
        lane, uncertain = pop_first_lane(uncertain)
        rising |= Word(_is_ascending(batch, lane, start, end)) << Word(lane)
    return rising


@inline
def _is_ascending(batch: Batch, lane: int, start: int, end: int) -> bool:
    """Return whether `end` comes after `start`, by float64 height and then by index."""
    before = compute_height(batch.grids, batch.first + lane, _get_position(batch.points, start))
    after = compute_height(batch.grids, batch.first + lane, _get_position(batch.points, end))
    return (after > before) | ((after == before) & (end > start))


@inline
def _get_position(points: Floats, vertex: int) -> Vector:
    return load_vector(points, unsigned(vertex))
