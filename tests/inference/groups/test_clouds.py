import gudhi
import numpy as np
import pytest
import xarray as xr

import tdadask as td
from tdadask.inference.groups.bands import compute_band_half_widths
from tdadask.inference.groups.betti import RADII

LABELS = ["plain"] * 8 + ["void"] * 8


def draw_cloud(rng, count, void_radius=0.0, dimension=2):
    points = rng.random((3 * count, dimension))
    return points[np.linalg.norm(points - 0.5, axis=1) >= void_radius][:count]


@pytest.fixture(scope="module")
def clouds():
    rng = np.random.default_rng(0)
    return [draw_cloud(rng, rng.integers(150, 250), 0.22 * (label == "void")) for label in LABELS]


@pytest.fixture(scope="module")
def result(clouds):
    return td.compare_clouds(clouds, LABELS, rng=0)


def test_planted_void_is_found_with_its_direction_and_radius(result):
    assert result.pvalue <= 0.002
    top = result.radii().iloc[0]
    assert (top["higher"], top["lower"], top["degree"]) == ("void", "plain", 1)
    void_radius = 0.22 / float(result.to_dataset()["spacing"].median())
    assert 1 < top["min_radius"] < 0.8 * void_radius < top["max_radius"] < 1.3 * void_radius
    assert "More loops in void than in plain" in result.summary()
    assert result.contrasts()["effect_size"].item() > 2


def test_curves_equal_gudhi_betti_numbers_less_those_of_the_null(clouds):
    def square_coordinates(points, rng):
        return points**2

    box = td.Box([0, 0], [1, 1])
    clouds, labels = clouds[6:10], LABELS[6:10]
    dataset = td.compare_clouds(
        clouds, labels, null=square_coordinates, resolution=0, n_simulations=1, n_resamples=9
    ).to_dataset()
    points, radii = clouds[3], RADII * dataset["spacing"].values[3]

    def count_bars(points, degree):
        tree = gudhi.AlphaComplex(points=points, precision="exact").create_simplex_tree()
        tree.compute_persistence()
        births, deaths = np.sqrt(tree.persistence_intervals_in_dimension(degree)).T[..., None]
        return ((births <= radii) & (radii < deaths)).sum(axis=0)

    expected = [count_bars(points, degree) - count_bars(points**2, degree) for degree in (0, 1)]
    np.testing.assert_allclose(dataset["curve"][3] * len(points), expected, atol=1e-9)
    windowed = td.compare_clouds(clouds, labels, window=box, n_resamples=9).to_dataset()
    np.testing.assert_allclose(windowed["spacing"], [len(cloud) ** -0.5 for cloud in clouds])


def test_curves_do_not_depend_on_the_size_or_position_of_the_field(clouds, result):
    moved = [2.0 ** (index - 4) * cloud + index for index, cloud in enumerate(clouds)]
    actual = td.compare_clouds(moved, LABELS, rng=0).to_dataset()
    np.testing.assert_allclose(actual["curve"], result.to_dataset()["curve"])


def test_clouds_with_too_few_points_are_left_out_and_listed(clouds):
    named = dict(zip("abcdefgh", clouds[4:12], strict=True))
    named |= {"pair": clouds[0][:2], "line": np.outer(np.arange(9), [1, 2])}
    labels = dict(zip(named, [*LABELS[4:12], "plain", "void"], strict=True))
    result = td.compare_clouds(named, labels, n_resamples=19, rng=0)
    assert "plain (4), void (4)" in result.summary()
    assert "Left out, 2 with too few points: pair, line." in result.summary()
    with pytest.raises(td.InputError, match="no cloud of the group 'tiny'"):
        td.compare_clouds(named, labels | {"pair": "tiny"})


def test_random_labeling_discounts_a_void_in_all_cells():
    rng = np.random.default_rng(0)
    cells = {
        str(i): draw_cloud(rng, 400, 0.22 * (label == "void")) for i, label in enumerate(LABELS)
    }
    subsets = {name: points[:150] for name, points in cells.items()}
    assert td.compare_clouds(subsets, LABELS, rng=0).pvalue < 0.01
    result = td.compare_clouds(subsets, LABELS, null=td.RandomLabeling(cells), rng=0)
    assert result.pvalue > 0.05
    assert "random subset of the cells" in result.describe_methods()


def test_adjusted_unit_curves_average_to_the_adjusted_means(clouds):
    units = np.arange(16) // 2
    age = np.random.default_rng(0).normal(size=8)[units] + units
    result = td.compare_clouds(clouds, LABELS, units=units, covariates=age, n_resamples=19, rng=0)
    dataset = result.to_dataset()
    assert dataset.sizes["block"] == 8
    means = dataset["block_curve"].groupby(dataset["block_group"]).mean()
    np.testing.assert_allclose(means, dataset["group_mean"], atol=1e-12)


def test_band_covers_the_whole_mean_curve_at_its_level():
    rng = np.random.default_rng(0)
    samples = rng.normal(size=(400, 12, 20)).cumsum(axis=2)
    is_covered = [(abs(x.mean(axis=0)) <= compute_band_half_widths(x, rng)).all() for x in samples]
    assert 0.92 <= np.mean(is_covered) <= 0.98


@pytest.mark.slow
@pytest.mark.parametrize("dimension", [1, 3])
def test_highest_degree_finds_a_void_in_other_dimensions(dimension):
    rng = np.random.default_rng(0)
    clouds = [draw_cloud(rng, 150, 0.3 * (label == "void"), dimension) for label in LABELS]
    result = td.compare_clouds(clouds, LABELS, degree=dimension - 1, n_simulations=5, rng=0)
    assert "void" in result.radii()["higher"].tolist()


@pytest.mark.slow
def test_cluster_gives_the_same_result(clouds, result, client):
    actual = td.compare_clouds(clouds, LABELS, rng=0)
    xr.testing.assert_identical(actual.to_dataset(), result.to_dataset())


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"degree": 2}, "degree must be an integer from 0 to 1"),
        ({"degree": []}, "at least one degree"),
        ({"n_simulations": 0}, "n_simulations"),
        ({"clouds": [np.eye(5, 2), np.eye(5, 3)] * 8}, "same coordinates"),
        ({"clouds": [np.eye(5, 4)] * 16}, "1 to 3"),
    ],
)
def test_invalid_options_raise(clouds, options, message):
    with pytest.raises(td.InputError, match=message):
        td.compare_clouds(**{"clouds": clouds, "labels": LABELS} | options)


def test_subsampled_units_keep_their_clouds_aligned():
    rng, units = np.random.default_rng(0), np.repeat(range(6), [3] * 3 + [1] * 3)
    clouds = {str(count): rng.random((count, 2)) for count in [2, *range(30, 41)]}
    dataset = td.compare_clouds(clouds, units >= 3, units=units, n_resamples=9).to_dataset()
    assert dataset.attrs["omitted_count"] == 5
    assert dataset["point_count"].values.astype(str).tolist() == dataset["sample"].values.tolist()
