import numpy as np
import pytest

from tdadask.homology.bar_order import sort_bars


@pytest.mark.parametrize("levels", [1, 3, 100, 10**9])
@pytest.mark.parametrize("count", [0, 1, 20, 3000])
def test_order_equals_lexsort(count, levels):
    bars = np.random.default_rng(count).integers(levels, size=(count, 2)).astype(float)
    bars[::7, 1] = np.inf
    np.testing.assert_array_equal(sort_bars(bars), bars[np.lexsort(bars.T[::-1])])


def test_decreasing_births_with_ties_are_sorted():
    bars = np.array([[3.0, 4], [2, 5], [2, 9], [2, 7], [1, 2]])
    assert sort_bars(bars).tolist() == [[1, 2], [2, 5], [2, 7], [2, 9], [3, 4]]
