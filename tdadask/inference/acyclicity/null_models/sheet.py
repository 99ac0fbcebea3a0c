"""Clouds in 3D that lie on a curved sheet, such as a membrane.

The DTM is noisier on a sheet than in a volume, and the grid adds short bars where it cuts the sheet
obliquely. A tilted hemisphere has about as much of both as any sheet without a hole.
"""

import math

import numpy as np

from tdadask.core.typing import Floats

_MIN_POINT_COUNT = 64
_MAX_POINT_COUNT, _MAX_QUERY_COUNT = 512, 64
# A few tight clusters are coplanar at one of these fractions of the points, but not at all.
_NEIGHBORHOOD_FRACTIONS = (1 / 4, 1 / 8, 1 / 16)
_MAX_FLATNESS = 0.45  # The ratio of a neighborhood's two smallest standard deviations.
_MAX_THICKNESS_RATIO = 0.6  # Of the smallest neighborhoods to the cloud, which is otherwise a slab.
_TILT = np.array([[2, 2, -1], [2, -1, 2], [-1, 2, 2]]) / 3


def estimate_sheet_area(points: Floats) -> float:
    """Return the area of the curved sheet on which 3D `points` lie, or 0 if there is none."""
    if len(points) < _MIN_POINT_COUNT:
        return 0.0
    points = points[np.lexsort(points.T)[:: math.ceil(len(points) / _MAX_POINT_COUNT)]]
    offsets = points - points[:: math.ceil(len(points) / _MAX_QUERY_COUNT), None]
    squared_distances = (offsets**2).sum(axis=2)
    order = np.argsort(squared_distances, axis=1, kind="stable")
    for fraction in _NEIGHBORHOOD_FRACTIONS:
        count = max(8, round(fraction * len(points)))
        stds = _compute_principal_stds(points[order[:, :count]])
        if np.mean(stds[:, 2] < _MAX_FLATNESS * stds[:, 1]) <= 0.5:
            return 0.0
    cloud_stds = _compute_principal_stds(points)
    if np.median(stds[:, 2]) + 1e-9 * cloud_stds[0] >= _MAX_THICKNESS_RATIO * cloud_stds[2]:
        return 0.0
    squared_radius = np.median(np.take_along_axis(squared_distances, order[:, [count]], axis=1))
    return float(math.pi * squared_radius * len(points) / count)


def _compute_principal_stds(points: Floats) -> Floats:
    centred = points - points.mean(axis=-2, keepdims=True)
    return np.asarray(np.linalg.svd(centred, compute_uv=False) / math.sqrt(points.shape[-2]))


def bend_disc(points: Floats, radius: float) -> Floats:
    """Map (..., 2) `points` from a disc onto a tilted hemisphere, with areas unchanged."""
    x, y = points[..., :1], points[..., 1:]
    fractions = np.minimum((x**2 + y**2) / radius**2, 2)  # 1 at the rim, 2 at the antipode
    heights = radius * (fractions - 0.5) / math.sqrt(2)
    return np.asarray(
        np.sqrt(1 - fractions / 2) * (x * _TILT[0] + y * _TILT[1]) + heights * _TILT[2]
    )
