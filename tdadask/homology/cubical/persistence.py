"""Sublevel persistence of an image, with its pixels or voxels as the top cells."""

from collections.abc import Sequence

import numpy as np

from tdadask.core.errors import InputError
from tdadask.core.typing import Floats
from tdadask.homology.cubical.planar import pair_planar_grids
from tdadask.homology.cubical.spatial import pair_spatial_grid

MAX_PIXELS = 2**30  # Including the border. Critical cells have 32-bit indices.


def compute_cubical_bars(image: np.ndarray, degrees: Sequence[int]) -> list[Floats]:
    """Return the unsorted bars of a 2D or 3D array in each of `degrees`, below its dimension.

    A face enters with the first pixel that contains it. `image` must not be empty or hold NaN. A
    pixel with the value +inf never enters.
    """
    if np.add(image.shape, 2).prod() > MAX_PIXELS:
        raise InputError(
            f"an image of shape {image.shape} exceeds the limit of {MAX_PIXELS:,} cells"
        )
    if image.ndim == 2:
        values = np.require(image, np.float64, ["C", "A", "W", "E"]).reshape(1, -1)
        diagrams = [
            bars for bars, *_ in pair_planar_grids(values, np.array([image.shape]), degrees)
        ]
    else:
        diagrams = [bars for bars, _ in pair_spatial_grid(image, degrees)]
    birth = float(image.min())
    return [
        np.vstack([(birth, np.inf), bars]) if degree == 0 and birth < np.inf else bars
        for degree, bars in zip(degrees, diagrams, strict=True)
    ]
