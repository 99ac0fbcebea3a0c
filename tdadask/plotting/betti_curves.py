"""Plots of the result of `compare_clouds`."""

import numpy as np
import xarray as xr
from matplotlib.artist import Artist
from matplotlib.axes import Axes

from tdadask.core.errors import OptionError
from tdadask.core.formatting import format_names
from tdadask.plotting.curves import MAX_LEGEND_ENTRIES, get_group_labels, shade_significant
from tdadask.plotting.style import (
    DARK_GREY,
    ResultLike,
    add_legend,
    escape_label,
    get_colours,
    get_dataset,
    get_scatter_options,
    prepare_axes,
    set_decimal_log_ticks,
)

_GOLDEN_RATIO = (5**0.5 - 1) / 2  # Its multiples modulo 1 are an even, deterministic jitter.


def betti_curves(
    result: ResultLike,
    *,
    degree: int | None = None,
    level: float = 0.05,
    ax: Axes | None = None,
) -> Axes:
    """Draw each group's mean Betti curve, with its simultaneous 95% confidence band.

    Parameters
    ----------
    result
        The result of `compare_clouds`, or its opened store.
    degree
        The homology degree. The default is the most significant one.
    level
        The family-wise significance level at which radii are shaded.
    ax
        The axes to draw on. The default is a new figure.

    Examples
    --------
    >>> import numpy as np, tdadask as td
    >>> clouds = list(np.random.default_rng(0).random((8, 50, 2)))
    >>> ax = td.plots.betti_curves(td.compare_clouds(clouds, ["a", "b"] * 4, rng=0))
    """
    dataset = _select_degree(result, degree)
    radii, labels = dataset["radius"].values, get_group_labels(dataset)
    ax = prepare_axes(ax)
    ax.axhline(0, color=DARK_GREY, linewidth=0.6)
    handles: list[Artist] = []
    for label, mean, half_width, colour in zip(
        labels,
        dataset["group_mean"].values,
        dataset["band_half_width"].values,
        get_colours(len(labels)),
        strict=True,
    ):
        ax.fill_between(radii, mean - half_width, mean + half_width, color=colour, alpha=0.2, lw=0)
        handles += ax.plot(radii, mean, color=colour, lw=2, label=label)
    ratio = radii[1] / radii[0]
    edges = np.append(radii, radii[-1] * ratio) / np.sqrt(ratio)
    handles += shade_significant(ax, edges, dataset["pvalue_fwer"].values <= level, level)
    ax.set(xscale="log", xlim=radii[[0, -1]], xlabel="Radius, in mean spacings")
    ax.set_ylabel(_get_value_label(dataset))
    set_decimal_log_ticks(ax.xaxis)
    if len(handles) <= MAX_LEGEND_ENTRIES:
        add_legend(ax, handles)
    return ax


def unit_values(result: ResultLike, *, degree: int | None = None, ax: Axes | None = None) -> Axes:
    """Draw a dot for each unit at the most significant radius, and a line at each group's mean.

    The dots of a unit that is in several groups are connected.

    Parameters
    ----------
    result
        The result of `compare_clouds`, or its opened store.
    degree
        The homology degree. The default is the most significant one.
    ax
        The axes to draw on. The default is a new figure.

    Examples
    --------
    >>> import numpy as np, tdadask as td
    >>> clouds = list(np.random.default_rng(0).random((8, 50, 2)))
    >>> ax = td.plots.unit_values(td.compare_clouds(clouds, ["a", "b"] * 4, rng=0))
    """
    dataset = _select_degree(result, degree)
    dataset = dataset.isel(radius=dataset["score"].values.argmax())
    values, groups = dataset["block_curve"].values, dataset["block_group"].values
    units, group_count = dataset["block_unit"].values, dataset.sizes["group"]
    positions = groups + 0.4 * (units * _GOLDEN_RATIO % 1 - 0.5)

    ax = prepare_axes(ax)
    for unit in np.flatnonzero(np.bincount(units) > 1):
        order = np.flatnonzero(units == unit)[np.argsort(groups[units == unit])]
        ax.plot(positions[order], values[order], color=DARK_GREY, lw=0.5, alpha=0.4, zorder=1)
    colours = get_colours(group_count)
    options = get_scatter_options(len(values))
    ax.scatter(positions, values, color=[colours[group] for group in groups], zorder=2, **options)
    centres = np.arange(group_count)
    ax.hlines(dataset["group_mean"].values, centres - 0.3, centres + 0.3, color=DARK_GREY, lw=2)
    names = [escape_label(name, 16) for name in dataset["group"].values]
    ax.set_xticks(centres, names, rotation=90 if sum(map(len, names)) > 44 else 0)
    ax.set_ylabel(_get_value_label(dataset))
    title = f"At radius {float(dataset['radius']):.2g} (p = {float(dataset['pvalue_fwer']):.3g})"
    ax.set_title(title, loc="left", fontsize="small")
    return ax


def _select_degree(result: ResultLike, degree: int | None) -> xr.Dataset:
    dataset = get_dataset(result, "band_half_width").compute()
    degrees = dataset["degree"].values.tolist()
    if degree is None:
        degree = degrees[dataset["score"].max("radius").values.argmax()]
    if degree not in degrees:
        raise OptionError("degree", f"must be one of {format_names(degrees, quote=False)}")
    return dataset.sel(degree=degree)


def _get_value_label(dataset: xr.Dataset) -> str:
    return f"Excess {dataset['feature'].item()} per point"
