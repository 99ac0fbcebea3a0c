"""Betti curves of point clouds that depend neither on the number of points nor on the units."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from dask.delayed import delayed

from tdadask.cohorts.features import broadcast_value, make_slices
from tdadask.core.errors import prefix_errors
from tdadask.core.random import create_stream
from tdadask.core.typing import Floats
from tdadask.execution.compute import compute
from tdadask.execution.partition import split_by_cost
from tdadask.geometry.windows.hull import Hull
from tdadask.homology.filtrations.alpha import AlphaFiltration
from tdadask.inference.acyclicity.null_models.base import Cloud

# In mean spacings. Uniform points connect near 0.6, and their loops have filled by about 1.5.
RADII = np.geomspace(1 / 16, 8, 57)

FILTRATION = AlphaFiltration()
_MAX_BATCH_POINTS = 2**20
_SETUP_SECONDS = 1e-3  # To fit the null of one cloud.
_SIMULATION_STREAM = 1


class ExcessCurves(NamedTuple):
    """Betti numbers per point, less their mean under the null."""

    values: Floats  # (cloud, degree, radius)
    spacings: Floats  # NaN for a cloud that has too few points, or no volume.


def compute_excess_curves(
    clouds: Sequence[Cloud], degrees: Sequence[int], simulation_count: int, seed: int
) -> ExcessCurves:
    """Compute the curves of all clouds on Dask."""
    costs = [
        _SETUP_SECONDS
        + (simulation_count + 1)
        * FILTRATION.estimate_seconds(len(cloud.points), cloud.points.shape[1], max(degrees))
        for cloud in clouds
    ]
    tasks = [
        delayed(_compute_block)(broadcast_value(clouds[block]), degrees, simulation_count, seed)
        for block in split_by_cost(costs)
    ]
    blocks = compute(*tasks, description="Computing Betti curves")
    return ExcessCurves(*map(np.concatenate, zip(*blocks, strict=True)))


def estimate_spacing(cloud: Cloud) -> float:
    """Return the side of the square or cube that each point has to itself on average."""
    point_count, dimension = cloud.points.shape
    if point_count < dimension + 2:
        return np.nan
    if cloud.window is not None:
        return float((cloud.window.volume / point_count) ** (1 / dimension))
    hull = Hull(cloud.points)
    inner_count = point_count - len(hull.corners)
    if hull.rank < dimension or inner_count == 0:
        return np.nan
    # The hull is smaller than the field, by about the fraction of the points that are its corners.
    return float((hull.volume / inner_count) ** (1 / dimension))


def _compute_block(
    clouds: Sequence[Cloud], degrees: Sequence[int], simulation_count: int, seed: int
) -> ExcessCurves:
    values, spacings = np.zeros((len(clouds), len(degrees), len(RADII))), np.empty(len(clouds))
    for index, cloud in enumerate(clouds):
        with prefix_errors(f"cloud {cloud.name!r}"):
            spacing = spacings[index] = estimate_spacing(cloud)
            if np.isfinite(spacing):
                radii = RADII * spacing
                observed = _sum_betti_curves(cloud.points[None], cloud, degrees, radii)
                expected = _estimate_null_curves(cloud, degrees, radii, simulation_count, seed)
                values[index] = (observed - expected) / len(cloud.points)
    return ExcessCurves(values, spacings)


def _estimate_null_curves(
    cloud: Cloud, degrees: Sequence[int], radii: Floats, simulation_count: int, seed: int
) -> Floats:
    sample, rng = cloud.fit().create_sampler(), create_stream(seed, _SIMULATION_STREAM, cloud.index)
    total = np.zeros((len(degrees), len(radii)))
    for batch in make_slices(simulation_count, max(1, _MAX_BATCH_POINTS // len(cloud.points))):
        total += _sum_betti_curves(sample(rng, batch.stop - batch.start), cloud, degrees, radii)
    # Where features are rare, a fractional mean would give almost every cloud a small negative
    # value that reveals its number of points. Rounding at random is unbiased, and leaves it at 0.
    return np.floor(total / simulation_count + rng.random((len(degrees), 1)))


def _sum_betti_curves(
    points: Floats, cloud: Cloud, degrees: Sequence[int], radii: Floats
) -> Floats:
    """Return the (degree, radius) sums over a batch of `points` in the window of `cloud`."""
    sums = np.empty((len(degrees), len(radii)))
    barcodes = FILTRATION.compute_barcodes(points, degrees, cloud.local_window)
    for row, (bars, _) in zip(sums, barcodes, strict=True):
        birth_counts, death_counts = (np.sort(end).searchsorted(radii, "right") for end in bars.T)
        row[:] = birth_counts - death_counts
    return sums
