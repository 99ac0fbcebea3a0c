"""The permutation linear model against SciPy, statsmodels and brute force."""

import dask
import dask.array as da
import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import xarray as xr
from scipy import stats
from statsmodels.stats.multitest import multipletests
from statsmodels.stats.oneway import anova_oneway

import tdadask as td
from tdadask.inference.groups import columns, global_test, linear_model, profiles
from tdadask.inference.groups.design import Design
from tdadask.inference.groups.scores import compute_scores
from tdadask.inference.groups.study import Study

SAMPLE_COUNT = 30


@pytest.fixture(params=["in_memory", "out_of_core"])
def partition(request, monkeypatch):
    monkeypatch.setattr(linear_model, "CHUNK_WIDTHS", (16, 128))
    monkeypatch.setattr(columns, "_CACHE_BLOCK_WIDTHS", (16, 48))
    monkeypatch.setattr(linear_model, "MAX_TASK_CONTRASTS", 64)
    if request.param == "out_of_core":
        monkeypatch.setattr(linear_model, "MAX_LOADED_BYTES", 0)
        monkeypatch.setattr(linear_model, "MAX_PASS_VALUES", 6000)
        for module in (columns, global_test, profiles):
            monkeypatch.setattr(module, "MAX_GRAM_ROWS", 7)


def make_cohort(group_count, shape=(6, 50)):
    rng = np.random.default_rng(0)
    labels = np.arange(SAMPLE_COUNT) % 5 % group_count
    values = rng.normal(size=(SAMPLE_COUNT, *shape))
    values[labels == 1] *= 1.5
    values[labels == 1, ..., 2] += 3
    covariates = pd.DataFrame(
        {"age": 60 + 5 * (labels + rng.normal(size=SAMPLE_COUNT)), "site": list("xyz") * 10}
    )
    return values, labels, covariates


def fit_ols(response, effect, covariates):
    nuisance = pd.get_dummies(covariates, drop_first=True).to_numpy(float)
    return sm.OLS(response, np.column_stack([effect, np.ones(len(effect)), nuisance]))


@pytest.mark.parametrize("group_count", [2, 4])
def test_statistic_without_covariates_is_welch(group_count):
    values, labels, _ = make_cohort(group_count, (5,))
    dataset = td.compare_groups(values + 1e6, labels, n_resamples=9).to_dataset()
    groups = [values[labels == group] for group in range(group_count)]
    if group_count == 2:
        expected = stats.ttest_ind(groups[1], groups[0], equal_var=False).statistic
    else:
        expected = [anova_oneway(column, labels).statistic for column in values.T]
    np.testing.assert_allclose(dataset["statistic"], expected, rtol=1e-7)
    means = [group.mean(axis=0) for group in groups]
    np.testing.assert_allclose(dataset["group_mean"] - 1e6, means, atol=1e-8)


def test_two_groups_with_covariates_equal_statsmodels():
    values, labels, covariates = make_cohort(2, (5,))
    dataset = td.compare_groups(values, labels, covariates=covariates, n_resamples=9).to_dataset()
    fits = [fit_ols(column, labels, covariates).fit(cov_type="HC2") for column in values.T]
    np.testing.assert_allclose(dataset["statistic"], [fit.tvalues[0] for fit in fits])
    np.testing.assert_allclose(dataset["group_mean"].diff("group")[0], [f.params[0] for f in fits])
    np.testing.assert_allclose(dataset["effect_size"], [f.params[0] / f.scale**0.5 for f in fits])


def test_several_groups_with_covariates_equal_statsmodels():
    values, labels, covariates = make_cohort(3, (5,))
    dataset = td.compare_groups(values, labels, covariates=covariates, n_resamples=9).to_dataset()
    for cell, column in enumerate(values.T):
        model = fit_ols(column, np.eye(3)[labels, 1:], covariates)
        restriction = np.eye(model.exog.shape[1])[:2]
        wald = model.fit(cov_type="HC2").f_test(restriction).fvalue
        assert 0.9 * wald < dataset["statistic"][cell] < wald  # Welch's small-sample correction.
        explained = 2 * model.fit().f_test(restriction).fvalue
        assert dataset["effect_size"][cell] == pytest.approx(
            explained / (explained + model.df_resid)
        )


def test_correlation_equals_statsmodels():
    values, _, covariates = make_cohort(2, (5,))
    age, site = covariates["age"], covariates[["site"]]
    dataset = td.correlate_curves(values, age, covariates=site, n_resamples=9).to_dataset()
    for cell, column in enumerate(values.T):
        model = fit_ols(column, age, site)
        fit, t = model.fit(cov_type="HC2"), model.fit().tvalues[0]
        assert dataset["statistic"][cell] == pytest.approx(fit.tvalues[0])
        assert dataset["effect_size"][cell] == pytest.approx(t / np.sqrt(t**2 + model.df_resid))
        slope = dataset["group_mean"].diff("group")[0, cell] / (2 * age.std())
        assert slope == pytest.approx(fit.params[0])


def test_units_give_the_tests_of_block_means():
    values = np.random.default_rng(0).normal(size=(6, 2, 3, 4))  # (patient, label, region, cell)
    patients, labels, _ = np.indices(values.shape[:3]).reshape(3, -1)
    means, flat = values.mean(axis=2), values.reshape(-1, 4)
    paired = td.compare_groups(flat, labels, units=patients, n_resamples=9).to_dataset()
    expected = stats.ttest_rel(means[:, 1], means[:, 0]).statistic
    np.testing.assert_allclose(paired["statistic"], expected)
    nested = td.compare_groups(flat, patients > 1, units=patients, n_resamples=9).to_dataset()
    expected = stats.ttest_ind(*np.split(means.mean(axis=1), [2])[::-1], equal_var=False).statistic
    np.testing.assert_allclose(nested["statistic"], expected)


@pytest.mark.parametrize("group_sizes", [[1, 9, 10], [2] * 17])
def test_classical_statistic_replaces_welch_for_singletons_and_many_groups(group_sizes):
    labels = np.repeat(np.arange(len(group_sizes)), group_sizes)
    values = np.random.default_rng(0).normal(size=(len(labels), 3))
    dataset = td.compare_groups(values, labels.astype(str), n_resamples=9).to_dataset()
    expected = stats.f_oneway(*np.split(values, np.cumsum(group_sizes)[:-1])).statistic
    np.testing.assert_allclose(dataset["statistic"], expected)
    assert dataset.attrs["covariance"] == "classical"


def test_each_permutation_is_a_freedman_lane_refit():
    values, labels, covariates = make_cohort(2, (3,))
    study = Study.create(labels, SAMPLE_COUNT, covariates=covariates, n_resamples=5, rng=0)
    design = Design.create(study.permutations, study.covariates)
    indices = study.permutations.draw_indices()
    actual = compute_scores(columns.Residuals(values, design).tiles, indices, design.model)[1]
    reduced = sm.OLS(values[:, 0], sm.add_constant(study.covariates)).fit()
    for statistic, order in zip(actual[:, 0], indices, strict=True):
        response = reduced.fittedvalues + reduced.resid[np.argsort(order)]
        expected = fit_ols(response, labels, covariates).fit(cov_type="HC2").tvalues[0]
        assert statistic == pytest.approx(expected**2)


@pytest.mark.parametrize(
    ("group_count", "has_covariates", "units"),
    [
        (2, False, None),
        (2, True, np.arange(30) % 20),
        (4, True, None),
        (2, False, np.arange(30) // 5),
    ],
)
def test_screened_maxima_equal_exhaustive_maxima(partition, group_count, has_covariates, units):
    values, labels, covariates = make_cohort(group_count)
    options = {"covariates": covariates if has_covariates else None, "units": units}
    options |= {"n_resamples": 99, "rng": 5}
    dataset = td.compare_groups(da.from_array(values, (7, 6, 50)), labels, **options).to_dataset()
    study = Study.create(labels, SAMPLE_COUNT, **options)
    design = Design.create(study.permutations, study.covariates)
    tiles = columns.Residuals(values.reshape(SAMPLE_COUNT, -1), design).tiles
    scores = (
        compute_scores(tiles, study.permutations.draw_indices(), design.model)[0, :, :300] ** 0.5
    )
    np.testing.assert_allclose(dataset["null_maximum"], scores.max(axis=1), rtol=1e-10)
    expected = (scores.max(axis=1)[:, None] >= scores[0] * (1 - 1e-10)).mean(axis=0)
    np.testing.assert_allclose(dataset["pvalue_fwer"].values.ravel(), expected)


def test_maxima_closer_than_single_precision_are_distinguished():
    rng = np.random.default_rng(0)
    values = rng.normal(size=(30, 1)) + 1e-7 * rng.normal(size=(30, 1008))
    study = Study.create(np.arange(30) % 2, 30, n_resamples=50, rng=0)
    design = Design.create(study.permutations, study.covariates)
    tiles = columns.Residuals(values, design).tiles
    expected = compute_scores(tiles, study.permutations.draw_indices(), design.model)[0].max(axis=1)
    actual = td.compare_groups(values, study.codes, n_resamples=50, rng=0).to_dataset()
    np.testing.assert_allclose(actual["null_maximum"] ** 2, expected, atol=1e-12, rtol=0)


def test_score_is_close_to_the_normal_score_of_welch_t():
    values = np.random.default_rng(0).normal(size=(60, 50)) + np.arange(60)[:, None] % 2
    expected = stats.norm.isf(
        stats.ttest_ind(values[::2], values[1::2], equal_var=False).pvalue / 2
    )
    actual = td.compare_groups(values, np.arange(60) % 2, n_resamples=9).to_dataset()["score"]
    np.testing.assert_allclose(actual, expected, rtol=0.002)


def test_component_test_orders_permutations_as_hotelling():
    values, labels, _ = make_cohort(2, (4,))
    values[labels == 1, 2] -= 2
    dataset = td.compare_groups(values, labels, n_resamples=199, rng=0).to_dataset()
    codes = Study.create(labels, SAMPLE_COUNT, n_resamples=199, rng=0).permutations.draw_codes()
    # Hotelling's statistic increases with the R^2 of the labels on the curves.
    r_squared = np.array([sm.OLS(row, sm.add_constant(values)).fit().rsquared for row in codes])
    assert dataset["test_pvalue"].sel(test="components") == np.mean(r_squared >= r_squared[0])


def test_combined_pvalues_are_uniform_over_replicates():
    statistics = np.random.default_rng(0).normal(size=(3, 50))
    pvalues = [global_test.combine_statistics(np.roll(statistics, k, axis=1))[0] for k in range(50)]
    np.testing.assert_allclose(np.sort(pvalues), np.arange(1, 51) / 50)


def test_contrasts_equal_separate_tests_with_holm_adjustment():
    values, labels, covariates = make_cohort(3)
    options = {"n_resamples": 199, "rng": 0}
    table = td.compare_groups(values, labels, covariates=covariates, **options).contrasts()
    assert (table["first"] + table["second"]).tolist() == ["01", "02", "12"]
    np.testing.assert_allclose(
        table["pvalue_fwer"], multipletests(table["pvalue"], method="holm")[1]
    )
    rows = labels > 0
    pair = td.compare_groups(values[rows], labels[rows], covariates=covariates[rows], **options)
    columns = ["pvalue", "effect_size", "direction", "threshold"]
    np.testing.assert_allclose(table[columns].iloc[2], pair.contrasts()[columns].iloc[0])
    assert table["threshold"][0] == 2
    assert table["effect_size"][0] > 1


@pytest.mark.slow
def test_result_is_identical_for_any_chunking_and_scheduler(partition, client, request):
    def set_limits(max_gram_rows, block_widths):
        from tdadask.inference.groups import columns, profiles

        previous = columns.MAX_GRAM_ROWS, columns._CACHE_BLOCK_WIDTHS
        columns.MAX_GRAM_ROWS = profiles.MAX_GRAM_ROWS = max_gram_rows
        columns._CACHE_BLOCK_WIDTHS = block_widths
        return previous

    # `partition` patches this process only, and the workers must use the same limits.
    previous, *_ = client.run(
        set_limits, columns.MAX_GRAM_ROWS, columns._CACHE_BLOCK_WIDTHS
    ).values()
    request.addfinalizer(lambda: client.run(set_limits, *previous))
    values, labels, covariates = make_cohort(3)
    values = values.astype(np.float32)

    def run_test(curves):
        options = {"covariates": covariates, "n_resamples": 99, "rng": 1}
        return td.compare_groups(curves, labels, **options).to_dataset()

    results = [run_test(values), run_test(da.from_array(values, (5, 4, 33)))]
    for scheduler in ("synchronous", "threads"):
        with dask.config.set(scheduler=scheduler):
            chunked = da.from_array(values, (11, 1, -1))
            results += [run_test(np.asfortranarray(values)), run_test(chunked)]
    for result in results[1:]:
        xr.testing.assert_identical(result, results[0])


def test_infinite_value_names_its_sample(partition):
    values, labels, _ = make_cohort(2)
    values[9, 5, 49] = np.inf
    with pytest.raises(td.InputError, match="sample 9: the values include NaN"):
        td.compare_groups(da.from_array(values, (7, 6, 50)), labels, n_resamples=9)
