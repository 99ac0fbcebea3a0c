"""A lower bound of the saddle of a void, from a path along a ridge of the exact DTM.

The DTM has a sharp ridge along an empty channel. If that is oblique, a grid's nodes lie alternately
on and beside it, so the grid has a row of peaks with saddles that are too low. A path follows the
ridge from such a peak to a higher node, or out of the grid. The minimum on any such path bounds the
saddle, so a poor path only leaves the bar too long. All values are squared distances.
"""

import math
import sys
from itertools import product

import numpy as np

from tdadask.core.typing import Floats
from tdadask.homology.dtm.fields import Grid, compute_grid
from tdadask.homology.dtm.kdtree import KdTree

_MAX_STEP_COUNT = 64
# Steps are fractions of the DTM. Between two samples, its square dips by at most 1/64.
_FORWARD_STEP, _FIRST_ASCENT_STEP, _SAMPLE_STEP = 0.5, 0.25, 0.25


class RidgeSearch:
    """The search for a path from the node `peak` to an elder void, which stays above a level."""

    def __init__(self, tree: KdTree, grid: Grid, peak: tuple[int, ...]) -> None:
        self._tree, self._grid, self._identity = tree, grid, np.eye(len(peak))
        self._peak, self._death = self._get_position(peak), float(grid.values[peak])

    def bound_saddle(self, min_level: float) -> float:
        """Return the lowest value on the best path, or `min_level` if no path stays above it."""
        start, value = self._ascend(self._peak, self._identity / 2)
        offsets = np.array([row for row in product((-1, 0, 1), repeat=len(start)) if any(row)])
        directions = offsets / np.linalg.norm(offsets, axis=1, keepdims=True)
        step = _FORWARD_STEP * math.sqrt(value)
        best = directions[np.argmax([self._evaluate(point) for point in start + step * directions])]
        for direction in best, -best:
            min_level = self._follow_ridge(start, direction, min_level)
        return min_level

    def _follow_ridge(self, point: Floats, direction: Floats, min_level: float) -> float:
        """Step forward and ascend sideways, in turn. Return the path's level, or `min_level`."""
        ticks, level, value = self._grid.ticks, self._death, self._evaluate(point)
        for _ in range(_MAX_STEP_COUNT):
            previous, normals = point, self._identity - np.outer(direction, direction)
            point, value = self._ascend(
                point + _FORWARD_STEP * math.sqrt(value) * direction, normals
            )
            level = min(level, self._minimize_segment(previous, point, min_level))
            if level <= min_level or (point == previous).all():
                break
            if (point < ticks[:, 0]).any() or (point > ticks[:, -1]).any():
                return level
            node = tuple(np.abs(ticks - point[:, None]).argmin(axis=1).tolist())
            is_elder = self._grid.values[node] > self._death
            if is_elder and self._minimize_segment(point, self._get_position(node), level) > level:
                return level
            direction = (point - previous) / math.dist(point, previous)
        return min_level

    def _ascend(self, point: Floats, directions: Floats) -> tuple[Floats, float]:
        """Return a higher point and its value, by a pattern search along `directions`."""
        value = self._evaluate(point)
        steps = _FIRST_ASCENT_STEP * math.sqrt(value) * np.concatenate([directions, -directions])
        # The last step is proportional to 1 / sqrt(k), like the noise.
        for _ in range(2 + self._grid.neighbor_count.bit_length() // 2):
            for candidate in point + steps:
                if (candidate_value := self._evaluate(candidate)) > value:
                    point, value = candidate, candidate_value
            steps /= 2
        return point, value

    def _minimize_segment(self, start: Floats, stop: Floats, min_level: float) -> float:
        """Return the minimum on a segment, or the first value that is at most `min_level`."""
        length, fraction, level = math.dist(start, stop), 0.0, self._evaluate(stop)
        while length and fraction < 1 and level > min_level:
            value = self._evaluate(start + fraction * (stop - start))
            level = min(level, value)
            fraction += max(_SAMPLE_STEP * math.sqrt(value) / length, sys.float_info.epsilon)
        return level

    def _evaluate(self, point: Floats) -> float:
        grid = compute_grid(self._tree, point[:, None], self._grid.neighbor_count)
        return float(grid.values.item())

    def _get_position(self, node: tuple[int, ...]) -> Floats:
        return self._grid.ticks[range(len(node)), node]
