"""Sums and products that LLVM may reorder, so that it vectorises the loops that accumulate them.

As in BLAS, the rounding then depends on the processor. No other fastmath assumption is made.
"""

from typing import Any

from numba import types

from tdadask.core.jit.decorators import step
from tdadask.core.jit.numba_compat import intrinsic
from tdadask.core.typing import Floats

_BINARY_SIGNATURE = types.float64(types.float64, types.float64)


@intrinsic
def add_unordered(_typing: Any, total: Any, term: Any) -> Any:
    def generate(_context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        return builder.fadd(*arguments, flags=["reassoc"])

    return _BINARY_SIGNATURE, generate


@intrinsic
def multiply_unordered(_typing: Any, product: Any, factor: Any) -> Any:
    def generate(_context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        return builder.fmul(*arguments, flags=["reassoc"])

    return _BINARY_SIGNATURE, generate


@step
def compute_dot_product(first: Floats, second: Floats) -> float:
    total = 0.0
    for i in range(len(first)):
        total = add_unordered(total, first[i] * second[i])
    return total


@step
def add_multiple(total: Floats, factor: float, values: Floats) -> None:
    """Add `factor` times `values` to `total`, in place."""
    for i in range(len(total)):
        total[i] += factor * values[i]
