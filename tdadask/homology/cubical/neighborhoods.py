"""The critical pixels of planar grids, classified by the set of their higher neighbors.

Bit i of a mask is set if neighbor i is higher, counting clockwise from the east. The exterior is
higher than any pixel, and of two equal pixels the one with the greater index is the higher.

An arc is a maximal run of higher neighbors that includes a side. An extremum has no arc. A saddle
has k > 1 arcs, and k - 1 critical edges. Each such edge joins the lower neighbors on either side
of an arc in degree 0, and joins that arc to the first one in degree 1.
"""

from typing import NamedTuple

import numpy as np

from tdadask.core.jit.decorators import inline, kernel, step
from tdadask.core.typing import Floats, Ints

SIDES = 0b01010101
MAX_EDGES_PER_PIXEL = 3

_ROW_STEPS = np.array([0, 1, 1, 1, 0, -1, -1, -1])
_COLUMN_STEPS = np.array([1, 1, 0, -1, -1, -1, 0, 1])
_EAST, _SOUTH, _WEST, _NORTH = 0b10000011, 0b00001110, 0b00111000, 0b11100000


class CriticalPixels(NamedTuple):
    masks: Ints  # (row, pixel) uint8, for all pixels
    pixels: Ints  # Flat indices into each grid, ordered by row and then by grid.
    counts: Ints  # (row, grid)


def _list_arcs(mask: int) -> list[tuple[int, int, int]]:
    """Return for each arc the lower neighbor before it, one of its sides, and the one after it."""
    lower = [i for i in range(8) if not mask >> i & 1]
    arcs = []
    for before, after in zip(lower, lower[1:] + [i + 8 for i in lower[:1]], strict=True):
        if (side := before + 2 - before % 2) < after:
            arcs.append((before, side % 8, after % 8))
    return arcs


def _create_tables() -> tuple[Ints, Ints]:
    """Return the arc count of each mask, and directions as (degree, 4 * mask + edge, end)."""
    arc_counts, edge_ends = np.empty(256, np.uint8), np.zeros((2, 4 * 256, 2), np.uint8)
    for mask in range(256):
        arcs = _list_arcs(mask)
        arc_counts[mask] = len(arcs)
        for edge, (before, side, after) in enumerate(arcs[1:]):
            edge_ends[:, 4 * mask + edge] = (before, after), (side, arcs[0][1])
    return arc_counts, edge_ends


ARC_COUNTS, EDGE_ENDS = _create_tables()


@inline
def get_offset(direction: int, width: int) -> int:
    """Return the index of a pixel's neighbor minus that of the pixel."""
    return _ROW_STEPS[direction] * width + _COLUMN_STEPS[direction]


def find_critical_pixels(grids: Floats, shapes: Ints) -> CriticalPixels:
    """Classify the grids of (g, 2) `shapes` that are concatenated in each row of `grids`."""
    result = CriticalPixels(
        np.zeros(grids.shape, np.uint8),
        np.empty(grids.size, np.uint32),
        np.empty((len(grids), len(shapes)), np.int64),
    )
    _classify_grids(grids, shapes, np.empty(grids.shape[1], np.uint8), *result)
    return result


@kernel
def _classify_grids(
    grids: Floats, shapes: Ints, scratch: Ints, all_masks: Ints, pixels: Ints, counts: Ints
) -> None:
    count = 0
    for row in range(len(grids)):
        stop = 0
        for grid in range(len(shapes)):
            width, first = shapes[grid, 1], count
            start, stop = stop, stop + shapes[grid, 0] * width
            masks = all_masks[row, start:stop]
            _compare_neighbors(grids[row, start:stop], width, scratch, masks)
            for pixel in range(len(masks)):
                pixels[np.uint64(count)] = pixel
                count += ARC_COUNTS[masks[pixel]] != 1
            counts[row, grid] = count - first


@step
def _compare_neighbors(values: Floats, width: int, is_rising: Ints, masks: Ints) -> None:
    """Fill the zeroed `masks`. A comparison that wraps around the grid is overruled at the end."""
    size = len(values)
    for direction in range(4):
        offset = get_offset(direction, width)
        for pixel in range(size - offset):
            is_rising[pixel] = values[np.uint64(pixel + offset)] >= values[pixel]
        for pixel in range(size - offset):
            masks[pixel] |= 1 << direction if is_rising[pixel] else 0
        for pixel in range(size - offset):
            masks[np.uint64(pixel + offset)] |= 0 if is_rising[pixel] else 16 << direction
    for column in range(width):
        masks[column] |= _NORTH
        masks[size - 1 - column] |= _SOUTH
    for pixel in range(0, size, width):
        masks[pixel] |= _WEST
        masks[pixel + width - 1] |= _EAST
