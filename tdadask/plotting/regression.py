"""Plots of a regression: predictions, survival curves, confusions, chains and errors."""

import warnings
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from numpy.typing import ArrayLike

from tdadask.cohorts.features import get_row_names
from tdadask.cohorts.metadata import align_to_samples, to_named_series
from tdadask.core.errors import InputError
from tdadask.core.typing import Floats
from tdadask.core.validation import validate_choice, validate_count
from tdadask.plotting.style import (
    BLUE,
    FIGURE_SIZE,
    GREY,
    MAX_VECTOR_MARKS,
    RED,
    add_legend,
    escape_label,
    get_colours,
    get_dataset,
    get_scatter_options,
    prepare_axes,
    set_decimal_log_ticks,
)

_PARAMETER_LABELS = {
    "mu": "Intercept μ",
    "sigma2": "Signal variance σ²",
    "tau2": "Noise variance τ²",
}
_MAX_INTERVALS = 150  # More intervals than this would hide the points.
_MAX_ANNOTATED_CLASSES = 12


def predictions(
    observed: ArrayLike,
    predicted: ArrayLike,
    *,
    interval: tuple[ArrayLike, ArrayLike] | None = None,
    event: ArrayLike | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Draw predicted against observed outcomes. Perfect predictions lie on the diagonal.

    Parameters
    ----------
    observed, predicted
        A value for each sample. Series are joined by name.
    interval
        The lower and upper bounds from `predict_interval`. The legend says how many contain the
        observation. At most 150 are drawn.
    event
        For survival times: 1 if observed, 0 if censored. The axes are then logarithmic.
    ax
        The axes to draw on; by default those of a new figure.

    Examples
    --------
    >>> import tdadask as td
    >>> ax = td.plots.predictions([1, 2, 3], [1.2, 1.9, 2.7], interval=([0, 1, 2], [2, 3, 4]))
    """
    events = np.ones(np.shape(observed)) if event is None else event
    x, y, events, *bounds = _select_finite_rows(
        observed, predicted, events, *(() if interval is None else interval)
    )
    is_observed = events > 0

    ax = prepare_axes(ax, (4.2, 4.2))
    if bounds:
        rows = np.argsort(x)[:: 1 + len(x) // (_MAX_INTERVALS + 1)]
        is_covered = ((bounds[0] <= x) & (x <= bounds[1]))[is_observed]
        label = f"Interval (contains {is_covered.sum():,} of {is_covered.size:,})"
        ax.vlines(
            x[rows], bounds[0][rows], bounds[1][rows], color=BLUE, alpha=0.3, lw=1, label=label
        )
    ax.scatter(x[is_observed], y[is_observed], color=BLUE, zorder=3, **get_scatter_options(len(x)))
    if not is_observed.all():
        options = get_scatter_options(len(x))
        options.update(linewidths=0.8, facecolors="none", edgecolors=RED)
        ax.scatter(
            x[~is_observed], y[~is_observed], marker=">", zorder=3, label="Censored", **options
        )
    if event is not None:
        ax.set(xscale="log", yscale="log")
    limits = min(ax.get_xlim() + ax.get_ylim()), max(ax.get_xlim() + ax.get_ylim())
    ax.plot(limits, limits, color=GREY, linewidth=0.8, zorder=1)
    ax.set(xlim=limits, ylim=limits, xlabel="Observed", ylabel="Predicted", aspect="equal")
    if event is not None:
        set_decimal_log_ticks(ax.xaxis)
        set_decimal_log_ticks(ax.yaxis)
    if bounds or not is_observed.all():
        add_legend(ax)
    return ax


def kaplan_meier(
    time: ArrayLike,
    event: ArrayLike,
    risk: ArrayLike,
    *,
    n_groups: int = 2,
    time_label: str = "Time",
    ax: Axes | None = None,
) -> Axes:
    """Draw a Kaplan-Meier curve, with its 95% interval, for each quantile group of `risk`.

    Parameters
    ----------
    time, event
        Each sample's time, and 1 if its event was observed or 0 if it is censored.
    risk
        A held-out score that is larger for shorter times, such as `-model.predict(X)`.
    n_groups
        The number of groups, from 2 to 5. Samples with equal risk stay in one group.
    time_label
        The label of the horizontal axis.
    ax
        The axes to draw on; by default those of a new figure.

    Examples
    --------
    >>> import tdadask as td
    >>> ax = td.plots.kaplan_meier([2, 3, 8, 9], [1, 1, 0, 1], risk=[0.9, 0.7, 0.2, 0.1])
    """
    from scipy import stats

    n_groups = validate_count("n_groups", n_groups, minimum=2, maximum=5)
    times, risks, events = _select_finite_rows(time, risk, event)
    groups = np.searchsorted(np.quantile(risks, np.arange(1, n_groups) / n_groups), risks)
    names = ["Low risk", *(f"Group {index}" for index in range(2, n_groups)), "High risk"]
    ax = prepare_axes(ax)
    for group, (name, colour) in enumerate(zip(names, get_colours(n_groups), strict=True)):
        group_times, censored = times[groups == group], events[groups == group] == 0
        if not len(group_times):
            continue
        survival = stats.ecdf(stats.CensoredData.right_censored(group_times, censored)).sf
        steps = np.append(0, survival.quantiles)
        label = f"{name} (n = {len(group_times):,})"
        ax.step(steps, survival.evaluate(steps), where="post", color=colour, label=label)
        ticks = group_times[censored]
        ax.plot(ticks, survival.evaluate(ticks), "|", color=colour, markersize=7)
        # The interval is undefined where the estimate is 0 or 1, and is then not drawn.
        with warnings.catch_warnings(action="ignore", category=RuntimeWarning):
            interval = survival.confidence_interval(method="log-log")
        bounds = interval.low.evaluate(steps), interval.high.evaluate(steps)
        ax.fill_between(steps, *bounds, step="post", color=colour, alpha=0.15, linewidth=0)
    ax.set(xlabel=escape_label(time_label), ylabel="Survival probability", ylim=(0, 1.03))
    ax.set_xlim(left=0)
    add_legend(ax)
    return ax


def confusion_matrix(result: object, *, ax: Axes | None = None) -> Axes:
    """Draw the held-out predictions for each observed class, as percentages of that class.

    Parameters
    ----------
    result
        The result of `regress` with a classifier, or its opened store.
    ax
        The axes to draw on; by default those of a new figure.

    Examples
    --------
    >>> import numpy as np, tdadask as td
    >>> x = np.linspace(-1, 1, 20)
    >>> result = td.regress({"x": x}, x > 0, estimator=td.KernelClassifier(), n_splits=3, rng=0)
    >>> ax = td.plots.confusion_matrix(result)
    """
    counts = get_dataset(result, "confusion")["confusion"]
    percentages = (100 * counts / counts.sum("predicted_class")).values
    labels = [escape_label(label, 20) for label in counts["class"].values]
    ax = prepare_axes(ax, get_confusion_size(len(labels)))
    image = ax.imshow(percentages, cmap="Blues", vmin=0, vmax=100)
    is_annotated = len(labels) <= _MAX_ANNOTATED_CLASSES
    if is_annotated:
        for (row, column), value in np.ndenumerate(percentages):
            text, colour = "" if np.isnan(value) else f"{value:.0f}%", "w" if value > 60 else "k"
            ax.text(column, row, text, ha="center", va="center", color=colour, fontsize="small")
    else:
        ax.figure.colorbar(image, ax=ax, label="Percentage of the observed class", shrink=0.7)
    positions, size = range(len(labels)), "medium" if is_annotated else "xx-small"
    ax.set_xticks(positions, labels, rotation=40, ha="right", rotation_mode="anchor", size=size)
    ax.set_yticks(positions, labels, size=size)
    ax.set(xlabel="Predicted", ylabel="Observed")
    return ax


def traces(model: object, parameter: str = "sigma2", *, ax: Axes | None = None) -> Axes:
    """Draw the sampler's chains for one parameter. Chains that have mixed overlap evenly.

    Parameters
    ----------
    model
        A fitted estimator, or the opened store of `tdadask regress`. Of a classifier with
        several models, one against the rest, the first is drawn.
    parameter : {"sigma2", "tau2", "mu"}
        The signal variance, the noise variance or the intercept.
    ax
        The axes to draw on; by default those of a new figure.

    Examples
    --------
    >>> import numpy as np, tdadask as td
    >>> X = np.random.default_rng(0).normal(size=(30, 3))
    >>> ax = td.plots.traces(td.KernelRegressor(random_state=0).fit(X, X[:, 0]), "tau2")
    """
    if hasattr(model, "fit") and not hasattr(model, "posterior_"):
        raise InputError("the estimator has no chains yet; fit it first")
    posterior = get_dataset(getattr(model, "posterior_", model), "sigma2")
    validate_choice(
        "parameter", parameter, [name for name in _PARAMETER_LABELS if name in posterior]
    )
    values = posterior[parameter].values
    chains = values.reshape(-1, *values.shape[-2:])[0]

    ax = prepare_axes(ax, (FIGURE_SIZE[0], 2.4))
    for chain, colour in zip(chains, get_colours(len(chains)), strict=True):
        ax.plot(
            chain, color=colour, linewidth=0.5, alpha=0.7, rasterized=chains.size > MAX_VECTOR_MARKS
        )
    ax.set(xlabel="Draw (a colour for each chain)", ylabel=_PARAMETER_LABELS[parameter], xmargin=0)
    if parameter != "mu":
        ax.set_yscale("log")
        set_decimal_log_ticks(ax.yaxis)
    return ax


def predictors(table: pd.DataFrame, *, ax: Axes | None = None) -> Axes:
    """Draw each feature set's prediction error and its standard error. Lower is better.

    Parameters
    ----------
    table
        The result of `compare_predictors`. The dashed line is the error of the covariates
        alone, or else of the mean.
    ax
        The axes to draw on; by default those of a new figure.

    Examples
    --------
    >>> import numpy as np, tdadask as td
    >>> X = np.random.default_rng(0).normal(size=(30, 3))
    >>> ax = td.plots.predictors(td.compare_predictors({"X": X}, X[:, 0], n_splits=5, rng=0))
    """
    if not isinstance(table, pd.DataFrame) or "rmsep" not in table:
        raise InputError("pass the table that compare_predictors returns")
    table = table.sort_values("rmsep")
    ax = prepare_axes(ax, get_predictors_size(len(table)))
    rows = range(len(table))
    ax.errorbar(table["rmsep"], rows, xerr=table["standard_error"], fmt="o", color=BLUE, capsize=3)
    is_baseline = table["pvalue"].isna() if "pvalue" in table else table.index == "mean"
    if baselines := [name for name in ("covariates", "mean") if name in table.index[is_baseline]]:
        ax.axvline(
            table.loc[baselines[0], "rmsep"], color=GREY, linewidth=0.8, linestyle="--", zorder=1
        )
    ax.set_yticks(rows, [escape_label(name, 24) for name in table.index])
    ax.set(xlabel="Prediction error (RMSEP ± standard error)", ylim=(len(table) - 0.4, -0.6))
    return ax


def get_predictors_size(count: int) -> tuple[float, float]:
    """Return the figure size for `count` predictors, in inches."""
    return FIGURE_SIZE[0], 1 + 0.35 * count


def get_confusion_size(class_count: int) -> tuple[float, float]:
    """Return the figure size for a confusion matrix, in inches."""
    side = min(2.6 + 0.4 * class_count, 7.5)
    return side, side


def _select_finite_rows(*columns: Any) -> list[Floats]:
    """Return `columns` as float arrays, without the rows where the first two are not finite.

    Columns with sample names are joined by name to the first. The third holds events.
    """
    names, arrays = get_row_names(columns[0]), []
    for column in columns:
        if names and (series := to_named_series(column, names)) is not None:
            rows = pd.Series(range(len(series)), series.index)  # The values may include NaN.
            column = series.iloc[align_to_samples("an argument", rows, len(names), names)]
        try:
            arrays.append(np.asarray(column, np.float64))
        except (TypeError, ValueError) as error:
            raise InputError(f"pass a number of each kind for each sample ({error})") from None
    if any(array.ndim != 1 or array.shape != arrays[0].shape for array in arrays):
        shapes = ", ".join(str(array.shape) for array in arrays)
        raise InputError(f"pass one value of each kind for each sample; the shapes are {shapes}")
    is_finite = np.isfinite(arrays[0]) & np.isfinite(arrays[1])
    if not np.isin(arrays[2][is_finite], (0, 1)).all():
        raise InputError("event must be 1 where it was observed and 0 where the time is censored")
    return [array[is_finite] for array in arrays]
