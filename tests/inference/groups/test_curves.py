import numpy as np
import pandas as pd
import pytest
import xarray as xr

import tdadask as td

DIMENSIONS = ("sample", "direction", "threshold")
LABELS = np.arange(24) % 2


@pytest.fixture
def values():
    return np.random.default_rng(0).normal(size=(24, 4, 20))


def get_test_pvalues(result):
    return result.to_dataset()["test_pvalue"].to_series()


def test_constant_cells_and_perfect_separation():
    values = np.zeros((20, 3))
    values[:, 0], values[10:, 1] = 0.1, 1
    dataset = td.compare_groups(values, [0] * 10 + [1] * 10, n_resamples=19, rng=0).to_dataset()
    assert dataset["statistic"].values.tolist() == [0, np.inf, 0]
    assert dataset["pvalue_fwer"].values.tolist() == [1, 1 / 20, 1]
    assert dataset.attrs["pvalue"] == 1 / 20
    assert td.compare_groups(values[:, ::2], [0, 1] * 10, n_resamples=19).pvalue == 1


def test_two_constant_groups_among_three_give_finite_scores():
    values = np.zeros((18, 2))
    values[12:] = np.random.default_rng(0).normal([0, 9], size=(6, 2))
    dataset = td.compare_groups(values, np.arange(18) // 6, n_resamples=99, rng=0).to_dataset()
    assert np.isfinite(dataset["score"]).all()
    assert (dataset["pvalue_fwer"] <= 0.05).values.tolist() == [False, True]


@pytest.mark.parametrize("offset", [0, 1e7, 1e9, -1e12])
def test_mirrored_labellings_tie(offset):
    result = td.compare_groups(np.c_[[0.1, 0.2, 0.7, 0.9]] + offset, list("aabb"), rng=0)
    assert result.to_dataset()["pvalue_fwer"].item() == pytest.approx(1 / 3, abs=0.05)
    assert result.pvalue > 0.28


def test_result_keeps_names_coordinates_and_seed(values):
    names = [f"s{index}" for index in range(24)]
    curves = xr.DataArray(
        values, {"sample": names, "threshold": np.linspace(-1, 1, 20)}, DIMENSIONS
    )
    result = td.compare_groups(curves, dict(sorted(zip(names, LABELS, strict=True))))
    dataset = result.to_dataset()
    assert dataset["pvalue_fwer"].dims == DIMENSIONS[1:]
    assert dataset["threshold"].equals(curves["threshold"])
    repeated = td.compare_groups(curves, LABELS, rng=dataset.attrs["parameters"]["seed"])
    xr.testing.assert_identical(repeated.to_dataset(), dataset)
    columns = [*DIMENSIONS[1:], "statistic", "effect_size", "pvalue_fwer"]
    assert list(result.to_dataframe()) == columns
    assert "0 (12), 1 (12)" in result.summary()


def test_units_and_covariates_are_joined_to_named_labels(values):
    table = pd.DataFrame({"label": np.arange(24) // 12, "unit": np.arange(24) // 2})
    table = table.assign(age=values[:, 0, 0] ** 2).set_axis([f"s{i}" for i in range(24)])
    actual, expected = (
        td.compare_groups(values, table["label"], units=t["unit"], covariates=t[["age"]], rng=0)
        for t in (table.sample(frac=1, random_state=0), table)
    )
    xr.testing.assert_identical(actual.to_dataset(), expected.to_dataset())
    assert "0 (12 in 6 units), 1 (12 in 6 units). Adjusted for age." in actual.summary()
    assert "adjusted for age" in actual.describe_methods()


def test_covariate_removes_a_confounded_difference(values):
    age = LABELS + np.random.default_rng(1).normal(0, 0.3, 24)
    values += 4 * age[:, None, None]
    assert td.compare_groups(values, LABELS, rng=0).pvalue == 0.001
    assert td.compare_groups(values, LABELS, covariates=age, rng=0).pvalue > 0.05


def test_components_find_an_effect_that_a_nuisance_hides_in_every_cell(values):
    rng = np.random.default_rng(1)
    values += 30 * rng.normal(size=(24, 1, 1)) + LABELS[:, None, None] * rng.normal(size=(4, 20))
    result = td.compare_groups(values, LABELS, rng=0)
    assert get_test_pvalues(result)["maximum"] > 0.1
    assert result.pvalue <= 0.003
    assert "no single cell" in result.summary()


def test_curvature_detects_scaling_among_curves_of_any_amplitude():
    rng, heights = np.random.default_rng(0), np.linspace(-4, 4, 48)
    widths = rng.uniform(0.8, 1.2, (24, 3, 1)) * (1 + LABELS[:, None, None])
    steps = rng.normal(size=(24, 3, 48)) * (np.abs(heights) < widths)
    curves = rng.lognormal(0, 2, (24, 1, 1)) * steps.cumsum(axis=2).cumsum(axis=2)
    pvalues = get_test_pvalues(td.compare_groups(curves, LABELS, rng=0))
    assert pvalues["curvature"] == 0.001
    assert pvalues["maximum"] > 0.05


def test_unequal_variances_are_reported_as_dispersion_and_not_in_the_map(values):
    values[LABELS == 1] *= 2
    result = td.compare_groups(values, LABELS, rng=0)
    assert get_test_pvalues(result)["dispersion"] == 0.001
    assert result.pvalue <= 0.004
    assert result.to_dataset()["pvalue_fwer"].min() > 0.05


def test_correlation_finds_its_cell_and_names_the_variable(values):
    size = pd.Series(np.linspace(1, 9, 24), name="size")
    values[:, 1, 7] -= size
    result = td.correlate_curves(values, size, rng=0)
    significant = result.to_dataframe().query("pvalue_fwer <= 0.01")
    assert significant[["direction", "threshold"]].to_numpy().tolist() == [[1, 7]]
    assert significant["effect_size"].item() < -0.8
    assert "vary with size in" in result.summary()
    with pytest.raises(td.InputError, match="no pairwise contrasts"):
        result.contrasts()


@pytest.mark.parametrize(
    ("size", "units", "conclusion"),
    [(3, None, "too small"), (4, [0, 1, 2, 3] * 2, "too small"), (5, None, "groups differ in")],
)
def test_summary_reports_when_significance_is_unreachable(size, units, conclusion):
    labels = np.repeat([0, 1], size)
    values = 100 * labels[:, None] + np.random.default_rng(0).normal(size=(2 * size, 1))
    assert conclusion in td.compare_groups(values, labels, units=units, rng=0).summary()


@pytest.mark.parametrize(
    ("labels", "options", "message"),
    [
        (LABELS, {"covariates": {"site": np.array(["x", "y"])[LABELS]}}, "determine the groups"),
        (LABELS, {"covariates": np.random.default_rng(0).random((24, 22))}, "too few"),
        (
            [*LABELS[:20], 2, 2, 2, 2],
            {"units": [*np.arange(20) // 2, 10, 11, 12, 13]},
            "only in separate units",
        ),
    ],
)
def test_untestable_design_raises(values, labels, options, message):
    with pytest.raises(td.InputError, match=message):
        td.compare_groups(values, labels, **options)


@pytest.mark.parametrize(
    ("curves", "message"),
    [
        ("curves.zarr", "open_store"),
        ({"a": [1, 2]}, "stack them"),
        (np.ma.masked_equal(np.eye(4), 1), "masked"),
        ([xr.DataArray([0, i], {"threshold": [0.0, i]}) for i in range(1, 5)], "different grids"),
        (xr.DataArray(np.eye(4), {"sample": ["twin"] * 4}, DIMENSIONS[:2]), "names repeat twin"),
        ([[1, 2], [3], [4], [5]], "differ in length"),
        (np.arange(4), "a row for each sample"),
    ],
)
def test_invalid_curves_raise(curves, message):
    with pytest.raises(td.InputError, match=message):
        td.compare_groups(curves, [0, 0, 1, 1])


def test_summary_reports_when_no_pair_can_be_significant():
    labels = np.arange(24) % 4
    values = np.random.default_rng(0).normal(labels[:, None], 0.1, (24, 3))
    summary = td.compare_groups(values, labels, n_resamples=99, rng=0).summary()
    assert "too few permutations to compare 6 pairs" in summary


def test_units_are_subsampled_only_if_their_sizes_differ_by_group():
    units = np.repeat(range(8), [4] * 4 + [1] * 4)
    values = np.random.default_rng(0).normal(size=(20, 3))
    result = td.compare_groups(values, units >= 4, units=units, n_resamples=9)
    assert result.to_dataset()["group_size"].values.tolist() == [4, 4]
    assert "12 further samples" in result.summary()
    result = td.compare_groups(values, units % 2, units=units, n_resamples=9)
    assert result.to_dataset()["group_size"].values.tolist() == [10, 10]
