"""The correction of the voids that a grid creates along an oblique ridge."""

import numpy as np
import pytest
from scipy import ndimage
from scipy.spatial import KDTree
from scipy.spatial.transform import Rotation

import tdadask as td
from tdadask.homology.barcodes import select_longest_bar
from tdadask.homology.dtm.diagram import CloudDiagram, compute_corrected_barcodes
from tdadask.homology.dtm.persistence import compute_barcodes


def sample_channel(seed, point_count=6000, half_length=np.inf):
    """Sample a square without a band through its centre, and rotate it by about 45 degrees."""
    points = np.random.default_rng(seed).uniform(-1, 1, (2 * point_count, 2))
    points = points[(np.abs(points) > [half_length, 0.25]).any(axis=1)][:point_count]
    return points @ [[0.72, 0.69], [-0.69, 0.72]]


def get_max_length(barcodes):
    return np.diff(barcodes.bars).max(initial=0)


def measure_max_lengths(points):
    """Return the longest void on the grid, and after the correction."""
    return [
        get_max_length(compute(points[None], [points.shape[1] - 1], None)[0])
        for compute in (compute_barcodes, compute_corrected_barcodes)
    ]


@pytest.mark.parametrize("seed", range(3))
def test_open_channel_has_only_bars_of_noise(seed):
    on_grid, corrected = measure_max_lengths(sample_channel(seed))
    assert corrected < 4.2 < 6 < on_grid


@pytest.mark.parametrize("seed", range(3))
def test_closed_channel_keeps_its_bar(seed):
    on_grid, corrected = measure_max_lengths(sample_channel(seed, half_length=0.7))
    assert corrected == on_grid > 15


def test_open_tube_has_no_cavity():
    rng = np.random.default_rng(0)
    angles = rng.uniform(0, 2 * np.pi, 800)
    points = np.column_stack([np.cos(angles), np.sin(angles), rng.uniform(0, 4, 800)])
    on_grid, corrected = measure_max_lengths(Rotation.from_rotvec([0.7, 0.6, 0]).apply(points))
    assert corrected < 0.3 < 2 < on_grid


def test_corrected_birth_is_below_the_saddle_on_a_fine_grid():
    points = sample_channel(0, point_count=1500)
    diagram = CloudDiagram(points, 1, None)
    original = diagram.bars.copy()
    diagram.correct_bars(lambda bars: np.flatnonzero(diagram.scales >= 5))
    indices = np.flatnonzero(diagram.bars[:, 0] != original[:, 0])
    assert len(indices) >= 3
    assert (diagram.bars[:, 0] >= original[:, 0]).all()
    np.testing.assert_array_equal(diagram.bars[:, 1], original[:, 1])
    ticks = np.linspace(points.min(axis=0), points.max(axis=0), 100)
    nodes = np.stack(np.meshgrid(*ticks.T, indexing="ij"), axis=-1)
    squared_distances = KDTree(points).query(nodes, 256)[0] ** 2
    for index in indices:
        grid = diagram.grids[diagram.scales[index]]
        values = np.log(squared_distances[..., : grid.neighbor_count].mean(axis=-1))
        birth = diagram.bars[index, 0] * diagram.log_bars[index, 0] / original[index, 0]
        labels, _ = ndimage.label(values > birth - 0.04, np.ones((3, 3)))
        label = labels[tuple(np.abs(ticks - diagram.peaks[index]).argmin(axis=0))]
        nearest = [np.abs(ticks[:, [axis]] - grid.ticks[axis]).argmin(axis=0) for axis in (0, 1)]
        elders = labels[np.ix_(*nearest)][np.log(grid.values) > diagram.log_bars[index, 1] + 1e-9]
        assert label > 0
        assert label in np.concatenate([elders, *labels[[0, -1]], *labels.T[[0, -1]]])


def test_correction_continues_until_the_longest_bar_is_checked():
    lazy, eager = (CloudDiagram(sample_channel(1, 2000), 1, None) for _ in range(2))
    lazy.correct_bars(select_longest_bar)
    eager.correct_bars(lambda bars: np.flatnonzero(np.diff(bars).ravel() > 2))
    assert get_max_length(lazy) == get_max_length(eager)


def test_only_the_real_void_beside_a_channel_is_reported():
    points = sample_channel(0)
    points = points[np.linalg.norm(points - [-0.43, 0.45], axis=1) > 0.15]
    result = td.acyclicity_test([points], null="ball", n_resamples=19, rng=0)
    holes = result.holes()
    np.testing.assert_allclose(holes[["centre_x", "centre_y"]], [[-0.43, 0.45]], atol=0.05)
    assert (holes["death"] - holes["birth"]).item() == result.to_dataframe()["observed"].item()


@pytest.mark.parametrize(("null", "is_corrected"), [("ball", True), (lambda p, _: p, False)])
def test_observation_is_corrected_unless_the_null_is_exchangeable(null, is_corrected):
    points = sample_channel(0)
    result = td.acyclicity_test([points], null=null, n_resamples=1, rng=0)
    assert ("ridge" in result.describe_methods()) == is_corrected
    table = result.to_dataframe()
    expected = measure_max_lengths(points)[is_corrected]
    assert table["observed"].item() == (table["death"] - table["birth"]).item() == expected
