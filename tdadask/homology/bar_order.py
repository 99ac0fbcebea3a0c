"""Sorting the bars of a large diagram, several times faster than `numpy.lexsort`."""

import numpy as np

from tdadask.core.jit.decorators import kernel
from tdadask.core.jit.sorting import argsort
from tdadask.core.typing import Floats, Ints


def sort_bars(bars: Floats) -> Floats:
    """Return a copy of (m, 2) bars, sorted by birth and then by death."""
    births = bars[:, 0]
    if (births[1:] <= births[:-1]).all():
        order: Ints = np.arange(len(bars) - 1, -1, -1)
    else:
        order = argsort(births.copy())
    result = bars.take(order, axis=0)
    _sort_tied_deaths(result)
    return result


@kernel
def _sort_tied_deaths(bars: Floats) -> None:
    """Sort the deaths within each slice of equal births, in place."""
    start = 0
    for stop in range(1, len(bars) + 1):
        if stop < len(bars) and bars[stop, 0] == bars[start, 0]:
            continue
        if stop - start > 1:
            deaths = np.empty(stop - start)
            for i in range(len(deaths)):
                deaths[i] = bars[start + i, 1]
            order = argsort(deaths)
            for i in range(len(deaths)):
                bars[start + i, 1] = deaths[order[i]]
        start = stop
