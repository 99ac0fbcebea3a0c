import numpy as np
import pandas as pd
import pytest
import xarray as xr
from statsmodels.duration.survfunc import SurvfuncRight

import tdadask as td
from tests.plotting.artists import get_legend_labels


def test_coverage_excludes_censored_and_unpredicted_samples(ax):
    interval = [0.5, 3, 1, 1], [2, 4, 2, 2]
    td.plots.predictions(
        [1, 2, 3, 4], [1, 3, 1.5, np.nan], interval=interval, event=[1, 1, 0, 1], ax=ax
    )
    assert get_legend_labels(ax) == ["Interval (contains 1 of 2)", "Censored"]


def test_traces_show_chains(ax):
    features = np.random.default_rng(0).normal(size=(20, 3))
    model = td.KernelRegressor(random_state=0)
    with pytest.raises(td.InputError, match="fit it first"):
        td.plots.traces(model)
    td.plots.traces(model.fit(features, features[:, 0]), "tau2", ax=ax)
    assert np.array_equal([line.get_ydata() for line in ax.lines], model.posterior_["tau2"])


def test_predictors_are_sorted_by_error(ax):
    table = pd.DataFrame({"rmsep": [3, 1, 2], "standard_error": 0.1}, ["volume", "sect", "mean"])
    td.plots.predictors(table, ax=ax)
    assert [label.get_text() for label in ax.get_yticklabels()] == ["sect", "mean", "volume"]


def test_kaplan_meier_curves_equal_statsmodels(ax):
    rng = np.random.default_rng(0)
    time, event, risk = rng.integers(1, 12, 60), rng.random(60) < 0.7, rng.normal(size=60)
    td.plots.kaplan_meier(time, event, risk, ax=ax)
    assert get_legend_labels(ax) == ["Low risk (n = 30)", "High risk (n = 30)"]
    is_high_risk = risk > np.median(risk)
    for line, rows in zip(ax.lines[::2], (~is_high_risk, is_high_risk), strict=True):
        expected = SurvfuncRight(time[rows], event[rows])
        actual = np.interp(expected.surv_times, *line.get_data())
        assert actual == pytest.approx(expected.surv_prob)


def test_confusion_matrix_shows_percentages_of_observed_classes(ax):
    coords = {"class": ["a", "b"], "predicted_class": ["a", "b"]}
    dataset = xr.Dataset({"confusion": (list(coords), [[3, 1], [0, 8]])}, coords)
    td.plots.confusion_matrix(dataset, ax=ax)
    assert [text.get_text() for text in ax.texts] == ["75%", "25%", "0%", "100%"]


def test_named_predictions_are_joined_by_name(ax):
    observed = pd.Series([1.0, 2, 3], ["a", "b", "c"])
    td.plots.predictions(observed, pd.Series([30, np.nan, 10], ["c", "b", "a"]), ax=ax)
    assert ax.collections[0].get_offsets().tolist() == [[1, 10], [3, 30]]


@pytest.mark.parametrize("event", [[1, 2, 2], [1, np.nan, 0], ["dead", "alive", "dead"]])
def test_events_other_than_0_and_1_raise_input_error(ax, event):
    with pytest.raises(td.InputError):
        td.plots.kaplan_meier([1, 2, 3], event, [3, 2, 1], ax=ax)
