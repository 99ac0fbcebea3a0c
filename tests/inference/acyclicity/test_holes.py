"""The table of all significant holes, their outlines and their export."""

import json

import numpy as np
import pytest
import shapely
from scipy import stats
from scipy.spatial.distance import cdist

import tdadask as td
from tdadask.geometry.outlines import measure_diameter

CENTRES = np.array([(0.25, 0.25), (0.72, 0.35), (0.45, 0.75)])
RADII = np.array([0.16, 0.13, 0.11])
FILTRATIONS = ["alpha", "dtm"]


def sample_voids(rng, point_count, centres=CENTRES, radii=RADII):
    points = rng.random((3 * point_count, centres.shape[1]))
    return points[(cdist(points, centres) > radii).all(axis=1)][:point_count]


@pytest.fixture(scope="module", params=FILTRATIONS)
def result(request):
    rng = np.random.default_rng(0)
    clouds = {"noise": rng.random((300, 2)), "a/voids": sample_voids(rng, 1500) * 100 + 500}
    return td.acyclicity_test(clouds, filtration=request.param, n_resamples=99, rng=0)


def test_each_void_is_listed_once_with_its_centre_and_size(result):
    holes = result.holes()
    assert holes.cloud.tolist() == ["a/voids"] * 3
    assert holes.hole.tolist() == [1, 2, 3]
    distances = cdist(CENTRES * 100 + 500, holes[["centre_x", "centre_y"]])
    assert distances.min(axis=1).max() < 4
    np.testing.assert_allclose(holes["size"][distances.argmin(axis=1)], 200 * RADII, rtol=0.3)
    assert holes.pvalue_fwer[0] == result.to_dataframe().pvalue_fwer[1]
    assert "3 holes are significant" in result.summary()


def test_outlines_follow_the_edges_of_the_voids(result):
    for outline in result.outlines():
        vertices = (outline.reshape(-1, 2) - 500) / 100
        assert np.abs(cdist(vertices, CENTRES) - RADII).min(axis=1).max() < 0.07


def test_table_without_significant_holes_keeps_its_columns(result):
    empty = result.holes(level=0.001)
    assert len(empty) == 0
    assert empty.dtypes.equals(result.holes().dtypes)


def test_geojson_has_one_valid_annotation_for_each_hole(result, tmp_path):
    result.to_geojson(tmp_path / "holes.geojson", pixel_size=0.5)
    features = json.loads((tmp_path / "holes.geojson").read_text())["features"]
    for feature, hole in zip(features, result.holes().itertuples(), strict=True):
        polygon = shapely.geometry.shape(feature)
        assert polygon.is_valid
        assert polygon.contains(shapely.Point(2 * hole.centre_x, 2 * hole.centre_y))
        assert polygon.area == pytest.approx(np.pi * hole.size**2)
        assert feature["properties"]["objectType"] == "annotation"
        assert feature["properties"]["measurements"]["pvalue_fwer"] == hole.pvalue_fwer


def test_geojson_directory_has_one_file_for_each_cloud(result, tmp_path):
    result.to_geojson(tmp_path)
    counts = {
        path.name: len(json.loads(path.read_text())["features"]) for path in tmp_path.iterdir()
    }
    assert counts == {"noise.geojson": 0, "a%2Fvoids.geojson": 3}


def test_plot_draws_all_outlines(result):
    ax = td.plots.cloud(result)
    assert len(ax.collections[1].get_segments()) == sum(map(len, result.outlines()))
    assert ax.get_title(loc="left").endswith("3 holes")


def test_further_holes_are_compared_with_the_column_maxima():
    rng = np.random.default_rng(1)
    clouds = [sample_voids(rng, 400), rng.random((100, 2))]
    result = td.acyclicity_test(clouds, filtration="alpha", standardize="zscore", rng=0)
    matrix = result.to_dataset()["matrix"].values
    maxima = stats.zscore(matrix, axis=1).max(axis=0)
    lengths = np.sort(np.diff(td.persistence_diagrams(clouds[0])[1]).ravel())[::-1]
    scores = (lengths[1:] - matrix[0].mean()) / matrix[0].std()
    expected = (maxima >= scores[:, None]).mean(axis=1)
    actual = result.holes(level=0.999).query("cloud == '0'").pvalue_fwer[1:]
    assert len(actual) >= 2
    np.testing.assert_allclose(actual, expected[expected <= 0.5])


def test_hole_found_by_several_statistics_is_listed_once():
    clouds = [sample_voids(np.random.default_rng(2), 600, CENTRES[:1], 0.2)]
    statistics = ["max_persistence", "max_ratio", "total_persistence"]
    result = td.acyclicity_test(clouds, statistic=statistics, n_resamples=99, rng=0)
    assert (result.to_dataframe().pvalue_fwer <= 0.05).all()
    assert len(result.holes()) == 1


@pytest.mark.parametrize("filtration", FILTRATIONS)
@pytest.mark.slow
def test_cavities_are_listed_but_have_no_geojson(filtration, tmp_path):
    centres = np.array([(0.3, 0.3, 0.3), (0.7, 0.7, 0.7)])
    clouds = [sample_voids(np.random.default_rng(0), 3000, centres, 0.21)]
    result = td.acyclicity_test(clouds, filtration=filtration, degree=2, n_resamples=19, rng=0)
    holes = result.holes().sort_values("centre_x")
    np.testing.assert_allclose(holes.filter(like="centre"), centres, atol=0.06)
    np.testing.assert_allclose(holes["size"], 0.42, rtol=0.3)
    with pytest.raises(td.InputError, match="planar"):
        result.to_geojson(tmp_path / "holes.geojson")


def test_rips_lists_each_loop():
    angles = np.linspace(0, 2 * np.pi, 40, endpoint=False)
    ring = np.c_[np.cos(angles), np.sin(angles)]
    cloud = np.vstack([ring, 1.2 * ring + (2.3, 0.1)])
    holes = td.acyclicity_test([cloud], filtration="rips", n_resamples=39, rng=0).holes()
    np.testing.assert_allclose(holes["size"], [2.4, 2], rtol=0.01)


@pytest.mark.parametrize("embedding", [np.eye(2), [[0.6, 0, 0.8], [0, 1, 0]]])
def test_diameter_of_square_equals_that_of_disc_of_equal_area(embedding):
    corners = np.array([(0, 0), (2, 0), (2, 2), (0, 2)]) @ np.array(embedding) + 1e6
    outline = np.stack([corners, np.roll(corners, 1, axis=0)], axis=1)
    assert measure_diameter(outline) == pytest.approx(np.sqrt(16 / np.pi))


@pytest.mark.parametrize("dimensions", [(2, 3), (3, 2)])
def test_geojson_rejects_a_spatial_cloud_among_planar_ones(dimensions, tmp_path):
    clouds = [np.random.default_rng(0).random((30, dimension)) for dimension in dimensions]
    result = td.acyclicity_test(clouds, null="ball", n_resamples=1, rng=0)
    with pytest.raises(td.InputError, match="x-y plane"):
        result.to_geojson(tmp_path / "holes.geojson")
    assert not list(tmp_path.iterdir())
