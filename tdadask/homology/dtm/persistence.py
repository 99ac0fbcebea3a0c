"""The bars of the log DTM at every scale, with lengths in units of its noise.

A change of density shifts the logarithm of the DTM, and leaves its noise, about 1 / sqrt(k),
unchanged. Bars are therefore stored as the logarithms of their values, times a weight near sqrt(k).
"""

import sys
from collections.abc import Iterator, Sequence

import numpy as np

from tdadask.core.typing import Floats
from tdadask.geometry.windows.base import Window
from tdadask.homology.barcodes import Barcodes
from tdadask.homology.cubical.planar import GridBars, pair_planar_grids
from tdadask.homology.dtm.exclusion import find_excluded_regions
from tdadask.homology.dtm.fields import Fields, compute_fields, list_neighbor_counts

MIN_POINT_COUNT = 8  # The smallest scale is k = 2, and the largest n / 4.
_FINE_GAIN, _COARSE_GAIN = 0.2, 2.5


def compute_barcodes(
    clouds: Floats, degrees: Sequence[int], window: Window | None = None
) -> list[Barcodes]:
    """Return the bars of all scales for (r, n, d) `clouds`, in each of `degrees`."""
    if clouds.shape[1] < MIN_POINT_COUNT:
        return [Barcodes.create_empty(len(clouds))] * len(degrees)
    neighbor_counts = list_neighbor_counts(clouds.shape[1])
    weights = compute_scale_weights(neighbor_counts, clouds.shape[1])
    batches = [
        pair_fields(fields, degrees, weights)
        for fields in iterate_masked_fields(clouds, neighbor_counts, window)
    ]
    return [
        _pool_scales(GridBars(*map(np.concatenate, zip(*parts, strict=True))))
        for parts in zip(*batches, strict=True)
    ]


def compute_scale_weights(neighbor_counts: Sequence[int], point_count: int) -> Floats:
    """Return the factor of each scale's bars.

    Noise has its longest bars at the middle scales. It has few loops as wide as a large fraction of
    the cloud, while the longest of the others grows with the number of points. The finest and the
    coarsest scales get a gain, or their bars would seldom be the longest.
    """
    counts = np.array(neighbor_counts)
    coarse_gain = _COARSE_GAIN * np.log(point_count) * (counts / point_count) ** 2
    return np.asarray(np.sqrt(counts) * (1 + _FINE_GAIN / counts + coarse_gain))


def sum_squared_lengths(
    clouds: Floats, neighbor_counts: Sequence[int], degrees: Sequence[int], window: Window | None
) -> Floats:
    """Return the mean over `clouds` of the sum of squared bar lengths, as (degree, scale)."""
    totals = np.zeros((len(degrees), len(neighbor_counts)))
    for fields in iterate_masked_fields(clouds, neighbor_counts, window):
        results = pair_fields(fields, degrees, np.sqrt(neighbor_counts))
        for row, (bars, _, counts) in zip(totals, results, strict=True):
            scales = np.resize(np.arange(len(row)), counts.size).repeat(counts.ravel())
            row += np.bincount(scales, (bars[:, 1] - bars[:, 0]) ** 2, len(row))
    return totals / len(clouds)


def iterate_masked_fields(
    clouds: Floats, neighbor_counts: Sequence[int], window: Window | None
) -> Iterator[Fields]:
    """Yield the fields of `clouds` in one or more batches, corrected for excluded regions."""
    regions = find_excluded_regions(window, clouds.shape[1])
    if regions is None:
        yield compute_fields(clouds, neighbor_counts)
        return
    for points in clouds:
        fields = compute_fields(regions.add_filler_points(points)[None], neighbor_counts)
        for grid in fields.list_grids(0):
            regions.mask_grid(grid)
        yield fields


def pair_fields(fields: Fields, degrees: Sequence[int], scale_weights: Floats) -> list[GridBars]:
    """Return the weighted logarithms of the finite bars of all grids, in each of `degrees`."""
    if fields.dimension == 2:
        shapes = np.column_stack([fields.sides, fields.sides])
        results = pair_planar_grids(fields.values, shapes, degrees, sys.float_info.max)
    else:
        results = _pair_volumes(fields, degrees)
    weights = np.tile(scale_weights, len(fields.values))
    return [
        result._replace(
            bars=take_logarithm(result.bars) * weights.repeat(result.counts.ravel())[:, None]
        )
        for result in results
    ]


def take_logarithm(values: Floats) -> Floats:
    """Return the logarithm of squared distances, which may have underflowed to 0."""
    return np.asarray(np.log(np.maximum(values, np.finfo(float).tiny)))


def _pool_scales(result: GridBars) -> Barcodes:
    return Barcodes(result.bars, np.concatenate([[0], result.counts.sum(axis=1).cumsum()]))


def _pair_volumes(fields: Fields, degrees: Sequence[int]) -> list[GridBars]:
    """Pair each scale in one call, with the clouds' grids stacked between infinite layers."""
    from tdadask.homology.cubical.spatial import pair_spatial_grid

    cloud_count, scale_count = len(fields.values), len(fields.sides)
    parts: list[list[tuple[np.ndarray, ...]]] = [[] for _ in degrees]
    for scale, values in enumerate(fields.split_values()):
        stack = np.concatenate([values, np.full_like(values[:, :1], np.inf)], axis=1)
        image = stack.reshape(-1, *stack.shape[2:])
        for part, (bars, nodes) in zip(parts, pair_spatial_grid(image, degrees), strict=True):
            is_finite = bars[:, 1] < np.inf
            clouds, death_nodes = np.divmod(nodes[is_finite], stack[0].size)
            part.append((bars[is_finite], death_nodes, clouds * scale_count + scale))
    results = []
    for part in parts:
        bars, death_nodes, grids = map(np.concatenate, zip(*part, strict=True))
        order = np.lexsort((bars[:, 0], death_nodes, grids))  # The same in every batch.
        counts = np.bincount(grids, minlength=cloud_count * scale_count)
        results.append(GridBars(bars[order], death_nodes[order], counts.reshape(cloud_count, -1)))
    return results
