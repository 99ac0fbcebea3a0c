"""The corners of a block of cells, copied into columns so that loops over cells are vectorised.

A buffer is flat and its columns have a constant length, from which LLVM infers that they do not
overlap.
"""

import numpy as np

from tdadask.core.jit.decorators import inline, unsigned
from tdadask.core.jit.hints import assume_width, prefetch_corners
from tdadask.core.typing import Floats, Ints
from tdadask.geometry.predicates.spatial import Vector, load_vector

BLOCK_SIZE = 136  # Not a power of two, so the columns map to different cache sets.


@inline
def gather_corners(points: Floats, cells: Ints, start: int, width: int, buffer: Floats) -> int:
    """Copy the `width` corners of the cells from `start` on; return the number of cells."""
    assume_width(points, 3)
    assume_width(cells, width)
    count = min(BLOCK_SIZE, len(cells) - start)
    for row in range(count):
        if width == 3:
            prefetch_corners(points, cells, start + row)
        for corner in range(width):
            point = load_vector(points, unsigned(cells[unsigned(start + row), corner]))
            store_columns(buffer, corner, row, point)
    return count


@inline
def load_columns(buffer: np.ndarray, group: int, row: int) -> Vector:
    """Return a row of the three columns of a `group`, such as the position of a corner."""
    index = 3 * BLOCK_SIZE * group + row
    return buffer[index], buffer[index + BLOCK_SIZE], buffer[index + 2 * BLOCK_SIZE]


@inline
def store_columns(buffer: np.ndarray, group: int, row: int, values: Vector) -> None:
    """Set a row of the three columns of a `group`."""
    index = 3 * BLOCK_SIZE * group + row
    buffer[index], buffer[index + BLOCK_SIZE], buffer[index + 2 * BLOCK_SIZE] = values
