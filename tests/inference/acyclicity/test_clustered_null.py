"""The ball and clustered nulls: their draws, the cluster fit, and the default test on both."""

import numpy as np
import pytest
import shapely
from scipy import stats

import tdadask as td
from examples import dtm_scenarios as scenarios
from tdadask.inference.acyclicity.clouds import prepare_clouds

FRAME = td.Polygon(shapely.box(0, 0, 1, 1) - shapely.box(0.4, 0.4, 0.7, 0.7))
sample_tight_clusters = scenarios.cluster(10, 0.1)


def fit_cloud(points, null="clustered", **options):
    [cloud] = prepare_clouds({"a": points}, null=null, **options)
    return cloud.fit()


def draw_clouds(cloud, count):
    return cloud.lattice.restore(cloud.create_sampler()(np.random.default_rng(0), count))


def sample_inside(window, points):
    return points[window.contains(points)]


@pytest.mark.parametrize("dimension", [1, 2, 4])
def test_ball_null_is_uniform_in_a_ball(dimension):
    points = np.random.default_rng(0).normal(5, 1, (200, dimension))
    offsets = draw_clouds(fit_cloud(points, "ball"), 20) - np.median(points, axis=0)
    radii = np.linalg.norm(offsets, axis=2).ravel()
    assert stats.kstest((radii / radii.max()) ** dimension, "uniform").pvalue > 0.01


@pytest.mark.parametrize("thickness", [0, 0.05])
def test_noise_is_as_flat_as_a_tilted_slab(thickness):
    rng = np.random.default_rng(0)
    frame = np.linalg.qr(rng.normal(size=(3, 3)))[0]
    points = (rng.random((1000, 3)) * (1, 1, thickness)) @ frame
    heights = draw_clouds(fit_cloud(points, "ball"), 1)[0] @ frame[2]
    assert np.std(heights) == pytest.approx(thickness / 12**0.5, rel=0.25, abs=1e-6)


@pytest.mark.parametrize(
    ("size", "width", "dimension"), [(2, 0.1, 2), (5, 0.3, 2), (60, 0.1, 2), (10, 0.15, 3)]
)
def test_fit_recovers_the_size_and_scale_of_a_thomas_process(size, width, dimension):
    sampler = scenarios.cluster(size, width, scenarios.create_box(0, 1, dimension))
    parameters = fit_cloud(50 * sampler(np.random.default_rng(0), 3000)).null_parameters
    expected_scale = 50 * width * (3000 // size) ** (-1 / dimension)
    assert parameters["cluster_size"] == pytest.approx(size / (1 - np.exp(-size)), rel=0.3)
    assert parameters["cluster_scale"] == pytest.approx(expected_scale, rel=0.2)


def test_fit_follows_the_clustered_half_of_a_large_cloud():
    rng = np.random.default_rng(0)
    points = np.r_[sample_tight_clusters(rng, 2000), rng.random((2000, 2)) + np.array([1, 0])]
    assert fit_cloud(points).null_parameters["cluster_size"] == pytest.approx(10, rel=0.3)


def test_few_wide_clusters_are_fitted_and_a_ring_is_not():
    rng = np.random.default_rng(0)
    clusters = rng.normal(rng.choice([(0, 0), (0, 1), (1, 0), (1.2, 1.2), (2, 0.5)], 1500), 0.17)
    assert fit_cloud(clusters).null_parameters["cluster_size"] > 150
    assert fit_cloud(scenarios.create_ring(0.25)(rng, 1500)).null_parameters["cluster_size"] < 15


def test_draws_have_the_fitted_clustering():
    cloud = fit_cloud(sample_tight_clusters(np.random.default_rng(0), 2000))
    actual = fit_cloud(draw_clouds(cloud, 1)[0]).null_parameters
    assert actual == pytest.approx(cloud.null_parameters, rel=0.25)


@pytest.mark.parametrize("name", ["uniform square", "Gaussian", "pixel grid"])
def test_clustered_null_equals_ball_null_without_clustering(name):
    points = scenarios.PLANAR_WITHOUT_HOLE[name](np.random.default_rng(0), 1000)
    cloud = fit_cloud(points)
    assert (cloud.null_parameters["cluster_size"], cloud.null_parameters["cluster_scale"]) == (1, 0)
    np.testing.assert_array_equal(draw_clouds(cloud, 2), draw_clouds(fit_cloud(points, "ball"), 2))


def test_repeated_points_do_not_mask_clusters_and_row_order_is_irrelevant():
    rng = np.random.default_rng(0)
    points = scenarios.cluster(8, 0.25)(rng, 2400)
    expected = fit_cloud(points).null_parameters
    assert fit_cloud(rng.permutation(np.r_[points, points])).null_parameters == expected
    actual = fit_cloud(np.r_[points, rng.normal(points[:240], 1e-9)]).null_parameters
    assert actual == pytest.approx(expected, rel=0.3)


@pytest.mark.parametrize("window", [None, FRAME])
@pytest.mark.parametrize("step", [0, 0.02])
def test_draws_are_distinct_sites_of_the_window_and_fewer_give_a_prefix(window, step):
    points = sample_tight_clusters(np.random.default_rng(0), 600)
    points = np.round(points / step) * step if step else points
    cloud = fit_cloud(sample_inside(FRAME, points), window=window)
    draws = draw_clouds(cloud, 5)
    assert cloud.null_parameters["cluster_size"] > 2
    np.testing.assert_array_equal(draws[:2], draw_clouds(cloud, 2))
    for draw in draws:
        assert len(np.unique(draw, axis=0)) == len(cloud.points)
        assert window is None or window.contains(draw).all()
        if step:
            np.testing.assert_allclose(draw / step, np.round(draw / step), atol=1e-6)


def test_noise_keeps_uneven_slices():
    rng = np.random.default_rng(0)
    levels = [0.0, 0.31, 0.4, 1.0]
    points = np.c_[rng.random((400, 2)), rng.choice(levels, 400)]
    heights = np.unique(draw_clouds(fit_cloud(points), 2)[..., 2])
    np.testing.assert_allclose(heights, levels, atol=1e-9)


def test_full_lattices_have_no_hole_until_a_disc_is_removed():
    square = np.argwhere(np.ones((22, 22))).astype(float)
    hexagonal = (square + np.outer(square[:, 1] % 2, (0.5, 0))) * (1, 0.75**0.5)
    clouds = [square, hexagonal]
    clouds += [sites[np.linalg.norm(sites - 9, axis=1) > 3.5] for sites in clouds]
    pvalues = td.acyclicity_test(clouds, n_resamples=19, rng=0).to_dataframe()["pvalue"]
    assert (pvalues <= 0.05).tolist() == [False, False, True, True]


@pytest.mark.parametrize("dimension", [2, 3])
def test_degenerate_clouds_have_no_hole(dimension):
    rng = np.random.default_rng(0)
    line = np.outer(rng.random(60), np.eye(dimension)[0])
    clouds = [rng.random((count, dimension)) for count in (0, 1, 2, 3, 7)]
    clouds += [line, np.ones((30, dimension)), np.outer(np.arange(40), np.eye(dimension)[1])]
    result = td.acyclicity_test(clouds, degree=range(1, dimension), n_resamples=9, rng=0)
    assert (result.to_dataframe()["pvalue"] == 1).all()


@pytest.mark.parametrize(
    ("points", "options", "message"),
    [
        (1e-200 * np.eye(9, 2), {}, "smaller unit"),
        (np.eye(9, 4), {"filtration": "dtm", "null": "ball"}, "2 or 3 dimensions"),
        (np.eye(9, 4), {"filtration": "rips", "null": "clustered"}, "2 or 3 dimensions"),
        (np.eye(9, 2), {"filtration": "dtm", "degree": 0}, "alpha"),
    ],
)
def test_unsupported_input_names_the_remedy(points, options, message):
    with pytest.raises(td.InputError, match=message):
        td.acyclicity_test([points], n_resamples=3, **options)


def measure_rejection_rate(sampler, point_count, cloud_count, **options):
    rng = np.random.default_rng(7)
    clouds = [sampler(rng, point_count) for _ in range(cloud_count)]
    result = td.acyclicity_test(clouds, n_resamples=19, rng=7, **options)
    return (result.to_dataframe()["pvalue"] <= 0.05).mean()


@pytest.mark.slow
def test_clusters_are_significant_under_ball_null_only():
    assert measure_rejection_rate(sample_tight_clusters, 600, 60, null="ball") > 0.6
    assert measure_rejection_rate(sample_tight_clusters, 600, 60) < 0.15


@pytest.mark.slow
def test_level_holds_for_clusters_around_an_excluded_region():
    def sample(rng, count):
        return sample_inside(FRAME, sample_tight_clusters(rng, count))

    assert measure_rejection_rate(sample, 500, 40, window=FRAME) <= 0.15


@pytest.mark.slow
def test_many_holes_are_not_fitted_as_clusters():
    assert measure_rejection_rate(scenarios.sample_scattered_glands, 1200, 20) >= 0.75


def test_noise_of_a_curved_sheet_is_a_uniform_hemisphere_of_the_same_area():
    points = 3 * scenarios.create_ring(0.01, dimension=3)(np.random.default_rng(0), 1000)
    (draw,) = draw_clouds(fit_cloud(points), 1)
    # A sphere satisfies |x|^2 = 2 c.x + r^2 - |c|^2.
    solution, *_ = np.linalg.lstsq(np.c_[2 * draw, np.ones(1000)], (draw**2).sum(axis=1))
    offsets = draw - solution[:3]
    radii, pole = np.linalg.norm(offsets, axis=1), offsets.mean(axis=0)
    assert np.ptp(radii) < 1e-9
    assert 2 * np.pi * radii[0] ** 2 == pytest.approx(4 * np.pi * 3**2, rel=0.15)
    heights = offsets @ pole / np.linalg.norm(pole) / radii[0]
    assert stats.kstest(heights, "uniform").pvalue > 0.01


@pytest.mark.slow
def test_level_holds_on_a_curved_sheet():
    assert measure_rejection_rate(scenarios.SPATIAL_WITHOUT_HOLE["saddle"], 300, 30) <= 0.1


@pytest.mark.slow
def test_level_holds_for_few_clusters():
    assert measure_rejection_rate(scenarios.create_few_clusters(12, 0.2), 300, 200) <= 0.09
