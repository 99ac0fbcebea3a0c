"""Estimation of Thomas process parameters that is robust to holes in the cloud.

The excess of close pairs gives the size and the width of the clusters. Holes and uneven density
also give close pairs, but clusters give both many peaks of the density and many gaps between them.
The size is therefore reduced if the cloud has weaker peaks or gaps than draws of the fit.
"""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.spatial import KDTree
from scipy.special import gammainc

from tdadask.core.random import create_stream
from tdadask.core.typing import Floats
from tdadask.homology.dtm.fields import list_neighbor_counts
from tdadask.homology.dtm.persistence import sum_squared_lengths
from tdadask.inference.acyclicity.null_models.base import Cloud
from tdadask.inference.acyclicity.null_models.spheroid import Spheroid, get_ball_volume
from tdadask.inference.acyclicity.null_models.thomas import Clustering, create_thomas_sampler

_MIN_POINT_COUNT = 16
_MIN_SIBLING_COUNT = 0.2
_MAX_QUERY_COUNT = 2048  # Points whose neighbors are counted.
_LEAF_SIZE = 32
_MAX_DENSITY_RATIO = 1.5  # To the median. Pair counts grow with the square of the density.
# Pairs are fitted within the ranges that hold these numbers of uniform points.
_FINE_RANGE, _BASE_RANGE, _COARSE_RANGES = 30, 200, (800, 3200, 12800)
_MAX_RANGE_FRACTION = 0.3  # Of the points. Coarser structure counts as density.
_BINS_PER_OCTAVE = 4
_OCTAVE_COUNT = 12
_STD_OCTAVES_BELOW_RANGE = 2
_MIN_Z_SCORE = 2.5  # A smaller excess of close pairs is not significant.
_SIMULATED_POINT_COUNT = 4096
_MAX_DRAW_COUNT = 8
# Peaks overrule only a fit that predicts this much more of them. They are noisier in a volume.
_PLANAR_PEAK_MARGIN, _SPATIAL_PEAK_MARGIN = 1.2, 2.0
_GAP_NOISE = 3.0  # The relative noise of the gaps, times the root of the number of neighborhoods.
_OVERLAP_STD = 0.3  # In cluster spacings. Wider clusters overlap, and leave shallower gaps.
_MAX_WIDE_OVERLAP = 1.5  # Clusters wider than the range count as density, unless they are separate.
_MIN_QUADRANT_POINT_COUNT = 500
_MIN_QUADRANT_RATIO = 1.5  # A quadrant's gaps must be this much larger to overrule the whole fit.


def estimate_spacing(cloud: Cloud, spheroid: Spheroid) -> float:
    """Return the mean spacing of the cloud's points, which is the unit of a cluster's width."""
    if cloud.window is None:
        return spheroid.spacing
    spacing = (cloud.window.volume / len(cloud.points)) ** (1 / cloud.window.dimension)
    return float(min(spheroid.spacing, spacing))


def fit_clusters(cloud: Cloud, spheroid: Spheroid) -> Clustering:
    """Return the fit of the whole cloud, or of a quadrant that is much more clustered.

    The longest bar of a large cloud comes from its most clustered part. The fit is deterministic.
    """
    best = _fit_region(cloud, spheroid, has_coarse_ranges=True)
    min_gap_size = _MIN_QUADRANT_RATIO * _estimate_gap_size(best, spheroid.rank)
    for points in _split_into_quadrants(cloud.points):
        quadrant = replace(cloud, points=points, window=None)
        quadrant_spheroid = Spheroid.fit(quadrant)
        if quadrant_spheroid.rank != spheroid.rank:
            continue
        fit = _fit_region(quadrant, quadrant_spheroid, has_coarse_ranges=False)
        gap_size = _estimate_gap_size(fit, spheroid.rank)
        # The size of overlapping clusters is too uncertain in a quadrant.
        if gap_size > min_gap_size and _compute_overlap(fit, spheroid.rank) < 1:
            best, min_gap_size = fit, gap_size
    return best


def _split_into_quadrants(points: Floats) -> list[Floats]:
    """Halve `points` twice along their widest axis. Too few points give no quadrants."""
    if len(points) < 4 * _MIN_QUADRANT_POINT_COUNT:
        return []

    def split_in_half(part: Floats) -> list[Floats]:
        axis = np.ptp(np.quantile(part, [0.25, 0.75], axis=0), axis=0).argmax()
        return np.array_split(part[np.lexsort([*part.T, part[:, axis]])], 2)

    return [quadrant for half in split_in_half(points) for quadrant in split_in_half(half)]


def _fit_region(cloud: Cloud, spheroid: Spheroid, has_coarse_ranges: bool) -> Clustering:
    """Return the supported fit that leaves the largest gaps."""
    if len(cloud.points) < _MIN_POINT_COUNT:
        return Clustering()
    best = Clustering()
    spacing = estimate_spacing(cloud, spheroid)
    for fit in _fit_pair_counts(cloud.points, spheroid, spacing, has_coarse_ranges):
        finer_fit = best if 2 * best.relative_std < fit.relative_std else Clustering()
        limited = _limit_by_persistence(cloud, spheroid, fit, finer_fit)
        if limited.sibling_count >= _MIN_SIBLING_COUNT:
            best = max(best, limited, key=lambda fit: _estimate_gap_size(fit, spheroid.rank))
    return best


class _PairFit(NamedTuple):
    clustering: Clustering
    chi_square: float  # The reduction of the weighted sum of squares, for one query point.
    is_resolved: bool  # Whether the width is below its upper limit.


def _estimate_gap_size(clustering: Clustering, dimension: int) -> float:
    """Return roughly how many points are missing from a gap between clusters."""
    if not clustering.sibling_count:
        return 0.0
    overlap = _compute_overlap(clustering, dimension)
    return float(clustering.sibling_count / (1 + overlap**2))


def _compute_overlap(clustering: Clustering, dimension: int) -> float:
    """Return the width of the clusters, on a scale where they start to merge at 1."""
    cluster_spacing = clustering.sibling_count ** (1 / dimension)
    return float(clustering.relative_std / (_OVERLAP_STD * cluster_spacing))


def _fit_pair_counts(
    points: Floats, spheroid: Spheroid, spacing: float, has_coarse_ranges: bool
) -> list[Clustering]:
    """Return the fit in the base range, and a finer and a coarser one if they differ from it."""
    point_count, dimension = len(points), spheroid.rank
    neighbor_counts = np.minimum(
        [_FINE_RANGE, _BASE_RANGE, *_COARSE_RANGES * has_coarse_ranges],
        _MAX_RANGE_FRACTION * point_count,
    )
    ranges = (neighbor_counts / get_ball_volume(dimension)) ** (1 / dimension)
    edges = ranges[-1] * 2 ** (np.arange(-_OCTAVE_COUNT * _BINS_PER_OCTAVE, 1) / _BINS_PER_OCTAVE)
    counts = _count_neighbors((points - spheroid.centre) / spacing, edges, ranges[1])
    bin_centres = edges * 2 ** (-0.5 / _BINS_PER_OCTAVE)
    # The edge correction is that of a ball which holds all points at this spacing.
    overlaps = spheroid.compute_overlap(bin_centres * spheroid.compute_spacing(point_count))
    stops = np.searchsorted(edges, ranges * 0.99) + 1
    by_stop = {i: _fit_range(counts[:i], edges[:i], overlaps[:i], dimension) for i in set(stops)}
    fine, base, *coarse = (by_stop[stop] for stop in stops)
    has_fine = fine.is_resolved and 2 * fine.clustering.relative_std < base.clustering.relative_std
    min_count = 1.5 * base.clustering.sibling_count
    coarse = [
        fit
        for fit in coarse
        if fit.clustering.sibling_count > max(min_count, 0)
        and (fit.is_resolved or _compute_overlap(fit.clustering, dimension) < _MAX_WIDE_OVERLAP)
    ]
    min_chi_square = _MIN_Z_SCORE**2 / min(point_count, _MAX_QUERY_COUNT)
    return [
        fit.clustering
        for fit in [fine] * has_fine + [base] + coarse[-1:]
        if fit.chi_square > min_chi_square and fit.clustering.sibling_count >= _MIN_SIBLING_COUNT
    ]


def _count_neighbors(points: Floats, edges: Floats, density_radius: float) -> Floats:
    """Return the mean number of other points in each distance bin, given its upper edge.

    The mean omits the points with the most others within `density_radius`, so that one dense
    structure does not set the fit for the whole cloud.
    """
    tree, stride = KDTree(points, _LEAF_SIZE), math.ceil(len(points) / _MAX_QUERY_COUNT)
    queries = points[np.lexsort(points.T)[::stride]]
    densities = tree.query_ball_point(queries, density_radius, return_length=True)
    queries = queries[densities <= _MAX_DENSITY_RATIO * np.median(densities)]
    counts = KDTree(queries, _LEAF_SIZE).count_neighbors(tree, edges, cumulative=False)
    counts[0] -= len(queries)
    return np.asarray(counts / len(queries))


def _fit_range(counts: Floats, edges: Floats, overlaps: Floats, dimension: int) -> _PairFit:
    """Fit `counts` as a constant density plus Gaussian clusters, by weighted least squares."""
    background = np.diff(get_ball_volume(dimension) * edges**dimension, prepend=0) * overlaps
    stds = edges[: -_STD_OCTAVES_BELOW_RANGE * _BINS_PER_OCTAVE, None]
    siblings = np.diff(gammainc(dimension / 2, (edges / (2 * stds)) ** 2), prepend=0) * overlaps
    # With the counts in the weights, a few nearly repeated points cannot outweigh real clusters.
    weights = 1 / (counts + background)
    projection = weights * background / (weights * background**2).sum()
    residuals = siblings - (siblings * projection).sum(axis=1, keepdims=True) * background
    products = (weights * residuals * counts).sum(axis=1)
    sibling_counts = products / (weights * residuals**2).sum(axis=1)
    chi_squares = np.abs(products) * sibling_counts
    best = int(np.argmax(chi_squares))
    clustering = Clustering(float(sibling_counts[best]), float(stds[best, 0]))
    return _PairFit(clustering, float(chi_squares[best]), best < len(stds) - 1)


def _limit_by_persistence(
    cloud: Cloud, spheroid: Spheroid, fit: Clustering, finer_fit: Clustering
) -> Clustering:
    """Scale the sibling count by the cloud's excess of peaks or gaps, relative to that of `fit`.

    Peaks are the DTM's bars in degree 0, and gaps those in higher degrees. An excess is measured
    by the sum of squared lengths, against the draws of `finer_fit`, which may be uniform.
    """
    point_count, dimension = cloud.points.shape
    # Both are clearest in neighborhoods that hold one cluster, with the points that overlap it.
    size = fit.sibling_count + (4 * np.pi * fit.relative_std**2) ** (spheroid.rank / 2)
    size = max(4, min(size, point_count / 8))
    scales = [k for k in list_neighbor_counts(point_count)[1:] if 1 / 3 < k / size < 3]
    weights = np.sqrt(scales) * np.exp(-(np.log2(np.divide(scales, size)) ** 2) / 2)
    draw_count = min(math.ceil(_SIMULATED_POINT_COUNT / point_count), _MAX_DRAW_COUNT)
    window, noise = cloud.local_window, math.sqrt(size / point_count)

    def measure_bars(clouds: Floats) -> Floats:
        totals = (sum_squared_lengths(clouds, scales, range(dimension), window) * weights).sum(1)
        return np.array([totals[0], totals[1:].sum()])

    def simulate_bars(clustering: Clustering) -> Floats:
        sampler = create_thomas_sampler(cloud, spheroid, clustering)
        return measure_bars(sampler(create_stream(0, 0), draw_count))

    baseline = simulate_bars(finer_fit)
    observed = (measure_bars(cloud.points[None]) - baseline * [1 + noise, 1]).clip(0)
    if not observed[0]:
        return Clustering()
    expected = simulate_bars(fit) - baseline
    margin = _SPATIAL_PEAK_MARGIN if spheroid.rank == 3 else _PLANAR_PEAK_MARGIN
    fractions = np.divide(observed * [margin, 1], expected, out=np.ones(2), where=expected > 0)
    fraction = min(1.0, fractions[0])
    # Between separate clusters, a uniform background would hide the gaps at these scales only.
    if _compute_overlap(fit, spheroid.rank) > 1:
        fraction = min(fraction, fractions[1] + _GAP_NOISE * noise)
    return fit._replace(sibling_count=float(fraction * fit.sibling_count))
