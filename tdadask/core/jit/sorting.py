"""Sorting filtration values, several times faster than by comparisons.

Two radix passes order the values by their leading bits, which leaves few of them tied. Short
runs of ties are finished by insertion, and long ones are sorted again by their next bits.
"""

import numpy as np

from tdadask.core.jit.decorators import inline, kernel, step, unsigned
from tdadask.core.typing import Floats, Ints

_MAX_INSERTION_LENGTH = 24
_INDEX_MASK = 0xFFFFFFFF  # An item is one word: its leading bits above, and its index below.


@kernel
def argsort(values: Floats) -> Ints:
    """Return the stable ascending order (uint32) of contiguous float64 values without NaN."""
    n = len(values)
    order = np.empty(n, np.uint32)
    for i in range(n):
        order[i] = i
    if n <= _MAX_INSERTION_LENGTH:
        _insertion_sort(values, order, 0, n)
        return order

    items, scratch = np.empty(n, np.int64), np.empty(n, np.int64)
    counts = np.empty((2, 1 << _choose_digit_width(n)), np.uint32)
    pending = np.empty((n // _MAX_INSERTION_LENGTH, 2), np.int64)  # Unsorted slices of `order`.
    pending[0, 0], pending[0, 1] = 0, n
    n_pending = 1
    while n_pending:
        n_pending -= 1
        start, stop = pending[n_pending, 0], pending[n_pending, 1]
        if not _sort_by_leading_bits(values, order[start:stop], items, scratch, counts):
            continue
        first = 0
        for last in range(1, stop - start + 1):
            if last < stop - start and items[last] >> 32 == items[first] >> 32:
                continue
            if last - first > _MAX_INSERTION_LENGTH:
                pending[n_pending, 0], pending[n_pending, 1] = start + first, start + last
                n_pending += 1
            elif last - first > 1:
                _insertion_sort(values, order, start + first, start + last)
            first = last
    return order


@inline
def _choose_digit_width(n: int) -> int:
    width = 6
    while width < 12 and 2 << width < n:
        width += 1
    return width


@inline
def _to_ordered_bits(value: float) -> int:
    """Return an integer that increases with `value`. Adding 0 makes -0 equal to 0."""
    bits = int(np.float64(value + 0.0).view(np.int64))
    return bits ^ ((bits >> 63) & 0x7FFFFFFFFFFFFFFF)


@inline
def _from_ordered_bits(bits: int) -> float:
    return float(np.int64(bits ^ ((bits >> 63) & 0x7FFFFFFFFFFFFFFF)).view(np.float64))


@step
def _sort_by_leading_bits(
    values: Floats, indices: Ints, items: Ints, scratch: Ints, counts: Ints
) -> bool:
    """Sort `indices` by two digits, and leave those in `items`. Return False if all values tie."""
    n = len(indices)
    low = high = _to_ordered_bits(values[indices[0]])
    for i in range(n):
        items[i] = _to_ordered_bits(values[indices[i]])
        low, high = min(low, items[i]), max(high, items[i])
    if low == high:
        return False
    if low < 0 <= high:
        low, high = _translate_items(values, indices, items, low, high)
    width = _choose_digit_width(n)
    mask = (1 << width) - 1
    shift = 1 if low < 0 <= high else 0  # so that high - low cannot overflow
    while ((high >> shift) - (low >> shift)) >> (2 * width):
        shift += 1

    for digit in range(mask + 1):
        counts[0, digit] = counts[1, digit] = 0
    for i in range(n):
        digits = (items[i] >> shift) - (low >> shift)
        items[i] = digits << 32 | indices[i]
        counts[0, unsigned(digits & mask)] += 1
        counts[1, unsigned(digits >> width)] += 1
    _scatter_by_digit(items, scratch, n, counts[0], 32, mask)
    _scatter_by_digit(scratch, items, n, counts[1], 32 + width, mask)
    for i in range(n):
        indices[i] = items[i] & _INDEX_MASK
    return True


@inline
def _translate_items(
    values: Floats, indices: Ints, items: Ints, low: int, high: int
) -> tuple[int, int]:
    """Move values of both signs into two binades, and return the new range of `items`.

    Otherwise the exponents around 0 would use up the leading bits.
    """
    offset = 2 * max(-_from_ordered_bits(low), _from_ordered_bits(high))
    if 2 * offset == np.inf:
        return low, high
    for i in range(len(indices)):
        items[i] = _to_ordered_bits(values[indices[i]] + offset)
    return (
        _to_ordered_bits(_from_ordered_bits(low) + offset),
        _to_ordered_bits(_from_ordered_bits(high) + offset),
    )


@inline
def _scatter_by_digit(
    source: Ints, target: Ints, n: int, counts: Ints, shift: int, mask: int
) -> None:
    total = 0
    for digit in range(mask + 1):
        counts[digit], total = total, total + counts[digit]
    for i in range(n):
        digit = unsigned(source[i] >> shift & mask)
        target[counts[digit]] = source[i]
        counts[digit] += 1


@step
def _insertion_sort(values: Floats, order: Ints, start: int, stop: int) -> None:
    for i in range(start + 1, stop):
        item, index = order[i], i
        while index > start and values[order[index - 1]] > values[item]:
            order[index] = order[index - 1]
            index -= 1
        order[index] = item
