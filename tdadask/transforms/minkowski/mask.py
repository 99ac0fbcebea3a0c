"""The boundary measure and the volume of a mask below each threshold.

Let the height rise by a per cell along an array axis. Integrating over one cell turns a truncated
power into the difference of the next one at the cell's two ends, divided by a. Over the whole mask
the inner ends cancel, which leaves knots at the corners whose neighbourhood has a nonzero mixed
difference. If a is 0, the limit keeps the degree and weights each corner by minus its index.
"""

from itertools import product
from typing import NamedTuple

import numpy as np

from tdadask.core.jit.decorators import kernel, step, unsigned
from tdadask.core.jit.float_vectors import WIDTH, load_lanes, store_lanes
from tdadask.core.typing import Bools, Floats, Ints
from tdadask.geometry.shapes.mask import Mask
from tdadask.geometry.shapes.measures import as_volume, get_corner_position
from tdadask.transforms.euler.histogram import INVERSE_STEP, LOWER, compute_height
from tdadask.transforms.euler.mask import read_neighbourhoods
from tdadask.transforms.minkowski.splines import (
    BOUNDARY,
    BOUNDARY_WEIGHT,
    FIELD_COUNT,
    HEIGHT,
    VOLUME,
    VOLUME_WEIGHT,
    add_knots,
    create_bins,
    evaluate_increments,
    pack_lanes,
)

# An axis whose slope is below this fraction of the largest counts as level.
_LEVEL_TOLERANCE = 1e-4
_FACTORIALS = np.array([1, 1, 2, 6])
# The columns of a spline's coefficients. The first four have one entry per axis.
_SLOPE, _CONSTANT, _PER_INDEX, _FACE_SCALE, _VOLUME_SCALE, _OFFSET, _ROW_START = (
    0, 3, 6, 9, 12, 13, 14,
)  # fmt: skip


def _build_mixed_differences() -> Floats:
    """Return each neighbourhood's mixed differences: of the faces normal to each axis, of cells."""
    differences = np.zeros((256, 4))
    for offsets in product((0, 1), repeat=3):
        bit, signs = np.dot(offsets, (4, 2, 1)), 2 * np.array(offsets) - 1
        is_set = np.arange(256) >> bit & 1
        differences[:, 3] += signs.prod() * is_set
        for axis in np.flatnonzero(offsets):
            has_face = is_set != np.arange(256) >> (bit ^ 4 >> axis) & 1
            differences[:, axis] += signs.prod() * has_face
    return differences


_DIFFERENCES = _build_mixed_differences()
_IS_KNOT = np.count_nonzero(_DIFFERENCES, axis=1) > 0


class Geometry(NamedTuple):
    """The position of an array's cells in space, and their measures."""

    affine: Floats  # (3, 4)
    shape: tuple[int, ...]
    face_areas: Floats  # By the axis to which a face is normal.
    cell_volume: float


class MaskMeasures:
    """The totals of a mask, and their increments between thresholds."""

    def __init__(self, mask: Mask) -> None:
        volume, affine = as_volume(mask)
        is_planar = mask.dimension == 2
        edges = affine[:, :3].copy()
        edges[2, 0] += is_planar  # An image is a prism of height 1 whose two caps do not count.
        cell_volume = abs(np.linalg.det(edges))
        face_areas = cell_volume * np.linalg.norm(np.linalg.inv(edges), axis=1)
        face_areas[0] *= not is_planar
        self._geometry = Geometry(affine, volume.shape, face_areas, cell_volume)
        self._corners, counts = _find_corners(volume, int(is_planar))
        self.totals = np.array([counts[:3] @ face_areas, counts[3] * cell_volume])

    def compute_increments(self, grids: Floats, threshold_count: int) -> tuple[Floats, Bools]:
        """Return the increments, and the directions in which a face may lie on a threshold."""
        direction_count = len(grids)
        splines = np.zeros((2 * direction_count, _ROW_START + 1))
        degrees, directions = np.empty((len(splines), 2), int), np.empty(direction_count, int)
        extra_count = _fill_splines(self._geometry, grids, splines, degrees, directions)
        spline_count = direction_count + extra_count
        bins, lanes = create_bins(spline_count, threshold_count), pack_lanes(splines[:spline_count])
        lanes[:, _ROW_START] = (np.arange(len(bins)) * bins.shape[1]).reshape(-1, WIDTH)
        _accumulate_corners(self._corners, lanes, bins)
        increments = evaluate_increments(bins, degrees[:spline_count])
        increments[directions[:extra_count]] += increments[direction_count:]
        return increments[:direction_count], degrees[:direction_count, VOLUME] == 1


@kernel
def _fill_splines(
    geometry: Geometry, grids: Floats, splines: Floats, degrees: Ints, directions: Ints
) -> int:
    """Write the coefficients and the degrees of a spline for each direction.

    The faces normal to a level axis have one degree more, so they get an extra spline. Those follow
    the others; `directions` gets the direction of each, and their number is returned.
    """
    extra_count = 0
    for row in range(len(grids)):
        degree = _write_axis_terms(geometry, grids, row, splines)
        degrees[row, BOUNDARY], degrees[row, VOLUME] = degree - 1, degree
        extra, has_level_faces = len(grids) + extra_count, False
        for column in range(_FACE_SCALE):
            splines[extra, column] = splines[row, column]
        splines[extra, _OFFSET] = splines[row, _OFFSET]
        for axis in range(3):
            area = geometry.face_areas[axis]
            level_area = area if splines[row, _PER_INDEX + axis] else 0.0
            splines[row, _FACE_SCALE + axis] = (area - level_area) / _FACTORIALS[degree - 1]
            splines[extra, _FACE_SCALE + axis] = level_area / _FACTORIALS[degree]
            has_level_faces |= level_area > 0
        splines[row, _VOLUME_SCALE] = geometry.cell_volume / _FACTORIALS[degree]
        degrees[extra, BOUNDARY] = degrees[extra, VOLUME] = degree
        directions[extra_count] = row
        extra_count += has_level_faces
    return extra_count


@step
def _write_axis_terms(geometry: Geometry, grids: Floats, row: int, splines: Floats) -> int:
    """Write a spline's offset and its terms for each axis; return the degree of its volume."""
    affine, scale, max_slope = geometry.affine, grids[row, INVERSE_STEP], 0.0
    for axis in range(3):
        edge = affine[0, axis], affine[1, axis], affine[2, axis]
        splines[row, _SLOPE + axis] = slope = compute_height(grids, row, edge) * scale
        max_slope = max(max_slope, abs(slope))
    origin = get_corner_position(affine, 0, 0, 0)
    offset, degree = (compute_height(grids, row, origin) - grids[row, LOWER]) * scale, 0
    for axis in range(3):
        slope = splines[row, _SLOPE + axis]
        if abs(slope) > _LEVEL_TOLERANCE * max_slope:
            splines[row, _CONSTANT + axis] = 1 / slope
            degree += 1
        else:  # The height is that at the middle of the axis.
            splines[row, _SLOPE + axis], splines[row, _PER_INDEX + axis] = 0, -1
            offset += slope * geometry.shape[axis] / 2
    splines[row, _OFFSET] = offset
    return max(degree, 1)


@kernel
def _find_corners(volume: Bools, first_layer: int) -> tuple[Ints, Floats]:
    """Return the knots as rows (i, j, k, neighbourhood), and the counts of faces and of cells."""
    layers, rows, length = volume.shape
    columns, neighbourhoods = np.zeros(length + 2, np.uint8), np.zeros(length + 1, np.uint8)
    indices = np.empty(length + 1, np.int32)
    corners, count = np.empty((4 * (length + 1), 4), np.int32), 0
    counts = np.zeros(4)
    for i in range(first_layer, layers + 1):
        for j in range(rows + 1):
            if not read_neighbourhoods(volume, i, j, columns, neighbourhoods):
                continue
            line_count = 0
            for k in range(length + 1):
                indices[unsigned(line_count)] = k
                line_count += _IS_KNOT[neighbourhoods[k]]
            if count + line_count > len(corners):
                corners = np.concatenate((corners, corners))
            for k in indices[:line_count]:
                code = neighbourhoods[k]
                corners[count, 0], corners[count, 1] = i, j
                corners[count, 2], corners[count, 3] = k, code
                count += 1
                counts[0] += _DIFFERENCES[code, 0] * j * k
                counts[1] += _DIFFERENCES[code, 1] * i * k
                counts[2] += _DIFFERENCES[code, 2] * i * j
                counts[3] -= _DIFFERENCES[code, 3] * i * j * k
    return corners[:count], counts


@kernel
def _accumulate_corners(corners: Ints, batches: Floats, bins: Floats) -> None:
    knots = np.empty((FIELD_COUNT, WIDTH))
    for batch in range(len(batches)):
        lanes = batches[batch]
        for corner in range(len(corners)):
            i, j, k = corners[corner, 0], corners[corner, 1], corners[corner, 2]
            code = unsigned(corners[corner, 3])
            heights = (
                load_lanes(lanes, _OFFSET)
                + load_lanes(lanes, _SLOPE) * i
                + load_lanes(lanes, _SLOPE + 1) * j
                + load_lanes(lanes, _SLOPE + 2) * k
            )
            f_i = load_lanes(lanes, _CONSTANT) + load_lanes(lanes, _PER_INDEX) * i
            f_j = load_lanes(lanes, _CONSTANT + 1) + load_lanes(lanes, _PER_INDEX + 1) * j
            f_k = load_lanes(lanes, _CONSTANT + 2) + load_lanes(lanes, _PER_INDEX + 2) * k
            f_jk = f_j * f_k
            boundary = load_lanes(lanes, _FACE_SCALE) * _DIFFERENCES[code, 0] * f_jk + f_i * (
                load_lanes(lanes, _FACE_SCALE + 1) * _DIFFERENCES[code, 1] * f_k
                + load_lanes(lanes, _FACE_SCALE + 2) * _DIFFERENCES[code, 2] * f_j
            )
            volume = load_lanes(lanes, _VOLUME_SCALE) * _DIFFERENCES[code, 3] * f_i * f_jk
            store_lanes(knots, HEIGHT, heights)
            store_lanes(knots, BOUNDARY_WEIGHT, boundary)
            store_lanes(knots, VOLUME_WEIGHT, volume)
            add_knots(bins, load_lanes(lanes, _ROW_START), knots, 0)
