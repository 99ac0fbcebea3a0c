import gudhi
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from ripser import ripser
from scipy.spatial.distance import pdist, squareform

import tdadask as td
from tdadask.core.errors import InputError
from tdadask.homology.rips import persistence as rips
from tdadask.homology.rips.cost import check_feasible

SQUARE = np.array([[0.0, 0], [1, 0], [1, 1], [0, 1]])
ROOT2 = np.sqrt(2)


def sort_bars(bars):
    bars = np.reshape(bars, (-1, 2))
    return bars[np.lexsort(bars.T)]


def compute_diagrams(points, degrees=(0, 1), **options):
    return [
        sort_bars(actual.get_diagram(0))
        for actual in rips.compute_barcodes(points[None], degrees, **options)
    ]


def assert_equals_ripser(points, degrees=(0, 1), cutoff=None, precomputed=False):
    matrix = points if precomputed else squareform(pdist(points))
    threshold = np.inf if cutoff is None else cutoff
    expected = ripser(matrix, max(degrees), threshold, distance_matrix=True)["dgms"]
    actual = compute_diagrams(points, degrees, cutoff=cutoff, precomputed=precomputed)
    for degree, bars in zip(degrees, actual, strict=True):
        rounded = bars.astype(np.float32)
        rounded = rounded[rounded[:, 1] > rounded[:, 0]]
        np.testing.assert_array_equal(sort_bars(rounded), sort_bars(expected[degree]))


def sample_ring(n, seed=0, noise=0.05):
    rng = np.random.default_rng(seed)
    angles = rng.uniform(0, 2 * np.pi, n)
    return np.column_stack([np.cos(angles), np.sin(angles)]) + rng.normal(0, noise, (n, 2))


@settings(max_examples=300)
@given(
    seed=st.integers(0, 10**6),
    n=st.integers(1, 140),
    d=st.sampled_from([1, 2, 3, 10]),
    levels=st.sampled_from([2, 4, 12, 2**20]),
    fraction=st.none() | st.floats(0, 0.6),
    degrees=st.sampled_from([(0,), (1,), (0, 1)]),
)
def test_low_degrees_equal_ripser_with_ties_repeats_and_cutoffs(
    seed, n, d, levels, fraction, degrees
):
    points = np.random.default_rng(seed).integers(levels, size=(n, d)).astype(float)
    cutoff = None if fraction is None else float(round(fraction * levels * d**0.5))
    assert_equals_ripser(points, degrees, cutoff)


@settings(max_examples=150)
@given(
    seed=st.integers(0, 10**6),
    n=st.integers(6, 75),
    d=st.sampled_from([2, 3, 5, 10]),
    levels=st.sampled_from([2, 4, 12, 2**20]),
    fraction=st.none() | st.floats(0.2, 0.6),
    on_sphere=st.booleans(),
)
def test_degree_2_equals_ripser_with_ties_repeats_and_cutoffs(
    seed, n, d, levels, fraction, on_sphere
):
    points = np.random.default_rng(seed).uniform(-1, 1, (n, d))
    if on_sphere:
        points /= np.linalg.norm(points, axis=1, keepdims=True)
    cutoff = None if fraction is None else float(round(fraction * levels * d**0.5))
    assert_equals_ripser(np.floor(points * levels / 2), (0, 1, 2), cutoff)


@settings(max_examples=40)
@given(seed=st.integers(0, 10**6), n=st.integers(6, 40), levels=st.sampled_from([3, 20, 10**6]))
def test_degree_2_of_non_metric_distances_equals_ripser(seed, n, levels):
    lengths = np.random.default_rng(seed).integers(levels, size=n * (n - 1) // 2)
    assert_equals_ripser(squareform(lengths.astype(float)), (2,), precomputed=True)


@given(seed=st.integers(0, 10**6), n=st.integers(2, 90), levels=st.sampled_from([3, 20, 10**6]))
def test_non_metric_distances_equal_ripser(seed, n, levels):
    lengths = np.random.default_rng(seed).integers(levels, size=n * (n - 1) // 2)
    assert_equals_ripser(squareform(lengths.astype(float)), precomputed=True)


@settings(max_examples=40)
@given(seed=st.integers(0, 10**6), n=st.integers(2, 16), cutoff=st.sampled_from([None, 2.5, 3.5]))
def test_every_degree_equals_gudhi_in_double_precision(seed, n, cutoff):
    points = np.random.default_rng(seed).normal(size=(n, 5))
    tree = gudhi.RipsComplex(points=points, max_edge_length=cutoff or np.inf).create_simplex_tree(4)
    tree.compute_persistence(2, persistence_dim_max=True)
    for degree, bars in enumerate(compute_diagrams(points, (0, 1, 2, 3), cutoff=cutoff)):
        expected = sort_bars(tree.persistence_intervals_in_dimension(degree))
        np.testing.assert_allclose(bars, expected, rtol=1e-14)


@pytest.mark.parametrize(
    "points",
    [
        sample_ring(250),
        np.concatenate([sample_ring(60, seed) / 50 + corner for seed, corner in enumerate(SQUARE)]),
        np.indices((16, 16), dtype=float).reshape(2, -1).T,
        np.random.default_rng(0).random((400, 10)),
        np.vstack([sample_ring(100), [[1e6, 0]]]),
    ],
    ids=["ring", "clusters", "grid", "ten dimensions", "outlier"],
)
def test_structured_clouds_equal_ripser(points):
    assert_equals_ripser(points)


@pytest.mark.parametrize("degrees", [(0,), (0, 1)])
@pytest.mark.parametrize("cutoff", [8.0, 30.0])
def test_large_cloud_with_small_cutoff_equals_ripser(degrees, cutoff):
    points = np.random.default_rng(0).integers(400, size=(2100, 2)).astype(float)
    assert_equals_ripser(points, degrees, cutoff)


def test_batch_equals_single_clouds():
    clouds = np.random.default_rng(0).random((4, 30, 3)) * [[[1]], [[0]], [[1e-30]], [[5]]]
    for degree, actual in zip((2, 0, 1), rips.compute_barcodes(clouds, (2, 0, 1)), strict=True):
        for position, cloud in enumerate(clouds):
            expected = compute_diagrams(cloud, (degree,))[0]
            np.testing.assert_array_equal(sort_bars(actual.get_diagram(position)), expected)


@pytest.mark.parametrize(("scale", "shift"), [(1, 1e8), (1e-9, 0), (1e-200, 0), (1e200, 0)])
def test_diagram_is_invariant_to_origin_and_unit(scale, shift):
    np.testing.assert_allclose(
        compute_diagrams(SQUARE * scale + shift)[1], [[scale, scale * ROOT2]]
    )
    octahedron = np.vstack([np.eye(3), -np.eye(3)]) * scale + shift
    np.testing.assert_allclose(compute_diagrams(octahedron, (2,))[0], [[scale * ROOT2, scale * 2]])


def test_repeated_and_nearly_repeated_points_add_no_bars():
    for extra in (SQUARE, [[1e-17, 0]]):
        components, loops = compute_diagrams(np.vstack([SQUARE, extra]))
        assert components[:, 1].tolist() == [1, 1, 1, np.inf]
        assert loops.tolist() == [[1, ROOT2]]


def test_cloud_with_more_columns_than_rows():
    components, loops = compute_diagrams(np.eye(3, 10))
    assert components[:, 1].tolist() == [ROOT2, ROOT2, np.inf]
    assert loops.shape == (0, 2)


def test_bar_surviving_cutoff_is_infinite():
    assert compute_diagrams(SQUARE, cutoff=1.2)[1].tolist() == [[1, np.inf]]
    [hole] = rips.locate_bars(SQUARE, 1, cutoff=1.2)
    assert (hole.birth, hole.death, hole.centre.tolist()) == (1, np.inf, [0.5, 0.5])


def test_infinite_distances_are_absent_edges():
    matrix = squareform([1, np.inf, 1, 1, np.inf, 1])
    assert compute_diagrams(matrix, precomputed=True)[1].tolist() == [[1, np.inf]]


@pytest.mark.parametrize(("n", "degree"), [(15_000, 2), (2_000, 5), (200_000, 1), (200, 90)])
def test_oversized_job_raises_with_cost_estimate(n, degree):
    with pytest.raises(
        InputError, match=r"would take about .* (minutes|hours|days|years) and .* GB"
    ):
        check_feasible(np.random.default_rng(0).random((n, 3)), degree)


def test_cutoff_makes_large_job_feasible():
    points = np.random.default_rng(0).random((15_000, 3))
    check_feasible(points, 2, cutoff=0.05)
    with pytest.raises(InputError, match="smaller cutoff"):
        check_feasible(points, 2, cutoff=0.8)
    with pytest.raises(InputError, match="than ripser can number"):
        check_feasible(points, 5, cutoff=0.01)


def test_located_loop_encloses_ring():
    points = sample_ring(120) + np.array([5, -3])
    [hole] = rips.locate_bars(points, 1)
    bars = compute_diagrams(points)[1]
    assert [hole.birth, hole.death] == bars[np.diff(bars).argmax()].tolist()
    assert np.linalg.norm(hole.centre - [5, -3]) < 0.3
    tails, heads = ((points - [5, -3]) @ [1, 1j])[hole.boundary].T
    assert abs(np.angle(heads / tails).sum()) == pytest.approx(2 * np.pi)
    assert abs(heads - tails).max() == pytest.approx(hole.birth)
    [precomputed_hole] = rips.locate_bars(squareform(pdist(points)), 1, precomputed=True)
    np.testing.assert_array_equal(precomputed_hole.boundary, hole.boundary)


def test_cavity_and_gap_are_located():
    sphere = np.random.default_rng(0).normal(size=(60, 3))
    sphere /= np.linalg.norm(sphere, axis=1, keepdims=True)
    assert np.linalg.norm(rips.locate_bars(sphere, 2)[0].centre) < 0.4
    [gap] = rips.locate_bars(np.array([[0.0], [1], [5], [6]]), 0)
    assert (gap.death, gap.centre.tolist(), gap.boundary.tolist()) == (4, [3], [[1], [2]])


def test_locate_bars_is_empty_without_bars():
    assert rips.locate_bars(np.arange(6.0)[:, None], 1) == []
    assert rips.locate_bars(SQUARE, 2) == []
    assert rips.locate_bars(np.zeros((5, 2)), 0) == []


def test_selector_receives_capped_bars():
    points = np.vstack([SQUARE, SQUARE * 2 + 10])
    assert rips.locate_bars(points, 1)[0].birth == 2
    assert rips.locate_bars(points, 1, cutoff=2.1)[0].birth == 1
    assert rips.locate_bars(points, 1, lambda bars: [bars[:, 0].argmin()])[0].birth == 1


def test_ripser_is_fallback_when_pool_is_full(monkeypatch):
    points = np.random.default_rng(0).random((600, 10))
    edges = rips.find_edges(points, np.inf, False)
    assert not rips.sweep_edges(*edges, 2**12)[-1]
    monkeypatch.setattr(rips, "_POOL_PER_EDGE", 0)
    assert_equals_ripser(points)


@pytest.mark.parametrize(
    ("matrix", "message"),
    [
        ([1, 2, 3], "squareform"),
        ([[0, np.nan], [np.nan, 0]], r"at \(0, 1\) is negative or NaN"),
        ([[0, -1], [-1, 0]], "negative"),
        ([[1, 0.5], [0.5, 1]], "diagonal"),
        ([[0, 1], [2, 0]], r"2 at \(1, 0\) differs"),
    ],
)
def test_invalid_distance_matrix_raises_input_error(matrix, message):
    with pytest.raises(InputError, match=message):
        td.persistence_diagrams(matrix, filtration="rips", precomputed=True)


@pytest.mark.parametrize(
    ("n", "pair_fraction", "max_degree", "expected"),
    [(30_000, 0.011, 1, True), (30_000, 0.011, 2, False), (5000, 0.5, 2, True), (9, 1, 3, False)],
)
def test_sparse_graph_avoids_large_bitsets(n, pair_fraction, max_degree, expected):
    assert rips._suits_bitsets(n, int(pair_fraction * n * n / 2), max_degree) == expected
