"""The squared DTM of a batch of clouds at every scale, on product grids.

The node spacing is about 0.6 times the radius of a neighborhood in 2D and 0.8 times in 3D, so every
scale k takes about n / k nodes.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from tdadask.core.jit.decorators import kernel
from tdadask.core.typing import Floats, Ints
from tdadask.homology.dtm.kdtree import KdTree, allocate_tree, fill_tree
from tdadask.homology.dtm.neighbors import fill_field
from tdadask.homology.dtm.ticks import fill_ticks

_SIDE_FACTORS = {2: 2.8, 3: 2.0}


class Grid(NamedTuple):
    """The mean squared distance to the `neighbor_count` nearest points, at each node."""

    neighbor_count: int
    ticks: Floats  # (d, side) coordinates of the nodes along each axis
    values: Floats  # (side,) * d


class Fields(NamedTuple):
    """The grids of r clouds, concatenated over the scales."""

    dimension: int
    neighbor_counts: Ints
    sides: Ints
    ticks: Floats  # (r, d * sum of sides)
    values: Floats  # (r, sum of sides^d)
    tree: KdTree  # of the last cloud

    def split_values(self) -> list[Floats]:
        """Return a view of the (r, side, side, ...) values of each scale."""
        parts = np.split(self.values, np.cumsum(self.sides[:-1] ** self.dimension), axis=1)
        return [
            part.reshape(-1, *[side] * self.dimension)
            for part, side in zip(parts, self.sides, strict=True)
        ]

    def list_grids(self, cloud_index: int) -> list[Grid]:
        """Return views of one cloud's grids, by increasing scale."""
        ticks = np.split(self.ticks[cloud_index], np.cumsum(self.dimension * self.sides[:-1]))
        return [
            Grid(int(count), ticks[scale].reshape(self.dimension, -1), values[cloud_index])
            for scale, (count, values) in enumerate(
                zip(self.neighbor_counts, self.split_values(), strict=True)
            )
        ]


def list_neighbor_counts(point_count: int) -> list[int]:
    """Return the scales k = 2, 4, 8, ... up to `point_count` / 4."""
    return [1 << exponent for exponent in range(1, (point_count // 4).bit_length())]


def compute_fields(clouds: Floats, neighbor_counts: Sequence[int]) -> Fields:
    """Evaluate (r, n, d) `clouds` at one or more scales, which must be powers of two up to n."""
    cloud_count, point_count, dimension = clouds.shape
    counts = np.array(neighbor_counts, np.int64)
    sides = (_SIDE_FACTORS[dimension] * (point_count / counts) ** (1 / dimension) + 3).astype(int)
    ascending, orders = _sort_axes(clouds)
    fields = Fields(
        dimension,
        counts,
        sides,
        np.empty((cloud_count, dimension * sides.sum())),
        np.empty((cloud_count, (sides**dimension).sum())),
        allocate_tree(point_count, dimension),
    )
    is_right, buffer = np.empty(point_count, np.uint8), np.empty(point_count, np.uint32)
    clouds = np.require(clouds, np.float64, ["C", "W"])
    _fill_fields(clouds, ascending, orders, is_right, buffer, *fields[1:])
    return fields


def compute_grid(tree: KdTree, ticks: Floats, neighbor_count: int) -> Grid:
    """Evaluate one scale on the grid with the given (d, side) `ticks`."""
    dimension, side = ticks.shape
    values = np.empty([side] * dimension)
    fill_field(tree, ticks.ravel(), side, neighbor_count, values.ravel())
    return Grid(neighbor_count, ticks, values)


def _sort_axes(clouds: Floats) -> tuple[Floats, Ints]:
    """Return the sorted coordinates along each axis, and their stable order, both as (r, d, n)."""
    rows = np.array(clouds.transpose(0, 2, 1), np.float64, order="C")
    orders = rows.argsort()  # Several times faster than a stable sort.
    row_starts = np.arange(0, rows.size, rows.shape[2]).reshape(*rows.shape[:2], 1)
    ascending = rows.take(orders + row_starts)
    is_distinct = ascending[..., 1:] != ascending[..., :-1]
    if not is_distinct.all():  # NumPy breaks ties differently on each CPU.
        orders[..., 1:] |= is_distinct.cumsum(axis=2) << 32
        orders.sort()
    return ascending, orders.astype(np.uint32)


@kernel
def _fill_fields(
    clouds: Floats,
    ascending: Floats,
    orders: Ints,
    is_right: Ints,
    buffer: Ints,
    neighbor_counts: Ints,
    sides: Ints,
    ticks: Floats,
    values: Floats,
    tree: KdTree,
) -> None:
    for cloud in range(len(clouds)):
        fill_tree(tree, clouds[cloud], orders[cloud], is_right, buffer)
        tick_start = value_start = 0
        for scale in range(len(sides)):
            side, node_count = sides[scale], 1
            grid_ticks = ticks[cloud, tick_start:]
            for axis in range(len(tree.axes)):
                fill_ticks(ascending[cloud, axis], grid_ticks[axis * side : (axis + 1) * side])
                tick_start, node_count = tick_start + side, node_count * side
            fill_field(tree, grid_ticks, side, neighbor_counts[scale], values[cloud, value_start:])
            value_start += node_count
