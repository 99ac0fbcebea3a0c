"""A shape's centroid and size, weighted by length, area or volume and not by vertex count."""

from typing import NamedTuple

import numpy as np

from tdadask.core.jit.decorators import inline, kernel, unsigned
from tdadask.core.typing import Bools, Floats, Ints
from tdadask.geometry.predicates.spatial import Vector, cross, dot, load_vector, subtract
from tdadask.geometry.shapes.corner_blocks import (
    BLOCK_SIZE,
    gather_corners,
    load_columns,
    store_columns,
)
from tdadask.geometry.shapes.image import Image
from tdadask.geometry.shapes.mask import Mask
from tdadask.geometry.shapes.mesh import Mesh

Shape = Mesh | Mask
ShapeOrImage = Mesh | Mask | Image

_MIN_INNER_AXIS_LENGTH = 16


class Moments(NamedTuple):
    """The mean of a shape's points, and the root of their mean squared distance from it."""

    centroid: Floats
    rms_radius: float


def get_support(shape: ShapeOrImage) -> Shape:
    """Return a shape itself, or the mask that gives an image its position and size."""
    return shape.support if isinstance(shape, Image) else shape


def compute_moments(shape: Shape) -> Moments:
    """Return the moments of a mask, or of a mesh's top-dimensional cells of nonzero measure.

    An empty shape lies at the origin.
    """
    if isinstance(shape, Mask):
        return _compute_mask_moments(shape)
    if len(shape.vertices) == 0:
        return Moments(np.zeros(shape.dimension), 0.0)
    points = pad_to_3d(shape.vertices)
    for dimension in range(shape.cells.shape[1] - 1, -1, -1):
        size, first, second = _integrate_moments(
            points,
            shape.get_distinct_cells(dimension),
            (0,) * (dimension + 1),
            np.empty(12 * BLOCK_SIZE),
        )
        if size > 0:
            break
    offset = np.array(first) / size
    rms_radius = np.sqrt(max(second / size - offset @ offset, 0))
    return Moments((points[0] + offset)[: shape.dimension], float(rms_radius))


def find_extreme_points(shape: ShapeOrImage) -> Floats:
    """Return (n, 3) points of the shape that include every vertex of its convex hull."""
    shape = get_support(shape)
    if isinstance(shape, Mesh):
        return pad_to_3d(shape.vertices)
    return _find_row_endpoints(*as_volume(shape))


def compute_radius(points: Floats, origin: Floats) -> float:
    """Return the maximum distance of any of the (n, 3) points from the origin."""
    return _compute_max_norm(points, pad_to_3d(origin[None]))


def pad_to_3d(points: Floats) -> Floats:
    """Return 2D or 3D points with three coordinates."""
    if points.shape[1] == 3:
        return points
    padded = np.zeros((len(points), 3))
    padded[:, :2] = points
    return padded


def as_volume(mask: Mask) -> tuple[Bools, Floats]:
    """Return the mask as a C-ordered 3D array and a (3, 4) affine. An image has no thickness.

    The axes are reordered so that the kernels' inner loops are long and contiguous.
    """
    axes = list(range(mask.dimension))[:: -1 if mask.array.flags.fnc else 1]
    if mask.array.shape[axes[-1]] < _MIN_INNER_AXIS_LENGTH:
        axes.sort(key=lambda axis: mask.array.shape[axis])
    affine = np.zeros((3, 4))
    affine[: mask.dimension, 3 - mask.dimension :] = mask.affine[:-1, [*axes, -1]]
    volume = np.ascontiguousarray(mask.array.transpose(axes))
    return volume if mask.dimension == 3 else volume[None], affine


@inline
def get_corner_position(affine: Floats, i: int, j: int, k: int) -> Vector:
    """Return the world position of the lowest-indexed corner of voxel (i, j, k)."""
    a, b, c = i - 0.5, j - 0.5, k - 0.5
    return (
        affine[0, 0] * a + affine[0, 1] * b + affine[0, 2] * c + affine[0, 3],
        affine[1, 0] * a + affine[1, 1] * b + affine[1, 2] * c + affine[1, 3],
        affine[2, 0] * a + affine[2, 1] * b + affine[2, 2] * c + affine[2, 3],
    )


@inline
def get_displacement(points: Floats, start: int, end: int) -> Vector:
    return subtract(load_vector(points, unsigned(end)), load_vector(points, unsigned(start)))


@inline
def _add_scaled(u: Vector, scale: float, v: Vector) -> Vector:
    return u[0] + scale * v[0], u[1] + scale * v[1], u[2] + scale * v[2]


@inline
def compute_simplex_measure(buffer: Floats, row: int, corners: int) -> float:
    """Return the length, area or volume of a gathered simplex, times a constant for `corners`."""
    if corners == 1:
        return 1.0
    origin = load_columns(buffer, 0, row)
    side = subtract(load_columns(buffer, 1, row), origin)
    if corners == 2:
        return np.sqrt(dot(side, side))
    normal = cross(side, subtract(load_columns(buffer, 2, row), origin))
    if corners == 3:
        return np.sqrt(dot(normal, normal))
    return abs(dot(normal, subtract(load_columns(buffer, 3, row), origin)))


@kernel
def _integrate_moments(
    points: Floats, cells: Ints, width: tuple[int, ...], buffer: Floats
) -> tuple[float, Vector, float]:
    """Integrate 1, x and |x|^2 over the simplices, with x measured from vertex 0.

    `width` is as long as a cell. A tuple's length is part of its type, so the loops are unrolled.
    """
    corners, origin = len(width), load_vector(points, 0)
    total, first, second = 0.0, (0.0, 0.0, 0.0), 0.0
    for start in range(0, len(cells), BLOCK_SIZE):
        count = gather_corners(points, cells, start, corners, buffer)
        for row in range(count):
            corner_sum, square_sum = (0.0, 0.0, 0.0), 0.0
            for corner in range(corners):
                x = subtract(load_columns(buffer, corner, row), origin)
                corner_sum = _add_scaled(corner_sum, 1.0, x)
                square_sum += dot(x, x)
            size = compute_simplex_measure(buffer, row, corners)
            store_columns(buffer, 0, row, corner_sum)
            store_columns(buffer, 1, row, (size, square_sum + dot(corner_sum, corner_sum), 0.0))
        for row in range(count):  # The sums are sequential, so no vector width changes them.
            size, squares, _ = load_columns(buffer, 1, row)
            total += size
            first = _add_scaled(first, size, load_columns(buffer, 0, row))
            second += size * squares
    return (
        total,
        _add_scaled((0.0, 0.0, 0.0), 1 / corners, first),
        second / (corners * (corners + 1)),
    )


@kernel
def _compute_max_norm(points: Floats, origin: Floats) -> float:
    max_squared = 0.0
    for point in range(len(points)):
        squared = 0.0
        for axis in range(3):
            offset = points[point, axis] - origin[0, axis]
            squared += offset * offset
        if squared > max_squared:
            max_squared = squared
    return np.sqrt(max_squared)


def _compute_mask_moments(mask: Mask) -> Moments:
    volume, affine = as_volume(mask)
    sums = _sum_index_products(volume)
    if sums[3, 3] == 0:
        return Moments(np.zeros(mask.dimension), 0.0)
    mean = sums[3] / sums[3, 3]
    # A uniform point in a unit cell has a variance of 1/12 along each axis.
    covariance = (sums / sums[3, 3] - np.outer(mean, mean))[:3, :3] + np.eye(3) / 12
    rms_radius = np.sqrt(np.trace(affine[:, :3] @ covariance @ affine[:, :3].T))
    return Moments((affine @ mean)[: mask.dimension], float(rms_radius))


@kernel
def _sum_index_products(volume: Bools) -> Floats:
    """Return the sum over the set voxels of the outer product of (i, j, k, 1) with itself."""
    sums = np.zeros((4, 4))
    for i in range(volume.shape[0]):
        count = by_j = by_k = by_jj = by_jk = by_kk = 0.0
        for j in range(volume.shape[1]):
            n = first = second = 0
            for k in range(volume.shape[2]):
                if volume[i, j, k]:
                    n, first, second = n + 1, first + k, second + k * k
            count, by_j, by_k = count + n, by_j + j * n, by_k + first
            by_jj, by_jk, by_kk = by_jj + j * j * n, by_jk + j * first, by_kk + second
        layer = (
            (i * i * count, i * by_j, i * by_k, i * count),
            (i * by_j, by_jj, by_jk, by_j),
            (i * by_k, by_jk, by_kk, by_k),
            (i * count, by_j, by_k, count),
        )
        for row in range(4):
            for column in range(4):
                sums[row, column] += layer[row][column]
    return sums


@kernel
def _find_row_endpoints(volume: Bools, affine: Floats) -> Floats:
    """Return the shape's first and last corner on each line of corners along the last axis."""
    layers, rows, length = volume.shape
    first = np.full((layers + 1, rows + 1), length, np.int32)
    last = np.zeros((layers + 1, rows + 1), np.int32)
    for i in range(layers):
        for j in range(rows):
            start, stop = np.int32(length), np.int32(0)
            for k in range(length):
                start = min(start, np.int32(k if volume[i, j, k] else length))
                stop = max(stop, np.int32(k + 1 if volume[i, j, k] else 0))
            for a in range(i, i + 2):
                for b in range(j, j + 2):
                    first[a, b], last[a, b] = min(first[a, b], start), max(last[a, b], stop)

    ends = np.empty((2 * first.size, 3))
    count = 0
    for i in range(layers + 1):
        for j in range(rows + 1):
            if last[i, j] > 0:
                for k in first[i, j], last[i, j]:
                    ends[count, 0], ends[count, 1], ends[count, 2] = get_corner_position(
                        affine, i, j, k
                    )
                    count += 1
    return ends[:count]
