"""Plots of a test: the observation against its null distribution, and the cohort's p-values."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes

from tdadask.plotting.hypotheses import get_hypothesis_names, rank_hypotheses, select_hypothesis
from tdadask.plotting.style import (
    BLUE,
    DARK_GREY,
    FIGURE_SIZE,
    GREY,
    LIGHT_GREY,
    RED,
    add_legend,
    escape_label,
    get_dataset,
    prepare_axes,
    set_decimal_log_ticks,
)

MAX_NAMED_HYPOTHESES = 40  # Up to this many hypotheses get a line with their name.
_NAMES_PER_INCH = 9
_SERIES = (
    ("pvalue", "Unadjusted", GREY, "|"),
    ("pvalue_fdr", "False discovery", BLUE, "x"),
    ("pvalue_fwer", "Family-wise", RED, "o"),
)


def null_distribution(
    result: object, which: str | int | None = None, *, ax: Axes | None = None
) -> Axes:
    """Draw the resampled values as a histogram, and the observed value as a line.

    Parameters
    ----------
    result
        The result of `acyclicity_test`, `max_test`, `compare_groups` or `compare_diagrams`, or
        its opened store.
    which
        By default the plot shows the maximum over the whole family, which decides its p-value.
        A cloud's name or a hypothesis's index shows the statistic of that row.
    ax
        The axes to draw on. The default is a new figure.

    Examples
    --------
    >>> import numpy as np, tdadask as td
    >>> matrix = np.random.default_rng(0).normal(size=(10, 200))
    >>> ax = td.plots.null_distribution(td.max_test(matrix))
    """
    dataset = get_dataset(result, "null_maximum" if which is None else "matrix")
    if which is None:
        values, pvalue = dataset["null_maximum"].values, dataset.attrs["pvalue"]
        if "test_pvalue" in dataset:  # The global p-value combines several tests.
            pvalue = float(dataset["pvalue_fwer"].min())
        name = "" if "score" in dataset else dataset.attrs.get("statistic", "")
        statistic = {"t": "|t|", "F": "F"}.get(name, "score")
        label, kind = f"Largest {statistic} in the family", "p"
    else:
        index = select_hypothesis(dataset, which)
        row = dataset.isel(hypothesis=index)
        values, pvalue = row["matrix"].values, float(row["pvalue"])
        statistic = str(row["statistic"].values).replace("_", " ").capitalize()
        label = f"{escape_label(statistic)} of {escape_label(get_hypothesis_names(dataset)[index])}"
        kind = "unadjusted p"

    ax = prepare_axes(ax)
    observed, null = values[0], values[1:][np.isfinite(values[1:])]
    if null.size:
        # Values that differ by rounding error only cannot be divided into bins.
        has_variance = np.ptp(null) > 1e-9 * np.abs(null).max()
        bins = int(np.clip(np.sqrt(null.size), 5, 40)) if has_variance else 1
        span = None if has_variance else null[0] + np.array([-0.02, 0.02]) * (abs(null[0]) or 1)
        counts, edges = np.histogram(null, bins, span)
        ax.stairs(
            counts, edges, fill=True, color=LIGHT_GREY, label=f"{len(values) - 1:,} resamples"
        )
    observed_label = f"Observed: {observed:.3g} ({kind} = {pvalue:.3g})"
    low, high = ax.get_xlim()
    if -np.inf < observed <= high + 4 * (high - low):
        ax.axvline(observed, color=RED, linewidth=2, label=observed_label)
    else:  # so far out that the histogram would shrink to a line
        side, marker = (1, ">") if observed > 0 else (0, "<")
        ax.plot(
            side,
            0.5,
            marker,
            color=RED,
            transform=ax.transAxes,
            clip_on=False,
            label=observed_label,
        )
    ax.set(xlabel=label, ylabel="Resamples")
    ax.locator_params(axis="x", nbins=6)
    ax.locator_params(axis="y", integer=True)
    add_legend(ax)
    return ax


def pvalues(result: object, *, level: float = 0.05, ax: Axes | None = None) -> Axes:
    """Draw the unadjusted and adjusted p-values across a cohort, the smallest first.

    Up to 40 hypotheses are listed by name, if the axes have room. More are drawn as curves over
    their rank.

    Parameters
    ----------
    result
        The result of `acyclicity_test`, `max_test` or `compare_diagrams`, or its opened store.
    level
        The significance level to mark.
    ax
        The axes to draw on. The default is a new figure.

    Examples
    --------
    >>> import numpy as np, tdadask as td
    >>> matrix = np.random.default_rng(0).normal(size=(10, 200))
    >>> ax = td.plots.pvalues(td.max_test(matrix))
    """
    dataset = get_dataset(result, "pvalue", "pvalue_fwer", "score")
    order = rank_hypotheses(dataset)
    count = len(order)
    series: list[Any] = [
        (dataset[name].values, *style) for name, *style in _SERIES if name in dataset
    ]
    ax = prepare_axes(ax, get_pvalues_figure_size(count))
    limits = (0.75 * min(level, 1 / dataset.sizes["replicate"]), 1.25)
    dashed: dict[str, Any] = {"color": DARK_GREY, "linewidth": 0.8, "linestyle": "--", "zorder": 1}
    height_inches = ax.bbox.height / ax.figure.dpi
    shows_names = count <= min(MAX_NAMED_HYPOTHESES, _NAMES_PER_INCH * height_inches)
    if shows_names:
        names = get_hypothesis_names(dataset)
        for values, label, colour, marker in series:
            size = 5 if marker == "o" else 7
            ax.plot(values[order], range(count), marker, color=colour, ms=size, label=label)
        ax.set_yticks(
            range(count), [escape_label(names[row], 24) for row in order], fontsize="small"
        )
        for tick, pvalue in zip(ax.get_yticklabels(), series[-1][0][order], strict=True):
            tick.set_fontweight("bold" if pvalue <= level else "normal")
        ax.set(xscale="log", xlim=limits, ylim=(count - 0.3, -0.7))
        ax.grid(axis="y", color="#ececec")
        ax.tick_params(axis="y", length=0)
        ax.axvline(level, **dashed)
    else:
        for values, label, colour, _ in series:
            levels, counts = np.unique(values, return_counts=True)  # Each step is slow to draw.
            edges = np.append(0, counts.cumsum()) + 0.5
            ax.stairs(levels, edges, baseline=None, color=colour, linewidth=1.8, label=label)
        ax.set(xscale="log", yscale="log", ylim=limits, xlabel=f"Rank among {count:,}")
        ax.set_xlim(0.8, count + 0.5)
        set_decimal_log_ticks(ax.xaxis)
        ax.axhline(level, **dashed)
    axis = ax.xaxis if shows_names else ax.yaxis
    axis.set_label_text(f"p-value (dashed: {level:g})")
    set_decimal_log_ticks(axis)
    add_legend(ax)
    return ax


def get_pvalues_figure_size(count: int) -> tuple[float, float]:
    """Return the size in inches of the figure for `count` hypotheses."""
    return (
        (FIGURE_SIZE[0], max(2.2, 0.9 + 0.16 * count))
        if count <= MAX_NAMED_HYPOTHESES
        else FIGURE_SIZE
    )
