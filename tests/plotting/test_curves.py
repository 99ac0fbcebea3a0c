import numpy as np
import pytest
import xarray as xr

import tdadask as td
from tests.plotting.artists import get_legend_labels


@pytest.mark.parametrize("count", [6, 5000])
def test_curves_show_group_means_in_few_artists(count, ax):
    values = np.random.default_rng(0).normal(size=(count, 3, 7))
    td.plots.curves(values, ["_b", "a"] * (count // 2), direction=2, ax=ax)
    assert get_legend_labels(ax) == [f"_b ({count // 2:,})", f"a ({count // 2:,})"]
    np.testing.assert_allclose(ax.lines[1].get_ydata(), values[1::2, 2].mean(axis=0))
    assert len(ax.collections) == 2


def test_cohort_plot_preserves_planar_distances(ax):
    rng = np.random.default_rng(0)
    plane, frame = rng.normal(size=(9, 2)), np.linalg.qr(rng.normal(size=(12, 2)))[0]
    td.plots.cohort((plane @ frame.T).reshape(9, 3, 4), ax=ax)
    actual = ax.collections[0].get_offsets()
    np.testing.assert_allclose(*(np.linalg.norm(p - p[0], axis=1) for p in (actual, plane)))


def test_significance_map_outlines_significant_cell(ax):
    values = np.random.default_rng(0).normal(size=(20, 4, 8))
    values[10:, 2, 5] += 9
    result = td.compare_groups(values, ["a"] * 10 + ["b"] * 10, n_resamples=199, rng=0)
    td.plots.significance_map(result, level=0.01, ax=ax)
    corners = np.unique(np.concatenate(ax.collections[0].get_segments()), axis=0)
    assert corners.tolist() == [[4.5, 1.5], [4.5, 2.5], [5.5, 1.5], [5.5, 2.5]]
    assert "direction 2" in td.plots.curves(result).get_xlabel()


def test_spatial_directions_are_drawn_on_the_sphere(ax):
    vectors = np.vstack([np.eye(3), -np.eye(3)])
    coords = {f"direction_{axis}": ("direction", vectors[:, i]) for i, axis in enumerate("xyz")}
    values = np.random.default_rng(0).normal(size=(20, 6, 4))
    values[10:, 1, 2] += 9  # Direction +y.
    curves = xr.DataArray(values, coords, ("sample", "direction", "threshold"))
    result = td.compare_groups(curves, np.arange(20) // 10, n_resamples=199, rng=0)
    image = td.plots.significance_map(result, level=0.01, ax=ax).images[0]
    is_inside = ~image.get_array().mask
    is_opaque = image.get_alpha() == 1
    assert is_opaque.sum() / is_inside.sum() == pytest.approx(1 / 6, abs=0.005)  # Equal areas.
    np.testing.assert_allclose(np.argwhere(is_opaque).mean(axis=0), [99.5, 292], atol=3)
    assert image.get_array()[100, 300] == result.to_dataset()["statistic"][1, 2]


def test_minkowski_plots_select_a_functional():
    values = np.random.default_rng(0).normal(size=(20, 3, 4, 8))
    values[10:, 2, 1, 5] += 9
    coords = {"functional": ["euler", "boundary", "volume"]}
    curves = xr.DataArray(values, coords, ("sample", "functional", "direction", "threshold"))
    result = td.compare_groups(curves, np.arange(20) // 10, n_resamples=99, rng=0)
    assert td.plots.curves(curves).get_ylabel() == "Fraction of the boundary"
    assert td.plots.curves(result).get_ylabel() == "Fraction of the volume"
    assert result.plot().get_title("left").startswith("volume: 1 of 32")
    assert td.plots.significance_map(result, functional="euler").get_title("left")[:8] == "euler: 0"
    assert len(td.plots.cohort(curves).collections[0].get_offsets()) == 20
    with pytest.raises(td.InputError, match="unknown functional 'area'"):
        td.plots.curves(curves, functional="area")


def test_cloud_plots_show_group_means_and_one_dot_for_each_unit_and_group(ax):
    clouds = list(np.random.default_rng(0).random((16, 40, 2)))
    result = td.compare_clouds(clouds, ["a", "b"] * 8, units=np.arange(16) // 4, n_resamples=19)
    td.plots.betti_curves(result, degree=1, ax=ax)
    np.testing.assert_allclose(ax.lines[2].get_ydata(), result.to_dataset()["group_mean"][1, 1])
    dots = td.plots.unit_values(result)
    assert (len(dots.collections[0].get_offsets()), len(dots.lines)) == (8, 4)


def test_cohort_plot_names_a_sample_with_nan():
    values = np.ones((3, 2, 4))
    values[1, 0, 0] = np.nan
    with pytest.raises(td.InputError, match="sample 1"):
        td.plots.cohort(values)
