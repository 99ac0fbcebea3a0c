"""Plots of persistence diagrams, as points and as bars."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from numpy.typing import ArrayLike

from tdadask.core.errors import InputError
from tdadask.core.typing import Floats
from tdadask.core.validation import validate_count
from tdadask.homology.distances.metrics import validate_diagram
from tdadask.plotting.style import (
    GREY,
    add_legend,
    get_colours,
    get_scatter_options,
    prepare_axes,
)

Diagrams = Sequence[ArrayLike] | ArrayLike


def diagram(diagrams: Diagrams, *, ax: Axes | None = None) -> Axes:
    """Draw persistence diagrams: a point for each bar, far above the diagonal if it is long.

    Parameters
    ----------
    diagrams
        A list by degree, as from `persistence_diagrams`, or one (m, 2) array.
    ax
        The axes to draw on. The default is a new figure.

    Examples
    --------
    >>> import tdadask as td
    >>> ax = td.plots.diagram(td.persistence_diagrams([[0, 0], [1, 0], [1, 1], [0, 1]]))
    """
    degrees = _label_diagrams(diagrams)
    ax = prepare_axes(ax, (4, 4))
    low, high, infinity = _get_axis_range(degrees)
    count = sum(map(len, degrees.values()))
    handles = []
    for (label, bars), colour, marker in zip(
        degrees.items(), get_colours(len(degrees)), "o^sD" * len(degrees), strict=False
    ):
        # Long bars keep large markers, however many short bars there are.
        relative_lengths = np.minimum(bars[:, 1] - bars[:, 0], high - low) / (high - low)
        options = get_scatter_options(count)
        options["s"] = np.maximum(options["s"], 30 * np.minimum(3 * relative_lengths, 1))
        ax.scatter(*np.minimum(bars, infinity).T, color=colour, marker=marker, zorder=2, **options)
        handles.append(Line2D([], [], color=colour, marker=marker, linestyle="", label=label))
    margin = 0.04 * (infinity - low)
    ends = (low - margin, infinity + margin)
    ax.plot(ends, ends, color=GREY, linewidth=0.8, zorder=1)
    ax.set(xlim=ends, ylim=ends, xlabel="Birth", ylabel="Death", aspect="equal")
    if infinity > high:
        ax.axhline(infinity, color=GREY, linewidth=0.8, linestyle=":", zorder=1)
        _add_infinity_tick(ax.yaxis, low - margin, high, infinity)
    add_legend(ax, handles)
    return ax


def barcode(diagrams: Diagrams, *, most: int = 40, ax: Axes | None = None) -> Axes:
    """Draw persistence diagrams as bars from birth to death. An infinite bar ends in an arrow.

    Parameters
    ----------
    diagrams
        A list by degree, as from `persistence_diagrams`, or one (m, 2) array.
    most
        The maximum number of bars of each degree, the longest first.
    ax
        The axes to draw on. The default is a new figure.

    Examples
    --------
    >>> import tdadask as td
    >>> ax = td.plots.barcode(td.persistence_diagrams([[0, 0], [1, 0], [1, 1], [0, 1]]))
    """
    validate_count("most", most)
    degrees = _label_diagrams(diagrams)
    ax = prepare_axes(ax)
    low, high, infinity = _get_axis_range(degrees)
    count = sum(min(len(bars), most) for bars in degrees.values())
    width = float(np.clip(120 / max(count, 1), 0.4, 5))
    handles, first = [], 0
    for (label, bars), colour in zip(degrees.items(), get_colours(len(degrees)), strict=True):
        longest_bars = bars[np.argsort(bars[:, 0] - bars[:, 1], kind="stable")[:most]]
        rows = first + np.arange(len(longest_bars))
        ax.hlines(rows, *np.minimum(longest_bars, infinity).T, color=colour, linewidth=width)
        infinite_rows = rows[np.isinf(longest_bars[:, 1])]
        ax.plot(
            np.full(len(infinite_rows), infinity),
            infinite_rows,
            ">",
            color=colour,
            markersize=width + 4,
        )
        if len(bars) > most:
            label += f" (longest {most:,} of {len(bars):,})"
        handles.append(Line2D([], [], color=colour, linewidth=3, label=label))
        first += len(longest_bars) + 1
    margin = 0.03 * (infinity - low)
    ax.set(xlim=(low - margin, infinity + margin), xlabel="Filtration value", yticks=[])
    ax.set_ylim(first - 1 + 0.02 * count, -1 - 0.02 * count)
    ax.spines["left"].set_visible(False)
    if infinity > high:
        _add_infinity_tick(ax.xaxis, low - margin, high, infinity)
    add_legend(ax, handles)
    return ax


def _label_diagrams(diagrams: Any) -> dict[str, Floats]:
    """Return each diagram under its legend label."""
    if not (isinstance(diagrams, Sequence) or hasattr(diagrams, "__array__")):
        raise InputError(
            f"diagrams is a {type(diagrams).__name__}; pass one sample's diagrams, as an array "
            "of (birth, death) rows or a list of them by degree"
        )
    diagrams = diagrams if isinstance(diagrams, Sequence) else np.atleast_1d(diagrams)
    is_single = len(diagrams) == 0 or (np.ndim(diagrams[0]) == 1 and len(diagrams[0]) > 0)
    labelled = {"Bars": diagrams} if is_single else {f"H{k}": d for k, d in enumerate(diagrams)}
    degrees: dict[str, Floats] = {}
    for label, diagram_like in labelled.items():
        try:
            bars = validate_diagram(
                diagram_like, "the diagram" if is_single else f"diagram {label}"
            )
        except InputError as error:
            raise InputError(f"{error}; for points, call persistence_diagrams first") from None
        degrees[label if bars.size else f"{label} (none)"] = bars
    return degrees


def _get_axis_range(degrees: dict[str, Floats]) -> tuple[float, float, float]:
    """Return the minimum and maximum finite value, and the position of infinity."""
    values = np.concatenate([bars.ravel() for bars in degrees.values()])
    finite = values[np.isfinite(values)]
    low, high = (finite.min(), finite.max()) if finite.size else (0.0, 1.0)
    if low == high:
        high = low + (abs(low) or 1.0)
    return low, high, high + 0.12 * (high - low) * (finite.size < values.size)


def _add_infinity_tick(axis: Any, low: float, high: float, infinity: float) -> None:
    ticks = [t for t in axis.get_majorticklocs() if low <= t <= high + (infinity - high) / 3]
    axis.set_ticks(
        [*ticks, infinity], [*(f"{t:.6g}".replace("-", "\N{MINUS SIGN}") for t in ticks), "∞"]
    )
