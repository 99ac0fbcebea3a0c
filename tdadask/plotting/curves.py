"""Plots of a cohort's curves, and of their means by group."""

import numpy as np
import xarray as xr
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from numpy.typing import ArrayLike

from tdadask.cohorts.metadata import SampleValues, align_to_samples
from tdadask.core.errors import InputError
from tdadask.core.schema import CURVE_DIMENSIONS, CURVE_KINDS
from tdadask.core.typing import Bools, Floats
from tdadask.core.validation import validate_count
from tdadask.plotting.grid_maps import (
    get_axis_label,
    get_axis_values,
    get_functional_index,
    get_scores,
    select_result_functional,
)
from tdadask.plotting.style import (
    LIGHT_GREY,
    ResultLike,
    add_legend,
    escape_label,
    get_colours,
    get_dataset,
    prepare_axes,
)

MAX_INDIVIDUAL_CURVES = 100
MAX_LEGEND_ENTRIES = 16
_FUNCTIONAL_LABELS = {
    "euler": "Euler characteristic",
    "boundary": "Fraction of the boundary",
    "volume": "Fraction of the volume",
}


def curves(
    curves: xr.DataArray | ArrayLike | ResultLike,
    labels: SampleValues | None = None,
    *,
    functional: str | None = None,
    direction: int | None = None,
    level: float = 0.05,
    ax: Axes | None = None,
) -> Axes:
    """Draw the curves of one direction, with each group's mean in bold.

    Up to 100 samples get a thin line each. Beyond that, a band holds the middle 80% of a group.

    Parameters
    ----------
    curves
        The result of `sect`, `ect` or `minkowski`, or an array of that shape. The result of a group
        test gives its mean curves, with the significant thresholds shaded.
    labels
        Each sample's group, as a sequence, or as a mapping from the samples' names.
    functional
        For Minkowski curves, the functional to draw. The default is the boundary or, for the
        result of a test, the most significant one.
    direction
        The direction's index. The default is 0 or, for the result of a test, the most significant.
    level
        The family-wise significance level of the shading.
    ax
        The axes to draw on. The default is a new figure.

    Examples
    --------
    >>> import numpy as np, tdadask as td
    >>> boxes = [td.Mask(np.ones((4, length), bool)) for length in (4, 5, 8, 9)]
    >>> ax = td.plots.curves(td.sect(boxes), ["short", "short", "long", "long"])
    """
    if hasattr(curves, "pvalue") or "group_mean" in getattr(curves, "data_vars", ()):
        dataset = select_result_functional(get_dataset(curves, "group_mean"), functional)
        return _draw_group_means(dataset, direction, level, ax)
    array = to_curve_array(curves)  # type: ignore[arg-type]  # A result is handled above.
    if functional is not None or array.ndim == 4:
        has_boundary = array.ndim == 4 and "boundary" in array["functional"].values.tolist()
        functional = functional or ("boundary" if has_boundary else array["functional"].values[0])
        array = array.isel(functional=get_functional_index(array, functional))
    direction = validate_count("direction", direction or 0, minimum=0, maximum=array.shape[1] - 1)
    groups = split_groups(array, labels)
    values, heights = np.asarray(array[:, direction]), get_axis_values(array)

    ax = prepare_axes(ax)
    handles: list[Artist] = []
    for (label, is_member), colour in zip(groups.items(), get_colours(len(groups)), strict=True):
        members = values[is_member]
        if len(values) <= MAX_INDIVIDUAL_CURVES:
            lines = [np.column_stack([heights, curve]) for curve in members]
            alpha = 0.55 if len(values) <= 20 else 0.3
            ax.add_collection(LineCollection(lines, colors=colour, linewidths=0.7, alpha=alpha))
        else:
            band = np.quantile(members, [0.1, 0.9], axis=0)
            ax.fill_between(heights, *band, color=colour, alpha=0.2, linewidth=0)
        handles += ax.plot(heights, members.mean(axis=0), color=colour, lw=2, zorder=3, label=label)
    value_label = array.name.upper() if array.name in ("ect", "sect") else "Value"
    _label_axes(ax, array, direction, value_label, handles)
    return ax


def get_group_labels(dataset: xr.Dataset) -> list[str]:
    """Return the legend entry of each group in the result of a group test."""
    names = [escape_label(name) for name in dataset["group"].values]
    if variable := dataset.attrs.get("variable"):
        return [f"{escape_label(variable, 16)}: {name}" for name in names]
    sizes = dataset["group_size"].values
    return [f"{name} ({size:,})" for name, size in zip(names, sizes, strict=True)]


def shade_significant(ax: Axes, edges: Floats, is_significant: Bools, level: float) -> list[Artist]:
    """Shade the significant intervals between consecutive `edges`. Return the legend's handles."""
    if not is_significant.any():
        return []
    shading = ax.fill_between(
        edges.repeat(2)[1:-1],
        0,
        1,
        where=is_significant.repeat(2).tolist(),
        color=LIGHT_GREY,
        alpha=0.5,
        linewidth=0,
        zorder=0,
        transform=ax.get_xaxis_transform(),
        label=f"p ≤ {level:g}",
    )
    return [shading]


def _draw_group_means(
    dataset: xr.Dataset, direction: int | None, level: float, ax: Axes | None
) -> Axes:
    means, heights = dataset["group_mean"], get_axis_values(dataset["group_mean"])
    pvalues = dataset["pvalue_fwer"].values.reshape(-1, len(heights))
    if direction is None:
        direction = int(get_scores(dataset).values.argmax()) // len(heights)
    validate_count("direction", direction, minimum=0, maximum=len(pvalues) - 1)
    values = means.values.reshape(-1, *pvalues.shape)[:, direction]

    ax = prepare_axes(ax)
    handles: list[Artist] = []
    groups = zip(get_group_labels(dataset), values, get_colours(len(values)), strict=True)
    for label, mean, colour in groups:
        handles += ax.plot(heights, mean, color=colour, lw=2, label=label)
    step = heights[1] - heights[0] if len(heights) > 1 else 1.0
    edges = np.append(heights, heights[-1] + step) - step / 2
    handles += shade_significant(ax, edges, pvalues[direction] <= level, level)
    value_label = "Fitted curve" if "variable" in dataset.attrs else "Group mean"
    _label_axes(ax, means, direction, value_label, handles)
    return ax


def _label_axes(
    ax: Axes, array: xr.DataArray, direction: int, value_label: str, handles: list[Artist]
) -> None:
    suffix = f" in direction {direction}" if array.ndim == 3 else ""
    if "functional" in array.coords:
        value_label = _FUNCTIONAL_LABELS.get(array["functional"].item(), value_label)
    ax.set(xlabel=get_axis_label(array) + suffix, ylabel=value_label, xmargin=0)
    if len(handles) <= MAX_LEGEND_ENTRIES:
        add_legend(ax, handles)


def to_curve_array(curves: xr.DataArray | xr.Dataset | ArrayLike) -> xr.DataArray:
    if isinstance(curves, xr.Dataset) and curves.attrs.get("kind") in CURVE_KINDS:
        curves = curves[curves.attrs["kind"]]
    if isinstance(curves, xr.Dataset) or np.ndim(curves) not in (3, 4):
        raise InputError(
            "curves must be a (sample, direction, threshold) array from sect or ect, or a "
            "(sample, functional, direction, threshold) array from minkowski"
        )
    if isinstance(curves, xr.DataArray):
        return curves
    sample, *grid = CURVE_DIMENSIONS
    return xr.DataArray(curves, dims=[sample, *["functional"] * (np.ndim(curves) - 3), *grid])


def split_groups(array: xr.DataArray, labels: SampleValues | None) -> dict[str, Bools]:
    """Return the mask of each group's samples, by its legend entry."""
    if labels is None:
        return {f"Mean of {len(array):,} samples": np.ones(len(array), bool)}
    names = [str(name) for name in array["sample"].values] if "sample" in array.coords else None
    aligned = align_to_samples("labels", labels, len(array), names)
    values = np.array([str(label) for label in aligned])
    groups: dict[str, Bools] = {}
    for group in sorted(set(values)):
        is_member = values == group
        entry = f"{escape_label(group)} ({is_member.sum():,})"
        while entry in groups:  # Two long names can be shortened to the same text.
            entry += " "
        groups[entry] = is_member
    return groups
