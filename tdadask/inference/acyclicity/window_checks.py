"""Checks that a window belongs to its points, and is in their units."""

from collections.abc import Sequence

import numpy as np

from tdadask.core.errors import InputError
from tdadask.core.random import create_stream
from tdadask.core.typing import Floats
from tdadask.geometry.windows.base import Window
from tdadask.inference.acyclicity.null_models.base import Cloud

_MIN_POINT_COUNT = 10  # Fewer points do not show the extent of their window.
_MAX_EXTENT_FRACTION = 0.8
_MAX_PROBABILITY = 1e-6
_UNITS_HINT = (
    "if it is in other units than the points, such as pixels, scale it "
    "(--window-scale, or scale= in read_windows)"
)


def check_points_in_window(points: Floats, window: Window) -> None:
    """Raise InputError unless all `points` lie in `window`."""
    point_count, dimension = points.shape
    if point_count == 0:
        return
    if window.dimension != dimension:
        raise InputError(
            f"the points have {dimension} coordinates, but their window has {window.dimension}"
        )
    if len(outside := points[~window.contains(points)]):
        raise InputError(
            f"{len(outside):,} of {point_count:,} points lie outside the window, such as "
            f"{outside[0].tolist()}; {_UNITS_HINT}; otherwise enlarge it, or crop the points to it"
        )


def check_window_scale(clouds: Sequence[Cloud], requires_full_window: bool) -> None:
    """Raise InputError if most clouds occupy only a part of their windows, as with wrong units.

    Unless `requires_full_window`, that part must also be a scaled copy of the window.
    """
    checked = [
        (cloud.name, cloud.lattice.restore(cloud.points), cloud.window)
        for cloud in clouds
        if cloud.window is not None and len(cloud.points) >= _MIN_POINT_COUNT
    ]
    mismatched = [
        (name, points, window)
        for name, points, window in checked
        if _is_oversized(window, points)
        and (requires_full_window or _is_scaled_copy(window, points))
    ]
    if 2 * len(mismatched) > len(checked):
        name, points, window = mismatched[0]
        low, high = window.bounds
        ratio = np.linalg.norm(high - low) / np.linalg.norm(np.ptp(points, axis=0))
        raise InputError(
            f"cloud {name!r}: the window is {ratio:.2g} times as wide as the points; "
            f"{_UNITS_HINT}; otherwise shrink it to the observed region"
        )


def _is_oversized(window: Window, points: Floats) -> bool:
    """Return whether the points' bounding box is too small for uniform points in `window`."""
    low, high = window.bounds
    if (np.ptp(points, axis=0) > _MAX_EXTENT_FRACTION * (high - low)).any():
        return False
    samples, _ = window.get_cover(np.zeros(window.dimension)).sample(create_stream(0), 1000)
    is_in_box = ((samples >= points.min(axis=0)) & (samples <= points.max(axis=0))).all(axis=1)
    volume_fraction = is_in_box.mean()
    return (
        volume_fraction < _MAX_EXTENT_FRACTION and volume_fraction ** len(points) < _MAX_PROBABILITY
    )


def _is_scaled_copy(window: Window, points: Floats) -> bool:
    """Return whether the points fill `window` after scaling about the origin of an image."""
    low, high = window.bounds
    if (low < -0.05 * (high - low)).any() or (points.max(axis=0) <= 0).any():
        return False
    scaled = points * (high / points.max(axis=0)).min()
    return window.contains(scaled).mean() > 0.9 and not _is_oversized(window, scaled)
