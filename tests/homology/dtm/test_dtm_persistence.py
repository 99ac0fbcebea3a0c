"""The DTM's values and diagrams, against SciPy and gudhi."""

import gudhi
import numpy as np
import pytest
from scipy.spatial import KDTree
from scipy.stats import entropy

from tdadask.homology.dtm.fields import _sort_axes, compute_fields, list_neighbor_counts
from tdadask.homology.dtm.persistence import compute_barcodes
from tdadask.homology.statistics import Statistic

SAMPLERS = {
    "uniform": lambda rng, shape: rng.random(shape),
    "heavy tails": lambda rng, shape: rng.standard_cauchy(shape),
    "lattice": lambda rng, shape: np.unique(rng.integers(20, size=shape), axis=0).astype(float),
    "tight clusters": lambda rng, shape: rng.normal(rng.integers(3, size=shape), 1e-6),
    "flat": lambda rng, shape: rng.random(shape) * np.arange(shape[1]),
}


def compute_expected_bars(values, degree):
    complex_ = gudhi.CubicalComplex(top_dimensional_cells=values)
    complex_.compute_persistence(homology_coeff_field=2)
    bars = complex_.persistence_intervals_in_dimension(degree).reshape(-1, 2)
    return bars[np.isfinite(bars[:, 1])]


def sort_bars(bars, min_length=1e-9):
    bars = bars[bars[:, 1] - bars[:, 0] > min_length]
    return bars[np.lexsort(bars.round(7).T)]


@pytest.mark.parametrize("sampler", SAMPLERS)
@pytest.mark.parametrize("shape", [(8, 2), (37, 2), (700, 2), (300, 3)])
def test_diagrams_equal_those_of_gudhi_on_the_same_grids(sampler, shape):
    points = SAMPLERS[sampler](np.random.default_rng(1), shape)
    degrees = range(1, shape[1])
    neighbor_counts = list_neighbor_counts(len(points))
    expected = {degree: [] for degree in degrees}
    for k, ticks, values in compute_fields(points[None], neighbor_counts).list_grids(0):
        nodes = np.stack(np.meshgrid(*ticks, indexing="ij"), axis=-1)
        expected_values = (KDTree(points).query(nodes, k)[0] ** 2).mean(axis=-1)
        np.testing.assert_allclose(values, expected_values, rtol=1e-12)
        for degree in degrees:
            bars = compute_expected_bars(np.log(expected_values), degree)
            gain = 0.2 / k + 2.5 * np.log(len(points)) * (k / len(points)) ** 2
            expected[degree].append(np.sqrt(k) * (1 + gain) * bars)
    for degree, barcodes in zip(degrees, compute_barcodes(points[None], degrees), strict=True):
        expected_bars = sort_bars(np.concatenate(expected[degree]))
        np.testing.assert_allclose(sort_bars(barcodes.bars), expected_bars, atol=1e-9)


@pytest.mark.parametrize("sampler", SAMPLERS)
def test_ticks_increase_from_the_minimum_to_the_maximum(sampler):
    points = SAMPLERS[sampler](np.random.default_rng(1), (300, 2))
    for grid in compute_fields(points[None], list_neighbor_counts(len(points))).list_grids(0):
        assert (np.diff(grid.ticks) >= 0).all()
        np.testing.assert_array_equal(grid.ticks[:, [0, -1]].T, [points.min(0), points.max(0)])


def test_coarse_ticks_enter_gaps_and_ignore_outliers():
    points = np.random.default_rng(0).random((400, 2))
    points[:200] += 2
    points[:2] = [[-1e6], [1e6]]
    (grid,) = compute_fields(points[None], [64]).list_grids(0)
    intervals = np.diff(grid.ticks[:, 1:-1])
    assert 0.2 < intervals.min() < intervals.max() < 0.5


def test_scales_double_up_to_a_quarter_of_the_points():
    assert [list_neighbor_counts(n) for n in (7, 8, 31, 32)] == [[], [2], [2, 4], [2, 4, 8]]


@pytest.mark.parametrize("dimension", [2, 3])
def test_batch_is_bit_identical_to_single_clouds(dimension):
    clouds = np.random.default_rng(2).random((4, 90, dimension))
    (batch,) = compute_barcodes(clouds, [1])
    for index, points in enumerate(clouds):
        (single,) = compute_barcodes(points[None], [1])
        np.testing.assert_array_equal(batch.get_diagram(index), single.bars)


@pytest.mark.parametrize(("scale", "offset"), [(1e-9, 0), (1e9, 0), (1e140, 0), (1, 1e8)])
def test_bar_lengths_do_not_depend_on_units_or_origin(scale, offset):
    clouds = np.random.default_rng(3).random((1, 200, 2))
    expected, actual = (
        np.sort(np.diff(compute_barcodes(batch, [1])[0].bars).ravel())[-20:]
        for batch in (clouds, scale * clouds + offset)
    )
    np.testing.assert_allclose(actual, expected, atol=1e-4)


def test_too_few_or_collinear_points_have_no_bars():
    line = np.linspace(0, 1, 50)[:, None] * [1.0, 0.0]
    for points in (np.eye(2), np.empty((0, 2)), line):
        (barcodes,) = compute_barcodes(points[None], [1])
        assert barcodes.bars.shape == (0, 2)
        assert barcodes.offsets.tolist() == [0, 0]


@pytest.mark.parametrize("sampler", ["uniform", "lattice", "flat"])
def test_axes_are_sorted_stably(sampler):
    points = SAMPLERS[sampler](np.random.default_rng(4), (500, 3))
    clouds = np.stack([points, points[::-1]])
    ascending, orders = _sort_axes(clouds)
    np.testing.assert_array_equal(ascending, np.sort(clouds.transpose(0, 2, 1)))
    np.testing.assert_array_equal(orders, np.argsort(clouds.transpose(0, 2, 1), stable=True))


def test_entropy_ignores_bars_that_round_to_length_zero():
    clouds = 0.325 * np.argwhere(np.ones((20, 20)))[None] * np.array([1, 1e3, 1e-5])[:, None, None]
    (barcodes,) = compute_barcodes(clouds, [1])
    assert (np.diff(barcodes.bars) == 0).any()
    expected = [-entropy(np.diff(barcodes.get_diagram(index)).ravel()) for index in range(3)]
    np.testing.assert_allclose(Statistic("entropy").compute_values(barcodes), expected)
