"""Exact arithmetic on coordinates, for the geometric tests that rounding cannot decide.

A cloud is scaled by a power of two and snapped to a grid some 30 times finer than the rounding
error of its longest side. Coordinates are then 64-bit integers times the grid step, and any
polynomial in them is an integer of a few words, which LLVM can compute in registers. A test is
written once, as a `polynomial`; `compile_exact` compiles that function for wide integers.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeVar, cast

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from tdadask.core.jit.decorators import inline, kernel, step
from tdadask.core.jit.numba_compat import register_inlined, unpack_tuple
from tdadask.core.typing import Floats

F = TypeVar("F", bound=Callable[..., Any])

EPSILON = 2.0**-53  # the greatest relative error of one rounding
GRID = 2.0**-58
MAX_COORDINATE = 8  # No coordinate given to an exact polynomial may be farther from 0.


@kernel
def normalise_points(points: Floats) -> tuple[Floats, float, float]:
    """Move a cloud into (-2, 2) on each axis, with its longest side in [0.5, 1), without rounding.

    Return the new points, the power of two that divided them, and the new longest side.
    """
    n, dimension = points.shape
    scaled, extent = np.empty((n, dimension)), 0.0
    for axis in range(dimension):
        low, high = compute_bounds(points, axis)
        extent = max(extent, high - low)
        # Floats within a factor of two of each other have an exact difference.
        origin = low if high - low <= min(abs(low), abs(high)) else 0.0
        for i in range(n):
            scaled[i, axis] = points[i, axis] - origin
    unit = math.ldexp(1.0, max(math.frexp(extent)[1], -1000))
    for axis in range(dimension):
        for i in range(n):
            scaled[i, axis] *= 1 / unit
    return scaled, unit, extent / unit


@inline
def snap_to_grid(coordinate: float) -> float:
    """Round to a multiple of GRID. Only a coordinate within 1/64 of 0 can change."""
    return np.rint(coordinate * (1 / GRID)) * GRID


@inline
def compute_bounds(points: Floats, axis: int) -> tuple[float, float]:
    low, high = np.inf, -np.inf
    for i in range(len(points)):
        value = points[i, axis]
        low = value if value < low else low
        high = value if value > high else high
    return low, high


@step
def has_few_digits(points: Floats, digits: int) -> bool:
    """Return whether each normalised coordinate is a multiple of 2^-digits, like pixel indices.

    Differences then have at most that many digits, so short polynomials in them do not round.
    """
    scale = float(1 << digits)
    for i in range(points.shape[0]):
        for axis in range(points.shape[1]):
            if points[i, axis] * scale != np.rint(points[i, axis] * scale):
                return False
    return True


def polynomial(function: F) -> F:
    """Mark a function that only adds, subtracts and multiplies floats, or tuples of them.

    Compiled code that calls it gets floating-point arithmetic. It may call other polynomials.
    """
    return cast(F, register_inlined(function))


def compile_exact(function: F) -> F:
    """Return a step that evaluates a homogeneous polynomial of snapped coordinates exactly.

    Only the result is rounded, so its sign is right, and it is 0 only if the polynomial is.
    """

    @intrinsic
    def evaluate(typing_context: Any, arguments: Any) -> Any:
        def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            return function(*_to_wide_integer(builder, arguments, values[0])).to_float()

        return types.float64(arguments), emit

    def exact(*arguments: Any) -> float:
        return evaluate(arguments)  # type: ignore[call-arg]  # Numba adds the context.

    # Cached machine code is linked by name, so each polynomial needs its own.
    exact.__qualname__ = f"exactly.{function.__module__}.{function.__qualname__}"
    return cast(F, step(exact))


def _to_wide_integer(builder: Any, kind: Any, value: Any) -> Any:
    """Convert a float, or each float of a tuple, to an integer number of grid steps."""
    if isinstance(kind, types.Tuple | types.UniTuple):
        members = zip(kind.types, unpack_tuple(builder, value, len(kind)), strict=True)
        return tuple(_to_wide_integer(builder, *member) for member in members)
    steps = builder.fptosi(builder.fmul(value, ir.DoubleType()(1 / GRID)), ir.IntType(64))
    return _WideInteger(builder, steps, int(MAX_COORDINATE / GRID), 1)


@dataclass(frozen=True)
class _WideInteger:
    """An integer in code being compiled. Its operators emit instructions too wide to overflow."""

    builder: Any
    value: Any
    bound: int  # on its magnitude
    degree: int  # It stands for value * GRID**degree.

    def __add__(self, other: "_WideInteger") -> "_WideInteger":
        return self._apply(self.builder.add, other, self.bound + other.bound, self.degree)

    def __sub__(self, other: "_WideInteger") -> "_WideInteger":
        return self._apply(self.builder.sub, other, self.bound + other.bound, self.degree)

    def __mul__(self, other: "_WideInteger") -> "_WideInteger":
        degree = self.degree + other.degree
        return self._apply(self.builder.mul, other, self.bound * other.bound, degree)

    def _apply(
        self, instruction: Any, other: "_WideInteger", bound: int, degree: int
    ) -> "_WideInteger":
        kind = ir.IntType(64 * (bound.bit_length() // 64 + 1))
        operands = (self.builder.sext(operand.value, kind) for operand in (self, other))
        return _WideInteger(self.builder, instruction(*operands), bound, degree)

    def to_float(self) -> Any:
        builder, kind, real = self.builder, self.value.type, ir.DoubleType()
        negative = builder.icmp_signed("<", self.value, kind(0))
        magnitude = builder.select(negative, builder.neg(self.value), self.value)
        total = real(0.0)
        for shift in range(0, kind.width, 64):
            word = builder.trunc(builder.lshr(magnitude, kind(shift)), ir.IntType(64))
            weight = real(2.0**shift * GRID**self.degree)
            total = builder.fadd(total, builder.fmul(builder.uitofp(word, real), weight))
        return builder.select(negative, builder.fneg(total), total)
