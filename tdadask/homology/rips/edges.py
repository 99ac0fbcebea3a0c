"""The edges that determine a Rips filtration, from coordinates or from a matrix of distances.

Lengths come from differences of coordinates, scaled by a power of two, so neither the origin nor
the unit affects them.
"""

import math
from typing import NamedTuple

import numpy as np

from tdadask.core.jit.decorators import kernel, step
from tdadask.core.typing import Floats, Ints

# Above this many points, a k-d tree finds the edges within a cut-off faster than trying all pairs.
MAX_DENSE_POINTS = 2048
MAX_SPARSE_FRACTION = 0.1  # Of all pairs of points.


class Edges(NamedTuple):
    """A weighted graph, with each edge listed once."""

    n_points: int
    ends: Ints  # (m, 2) uint32, the smaller index first
    lengths: Floats


def find_edges(cloud: Floats, cutoff: float, precomputed: bool) -> Edges:
    """Return the edges up to `cutoff` and up to the enclosing radius."""
    n = len(cloud)
    if not precomputed and is_sparse(cloud, cutoff):
        return _find_neighbour_edges(cloud, cutoff)
    lengths = cloud[~np.tri(n, dtype=bool)] if precomputed else _compute_pairwise_distances(cloud)
    return _select_short_edges(lengths, np.empty((len(lengths), 2), np.uint32), n, cutoff)


def is_sparse(points: Floats, cutoff: float) -> bool:
    """Return whether the cloud is large and `cutoff` keeps a small fraction of its pairs."""
    if len(points) <= MAX_DENSE_POINTS or cutoff == np.inf:
        return False
    sample = points[np.random.default_rng(0).choice(len(points), 256, replace=False)]
    return bool(np.mean(_compute_pairwise_distances(sample) <= cutoff) < MAX_SPARSE_FRACTION)


def _find_neighbour_edges(points: Floats, cutoff: float) -> Edges:
    from scipy.spatial import KDTree

    unit = choose_length_unit(points)
    scaled = points / unit
    # The tree rounds differently, so it searches a little further and the lengths decide.
    ends = KDTree(scaled).query_pairs(cutoff / unit * (1 + 1e-12), output_type="ndarray")
    squares = np.zeros(len(ends))
    for axis in scaled.T:
        squares += (axis[ends[:, 0]] - axis[ends[:, 1]]) ** 2
    lengths = np.sqrt(squares) * unit
    selected = lengths <= cutoff
    return Edges(len(points), ends[selected].astype(np.uint32), lengths[selected])


@kernel
def choose_length_unit(points: Floats) -> float:
    """Return a power of two near the cloud's extent, in which squared lengths cannot overflow."""
    extent = 0.0
    for point in range(1, len(points)):
        for axis in range(points.shape[1]):
            extent = max(extent, abs(points[point, axis] - points[0, axis]))
    return 2.0 ** np.floor(np.log2(extent)) if extent > 0 else 1.0


@kernel
def _scale_axes(points: Floats, unit: float) -> Floats:
    axes = np.empty((points.shape[1], len(points)))
    for point in range(len(points)):
        for axis in range(points.shape[1]):
            axes[axis, point] = points[point, axis] / unit
    return axes


@step
def _fill_squared_distances(axes: Floats, point: int, first: int, squares: Floats) -> None:
    """Fill `squares` with the squared distances from `point` to the points from `first` on."""
    for other in range(len(squares)):
        squares[other] = 0.0
    for axis in range(len(axes)):
        origin, others = axes[axis, point], axes[axis, first:]
        for other in range(len(squares)):
            squares[other] += (others[other] - origin) ** 2


def _compute_pairwise_distances(points: Floats) -> Floats:
    """Return the upper triangle of the distance matrix, row by row."""
    # NumPy requests huge pages for a large array. Numba does not, and pays for the page faults.
    return _fill_pairwise_distances(points, np.empty(math.comb(len(points), 2)))


@kernel
def _fill_pairwise_distances(points: Floats, lengths: Floats) -> Floats:
    n, unit = len(points), choose_length_unit(points)
    axes = _scale_axes(points, unit)
    start = 0
    for point in range(n - 1):
        row = lengths[start : start + n - 1 - point]
        _fill_squared_distances(axes, point, point + 1, row)
        for other in range(len(row)):
            row[other] = np.sqrt(row[other]) * unit
        start += len(row)
    return lengths


@kernel
def _compute_enclosing_radius(lengths: Floats, n: int) -> float:
    """Return the scale at which a point is adjacent to all others, making the complex a cone."""
    # Lengths order as their bits do, and a maximum of integers vectorises.
    bits = lengths.view(np.int64)
    eccentricity = np.zeros(n, np.int64)
    start = 0
    for point in range(n - 1):
        row, later = bits[start : start + n - 1 - point], eccentricity[point + 1 :]
        farthest = eccentricity[point]
        for other in range(len(row)):
            farthest = max(farthest, row[other])
            later[other] = max(later[other], row[other])
        eccentricity[point] = farthest
        start += len(row)
    radius = np.inf
    for length in eccentricity.view(np.float64):
        radius = min(radius, length)
    return radius


@kernel
def _select_short_edges(lengths: Floats, ends: Ints, n: int, cutoff: float) -> Edges:
    """Move the short edges of an upper triangle to the start of `lengths`, and fill `ends`."""
    longest = min(cutoff, _compute_enclosing_radius(lengths, n), np.finfo(np.float64).max)
    pair, selected = np.uint64(0), np.uint64(0)
    for tail in range(n):
        for head in range(tail + 1, n):
            length = lengths[pair]
            ends[selected, 0], ends[selected, 1], lengths[selected] = tail, head, length
            selected += np.uint64(length <= longest)
            pair += np.uint64(1)
    return Edges(n, ends[:selected], lengths[:selected])


@kernel
def compute_spanning_tree(cloud: Floats, precomputed: bool) -> Edges:
    """Return the minimum spanning tree, by Prim's algorithm in O(n) memory."""
    n = len(cloud)
    unit = 1.0 if precomputed else choose_length_unit(cloud)
    axes = _scale_axes(cloud[:0] if precomputed else cloud, unit)
    # Indices up to `last` are the tree; `tree_distance` is each later point's distance to it.
    point_index, nearest = np.arange(n), np.zeros(n, np.int64)
    tree_distance, row = np.full(n, np.inf), np.empty(n)
    ends = np.empty((max(n - 1, 0), 2), np.uint32)
    for last in range(n - 1):
        outside = last + 1
        if precomputed:
            for other in range(outside, n):
                row[other] = cloud[point_index[last], point_index[other]]
        else:
            _fill_squared_distances(axes, last, outside, row[outside:])
        closest = outside + _update_tree_distances(
            tree_distance[outside:], nearest[outside:], row[outside:], point_index[last]
        )
        point_index[outside], point_index[closest] = point_index[closest], point_index[outside]
        nearest[outside], nearest[closest] = nearest[closest], nearest[outside]
        tree_distance[outside], tree_distance[closest] = (
            tree_distance[closest],
            tree_distance[outside],
        )
        if not precomputed:
            for axis in axes:
                axis[outside], axis[closest] = axis[closest], axis[outside]
            tree_distance[outside] = np.sqrt(tree_distance[outside]) * unit
        ends[last, 0] = min(point_index[outside], nearest[outside])
        ends[last, 1] = max(point_index[outside], nearest[outside])
    return Edges(n, ends, tree_distance[1:])


@step
def _update_tree_distances(
    tree_distance: Floats, nearest: Ints, row: Floats, new_point: int
) -> int:
    """Update the distances to a tree that gained a point, and return the index of the minimum."""
    for other in range(len(tree_distance)):
        nearer = row[other] < tree_distance[other]
        nearest[other] = new_point if nearer else nearest[other]
        tree_distance[other] = row[other] if nearer else tree_distance[other]
    closest, minimum = 0, tree_distance[0]
    for other in range(len(tree_distance)):
        if tree_distance[other] < minimum:
            closest, minimum = other, tree_distance[other]
    return closest
