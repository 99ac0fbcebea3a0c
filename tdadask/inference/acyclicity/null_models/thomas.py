"""Draws of a Thomas process with a fixed number of points, in a ball or in a window."""

from typing import NamedTuple

import numpy as np

from tdadask.core.typing import Floats
from tdadask.geometry.duplicates import drop_duplicate_points
from tdadask.inference.acyclicity.null_models.base import Cloud, Sampler
from tdadask.inference.acyclicity.null_models.spheroid import Spheroid
from tdadask.inference.acyclicity.null_models.window import create_window_sampler

_MAX_REDRAW_COUNT = 16
_WIDENING_FACTOR = 1.25


class Clustering(NamedTuple):
    """The parameters of a Thomas process. With no siblings, the points are independent."""

    sibling_count: float = 0.0  # The mean number of other points in a point's cluster.
    relative_std: float = 0.0  # Of the offsets from a cluster's centre, in mean point spacings.


def create_thomas_sampler(cloud: Cloud, spheroid: Spheroid, clustering: Clustering) -> Sampler:
    """Return a sampler in the cloud's window if it has one, and otherwise in `spheroid`."""
    if cloud.window is not None and not clustering.sibling_count:
        return create_window_sampler(cloud.window, len(cloud.points), cloud.lattice)
    return _ThomasSampler(cloud, spheroid, clustering)


class _ThomasSampler:
    """Places cluster centres uniformly, and each point near a centre that it picks at random."""

    def __init__(self, cloud: Cloud, spheroid: Spheroid, clustering: Clustering) -> None:
        self._points, self._lattice, self._spheroid = cloud.points, cloud.lattice, spheroid
        self._window = window = cloud.local_window
        point_count, dimension = cloud.points.shape
        self._centre_count = 0
        if clustering.sibling_count:
            self._centre_count = max(1, round(point_count / clustering.sibling_count))
        if window is None:
            std = clustering.relative_std * spheroid.compute_spacing(point_count)
            self._stds = np.minimum(std, spheroid.radii / 2)
        else:
            self._cover = window.get_cover(np.zeros(dimension))
            std = clustering.relative_std * (window.volume / point_count) ** (1 / dimension)
            self._stds = np.minimum(std, np.subtract(*window.bounds[::-1]) / 2)
        self._levels = {
            axis: np.unique(cloud.points[:, axis])
            for axis in np.flatnonzero(cloud.lattice.is_irregular)
        }

    def __call__(self, rng: np.random.Generator, count: int) -> Floats:
        # One stream for each purpose makes a smaller count give a prefix.
        centre_rng, label_rng, offset_rng, redraw_rng = map(
            np.random.default_rng, rng.integers(2**63, size=4)
        )
        point_count, dimension = self._points.shape
        centres = self._sample_region(centre_rng, count * (self._centre_count or point_count))
        clouds = centres = centres.reshape(count, -1, dimension)
        if self._centre_count:
            labels = label_rng.integers(self._centre_count, size=(count, point_count))
            labels += self._centre_count * np.arange(count)[:, None]
            offsets = self._sample_offsets(offset_rng, labels.size)
            clouds = centres.reshape(-1, dimension).take(labels.ravel(), axis=0) + offsets
            clouds = clouds.reshape(count, point_count, dimension)
        clouds = self._spheroid.bend(clouds)
        if self._window is not None or self._lattice.step.any() or self._levels:
            for points, cloud_centres in zip(clouds, centres, strict=True):
                points[:] = self._redraw_invalid_points(redraw_rng, points, cloud_centres)
        return clouds

    def _sample_region(self, rng: np.random.Generator, count: int) -> Floats:
        if self._window is None:
            return self._spheroid.sample(rng, count)
        return self._cover.sample(rng, count)[0]

    def _sample_offsets(self, rng: np.random.Generator, count: int) -> Floats:
        offsets = rng.standard_normal((count, len(self._stds))) * self._stds
        return self._spheroid.embed(offsets) if self._window is None else offsets

    def _redraw_invalid_points(
        self, rng: np.random.Generator, candidates: Floats, centres: Floats
    ) -> Floats:
        """Snap to the lattice, and replace repeated points and those outside the window.

        If the clusters or the ball have too few lattice sites, they widen. As a last resort the
        cloud's own sites complete the draw.
        """
        point_count, points = len(self._points), self._points[:0]
        for attempt in range(_MAX_REDRAW_COUNT):
            points = drop_duplicate_points(np.concatenate([points, self._snap(candidates)]))
            if len(points) >= point_count:
                return points[:point_count]
            count = min((point_count - len(points) + 4) << (attempt + 1), 4 * point_count)
            widening = _WIDENING_FACTOR ** max(0, attempt - 1)
            if self._centre_count:
                candidates = centres[rng.integers(self._centre_count, size=count)]
                candidates += widening * self._sample_offsets(rng, count)
            else:
                centre = self._spheroid.centre
                candidates = centre + widening**0.25 * (self._spheroid.sample(rng, count) - centre)
            candidates = self._spheroid.bend(candidates)
        points = np.concatenate([points, rng.permutation(self._points)])
        return drop_duplicate_points(points)[:point_count]

    def _snap(self, points: Floats) -> Floats:
        """Return the nearest sites to `points`, without those outside the window."""
        points = self._lattice.snap(self._lattice.restore(points))
        for axis, levels in self._levels.items():
            points[:, axis] = levels[np.searchsorted(levels[:-1] + levels[1:], 2 * points[:, axis])]
        return points if self._window is None else points[self._window.contains(points)]
