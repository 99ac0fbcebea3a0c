"""The bars of one cloud at all scales, with their locations, and their correction along ridges."""

import math
from collections.abc import Sequence
from functools import cached_property

import numpy as np

from tdadask.core.typing import Floats, Ints
from tdadask.geometry.windows.base import Window
from tdadask.homology.barcodes import Barcodes, BarSelector, select_longest_bar
from tdadask.homology.dtm.fields import list_neighbor_counts
from tdadask.homology.dtm.persistence import (
    MIN_POINT_COUNT,
    compute_scale_weights,
    iterate_masked_fields,
    pair_fields,
)
from tdadask.homology.dtm.ridges import RidgeSearch

# A bar is shortened only by at least this length, or by half. Null draws have smaller errors too.
_MIN_CORRECTION = 1.0


def compute_corrected_barcodes(
    clouds: Floats, degrees: Sequence[int], window: Window | None
) -> list[Barcodes]:
    """Return the bars of all scales in each of `degrees`, with the longest voids corrected."""

    def compute_diagram(points: Floats, degree: int) -> Floats:
        diagram = CloudDiagram(points, degree, window)
        diagram.correct_bars(select_longest_bar)
        return diagram.bars[diagram.bars[:, 0] < diagram.bars[:, 1]]

    if clouds.shape[1] < MIN_POINT_COUNT:
        return [Barcodes.create_empty(len(clouds))] * len(degrees)
    return [
        Barcodes.join([compute_diagram(points, degree) for points in clouds]) for degree in degrees
    ]


class CloudDiagram:
    """The bars of one cloud in one degree, each with the node at which it dies: its peak."""

    def __init__(self, points: Floats, degree: int, window: Window | None) -> None:
        point_count, dimension = points.shape
        self.window, self.is_void = window, degree == dimension - 1
        neighbor_counts = list_neighbor_counts(point_count)
        self._weights = compute_scale_weights(neighbor_counts, point_count)
        (fields,) = iterate_masked_fields(points[None], neighbor_counts, window)
        ((self.bars, self._death_nodes, counts),) = pair_fields(fields, [degree], self._weights)
        self.grids, self.tree = fields.list_grids(0), fields.tree
        self.scales = np.arange(len(self.grids)).repeat(counts[0])
        self.log_bars = self.bars / self._weights[self.scales, None]  # As on the grid.

    @cached_property
    def peaks(self) -> Floats:
        """The coordinates of each bar's peak."""
        peaks = np.empty((len(self.bars), len(self.grids[0].ticks)))
        for scale, grid in enumerate(self.grids):
            mask = self.scales == scale
            nodes = np.unravel_index(self._death_nodes[mask], grid.values.shape)
            peaks[mask] = np.transpose([*map(np.take, grid.ticks, nodes)])
        return peaks

    def get_peak_node(self, index: int) -> Ints:
        """Return the grid indices of the peak of the bar at `index`."""
        shape = self.grids[self.scales[index]].values.shape
        return np.array(np.unravel_index(self._death_nodes[index], shape))

    def correct_bars(self, select: BarSelector) -> None:
        """Raise the births of voids, until `select` returns only bars that have been checked."""
        is_checked = np.full(len(self.bars), not self.is_void)
        while not is_checked.all():
            indices = select(self.bars)
            if is_checked[indices].all():
                return
            for index in indices[~is_checked[indices]]:
                self._correct_bar(index)
            is_checked[indices] = True

    def _correct_bar(self, index: int) -> None:
        grid, weight = self.grids[self.scales[index]], self._weights[self.scales[index]]
        (birth, death), peak = self.log_bars[index], tuple(self.get_peak_node(index).tolist())
        neighbors = grid.values[tuple(slice(position - 1, position + 2) for position in peak)]
        if neighbors.min() >= math.exp(birth):  # The grid resolves this void.
            return
        min_level = math.exp(birth + min(_MIN_CORRECTION / weight, (death - birth) / 2))
        level = RidgeSearch(self.tree, grid, peak).bound_saddle(min_level)
        if level > min_level:
            self.bars[index, 0] = self.bars[index, 1] + weight * math.log(level / grid.values[peak])
