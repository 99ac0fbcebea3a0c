"""Sums of truncated powers, sampled at the thresholds.

The boundary measure and the volume below a height t are splines: sums of w * (t - h) ** p over the
knots with h <= t. Heights are in threshold steps, so threshold j lies at j. A knot is added to the
bin of the next threshold, as its moments w * (j - h) ** p for p = 0 to 3, and one sweep over the
bins then evaluates the spline.
"""

import numpy as np

from tdadask.core.jit.decorators import inline, kernel
from tdadask.core.jit.float_vectors import (
    WIDTH,
    FloatVector,
    broadcast_lanes,
    ceil_lanes,
    load_lanes,
    maximum,
    minimum,
    scatter_products,
)
from tdadask.core.typing import Floats, Ints

BOUNDARY, VOLUME = 0, 1
MOMENT_COUNT = 4
HEIGHT, BOUNDARY_WEIGHT, VOLUME_WEIGHT, FIELD_COUNT = 0, 1, 2, 3  # The fields of a knot.
# A facet that is level to within this many steps of a threshold counts as lying on it.
TIE_TOLERANCE = 1e-9


def create_bins(row_count: int, threshold_count: int) -> Floats:
    """Return zeroed (row, threshold, functional, moment) bins, aligned to cache lines.

    The rows are padded to a multiple of `WIDTH`. An extra bin takes the knots above the grid.
    """
    shape = (-(-row_count // WIDTH) * WIDTH, threshold_count + 1, 2, MOMENT_COUNT)
    size = shape[0] * shape[1] * WIDTH
    buffer = np.zeros(size + WIDTH)
    start = -buffer.ctypes.data % 64 // buffer.itemsize
    return buffer[start : start + size].reshape(shape)


def pack_lanes(table: Floats) -> Floats:
    """Convert a (row, column) table to (batch, column, lane), padded with its last row."""
    rows = np.minimum(np.arange(-(-len(table) // WIDTH) * WIDTH), len(table) - 1)
    return np.ascontiguousarray(table[rows].reshape(-1, WIDTH, table.shape[1]).transpose(0, 2, 1))


@inline
def add_knots(bins: Floats, row_starts: FloatVector, knots: Floats, start: int) -> None:
    """Add one knot to each of eight rows, whose first bins have the indices `row_starts`.

    From the group `start` on, `knots` has their heights, boundary weights and volume weights.
    """
    heights = load_lanes(knots, start + HEIGHT)
    overflow = float(bins.shape[1] - 1)
    indices = minimum(maximum(ceil_lanes(heights - TIE_TOLERANCE), 0.0), overflow)
    offsets = indices - heights
    squares = offsets * offsets
    powers = broadcast_lanes(1.0), offsets, squares, squares * offsets
    scatter_products(bins, row_starts + indices, powers, knots, start + BOUNDARY_WEIGHT)


@kernel
def evaluate_increments(bins: Floats, degrees: Ints) -> Floats:
    """Return the (row, functional, threshold) increase of each spline since the last threshold.

    `degrees` is (row, functional). A spline is constant after its last knot, where the sweep stops
    so that rounding errors do not accumulate.
    """
    threshold_count = bins.shape[1] - 1
    increments = np.zeros((len(degrees), 2, threshold_count))
    for row in range(len(degrees)):
        for functional in range(2):
            last = threshold_count
            while last > 0 and _is_empty(bins, row, last, functional):
                last -= 1
            degree = degrees[row, functional]
            m0 = m1 = m2 = m3 = previous = 0.0
            for index in range(min(last + 1, threshold_count)):
                # The binomial theorem moves the moments one step up.
                m3 += 3 * (m2 + m1) + m0 + bins[row, index, functional, 3]
                m2 += 2 * m1 + m0 + bins[row, index, functional, 2]
                m1 += m0 + bins[row, index, functional, 1]
                m0 += bins[row, index, functional, 0]
                value = m3 if degree == 3 else m2 if degree == 2 else m1 if degree == 1 else m0
                increments[row, functional, index] = value - previous
                previous = value
    return increments


@inline
def _is_empty(bins: Floats, row: int, index: int, functional: int) -> bool:
    is_empty = True
    for moment in range(MOMENT_COUNT):
        is_empty &= bins[row, index, functional, moment] == 0
    return is_empty
