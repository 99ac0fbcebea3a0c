"""The critical points of height on a union of closed voxels.

Flip the axes so that height rises along each. What happens at a corner of the grid then depends
only on which of its eight voxels are set, and not on the direction: so the critical corners, and
their adjacency, are found once for each octant, and a direction only gives them their heights.

A corner with no edge below it is a minimum. An edge below it that lies in no square below it is a
saddle, unless the corner needs that edge to descend by. By Alexander duality the maxima are the
empty voxels that have a set voxel after them along every axis: the tops of dents and cavities.
Corners descend along edges, and empty voxels ascend through their faces, in one sweep each.
"""

from typing import NamedTuple

import numpy as np

from tdadask.core.jit.decorators import inline, kernel, step, unsigned
from tdadask.core.typing import Bools, Floats, Ints
from tdadask.geometry.shapes.mask import Mask
from tdadask.homology.barcodes import ROUNDING_TOLERANCE
from tdadask.homology.lower_star.morse import (
    Diagrams,
    MorseGraph,
    compute_heights,
    compute_morse_diagrams,
)
from tdadask.homology.pairing.pairs import OUTSIDE

_NONE = 3  # in place of an axis


def _derive_corner_rules(code: int) -> tuple[int, int, int, int]:
    """Derive the rules of a corner whose voxel (i, j, k) is bit 4 i + 2 j + k of `code`.

    Return the axis along which it descends, the axis along which its lowest voxel ascends, and
    two axes along which it has saddles.
    """
    voxels = (code >> np.arange(8) & 1).reshape(2, 2, 2)
    below = [axis for axis in range(3) if voxels.take(0, axis).any()]
    # The squares at an edge lie between the voxels that are low on one other axis as well.
    free_edges = [axis for axis in below if voxels.take(0, axis).ravel().tolist() == [0, 0, 0, 1]]
    descent = [*(axis for axis in below if axis not in free_edges), *free_edges, _NONE][0]
    saddles = [*(axis for axis in free_edges if axis != descent), _NONE, _NONE]
    ascent = [*(axis for axis in range(3) if not code >> (4 >> axis) & 1), _NONE][0]
    return descent, ascent, saddles[0], saddles[1]


_RULES = np.array([_derive_corner_rules(code) for code in range(256)], np.uint8)
_DESCENT, _ASCENT, _SADDLES = 0, 1, 2  # its columns


class _CriticalCorners(NamedTuple):
    """A `MorseGraph` with the grid position of each corner in place of its height."""

    minima: Floats
    saddles: Floats
    maxima: Floats
    ends: Ints
    sides: Ints


def compute_mask_diagrams(mask: Mask, directions: Floats) -> list[Diagrams]:
    if not mask.array.any():
        return [(np.empty((0, 2)),) * 3] * len(directions)
    voxels, first = _crop_to_foreground(mask.array)
    linear = mask.affine[:-1, :-1]
    tolerance = ROUNDING_TOLERANCE * (np.abs(linear) @ voxels.shape).max()
    slopes = directions @ linear
    lowest_corner = first - 0.5 + (slopes < 0) * voxels.shape
    bases = (slopes * lowest_corner).sum(axis=1) + directions @ mask.affine[:-1, -1]
    if mask.dimension == 2:  # A slab of thickness 1 has the same diagrams.
        voxels, slopes = voxels[:, None], np.insert(slopes, 1, 0, axis=1)

    results: dict[int, Diagrams] = {}
    for is_descending in np.unique(slopes < 0, axis=0):
        indices = np.flatnonzero(((slopes < 0) == is_descending).all(axis=1))
        flipped = np.flip(voxels, tuple(np.flatnonzero(is_descending)))
        critical = _find_critical_corners(_compute_corner_codes(flipped))
        diagrams = _compute_diagrams(critical, np.abs(slopes[indices]), bases[indices], tolerance)
        results.update(zip(indices, diagrams, strict=True))
    return [results[i] for i in range(len(directions))]


def _crop_to_foreground(array: Bools) -> tuple[Bools, Ints]:
    """Return the bounding box of the set voxels, and the index at which it starts."""
    first = []
    for axis in range(array.ndim):
        used = np.flatnonzero(array.any(axis=tuple(set(range(array.ndim)) - {axis})))
        array = array[(slice(None),) * axis + (slice(used[0], used[-1] + 1),)]
        first.append(used[0])
    return array, np.array(first)


def _compute_corner_codes(voxels: Bools) -> Ints:
    codes = np.pad(voxels, 1).view(np.uint8)
    codes = codes[:, :, :-1] + 2 * codes[:, :, 1:]
    codes = codes[:, :-1] + 4 * codes[:, 1:]
    return np.ascontiguousarray(codes[:-1] + 16 * codes[1:])


@kernel
def _compute_diagrams(
    critical: _CriticalCorners, slopes: Floats, bases: Floats, tolerance: float
) -> list[Diagrams]:
    results = []
    for i in range(len(slopes)):
        minima = compute_heights(critical.minima, slopes[i])
        saddles = compute_heights(critical.saddles, slopes[i])
        maxima = compute_heights(critical.maxima, slopes[i])
        maxima[OUTSIDE] = np.inf
        graph = MorseGraph(minima, saddles, maxima, critical.ends, critical.sides)
        diagrams = compute_morse_diagrams(graph, tolerance)
        for bars in diagrams:
            for bar in range(len(bars)):
                bars[bar, 0] += bases[i]
                bars[bar, 1] += bases[i]
        results.append(diagrams)
    return results


@kernel
def _find_critical_corners(codes: Ints) -> _CriticalCorners:
    n_minima, n_saddles, n_maxima = _count_critical_corners(codes.reshape(codes.size))
    critical = _CriticalCorners(
        np.empty((n_minima, 3)),
        np.empty((n_saddles, 3)),
        np.empty((n_maxima, 3)),
        np.empty((n_saddles, 2), np.uint32),
        np.empty((n_saddles, 2), np.uint32),
    )
    # A sweep needs only the labels of this layer and the last, with a margin for the outside.
    labels = np.empty((2, codes.shape[1] + 1, codes.shape[2] + 1), np.uint32)
    _label_descending(codes, labels, critical)
    _label_ascending(codes, labels, critical)
    return critical


@inline
def _is_minimum(code: int) -> bool:
    return code == 0b10000000


@inline
def _is_maximum(code: int) -> bool:
    return code & 0b10111 == 0b10110


@step
def _count_critical_corners(codes: Ints) -> tuple[int, int, int]:
    n_minima, n_saddles, n_maxima = 0, 0, OUTSIDE + 1
    for code in codes:
        n_minima += _is_minimum(code)
        n_saddles += (_RULES[code, _SADDLES] != _NONE) + (_RULES[code, _SADDLES + 1] != _NONE)
        n_maxima += _is_maximum(code)
    return n_minima, n_saddles, n_maxima


@inline
def _get_neighbour_label(labels: Ints, i: int, j: int, k: int, axis: int, sign: int) -> int:
    """Return the label one step along an axis."""
    i, j, k = i + sign * (axis == 0), j + sign * (axis == 1), k + sign * (axis == 2)
    return labels[i & 1, unsigned(j), unsigned(k)]


@inline
def _set_position(positions: Floats, row: int, i: int, j: int, k: int) -> None:
    positions[row, 0], positions[row, 1], positions[row, 2] = i, j, k


@step
def _label_descending(codes: Ints, labels: Ints, critical: _CriticalCorners) -> None:
    """Label each corner with the minimum below it; list the minima, and the saddles' ends."""
    minimum = saddle = 0
    for i in range(codes.shape[0]):
        for j in range(codes.shape[1]):
            for k in range(codes.shape[2]):
                code = codes[i, j, k]
                label = labels[i & 1, j, k] = _get_neighbour_label(
                    labels, i, j, k, _RULES[code, _DESCENT], -1
                )
                if _is_minimum(code):
                    labels[i & 1, j, k] = minimum
                    _set_position(critical.minima, minimum, i, j, k)
                    minimum += 1
                for column in range(_SADDLES, _SADDLES + 2):
                    axis = _RULES[code, column]
                    if axis == _NONE:
                        break
                    _set_position(critical.saddles, saddle, i, j, k)
                    critical.ends[saddle, 0] = label
                    critical.ends[saddle, 1] = _get_neighbour_label(labels, i, j, k, axis, -1)
                    saddle += 1


@step
def _label_ascending(codes: Ints, labels: Ints, critical: _CriticalCorners) -> None:
    """Label each corner's lowest voxel, if empty, with the maximum above it; list those too."""
    labels[:] = OUTSIDE
    _set_position(critical.maxima, OUTSIDE, 0, 0, 0)
    maximum, saddle = OUTSIDE + 1, len(critical.saddles)
    for i in range(codes.shape[0] - 1, -1, -1):
        for j in range(codes.shape[1] - 1, -1, -1):
            for k in range(codes.shape[2] - 1, -1, -1):
                code = codes[i, j, k]
                labels[i & 1, j, k] = _get_neighbour_label(
                    labels, i, j, k, _RULES[code, _ASCENT], 1
                )
                if _is_maximum(code):
                    labels[i & 1, j, k] = maximum
                    _set_position(critical.maxima, maximum, i, j, k)
                    maximum += 1
                if _RULES[code, _SADDLES] == _NONE:
                    continue
                for column in range(_SADDLES + 1, _SADDLES - 1, -1):
                    axis = _RULES[code, column]
                    if axis != _NONE:
                        saddle -= 1
                        critical.sides[saddle, 0] = _get_neighbour_label(
                            labels, i, j, k, (axis + 1) % 3, 1
                        )
                        critical.sides[saddle, 1] = _get_neighbour_label(
                            labels, i, j, k, (axis + 2) % 3, 1
                        )
