"""Plots of the samples on the principal components of their curves."""

import numpy as np
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from numpy.typing import ArrayLike

from tdadask.cohorts.features import Features
from tdadask.cohorts.functional_scaling import scale_functionals
from tdadask.cohorts.metadata import SampleValues
from tdadask.core.typing import Floats
from tdadask.plotting.curves import MAX_LEGEND_ENTRIES, split_groups, to_curve_array
from tdadask.plotting.style import (
    add_legend,
    get_colours,
    get_scatter_options,
    prepare_axes,
)

_OVERVIEW_SIZE = 32  # Directions, and thresholds.


def cohort(
    curves: xr.DataArray | xr.Dataset | ArrayLike,
    labels: SampleValues | None = None,
    *,
    ax: Axes | None = None,
) -> Axes:
    """Draw each sample as a point, on the first two principal components of the curves.

    The components are those of at most 32 evenly spaced directions and 32 thresholds.

    Parameters
    ----------
    curves
        The result of `sect`, `ect` or `minkowski`, or an array of that shape.
    labels
        Each sample's group, as a sequence, or as a mapping from the samples' names.
    ax
        The axes to draw on. The default is a new figure.

    Examples
    --------
    >>> import numpy as np, tdadask as td
    >>> boxes = [td.Mask(np.ones((4, length), bool)) for length in (4, 5, 8, 9)]
    >>> ax = td.plots.cohort(td.sect(boxes), ["short", "short", "long", "long"])
    """
    array = to_curve_array(curves)
    scores, fractions = compute_principal_components(array)
    names = {"sample": array["sample"].values} if "sample" in array.coords else {}
    labelled_scores = xr.DataArray(scores, names, ("sample", "component"))
    return draw_component_scores(labelled_scores, fractions, labels, (1, 2), ax=ax)


def draw_component_scores(
    scores: xr.DataArray,
    fractions: Floats,
    labels: SampleValues | None,
    components: tuple[int, int],
    *,
    ax: Axes | None = None,
) -> Axes:
    """Draw the (sample, 2) `scores` of two `components`, with a marker for each group."""
    groups = split_groups(scores, labels)
    ax = prepare_axes(ax)
    options = get_scatter_options(len(scores))
    options["s"] *= 2
    handles = []
    for (label, is_member), colour, marker in zip(
        groups.items(), get_colours(len(groups)), "o^sDv" * len(groups), strict=False
    ):
        ax.scatter(*scores.values[is_member].T, color=colour, marker=marker, alpha=0.8, **options)
        handles.append(Line2D([], [], color=colour, marker=marker, linestyle="", label=label))
    ax.set_xlabel(f"Component {components[0]} ({fractions[0]:.0%} of variance)")
    ax.set_ylabel(f"Component {components[1]} ({fractions[1]:.0%})")
    if labels is not None and len(handles) <= MAX_LEGEND_ENTRIES:
        add_legend(ax, handles)
    return ax


def subsample_grid(array: xr.DataArray) -> xr.DataArray:
    """Keep at most 32 directions and 32 thresholds, which are enough for an overview."""
    direction_step, threshold_step = (-(-size // _OVERVIEW_SIZE) for size in array.shape[-2:])
    return array[..., ::direction_step, ::threshold_step]


def compute_principal_components(array: xr.DataArray) -> tuple[Floats, Floats]:
    """Return the first two scores on the subsampled grid, and their fractions of the variance."""
    from scipy.sparse.linalg import svds

    overview = subsample_grid(array).compute()
    Features.from_curves(overview).check_finite(overview.values)
    values = scale_functionals(overview).values.reshape(len(array), -1).astype(np.float64)
    scores, fractions = np.zeros((len(values), 2)), np.zeros(2)
    if np.ptp(values, axis=0).any():
        values -= values.mean(axis=0)
        if min(values.shape) > 2:
            axes = svds(values, 2, tol=1e-3, rng=0)[2][::-1]
        else:
            axes = np.linalg.svd(values, full_matrices=False)[2]
        axes *= np.sign(np.take_along_axis(axes, np.abs(axes).argmax(axis=1)[:, None], axis=1))
        scores[:, : len(axes)] = values @ axes.T
        fractions = np.square(scores).sum(axis=0) / np.vdot(values, values)
    return scores, fractions
