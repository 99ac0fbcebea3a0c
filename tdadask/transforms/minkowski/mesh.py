"""The boundary measure and the volume of a mesh below each threshold.

Let a triangle have the vertex heights h_i, and let P_i be the product of h_j - h_i over its other
two vertices. The fraction of its area below t is F(t) = sum of (t - h_i)+ ** 2 / P_i. By the
divergence theorem, the volume below t is minus the sum over triangles of flux * G(t), where flux is
the outward area vector times the direction, and G is the integral of F. So the knots of both
splines are the vertices. A triangle with nearly tied heights is evaluated directly instead.
"""

from typing import NamedTuple

import numpy as np

from tdadask.core.jit.decorators import inline, kernel, step, unsigned
from tdadask.core.jit.float_vectors import (
    WIDTH,
    FloatVector,
    broadcast_lanes,
    find_greater_lanes,
    load_lanes,
    multiply_add,
    select_greater,
    store_lanes,
)
from tdadask.core.jit.hints import assume_width, prefetch_corners
from tdadask.core.typing import Bools, Floats, Ints
from tdadask.geometry.predicates.spatial import cross, dot
from tdadask.geometry.shapes.boundary import find_boundary
from tdadask.geometry.shapes.measures import get_displacement, pad_to_3d
from tdadask.geometry.shapes.mesh import Mesh
from tdadask.transforms.euler.histogram import INVERSE_STEP, LOWER, STEP
from tdadask.transforms.minkowski.splines import (
    BOUNDARY,
    BOUNDARY_WEIGHT,
    FIELD_COUNT,
    HEIGHT,
    TIE_TOLERANCE,
    VOLUME,
    VOLUME_WEIGHT,
    add_knots,
    create_bins,
    evaluate_increments,
    pack_lanes,
)

# Triangles are processed in spatially compact patches, whose vertices stay in the cache.
_PATCH_SIZE = 2048
_MORTON_BITS = 4
_MORTON_CODE_COUNT = 8**_MORTON_BITS
_SPREAD_BITS = np.array([int(f"{cell:b}", 8) for cell in range(2**_MORTON_BITS)])  # Bit i at 3 i.
# The smallest product of two height differences, relative to the squared number of thresholds.
_MIN_CONDITION = 1e-11
_AREA = 3  # The column after the area vector.
_ROW_START = 6  # The column after those of a threshold grid.


class Patch(NamedTuple):
    """Triangles with local vertex indices, and eight lanes of knots for each vertex."""

    triangles: Ints
    areas: Floats  # The outward area vector, and the area.
    knots: Floats  # (vertex, field, lane)


class MeshMeasures:
    """The totals of a mesh, and their increments between thresholds."""

    def __init__(self, mesh: Mesh) -> None:
        boundary = find_boundary(mesh)
        self._points = pad_to_3d(mesh.vertices)
        triangles, orientations = boundary.facets, boundary.orientations
        if is_curve := triangles.shape[1] == 2:
            # The uniform measure on an edge is the mean of those on two collapsed triangles.
            triangles = np.ascontiguousarray(triangles[:, [0, 0, 1, 0, 1, 1]]).reshape(-1, 3)
            orientations = np.repeat(orientations, 2)
        self._triangles, self._areas = _sort_triangles(
            self._points, triangles, orientations, is_curve
        )
        self.totals = np.array([self._areas[:, _AREA].sum(), boundary.volume])

    def compute_increments(self, grids: Floats, threshold_count: int) -> tuple[Floats, Bools]:
        """Return the increments, and the directions in which a facet lies on a threshold."""
        bins = create_bins(len(grids), threshold_count)
        lanes = pack_lanes(np.column_stack([grids, np.zeros(len(grids))]))
        lanes[:, _ROW_START] = (np.arange(len(bins)) * bins.shape[1]).reshape(-1, WIDTH)
        is_tied = np.zeros(len(bins), bool)
        _accumulate_patches(self._points, self._triangles, self._areas, lanes, bins, is_tied)
        degrees = np.tile([2, 3], (len(grids), 1))
        return evaluate_increments(bins, degrees), is_tied[: len(grids)]


@kernel
def _sort_triangles(
    points: Floats, triangles: Ints, orientations: Ints, is_curve: bool
) -> tuple[Ints, Floats]:
    """Return the triangles in Morton order, with their area vectors and areas."""
    assume_width(points, 3)
    assume_width(triangles, 3)
    codes = np.zeros(len(points), np.int32)
    for axis in range(3):
        lower, upper = np.inf, -np.inf
        for vertex in range(len(points)):
            value = points[vertex, axis]
            lower, upper = value if value < lower else lower, value if value > upper else upper
        scale = ((1 << _MORTON_BITS) - 0.5) / (upper - lower) if upper - lower > 1e-300 else 0.0
        for vertex in range(len(points)):
            cell = int((points[vertex, axis] - lower) * scale)
            codes[vertex] |= _SPREAD_BITS[unsigned(cell)] << axis
    starts = np.zeros(_MORTON_CODE_COUNT + 1, np.int32)
    for triangle in range(len(triangles)):
        starts[unsigned(codes[unsigned(triangles[triangle, 0])] + 1)] += 1
    for code in range(_MORTON_CODE_COUNT):
        starts[code + 1] += starts[code]

    ordered, areas = np.empty((len(triangles), 3), np.int32), np.empty((len(triangles), 4))
    for triangle in range(len(triangles)):
        prefetch_corners(points, triangles, triangle)
        a, b, c = triangles[triangle, 0], triangles[triangle, 1], triangles[triangle, 2]
        code = unsigned(codes[unsigned(a)])
        row = unsigned(starts[code])
        starts[code] += 1
        ordered[row, 0], ordered[row, 1], ordered[row, 2] = a, b, c
        side = get_displacement(points, a, c)
        if is_curve:
            normal, squared_norm = (side[1], -side[0], 0.0), dot(side, side)
        else:
            normal = cross(get_displacement(points, a, b), side)
            squared_norm = dot(normal, normal)
        for axis in range(3):
            areas[row, axis] = orientations[triangle] * normal[axis] / 2
        areas[row, _AREA] = np.sqrt(squared_norm) / 2
    return ordered, areas


@kernel
def _accumulate_patches(
    points: Floats, triangles: Ints, areas: Floats, lanes: Floats, bins: Floats, is_tied: Bools
) -> None:
    capacity = 3 * min(_PATCH_SIZE, len(triangles))
    local_indices = np.empty(len(points), np.int32)
    local_indices.fill(-1)
    vertices, local_points = np.empty(capacity, np.int32), np.empty((capacity, 3))
    local_triangles = np.empty((capacity // 3, 3), np.int32)
    knots = np.empty((capacity, FIELD_COUNT, WIDTH))
    for start in range(0, len(triangles), _PATCH_SIZE):
        size, vertex_count = min(_PATCH_SIZE, len(triangles) - start), 0
        for triangle in range(size):
            for corner in range(3):
                vertex = unsigned(triangles[unsigned(start + triangle), corner])
                is_new = local_indices[vertex] < 0  # A branch on this would be unpredictable.
                local_indices[vertex] += is_new * (vertex_count + 1)
                vertices[unsigned(vertex_count)] = vertex
                vertex_count += is_new
                local_triangles[triangle, corner] = local_indices[vertex]
        for local in range(vertex_count):
            local_indices[vertices[local]] = -1
            for axis in range(3):
                local_points[local, axis] = points[vertices[local], axis]
        patch = Patch(local_triangles[:size], areas[start : start + size], knots[:vertex_count])
        for batch in range(len(lanes)):
            rows = slice(batch * WIDTH, (batch + 1) * WIDTH)
            _reset_knots(local_points, lanes[batch], patch.knots)
            _weigh_vertices(patch, lanes[batch], bins[rows], is_tied[rows])
            _add_vertices(patch.knots, lanes[batch], bins)


@step
def _reset_knots(points: Floats, lanes: Floats, knots: Floats) -> None:
    x, y, z = load_lanes(lanes, 0), load_lanes(lanes, 1), load_lanes(lanes, 2)
    lower, scale = load_lanes(lanes, LOWER), load_lanes(lanes, INVERSE_STEP)
    zero = broadcast_lanes(0.0)
    for vertex in range(len(knots)):
        heights = x * points[vertex, 0] + y * points[vertex, 1] + z * points[vertex, 2]
        store_lanes(knots, FIELD_COUNT * vertex + HEIGHT, (heights - lower) * scale)
        store_lanes(knots, FIELD_COUNT * vertex + BOUNDARY_WEIGHT, zero)
        store_lanes(knots, FIELD_COUNT * vertex + VOLUME_WEIGHT, zero)


@step
def _weigh_vertices(patch: Patch, lanes: Floats, bins: Floats, is_tied: Bools) -> None:
    """Add the terms of each triangle to the knot weights of its vertices."""
    triangles, areas, knots = patch
    assume_width(triangles, 3)
    assume_width(areas, 4)
    scale = load_lanes(lanes, STEP) * (-1 / 3)
    x, y, z = (
        load_lanes(lanes, 0) * scale,
        load_lanes(lanes, 1) * scale,
        load_lanes(lanes, 2) * scale,
    )
    squared_condition = (_MIN_CONDITION * bins.shape[1] ** 2) ** 2
    for triangle in range(len(triangles)):
        a = FIELD_COUNT * int(triangles[triangle, 0])
        b = FIELD_COUNT * int(triangles[triangle, 1])
        c = FIELD_COUNT * int(triangles[triangle, 2])
        h_a, h_b, h_c = load_lanes(knots, a), load_lanes(knots, b), load_lanes(knots, c)
        ab, bc, ca = h_a - h_b, h_b - h_c, h_c - h_a
        product = ab * bc * ca
        squared, limit = product * product, (ab * ab + bc * bc) * squared_condition
        inverse = select_greater(squared, limit, -1.0 / product, 0.0)
        flux = multiply_add(y, areas[triangle, 1], x * areas[triangle, 0])
        flux = multiply_add(z, areas[triangle, 2], flux)
        boundary, volume = inverse * areas[triangle, _AREA], inverse * flux
        _add_weights(knots, a, boundary, volume, bc)
        _add_weights(knots, b, boundary, volume, ca)
        _add_weights(knots, c, boundary, volume, ab)
        stable_lanes = find_greater_lanes(squared, limit)
        if stable_lanes != 2**WIDTH - 1:
            for lane in range(WIDTH):
                if not stable_lanes >> lane & 1:
                    is_tied[lane] |= _add_directly(patch, triangle, lanes, lane, bins)


@inline
def _add_weights(
    knots: Floats, start: int, boundary: FloatVector, volume: FloatVector, factor: FloatVector
) -> None:
    index = start + BOUNDARY_WEIGHT
    store_lanes(knots, index, multiply_add(boundary, factor, load_lanes(knots, index)))
    index = start + VOLUME_WEIGHT
    store_lanes(knots, index, multiply_add(volume, factor, load_lanes(knots, index)))


@step
def _add_vertices(knots: Floats, lanes: Floats, bins: Floats) -> None:
    row_starts = load_lanes(lanes, _ROW_START)
    for start in range(0, FIELD_COUNT * len(knots), FIELD_COUNT):
        add_knots(bins, row_starts, knots, start)


@step
def _add_directly(patch: Patch, triangle: int, lanes: Floats, lane: int, bins: Floats) -> bool:
    """Add the increments of F and G to the highest moments; return whether it is on a threshold."""
    triangles, areas, knots = patch
    h_a = knots[unsigned(triangles[triangle, 0]), HEIGHT, lane]
    h_b = knots[unsigned(triangles[triangle, 1]), HEIGHT, lane]
    h_c = knots[unsigned(triangles[triangle, 2]), HEIGHT, lane]
    low, high = min(h_a, h_b, h_c), max(h_a, h_b, h_c)
    middle, mean = max(min(h_a, h_b), min(max(h_a, h_b), h_c)), (h_a + h_b + h_c) / 3
    flux = 0.0
    for axis in range(3):
        flux -= areas[triangle, axis] * lanes[axis, lane] * lanes[STEP, lane]
    overflow = bins.shape[1] - 1
    first = int(min(max(np.ceil(low - TIE_TOLERANCE), 0), overflow))
    last = int(min(max(np.ceil(high - TIE_TOLERANCE), 0), overflow))
    previous_fraction = previous_integral = 0.0
    for index in range(first, last + 1):
        fraction, integral = 1.0, index - mean
        if index < last and index <= low:
            fraction = integral = 0.0
        elif index < last and index <= middle:
            fraction = (index - low) ** 2 / ((middle - low) * (high - low))
            integral = fraction * (index - low) / 3
        elif index < last:
            remainder = (high - index) ** 2 / ((high - middle) * (high - low))
            fraction, integral = 1 - remainder, integral + remainder * (high - index) / 3
        bins[lane, index, BOUNDARY, 2] += areas[triangle, _AREA] * (fraction - previous_fraction)
        bins[lane, index, VOLUME, 3] += flux * (integral - previous_integral)
        previous_fraction, previous_integral = fraction, integral
    bins[lane, last, VOLUME, 2] += flux / 3  # G has the slope 1 from here on.
    return last - low <= TIE_TOLERANCE and areas[triangle, _AREA] > 0
