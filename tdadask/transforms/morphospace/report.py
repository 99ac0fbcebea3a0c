"""The figures and report content of a morphospace."""

from functools import partial
from typing import Any

import numpy as np
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator, PercentFormatter

from tdadask.core.errors import OptionError
from tdadask.core.schema import Dim
from tdadask.plotting.components import draw_component_scores
from tdadask.plotting.style import BLUE, prepare_axes
from tdadask.report.content import FigureSpec, ReportContent
from tdadask.transforms.morphospace.summary import build_score_table, summarize_components


def plot_scores(
    dataset: xr.Dataset, labels: Any, components: tuple[int, int], *, ax: Axes | None = None
) -> Axes:
    """Draw the samples on two components. A component beyond the rank has scores of 0."""
    maximum = max(2, dataset.sizes[Dim.COMPONENT])
    if np.shape(components) != (2,) or not set(components) <= set(range(1, maximum + 1)):
        raise OptionError("components", f"must be two of 1 to {maximum}, not {components!r}")
    selected = dataset[["scores", "variance_fraction"]].reindex(
        {Dim.COMPONENT: list(components)}, fill_value=0
    )
    fractions = selected["variance_fraction"].values
    return draw_component_scores(selected["scores"], fractions, labels, components, ax=ax)


def plot_variance_fractions(dataset: xr.Dataset, *, ax: Axes | None = None) -> Axes:
    """Draw each component's fraction of the total variance."""
    ax = prepare_axes(ax)
    ax.bar(dataset[Dim.COMPONENT].values, dataset["variance_fraction"].values, color=BLUE)
    ax.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    ax.yaxis.set_major_formatter(PercentFormatter(1))
    ax.set(xlabel="Component", ylabel="Variance")
    return ax


def build_morphospace_content(dataset: xr.Dataset, labels: Any) -> ReportContent:
    """Return the scatter plot, the scree plot and the table of scores."""
    figures = [
        FigureSpec(
            "morphospace",
            "Each sample on the first two principal components.",
            [partial(plot_scores, dataset, labels, (1, 2))],
        ),
        FigureSpec(
            "variance",
            "The fraction of the total variance in each component.",
            [partial(plot_variance_fractions, dataset)],
        ),
    ]
    table = build_score_table(dataset).reset_index()
    table = table.sort_values("component_1", key=abs, ascending=False)
    notes = "The scores, with the extremes of the first component at the top."
    return ReportContent("Morphospace", summarize_components(dataset), figures, table, notes)
