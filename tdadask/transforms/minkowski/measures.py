"""The fractions of a shape's boundary measure and volume between consecutive thresholds."""

import numpy as np

from tdadask.core.jit.decorators import inline, kernel, unsigned
from tdadask.core.typing import Floats, Ints
from tdadask.geometry.shapes.measures import Shape, pad_to_3d
from tdadask.geometry.shapes.mesh import Mesh
from tdadask.transforms.euler.histogram import LOWER, build_threshold_grids
from tdadask.transforms.grid import Grid
from tdadask.transforms.minkowski.mask import MaskMeasures
from tdadask.transforms.minkowski.mesh import MeshMeasures

_MAX_BLOCK_BINS = 2**14  # Directions times thresholds; at 64 bytes each they stay in the cache.
_MIN_BLOCK_DIRECTIONS = 8
_ROUNDING_ERROR = 1e-8  # Smaller fractions are set to 0.


def compute_slab_fractions(shape: Shape, grid: Grid) -> tuple[Floats, Floats]:
    """Return the (functional, direction, threshold) fractions of boundary and volume, and totals.

    Entry j covers the heights in (t[j - 1], t[j]], and entry 0 all heights up to t[0].
    """
    measures = MeshMeasures(shape) if isinstance(shape, Mesh) else MaskMeasures(shape)
    lower, upper = grid.get_ranges(shape)
    grids = build_threshold_grids(pad_to_3d(grid.vectors), lower, upper, grid.threshold_count)
    fractions = np.empty((2, len(grids), grid.threshold_count), np.float32)
    # If direction i + half and its thresholds are the negatives of those of i, its slabs are the
    # same in reverse order, unless a facet lies on a threshold.
    half = _find_mirror_offset(grids, upper)
    is_pending = np.ones(len(grids), bool)
    block_size = max(_MIN_BLOCK_DIRECTIONS, _MAX_BLOCK_BINS // grid.threshold_count)
    for first, last, offset in (0, half, half), (half, len(grids), 0):
        pending = first + np.flatnonzero(is_pending[first:last])
        for start in range(0, len(pending), block_size):
            rows = pending[start : start + block_size]
            increments, is_tied = measures.compute_increments(grids[rows], grid.threshold_count)
            _write_fractions(increments, measures.totals, rows, offset, fractions)
            is_pending[rows + offset] = is_tied
    return fractions, measures.totals


def _find_mirror_offset(grids: Floats, upper: Floats | float) -> int:
    """Return half the direction count if the second half mirrors the first; else 0."""
    half = len(grids) // 2
    mirrored = -grids[:, : LOWER + 1]
    mirrored[:, LOWER] = -upper
    swapped = np.concatenate([grids[half:], grids[:half]])[:, : LOWER + 1]
    return half if len(grids) == 2 * half and (swapped == mirrored).all() else 0


@kernel
def _write_fractions(
    increments: Floats, totals: Floats, rows: Ints, mirror_offset: int, fractions: Floats
) -> None:
    """Write the fractions of `rows`, and unless `mirror_offset` is 0, those of their mirrors."""
    threshold_count = fractions.shape[2]
    for functional in range(2):
        scale = 1 / totals[functional] if totals[functional] > 0 else 0.0
        for index in range(len(rows)):
            row, mirror = unsigned(rows[index]), unsigned(rows[index] + mirror_offset)
            remainder = 1.0 if scale else 0.0
            for threshold in range(threshold_count):
                fraction = increments[index, functional, threshold] * scale
                fractions[functional, row, threshold] = _drop_rounding_error(fraction)
                remainder -= fraction
            if mirror_offset:
                fractions[functional, mirror, 0] = _drop_rounding_error(remainder)
                for threshold in range(1, threshold_count):
                    value = fractions[functional, row, unsigned(threshold_count - threshold)]
                    fractions[functional, mirror, threshold] = value


@inline
def _drop_rounding_error(fraction: float) -> float:
    return fraction if fraction > _ROUNDING_ERROR else 0.0
