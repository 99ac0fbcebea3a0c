"""The sum of the smallest squared distances, by a vectorized search for their threshold."""

import numpy as np

from tdadask.core.jit.bitsets import count_bits
from tdadask.core.jit.decorators import inline
from tdadask.core.jit.float_vectors import (
    broadcast_lanes,
    find_greater_lanes,
    load_lanes,
    maximum,
    minimum,
    reduce_maximum,
    reduce_minimum,
    reduce_sum,
    select_greater,
)
from tdadask.core.typing import Floats

_INTERPOLATION_PASSES = 4


@inline
def sum_smallest(values: Floats, vector_count: int, count: int, high: float) -> float:
    """Return the sum of the `count` smallest values in the first `vector_count` vectors.

    None of those exceeds `high`. An interpolation search finds a threshold between the values of
    ranks `count` and `count` + 1. Counts grow about linearly with squared distance, so it takes
    few passes.
    """
    low, low_count, high_count, pass_count = 0.0, 0, 2 * count, 0
    while low < high:
        fraction = (count + 0.5 - low_count) / (high_count + 1 - low_count)
        fraction = fraction if pass_count < _INTERPOLATION_PASSES or pass_count & 1 else 0.5
        pivot = low + fraction * (high - low)
        pivot = pivot if low < pivot < high else high
        below, above = broadcast_lanes(0.0), broadcast_lanes(np.inf)
        less_count, pass_count = 0, pass_count + 1
        for index in range(vector_count):
            chunk = load_lanes(values, index)
            less_count += count_bits(find_greater_lanes(pivot, chunk))
            below = maximum(below, select_greater(pivot, chunk, chunk, 0.0))
            above = minimum(above, select_greater(pivot, chunk, np.inf, chunk))
        if less_count < count:
            low, low_count = reduce_minimum(above), less_count
            high = low if less_count == count - 1 else high
        else:
            high, high_count = reduce_maximum(below), less_count
            low = high if less_count <= count + 1 else low
    total, less_count = broadcast_lanes(0.0), 0
    for index in range(vector_count):
        chunk = load_lanes(values, index)
        less_count += count_bits(find_greater_lanes(high, chunk))
        total = total + select_greater(high, chunk, chunk, 0.0)
    return reduce_sum(total) + (count - less_count) * high
