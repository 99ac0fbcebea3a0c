"""The plot of one cloud, with its holes outlined."""

from collections.abc import Callable
from numbers import Integral

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection, PolyCollection
from matplotlib.colors import to_rgba

from tdadask.core.typing import Floats
from tdadask.core.validation import validate_level
from tdadask.homology.hole_table import read_distinct_holes, read_holes, read_points
from tdadask.plotting.hypotheses import get_hypothesis_names, select_hypothesis
from tdadask.plotting.style import (
    BLUE,
    DARK_GREY,
    MAX_VECTOR_MARKS,
    RED,
    escape_label,
    get_dataset,
    get_scatter_options,
    prepare_axes,
)

_MAX_POINTS_AT_FULL_SIZE = 30_000


def cloud(
    result: object, which: str | int | None = None, *, level: float = 0.05, ax: Axes | None = None
) -> Axes:
    """Draw a cloud, with all its significant holes outlined in red.

    If none is significant, the strongest candidate is outlined in blue. A cloud in three or more
    dimensions is projected onto the plane in which its strongest hole is widest.

    Parameters
    ----------
    result
        The result of `acyclicity_test`, or its opened store.
    which
        A cloud's name or a hypothesis's index. The default is the most significant.
    level
        The family-wise error rate.
    ax
        The axes to draw on. The default is a new figure.

    Examples
    --------
    >>> import numpy as np, tdadask as td
    >>> angle = np.linspace(0, 6.2, 80)
    >>> ring = np.column_stack([np.cos(angle), np.sin(angle)])
    >>> result = td.acyclicity_test({"ring": ring}, n_resamples=99, rng=0)
    >>> td.plots.cloud(result, "ring").get_title(loc="left")
    'ring: p = 0.01'
    """
    dataset = get_dataset(result, "points", "boundary")
    row = select_hypothesis(dataset, which)
    points, pvalue = read_points(dataset, row), float(dataset["pvalue_fwer"][row])
    # A hypothesis index selects one row; otherwise all rows of the cloud contribute.
    names = dataset["cloud"].values
    is_row = np.arange(len(names)) == row
    is_shown = is_row if isinstance(which, Integral) else names == names[row]
    holes = read_distinct_holes(dataset, validate_level(level), is_shown)
    outlines = [item.hole.boundary for item in holes or read_holes(dataset, 1.0, is_row)[:1]]

    ax = prepare_axes(ax, (4, 4))
    project, axis_names = _get_projection(points, outlines[0] if outlines else points)
    options = get_scatter_options(2 * len(points))
    if len(points) > _MAX_POINTS_AT_FULL_SIZE:
        options["s"] *= _MAX_POINTS_AT_FULL_SIZE / len(points)
    ax.scatter(*project(points).T, color=DARK_GREY, zorder=2, **options)
    for corner_count in sorted({outline.shape[1] for outline in outlines if outline.size}):
        facets = np.concatenate([item for item in outlines if item.shape[1] == corner_count])
        _draw_outline(ax, project(facets), RED if holes else BLUE, 2 if len(outlines) < 5 else 1)
        if len(points) > MAX_VECTOR_MARKS:  # Dense points would hide the outlines.
            ax.collections[-1].set_zorder(3)
    name = escape_label(get_hypothesis_names(dataset)[row], 26)
    name = f"Cloud {name}" if name.partition(",")[0].isdecimal() else name
    count = f", {len(holes):,} holes" if len(holes) > 1 else ""
    ax.set_title(f"{name}: p = {pvalue:.3g}{count}", loc="left", fontsize="medium")
    ax.set(xlabel=axis_names[0], ylabel=axis_names[1])
    ax.set_aspect("equal", adjustable="datalim")
    ax.locator_params(nbins=5)
    return ax


def _get_projection(
    points: Floats, facets: Floats
) -> tuple[Callable[[Floats], Floats], tuple[str, str]]:
    """Return a projection onto the plane of the figure, and the names of that plane's axes."""
    dimension = points.shape[1]
    if len(points) < 2 or not np.ptp(points[:, 2:], axis=0).any():  # as where z is always 0
        return lambda array: array @ np.eye(dimension, 2), ("x", "y")
    corners = facets.reshape(-1, dimension)
    reference_points = corners if len(corners) > 2 else points
    centre = reference_points.mean(axis=0)
    axes = np.linalg.svd(reference_points - centre, full_matrices=False)[2][:2]
    return lambda array: (array - centre) @ axes.T, ("Projected axis 1", "Projected axis 2")


def _draw_outline(ax: Axes, facets: Floats, colour: str, line_width: float) -> None:
    """Draw points, edges or the triangles of a cavity, given as (facet, corner, axis)."""
    if facets.shape[1] == 1:
        ax.scatter(facets[:, 0, 0], facets[:, 0, 1], s=70, facecolors="none", edgecolors=colour)
    elif facets.shape[1] == 2:
        lines = LineCollection(list(facets), colors=colour, linewidths=line_width, capstyle="round")
        ax.add_collection(lines)
    else:
        face, edge = to_rgba(colour, 0.12), to_rgba(colour, 0.6)
        ax.add_collection(PolyCollection(list(facets), fc=face, ec=edge, linewidths=0.6))
