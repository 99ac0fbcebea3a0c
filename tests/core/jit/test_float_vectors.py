"""Each vector operation equals NumPy's, at every width."""

import numpy as np
import pytest

from tdadask.core.jit import float_vectors as vectors
from tdadask.core.jit.decorators import kernel


@pytest.mark.parametrize("width", [vectors.WIDTH, 16])
def test_operations_equal_numpy(width):
    load, broadcast = vectors.define_load(width), vectors.define_broadcast(width)

    @kernel
    def apply_operations(operands, results):
        a, b = load(operands, 0), load(operands, 1)
        vectors.store_lanes(results, 0, (a + b) * 3 - 0.5 / b)
        vectors.store_lanes(results, 1, vectors.minimum(a, b))
        vectors.store_lanes(results, 2, vectors.maximum(1, b))
        vectors.store_lanes(results, 3, vectors.select_greater(a, b, a, 0.0))
        vectors.store_lanes(results, 4, vectors.ceil_lanes(a))
        vectors.store_lanes(results, 5, vectors.multiply_add(2.0, a, broadcast(7)))
        extremes = vectors.reduce_minimum(a), vectors.reduce_maximum(a)
        return vectors.find_greater_lanes(a, b), vectors.reduce_sum(a), extremes

    a, b = operands = np.random.default_rng(0).integers(-40, 40, (2, width)) / 4 + 0.125
    results = np.empty((6, width))
    mask, total, extremes = apply_operations(operands, results)
    expected = [
        (a + b) * 3 - 0.5 / b,
        np.minimum(a, b),
        np.maximum(1, b),
        np.where(a > b, a, 0),
        np.ceil(a),
        2 * a + 7,
    ]
    np.testing.assert_array_equal(results, expected)
    assert mask == (a > b) @ 2 ** np.arange(width)
    assert (total, extremes) == (a.sum(), (a.min(), a.max()))


def test_outer_sum_equals_numpy():
    load_pair = vectors.define_load(2)

    @kernel
    def add_pairs(values, sums):
        left, right = vectors.load_lanes(values, 0), load_pair(values, 4)
        vectors.store_lanes(sums, 0, vectors.add_outer(left, right))

    values, sums = np.random.default_rng(0).random(10), np.empty((8, 2))
    add_pairs(values, sums)
    np.testing.assert_array_equal(sums, np.add.outer(values[:8], values[8:]))
