"""A left-packed k-d tree, in which every subtree but the last of its height is full.

Vertices are numbered as in a binary heap: the root is 1, and the children of v are 2v and 2v + 1.
A subtree of height h therefore owns LEAF_SIZE * 2^h consecutive points.
"""

from typing import NamedTuple

import numpy as np

from tdadask.core.jit.decorators import step, unsigned
from tdadask.core.typing import Floats, Ints

LEAF_SIZE = 8  # A multiple of the width of the vectors that read the coordinates.


class KdTree(NamedTuple):
    """The points in tree order, and the bounding box of each subtree."""

    coordinates: Floats  # (d, padded point count); the padding is infinite
    boxes: Floats  # (vertex, d, 2) lower and upper bounds; infinite for an empty subtree
    split_axes: Ints  # (vertex,) the axis along which the two children are separated
    point_count: int
    axes: tuple[int, ...]  # (0, 1) or (0, 1, 2); its length is known at compile time


def allocate_tree(point_count: int, dimension: int) -> KdTree:
    """Return an empty tree, which `fill_tree` can fill with any number of clouds in turn."""
    leaf_count = 1 << ((point_count - 1) // LEAF_SIZE).bit_length()
    return KdTree(
        np.full((dimension, leaf_count * LEAF_SIZE), np.inf),
        np.full((2 * leaf_count, dimension, 2), np.inf),
        np.zeros(2 * leaf_count, np.uint8),
        point_count,
        tuple(range(dimension)),
    )


@step
def fill_tree(tree: KdTree, points: Floats, orders: Ints, is_right: Ints, buffer: Ints) -> None:
    """Store the (n, d) `points`. `orders` sorts them along each axis, and is overwritten.

    Stable partitions keep each subtree sorted along every axis, so that its box and its median
    are read off, and the worst case is O(n log n). The last two arrays are scratch space of size n.
    """
    point_count, capacity = tree.point_count, tree.coordinates.shape[1]
    size = capacity
    while size >= LEAF_SIZE:
        for start in range(0, point_count, size):
            vertex, stop = (capacity + start) // size, min(start + size, point_count)
            split_axis, max_width = 0, -1.0
            for axis in range(len(tree.axes)):
                low, high = points[orders[axis, start], axis], points[orders[axis, stop - 1], axis]
                tree.boxes[vertex, axis, 0], tree.boxes[vertex, axis, 1] = low, high
                if high - low > max_width:
                    split_axis, max_width = axis, high - low
            tree.split_axes[vertex] = split_axis
            if size > LEAF_SIZE and start + size // 2 < stop:
                _split_range(orders, split_axis, start, start + size // 2, stop, is_right, buffer)
        size //= 2
    for axis in range(len(tree.axes)):
        for index in range(point_count):
            tree.coordinates[axis, index] = points[orders[0, index], axis]


@step
def _split_range(
    orders: Ints, split_axis: int, start: int, middle: int, stop: int, is_right: Ints, buffer: Ints
) -> None:
    """Partition the range in every order as `middle` partitions it in that of `split_axis`."""
    for index in range(start, stop):
        is_right[orders[split_axis, unsigned(index)]] = index >= middle
    for axis in range(len(orders)):
        if axis == split_axis:
            continue
        left_stop, right_count = start, 0
        for index in range(start, stop):
            point = orders[axis, unsigned(index)]
            orders[axis, unsigned(left_stop)] = buffer[unsigned(right_count)] = point
            right_count += is_right[point]
            left_stop += 1 - is_right[point]
        for index in range(right_count):
            orders[axis, unsigned(middle + index)] = buffer[unsigned(index)]
