"""The coordinates of a grid's nodes along one axis.

Quantiles follow dense regions and ignore far outliers, but a coarse grid of quantiles steps over
the gaps between clusters, and then closes loops that are open. A few of the intervals are therefore
spread evenly over the bulk of the cloud. They dominate a coarse grid and hardly change a fine one.
"""

from tdadask.core.jit.decorators import step
from tdadask.core.typing import Floats

_MAX_EVEN_COUNT = 8
_MAX_EVEN_FRACTION = 0.9
_TAIL_DIVISOR = 50  # The bulk omits this part of the points at each end,
_FENCE_FACTOR = 0.75  # and ends within this many interquartile ranges of the quartiles.


@step
def fill_ticks(ascending: Floats, ticks: Floats) -> None:
    """Write `ticks` from the first to the last of the sorted coordinates `ascending`.

    They are the quantiles of a mixture of the points and a uniform distribution on the bulk.
    """
    last, interval_count = len(ascending) - 1, len(ticks) - 1
    lower_quartile, upper_quartile = ascending[last // 4], ascending[last - last // 4]
    margin = _FENCE_FACTOR * (upper_quartile - lower_quartile)
    low = max(ascending[last // _TAIL_DIVISOR], lower_quartile - margin)
    high = min(ascending[last - last // _TAIL_DIVISOR], upper_quartile + margin)
    even_count = min(_MAX_EVEN_COUNT, _MAX_EVEN_FRACTION * interval_count) if low < high else 0.0
    ticks_per_length = even_count / (high - low) if low < high else 0.0
    ticks_per_point = (interval_count - even_count) / last
    # Positions are in units of ticks, and are linear between adjacent points.
    rank, start, stop = 0, 0.0, 0.0
    for tick in range(1, interval_count):
        while stop < tick:
            rank += 1
            length = min(max(ascending[rank], low), high) - low
            start, stop = stop, rank * ticks_per_point + length * ticks_per_length
        gap = ascending[rank] - ascending[rank - 1]
        ticks[tick] = ascending[rank] - gap * ((stop - tick) / (stop - start))
    ticks[0], ticks[interval_count] = ascending[0], ascending[last]
