"""The exact mean squared distance from each node of a product grid to its k nearest points.

A tile of 16 adjacent nodes, one in each vector lane, traverses the k-d tree together, and keeps
its smallest distances sorted with a branch-free insertion. For k up to 16 these are the
distances to points. For larger k they are distances to the farthest corners of subtrees, whose
sizes add up to k; that bounds the k-th distance, and each node then selects among the subtrees
within its bound.

A tile has 4 rows along the first axis, and 4 columns over the other axes. Squared offsets are
therefore computed in 4 lanes, and then added as an outer sum.
"""

import numpy as np

from tdadask.core.jit.decorators import inline, kernel, step, unsigned
from tdadask.core.jit.float_vectors import (
    WIDTH,
    FloatVector,
    add_outer,
    broadcast_lanes,
    define_broadcast,
    define_load,
    find_greater_lanes,
    load_lanes,
    maximum,
    minimum,
    store_lanes,
)
from tdadask.core.typing import Floats, Ints
from tdadask.homology.dtm.kdtree import LEAF_SIZE, KdTree
from tdadask.homology.dtm.selection import sum_smallest

_TILE_SIDE = 4
_LANE_COUNT = _TILE_SIDE**2
_MAX_DEPTH = 64
_MAX_DIRECT_COUNT = 16
_MAX_BLOCKS_PER_BOUND = 8
_OFF_GRID = -(1 << 48)

_broadcast, _load_row = define_broadcast(_LANE_COUNT), define_load(_LANE_COUNT)
_broadcast_side, _load_side = define_broadcast(_TILE_SIDE), define_load(_TILE_SIDE)


@kernel
def fill_field(tree: KdTree, ticks: Floats, side: int, neighbor_count: int, field: Floats) -> None:
    """Write the values at the nodes of a product grid into the flat array `field`.

    `ticks` holds `side` coordinates for each axis in turn. `neighbor_count` must be a power of two,
    and at most the number of points.
    """
    dimension = len(tree.axes)
    block_size = max(LEAF_SIZE, neighbor_count // _MAX_BLOCKS_PER_BOUND)
    is_direct = neighbor_count <= _MAX_DIRECT_COUNT
    rank_count = neighbor_count if is_direct else neighbor_count // block_size
    smallest, sums = np.empty((rank_count, _LANE_COUNT)), np.empty(_LANE_COUNT)
    tile, nodes = np.empty((dimension, _TILE_SIDE)), np.empty(_LANE_COUNT, np.int64)
    stack = np.empty(_MAX_DEPTH, np.int64)
    max_blocks = LEAF_SIZE if is_direct else tree.point_count // block_size + 1
    block_starts = np.empty(max_blocks, np.int64)
    block_distances = np.empty((max_blocks, _LANE_COUNT))
    starts = np.empty(max_blocks + 1, np.int64)
    candidates = np.empty(max_blocks * block_size)
    tile_count = 1
    for axis in range(dimension):
        tile_count *= -(-side >> _get_tile_bits(dimension, axis))
    for tile_index in range(tile_count):
        _load_tile(tree, ticks, side, tile_index, tile, nodes)
        block_count = _traverse_tree(
            tree, tile, is_direct, block_size, smallest, stack, block_starts, block_distances
        )
        total = _broadcast(0.0)
        for rank in range(rank_count):
            total = total + _load_row(smallest, rank)
        store_lanes(sums, 0, total)
        for lane in range(_LANE_COUNT):
            if nodes[lane] < 0:
                continue
            if not is_direct:
                bound, start_count = smallest[-1, lane], unsigned(0)
                for block in range(block_count):
                    starts[start_count] = block_starts[block]
                    start_count = unsigned(start_count + (block_distances[block, lane] <= bound))
                size = _compute_distances(
                    tree, tile, lane, starts, start_count, block_size, candidates
                )
                sums[lane] = sum_smallest(candidates, size, neighbor_count, bound)
            field[np.uint64(nodes[lane])] = sums[lane] * (1 / neighbor_count)


@inline
def _get_tile_bits(dimension: int, axis: int) -> int:
    """Return the base-2 logarithm of a tile's side: tiles are 4 x 4, or 4 x 2 x 2."""
    return 2 if dimension == 2 or axis == 0 else 1


@inline
def _load_tile(
    tree: KdTree, ticks: Floats, side: int, tile_index: int, tile: Floats, nodes: Ints
) -> None:
    """Write a tile's coordinates, and each lane's flat node index, negative if off the grid."""
    stride, shift = 1, 0
    for lane in range(_LANE_COUNT):
        nodes[lane] = 0
    for axis in range(len(tree.axes) - 1, -1, -1):
        bits = _get_tile_bits(len(tree.axes), axis)
        position_count, mask = -(-side >> bits), (1 << bits) - 1
        start, tile_index = tile_index % position_count << bits, tile_index // position_count
        for lane in range(_TILE_SIDE):
            index = start + (lane >> (shift & 1) & mask)
            tile[axis, lane] = ticks[unsigned(axis * side + min(index, side - 1))]
        for lane in range(_LANE_COUNT):
            index = start + (lane >> shift & mask)
            nodes[lane] += index * stride if index < side else _OFF_GRID
        shift, stride = shift + bits, stride * side


@step
def _traverse_tree(
    tree: KdTree,
    tile: Floats,
    is_direct: bool,
    block_size: int,
    smallest: Floats,
    stack: Ints,
    block_starts: Ints,
    block_distances: Floats,
) -> int:
    """Fill `smallest`, and list and count the blocks (subtrees of `block_size`) within range.

    If `is_direct`, no block is listed, and `block_distances` is scratch space for one leaf.
    """
    for rank in range(len(smallest)):
        store_lanes(smallest, rank, _broadcast(np.inf))
    first_block = len(tree.boxes) // 2 * LEAF_SIZE // block_size
    stack[0], depth, block_count = 1, 1, 0
    while depth:
        depth -= 1
        vertex, bound = stack[unsigned(depth)], _load_row(smallest, len(smallest) - 1)
        near = _measure_nearest(tree, tile, vertex)
        if not find_greater_lanes(bound, near):
            continue
        if vertex < first_block:
            nearer = _find_nearer_child(tree, tile, vertex)
            stack[unsigned(depth)], stack[unsigned(depth + 1)] = nearer ^ 1, nearer
            depth += 2
            continue
        start = (vertex - first_block) * block_size
        if is_direct:
            # Points that no lane would keep are dropped without a branch.
            count = 0
            for point in range(start, start + LEAF_SIZE):
                distances = _measure_point(tree, tile, point)
                store_lanes(block_distances, count, distances)
                count += find_greater_lanes(bound, distances) != 0
            for index in range(count):
                _insert_sorted(smallest, _load_row(block_distances, index))
        else:
            block_starts[block_count] = start
            store_lanes(block_distances, block_count, near)
            block_count += 1
            if start + block_size <= tree.point_count:
                _insert_sorted(smallest, _measure_farthest(tree, tile, vertex))
    return block_count


@inline
def _find_nearer_child(tree: KdTree, tile: Floats, vertex: int) -> int:
    """Return the child of `vertex` on the same side of its split as the centre of the tile."""
    axis, left = tree.split_axes[unsigned(vertex)], 2 * vertex
    split = tree.boxes[unsigned(left), axis, 1] + tree.boxes[unsigned(left + 1), axis, 0]
    return left + (tile[axis, 0] + tile[axis, _TILE_SIDE - 1] > split)


@inline
def _insert_sorted(smallest: Floats, distances: FloatVector) -> None:
    for rank in range(len(smallest)):
        previous = _load_row(smallest, rank)
        store_lanes(smallest, rank, minimum(previous, distances))
        distances = maximum(previous, distances)


@inline
def _measure_point(tree: KdTree, tile: Floats, point: int) -> FloatVector:
    """Return each lane's squared distance to a point."""
    rows = columns = _broadcast_side(-0.0)
    for axis in range(len(tree.axes) - 1, -1, -1):
        offset = _load_side(tile, axis) - tree.coordinates[axis, np.uint64(point)]
        rows, columns = offset * offset, columns + rows
    return add_outer(rows, columns)


@inline
def _measure_nearest(tree: KdTree, tile: Floats, vertex: int) -> FloatVector:
    """Return each lane's squared distance to the box of a subtree."""
    rows = columns = _broadcast_side(-0.0)
    for axis in range(len(tree.axes) - 1, -1, -1):
        nodes, box = _load_side(tile, axis), np.uint64(vertex)
        low, high = tree.boxes[box, axis, 0], tree.boxes[box, axis, 1]
        offset = nodes - minimum(maximum(nodes, low), high)
        rows, columns = offset * offset, columns + rows
    return add_outer(rows, columns)


@inline
def _measure_farthest(tree: KdTree, tile: Floats, vertex: int) -> FloatVector:
    """Return each lane's squared distance to the farthest corner of the box of a subtree."""
    rows = columns = _broadcast_side(-0.0)
    for axis in range(len(tree.axes) - 1, -1, -1):
        nodes, box = _load_side(tile, axis), np.uint64(vertex)
        low, high = tree.boxes[box, axis, 0], tree.boxes[box, axis, 1]
        offset = maximum(nodes - low, high - nodes)
        rows, columns = offset * offset, columns + rows
    return add_outer(rows, columns)


@inline
def _compute_distances(
    tree: KdTree,
    tile: Floats,
    lane: int,
    starts: Ints,
    start_count: int,
    block_size: int,
    candidates: Floats,
) -> int:
    """Write one lane's squared distances to the points of some blocks. Count their vectors."""
    size, axis_stride = 0, tree.coordinates.shape[1] // WIDTH
    for block in range(start_count):
        first = starts[block] // WIDTH
        for index in range(first, first + block_size // WIDTH):
            total = broadcast_lanes(-0.0)
            for axis in range(len(tree.axes) - 1, -1, -1):  # Rounding as in the bounds.
                node = tile[axis, unsigned(lane & 3 if axis else lane >> 2)]
                offset = node - load_lanes(tree.coordinates, axis * axis_stride + index)
                total = total + offset * offset
            store_lanes(candidates, size, total)
            size += 1
    return size
