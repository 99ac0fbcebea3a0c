import dask
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from scipy import stats
from sklearn.base import clone
from sklearn.linear_model import LinearRegression, RidgeClassifier
from sklearn.metrics import root_mean_squared_error

import tdadask as td
from tdadask.cohorts.features import Features
from tdadask.regression import cross_validation
from tdadask.regression.covariance import products
from tdadask.regression.covariance.embedding import embed_wide_inputs
from tdadask.regression.study import Study

RNG = np.random.default_rng(0)
SIGNAL, NOISE = RNG.normal(size=(2, 50, 4))
Y = SIGNAL[:, 0] + 0.3 * RNG.normal(size=50)
NAMES = [f"s{i}" for i in range(50)]


def cross_validate(features, y=Y, n_splits=6, **options):
    defaults = {"event": None, "covariates": None, "units": None, "estimator": td.KernelRegressor()}
    study = Study.validate(features, y, **defaults | options)
    splits = cross_validation.draw_splits(study.units, n_splits, 0.2, 0)
    return cross_validation.cross_validate(
        cross_validation.load_predictors(study, splits)[1], splits
    )


def test_table_equals_manual_cross_validation():
    result = cross_validate(
        {"signal": SIGNAL, "duplicate": SIGNAL, "noise": NOISE}, estimator=LinearRegression()
    )
    errors = {"signal": [], "mean": []}
    for test, _ in result.splits:
        assert test.sum() == 10
        fit = LinearRegression().fit(SIGNAL[~test], Y[~test])
        errors["signal"].append(root_mean_squared_error(Y[test], fit.predict(SIGNAL[test])))
        errors["mean"].append(root_mean_squared_error(Y[test], np.full(10, Y[~test].mean())))
    table = result.summarize()
    assert list(table.index) == ["signal", "duplicate", "noise", "mean"]
    assert table["pr_optimal"].tolist() == [0.5, 0.5, 0, 0]
    for name, values in errors.items():
        assert table.loc[name, "rmsep"] == pytest.approx(np.mean(values))
        assert table.loc[name, "standard_error"] == pytest.approx(np.std(values, ddof=1) / 6**0.5)


def test_predictions_do_not_depend_on_other_test_rows():
    before = cross_validate({"x": SIGNAL})
    test = np.flatnonzero(before.splits[0].test)
    x, y = SIGNAL.copy(), Y.copy()
    x[test[1:]] *= 100
    y[test] += 100
    after = cross_validate({"x": x}, y)
    for name in ("x", "mean"):
        assert after.predictions[name][0][0] == pytest.approx(before.predictions[name][0][0], 1e-12)


@pytest.mark.slow
@pytest.mark.parametrize("survival", [False, True])
@pytest.mark.parametrize("n_features", [3, 500])
def test_noise_scores_no_better_than_the_mean(n_features, survival):
    rng, ratios = np.random.default_rng(1), []
    for _ in range(25):
        y, follow_up = np.exp(rng.normal(size=(2, 40)))
        outcome = {"y": np.minimum(y, 2 * follow_up), "event": y < 2 * follow_up}
        features = {"noise": rng.normal(size=(40, n_features))}
        outcome = outcome if survival else {"y": np.log(y)}
        table = td.compare_predictors(features, **outcome, n_splits=4, n_permutations=1, rng=rng)
        ratios.append(table.loc["noise", "rmsep"] / table.loc["mean", "rmsep"])
    assert 0.995 < np.mean(ratios) < 1.1


def test_a_censored_time_counts_only_against_a_shorter_prediction():
    event = np.arange(50) % 2
    result = cross_validate({"x": SIGNAL}, np.exp(Y), event=event)
    test, predicted = result.splits[0].test, result.predictions["x"][0][:, 0]
    errors = np.where((event[test] == 0) & (predicted > Y[test]), 0, predicted - Y[test])
    assert result.compute_errors().loc[0, "x"] == pytest.approx(np.sqrt(np.mean(errors**2)))
    times = stats.CensoredData.right_censored(Y[~test], event[~test] == 0)
    expected, _ = stats.norm.fit(times, loc=1, scale=1)
    assert result.predictions["mean"][0] == pytest.approx(expected, abs=1e-3)


def test_units_are_never_split():
    units = np.arange(50) // 3
    for split in cross_validate({"x": SIGNAL}, units=units).splits:
        assert len(set(units[split.test])) == 4
        assert not set(units[split.test]) & set(units[~split.test])


def test_classifier_with_precomputed_kernel_outperforms_class_frequencies():
    labels = np.where(Y > 0, "up", "down")
    labels[0] = "rare"
    model = td.KernelClassifier("precomputed")
    table = cross_validate({"x": SIGNAL @ SIGNAL.T}, labels, estimator=model).summarize()
    assert table.loc["x", "rmsep"] < 0.6 < table.loc["mean", "rmsep"]


def test_a_training_set_without_variation_predicts_the_mean():
    result = cross_validate({"x": np.arange(50) == 7}, n_splits=20)
    errors = result.compute_errors()[[split.test[7] for split in result.splits]]
    assert len(errors) > 0
    assert errors["x"].equals(errors["mean"])


@pytest.mark.slow
def test_names_are_joined_and_schedulers_agree(client, monkeypatch):
    with dask.config.set(scheduler="synchronous"):
        expected = cross_validate({"a": SIGNAL, "b": NOISE}).summarize()
    curves = xr.DataArray(SIGNAL, {"sample": NAMES}, ("sample", "feature")).chunk(sample=9)
    features = {"a": curves, "b": pd.DataFrame(NOISE, NAMES).iloc[::-1]}
    y = dict(sorted(zip(NAMES, Y, strict=True)))
    pd.testing.assert_frame_equal(
        cross_validate(features, y).summarize(), expected, check_exact=True
    )
    monkeypatch.setattr(products, "MAX_IN_MEMORY_BYTES", 0)
    monkeypatch.setattr(cross_validation, "MAX_TASK_BYTES", 0)
    with dask.config.set(scheduler="threads"):
        pd.testing.assert_frame_equal(cross_validate(features, y).summarize(), expected, atol=0.01)


@pytest.mark.parametrize(
    ("features", "options", "message"),
    [
        (SIGNAL, {}, "must map names"),
        ({"mean": SIGNAL}, {}, "choose another"),
        ({"a": SIGNAL, "b": NOISE[1:]}, {}, "b has 49 samples but a has 50"),
        ({"a": pd.DataFrame(SIGNAL, NAMES), "b": pd.DataFrame(NOISE, NAMES)[1:]}, {}, "hold s0"),
        ({"a": np.ones((50, 2))}, {}, "a: all samples have the same features"),
        ({"a": np.full((50, 2), np.nan)}, {}, "a: sample 0, .* NaN"),
        ({"a": pd.DataFrame({"id": NAMES, "y": Y})}, {}, "column id is not numeric"),
        ({"a": SIGNAL}, {"y": np.ones(50)}, "constant"),
        ({"a": SIGNAL}, {"test_size": 10}, "test_size"),
        ({"a": SIGNAL}, {"test_size": 0.99}, "fewer than 2"),
        ({"a": SIGNAL}, {"event": np.ones(50), "estimator": td.KernelClassifier()}, "no censored"),
        ({"a": SIGNAL}, {"n_splits": 1}, "n_splits"),
        ({"a": SIGNAL}, {"n_permutations": 0}, "n_permutations"),
        ({"a": pd.DataFrame({"copy": Y})}, {}, "a holds the outcome in 'copy'"),
        ({"a": pd.DataFrame({"Mass": -Y})}, {"y": pd.Series(Y, name="mass")}, "outcome in 'Mass'"),
        ({"a": SIGNAL}, {"covariates": {"copy": Y}}, "covariates holds the outcome"),
        ({"covariates": SIGNAL}, {"covariates": NOISE}, "reserved"),
        ({"a": SIGNAL}, {"covariates": NOISE, "estimator": LinearRegression()}, "no covariates"),
        ({"a": {"b": SIGNAL, "c": NOISE}}, {"estimator": LinearRegression()}, "several feature"),
        ({"a": SIGNAL}, {"y": np.arange(50), "estimator": td.KernelClassifier()}, "measurements"),
    ],
)
def test_invalid_input_raises_input_error(features, options, message):
    with pytest.raises(td.InputError, match=message):
        td.compare_predictors(features, **{"y": Y} | options)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"estimator": td.KernelRegressor}, "pass an instance"),
        ({"estimator": "linear"}, "pass an instance"),
        ({"estimator": RidgeClassifier()}, "no probabilities"),
        ({"estimator": td.KernelRegressor("precomputed")}, "must be square"),
        ({"rng": -1}, "rng must be"),
    ],
)
def test_invalid_option_raises_input_error(options, message):
    with pytest.raises(td.InputError, match=message):
        td.compare_predictors({"x": np.eye(10, 12)}, np.arange(10) % 2, **options)


def test_one_number_for_each_sample_is_a_feature():
    size = pd.Series(np.arange(12.0), [f"s{i}" for i in range(12)]).rename_axis("sample")
    forms = {"series": size, "xarray": size.to_xarray(), "tuple": tuple(size)}
    assert (
        td.compare_predictors(forms, np.sqrt(size.to_numpy()), n_splits=2)["rmsep"][
            list(forms)
        ].nunique()
        == 1
    )


@pytest.mark.parametrize(
    "estimator",
    [
        td.KernelRegressor(),
        td.KernelRegressor("cauchy", bandwidth=0.01, standardize=False),
        td.FunctionalLinearRegressor(),
    ],
)
@pytest.mark.parametrize("functionals", [slice(None), 0])
def test_embedding_preserves_the_kernel_of_a_training_set(estimator, functionals):
    rng = np.random.default_rng(0)
    values, y = rng.normal(size=(12, 4, 3, 20)).cumsum(axis=3), rng.normal(size=9)
    values[:, 2], values[:9, 3] = 1, values[0, 3]  # Constant overall, and in the training set.
    dimensions = ("sample", "functional", "direction", "threshold")
    curves = xr.DataArray(values, {"threshold": np.arange(20.0) ** 2}, dimensions)
    inputs = {"X": Features.from_curves(curves.isel(functional=functionals))}
    embedded = embed_wide_inputs(inputs, estimator.get_kernel_options())
    is_standardized = functionals == 0 and estimator.standardize
    assert (embedded["X"].values.shape[1] < 60) != is_standardized
    expected, actual = (
        clone(estimator).set_params(random_state=0).fit({"X": blocks["X"].take(slice(9))}, y)
        for blocks in (inputs, embedded)
    )
    np.testing.assert_allclose(actual.kernel_weights_, expected.kernel_weights_, atol=1e-6)
    np.testing.assert_allclose(actual.predict(embedded), expected.predict(inputs), atol=0.02)
    np.testing.assert_allclose(
        actual._state.basis.spectrum.values, expected._state.basis.spectrum.values, rtol=1e-5
    )


def test_unit_with_two_spellings_raises_input_error():
    units = ["P01", "p01", *(f"P{index:02}" for index in range(2, len(Y)))]
    with pytest.raises(td.InputError, match="both 'P01' and 'p01'"):
        td.compare_predictors({"signal": SIGNAL}, Y, units=units)


def test_durations_raise_input_error():
    times = np.arange(1, len(Y) + 1).astype("timedelta64[D]").astype("timedelta64[ns]")
    with pytest.raises(td.InputError, match="number of days"):
        td.compare_predictors({"signal": SIGNAL}, times, event=np.ones(len(Y)))
