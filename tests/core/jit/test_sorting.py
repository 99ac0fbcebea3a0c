import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tdadask.core.jit.sorting import argsort


@given(st.lists(st.floats(allow_nan=False), max_size=200))
def test_any_floats_sort_as_in_numpy(values):
    values = np.array(values * 3, dtype=float)
    assert np.array_equal(argsort(values), np.argsort(values, kind="stable"))


@pytest.mark.parametrize("n", [25, 1000, 50_000])
def test_near_ties_sort_as_in_numpy(n):
    rng = np.random.default_rng(n)
    values = rng.integers(-3, 4, n) + rng.integers(0, 50, n) * 2.0**-51
    assert np.array_equal(argsort(values), np.argsort(values, kind="stable"))


@pytest.mark.parametrize("scale", [5e-324, 1e-300, 1.0, 4e307])
def test_values_of_both_signs_sort_as_in_numpy(scale):
    rng = np.random.default_rng(0)
    values = rng.uniform(-4, 4, 5000) * scale * 2.0 ** -rng.integers(0, 200, 5000)
    assert np.array_equal(argsort(values), np.argsort(values, kind="stable"))
