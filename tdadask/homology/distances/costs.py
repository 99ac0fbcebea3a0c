"""The costs of matching a bar to another or to the diagonal, and the candidate pairs."""

from typing import NamedTuple

import numpy as np

from tdadask.core.jit.decorators import inline, step
from tdadask.core.typing import Floats, Ints


class Bars(NamedTuple):
    """A diagram, with its finite bars in the order of their midpoints."""

    births: Floats
    deaths: Floats
    longest_first: Ints
    infinite_births: Floats  # the births of the infinite bars, in order


@inline
def compute_cost(distance: float, order: float, unit: float) -> float:
    if order == 1 or order == np.inf:
        return distance
    if order == 2:
        return (distance / unit) ** 2
    integer_order = int(min(order, 64))
    return (
        (distance / unit) ** integer_order if integer_order == order else (distance / unit) ** order
    )


@inline
def combine_costs(total: float, cost: float, order: float) -> float:
    return max(total, cost) if order == np.inf else total + cost


@inline
def measure_distance(a: Bars, i: int, b: Bars, j: int) -> float:
    return max(abs(a.births[i] - b.births[j]), abs(a.deaths[i] - b.deaths[j]))


@inline
def measure_diagonal_distance(bars: Bars, i: int) -> float:
    """Return the distance of bar `i` from the diagonal."""
    return bars.deaths[i] / 2 - bars.births[i] / 2


@step
def bound_bottleneck(a: Bars, b: Bars) -> float:
    """Return a lower bound on the bottleneck distance, which is usually tight."""
    if len(a.infinite_births) != len(b.infinite_births):
        return np.inf
    bound = 0.0
    for i in range(len(a.infinite_births)):
        bound = max(bound, abs(a.infinite_births[i] - b.infinite_births[i]))
    return _tighten_bound(b, a, _tighten_bound(a, b, bound))


@inline
def get_max_diagonal_distance(bars: Bars) -> float:
    return measure_diagonal_distance(bars, bars.longest_first[0]) if len(bars.births) else 0.0


@step
def _tighten_bound(a: Bars, b: Bars, bound: float) -> float:
    """Raise `bound` until each bar of `a` is within it of the diagonal or of a bar of `b`."""
    for i in a.longest_first:
        if measure_diagonal_distance(a, i) <= bound:
            break
        bound = max(bound, measure_nearest_distance(a, i, b))
    return bound


@step
def measure_nearest_distance(a: Bars, i: int, b: Bars) -> float:
    """Return the distance from bar `i` to the diagonal or to the nearest bar of `b`."""
    start, stop = find_candidates(a, i, b)
    others = Bars(b.births[start:stop], b.deaths[start:stop], b.longest_first, b.infinite_births)
    minimum = view_as_int(measure_diagonal_distance(a, i))
    for j in range(stop - start):
        minimum = min(minimum, view_as_int(measure_distance(a, i, others, j)))
    return np.int64(minimum).view(np.float64)


@inline
def view_as_int(cost: float) -> int:
    """Return an integer that increases with `cost`. Only a minimum of integers vectorises."""
    return int(np.float64(cost).view(np.int64))


@inline
def find_candidates(a: Bars, i: int, b: Bars) -> tuple[int, int]:
    """Return the range of the bars of `b` that an optimal matching may pair with bar `i`.

    If two midpoints are a bar's length apart, matching both bars to the diagonal costs less.
    """
    if len(b.births) <= 32:
        return 0, len(b.births)
    half_length = measure_diagonal_distance(a, i)
    low, high = a.births[i] - half_length, a.deaths[i] + half_length
    return bisect_midpoints(b, low), bisect_midpoints(b, high)


@inline
def bisect_midpoints(bars: Bars, midpoint: float) -> int:
    low, size = 0, len(bars.births)
    while size > 0:
        half = size >> 1
        before = bars.births[low + half] / 2 + bars.deaths[low + half] / 2 <= midpoint
        low += (size - half) * before
        size = half
    return low


@inline
def fill_costs(
    a: Bars, i: int, b: Bars, start: int, stop: int, order: float, unit: float, costs: Floats
) -> None:
    birth, death = a.births[i], a.deaths[i]
    births, deaths = b.births[start:stop], b.deaths[start:stop]
    for j in range(stop - start):
        costs[j] = max(abs(births[j] - birth), abs(deaths[j] - death))
    if order == 2:
        for j in range(stop - start):
            costs[j] = (costs[j] / unit) ** 2
    elif 1 < order < np.inf:
        # Powers are slow, so skip the pairs that cost less on the diagonal.
        for j in range(stop - start):
            is_candidate = costs[j] < measure_diagonal_distance(a, i) + (deaths[j] - births[j]) / 2
            costs[j] = compute_cost(costs[j], order, unit) if is_candidate else np.inf
