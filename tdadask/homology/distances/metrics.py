"""Bottleneck, Wasserstein and sliced Wasserstein distances between persistence diagrams."""

from numbers import Real
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from tdadask.core.errors import InputError
from tdadask.core.jit.decorators import inline, kernel, step
from tdadask.core.jit.sorting import argsort
from tdadask.core.typing import Floats, Ints
from tdadask.core.validation import validate_choice, validate_count
from tdadask.homology.barcodes import Barcodes
from tdadask.homology.distances.costs import Bars, bound_bottleneck, get_max_diagonal_distance
from tdadask.homology.distances.matching import Workspace, compute_matching_cost, create_workspace
from tdadask.homology.distances.sliced import sum_sliced_distances

METRICS = ("bottleneck", "wasserstein", "sliced_wasserstein")
DEFAULT_SLICE_COUNT = 10
_ONE_PAIR = np.array([[0, 1]])


class Metric(NamedTuple):
    exponent: float  # infinite for the bottleneck distance
    slice_count: int = 0  # positive for the sliced Wasserstein distance


class _Diagrams(NamedTuple):
    """Diagrams end to end. Each has its finite bars by midpoint, then the rest by birth."""

    births: Floats
    deaths: Floats
    longest_first: Ints
    offsets: Ints
    finite_stop: Ints


def diagram_distance(
    a: ArrayLike,
    b: ArrayLike,
    *,
    metric: str = "bottleneck",
    order: float = 1,
    n_slices: int = DEFAULT_SLICE_COUNT,
) -> float:
    """Return the distance between two persistence diagrams of one degree.

    Bars are matched to each other or to the diagonal, and lie apart by the larger of their
    differences in birth and in death. Infinite bars match only each other, so the distance is
    infinite if their numbers differ.

    Parameters
    ----------
    a, b : array_like of shape (m, 2)
        Births and deaths. A death may be infinite, and a diagram may be empty.
    metric : {"bottleneck", "wasserstein", "sliced_wasserstein"}
        Minimise the largest distance in the matching, or the `order`-norm of all of them; both
        are exact. The sliced distance averages Wasserstein-1 distances of projections on lines.
    order : float
        The exponent of the Wasserstein distance, at least 1.
    n_slices : int
        The number of lines of the sliced distance, at equal angles.

    Returns
    -------
    float

    Examples
    --------
    >>> diagram_distance([[0, 10], [2, 3]], [[1, 10]])
    1.0
    >>> diagram_distance([[0, 10], [2, 3]], [[1, 10]], metric="wasserstein")
    1.5
    """
    distance = validate_metric(metric, order, n_slices)
    first, second = (
        validate_diagram(a, "the first diagram"),
        validate_diagram(b, "the second diagram"),
    )
    offsets = np.array([0, len(first), len(first) + len(second)])
    both = Barcodes(np.concatenate([first, second]), offsets)
    return float(sum_distances(both, 1, _ONE_PAIR, distance)[0])


def validate_metric(metric: str, order: float, n_slices: int = DEFAULT_SLICE_COUNT) -> Metric:
    """Return the distance that the options `metric`, `order` and `n_slices` specify."""
    validate_choice("metric", metric, METRICS)
    if not isinstance(order, int | float | Real) or not order >= 1:
        raise InputError(f"order must be a number of at least 1, not {order!r}")
    if metric == "bottleneck" and 1 < order < np.inf:
        raise InputError(f"the bottleneck distance has no order {order}; use metric='wasserstein'")
    if metric != "sliced_wasserstein":
        return Metric(np.inf if metric == "bottleneck" else float(order))
    if order != 1:
        raise InputError(f"the sliced distance has no order {order}; use metric='wasserstein'")
    return Metric(1.0, validate_count("n_slices", n_slices, maximum=100_000))


def validate_diagram(diagram: ArrayLike, name: str) -> Floats:
    """Check one diagram, and return it as an (m, 2) array of float64."""
    try:
        bars = np.array(diagram, np.float64, order="C")
    except (TypeError, ValueError):
        raise InputError(
            f"{name} is not an array of (birth, death) rows; give the diagram of one degree"
        ) from None
    if bars.size == 0:
        return np.empty((0, 2))
    if bars.ndim != 2 or bars.shape[1] != 2:
        raise InputError(
            f"{name} has shape {bars.shape}; give the (birth, death) rows of one degree"
        )
    row = _find_invalid_row(bars)
    if row >= 0:
        raise InputError(
            f"{name} has the bar ({bars[row, 0]:g}, {bars[row, 1]:g}) in row {row}; "
            "a birth must be finite and no later than its death"
        )
    return bars


def sum_distances(diagrams: Barcodes, width: int, pairs: Ints, metric: Metric) -> Floats:
    """For each pair of items, sum the distances between their corresponding diagrams.

    Item i is the `width` diagrams from i * width on.
    """
    if metric.slice_count:
        return sum_sliced_distances(diagrams, width, pairs, metric.slice_count)
    return _sum_distances(diagrams.bars, diagrams.offsets, width, pairs, metric.exponent)


@kernel
def _find_invalid_row(bars: Floats) -> int:
    for row in range(len(bars)):
        if not (np.isfinite(bars[row, 0]) and bars[row, 0] <= bars[row, 1]):
            return row
    return -1


@kernel
def _sum_distances(bars: Floats, offsets: Ints, width: int, pairs: Ints, order: float) -> Floats:
    diagrams = _sort_diagrams(bars, offsets)
    max_bar_count: Any = np.int64(0)  # A literal 0 would compile the callee twice.
    for diagram in range(len(offsets) - 1):
        max_bar_count = max(max_bar_count, offsets[diagram + 1] - offsets[diagram])
    work = create_workspace(max_bar_count)
    totals = np.zeros(len(pairs))
    for pair in range(len(pairs)):
        first, second = pairs[pair, 0] * width, pairs[pair, 1] * width
        for part in range(width):
            totals[pair] += _compute_distance(diagrams, first + part, second + part, order, work)
    return totals


@kernel
def _sort_diagrams(bars: Floats, offsets: Ints) -> _Diagrams:
    births, deaths, keys = np.empty(len(bars)), np.empty(len(bars)), np.empty(len(bars))
    longest_first = np.empty(len(bars), np.int64)
    finite_stop = np.empty(len(offsets) - 1, np.int64)
    for diagram in range(len(offsets) - 1):
        start, stop = offsets[diagram], offsets[diagram + 1]
        middle = start
        for bar in range(start, stop):
            keys[bar] = bars[bar, 0] / 2 + bars[bar, 1] / 2
            middle += bars[bar, 1] < np.inf
        for index, bar in enumerate(argsort(keys[start:stop])):
            births[start + index] = bars[start + bar, 0]
            deaths[start + index] = bars[start + bar, 1]
        for bar in range(start, stop):
            keys[bar] = births[bar] - deaths[bar] if bar < middle else births[bar]
        for index, bar in enumerate(argsort(keys[start:middle])):
            longest_first[start + index] = bar
        for index, bar in enumerate(argsort(keys[middle:stop])):
            births[middle + index] = keys[middle + bar]
        finite_stop[diagram] = middle
    return _Diagrams(births, deaths, longest_first, offsets, finite_stop)


@step
def _compute_distance(
    diagrams: _Diagrams, first: int, second: int, order: float, work: Workspace
) -> float:
    a, b = _get_bars(diagrams, first), _get_bars(diagrams, second)
    if order == 1 or order == np.inf:
        return compute_matching_cost(a, b, order, 1.0, work)
    # In units of the bottleneck, the powers that matter neither overflow nor underflow. A lower
    # bound on it is faster, and suffices if even the longest bar's power stays finite.
    unit = bound_bottleneck(a, b)
    max_distance = max(get_max_diagonal_distance(a), get_max_diagonal_distance(b))
    if max_distance >= unit * 1e250 ** (1 / order):
        unit = compute_matching_cost(a, b, np.inf, 1.0, work)
    if not 0 < unit < np.inf:
        return unit
    return unit * compute_matching_cost(a, b, order, unit, work) ** (1 / order)


@inline
def _get_bars(diagrams: _Diagrams, diagram: int) -> Bars:
    """Return views that own no references, so only a step may call this."""
    births, deaths, longest_first, offsets, finite_stop = diagrams
    start, middle, stop = offsets[diagram], finite_stop[diagram], offsets[diagram + 1]
    return Bars(
        births[start:middle], deaths[start:middle], longest_first[start:middle], births[middle:stop]
    )
