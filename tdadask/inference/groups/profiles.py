"""Curvature profiles: where along its thresholds a curve bends, regardless of how much.

An Euler curve bends only at heights that the shape occupies. Pinholes and specks can change its
amplitude a hundredfold between similar shapes, but they leave that profile much as it is.
"""

from dataclasses import replace

import numpy as np

from tdadask.cohorts.features import Features
from tdadask.core.schema import Dim
from tdadask.core.typing import Floats
from tdadask.inference.groups.columns import MAX_GRAM_ROWS

_MIN_THRESHOLDS = 8
_MAX_CELLS = 2048
_MAX_CELLS_IN_LARGE_COHORT = 512


def compute_curvature_profiles(features: Features) -> Floats | None:
    """Return the (sample, cell) profiles of a subset of the curves, or None if there are no curves.

    A profile is the square root of each threshold's fraction of the absolute second differences,
    so the Euclidean distance between two profiles is their Hellinger distance.
    """
    dimension, length = list(features.grid.sizes.items())[-1]
    if dimension != Dim.THRESHOLD or length < _MIN_THRESHOLDS:
        return None
    max_cells = _MAX_CELLS if len(features) <= MAX_GRAM_ROWS else _MAX_CELLS_IN_LARGE_COHORT
    indices = np.arange(features.values.shape[1]).reshape(-1, length)
    count = np.clip(max_cells // length, 1, len(indices))
    indices = indices[np.arange(count) * len(indices) // count]
    subset = replace(features, values=features.values[:, indices.ravel()]).load().values
    curves = np.ascontiguousarray(subset, np.float64).reshape(len(features), count, length)
    curvatures = np.abs(np.diff(curves, 2))
    # Rounding a straight curve to single precision leaves second differences of about this size.
    curvatures[curvatures < 1e-6 * np.abs(curves[..., 1:-1] - curves[..., :1])] = 0
    totals = curvatures.sum(axis=2, keepdims=True)
    return np.sqrt(curvatures / np.where(totals > 0, totals, 1)).reshape(len(features), -1)
