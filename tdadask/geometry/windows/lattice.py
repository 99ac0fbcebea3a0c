"""The grid that a cloud's coordinates may lie on: pixels, slices, or a few decimals."""

import math
from typing import NamedTuple

import numpy as np

from tdadask.core.errors import InputError
from tdadask.core.jit.decorators import inline, kernel, step
from tdadask.core.typing import Bools, Floats

_MAX_STEP_COUNT = 500_000  # Finer lattices are not detected.
_MIN_RELATIVE_STEP = 2.0**-40  # A smaller `resolution`, relative to the extent, is continuous.
_MIN_LOG_LIKELIHOOD_RATIO = math.log(1e6)  # Limits the rate of chance fits to continuous values.
_MAX_SLICE_COUNT = 16
_MIN_POINTS_PER_LEVEL = 3  # points for each distinct value


class Lattice(NamedTuple):
    """For each axis an origin and a step. Both are 0 on an axis that is continuous.

    Clouds and their noise are measured from the origin, in steps. Lengths that are equal on
    the lattice then tie exactly, however the file rounded them and however far from 0 they lay.
    """

    origin: Floats
    step: Floats
    # The axes whose repeated values no even lattice describes: slices, or a grid that is uneven.
    is_irregular: Bools

    @classmethod
    def create_continuous(cls, dimension: int) -> "Lattice":
        return cls(np.zeros(dimension), np.zeros(dimension), np.zeros(dimension, bool))

    @classmethod
    def fit(cls, points: Floats, resolution: object = "auto") -> "Lattice":
        """Detect the lattice of distinct points, or use the steps in `resolution`."""
        n, d = points.shape
        if n == 0:
            return cls.create_continuous(d)
        ascending = points.T.copy()
        ascending.sort()
        if isinstance(resolution, str) and resolution == "auto":
            steps, is_irregular = _detect_steps(ascending)
        else:
            steps, is_irregular = _validate_steps(resolution, d), np.zeros(d, bool)
            spans = ascending[:, -1] - ascending[:, 0]
            steps = np.where((steps > _MIN_RELATIVE_STEP * spans) & (steps < 2 * spans), steps, 0)
        # With 41 digits in a step, its multiples up to 4,096 are exact.
        fraction, exponent = np.frexp(steps)
        steps = np.ldexp(np.rint(fraction * 2.0**41), exponent - 41)
        return cls(np.where(steps > 0, ascending[:, 0], 0.0), steps, is_irregular)

    @property
    def resolution(self) -> Floats:
        """The steps, rounded to 10 significant digits."""
        return np.array([float(f"{step:.10g}") for step in self.step])

    def snap(self, points: Floats) -> Floats:
        """Return the nearest lattice points, measured from the origin."""
        return _snap_points(points, self.origin, self.step) if self.step.any() else points

    def restore(self, points: Floats) -> Floats:
        """Convert points that are measured from the origin to the cloud's coordinates."""
        return points + self.origin


def _validate_steps(resolution: object, d: int) -> Floats:
    try:
        steps = np.broadcast_to(np.asarray(0 if resolution is None else resolution, float), d)
    except (TypeError, ValueError):
        steps = np.full(d, np.nan)
    if not (np.isfinite(steps) & (steps >= 0)).all():
        raise InputError(
            f"resolution must be 'auto', or 1 or {d} steps (0 for a continuous axis), "
            f"not {resolution!r}"
        )
    return steps


@inline
def round_to_multiple(value: float, step: float) -> float:
    return np.rint(value / step) * step if step > 0 else value


@kernel
def _snap_points(points: Floats, origin: Floats, steps: Floats) -> Floats:
    snapped = np.empty(points.shape)
    for axis in range(points.shape[1]):
        for i in range(len(points)):
            snapped[i, axis] = round_to_multiple(points[i, axis] - origin[axis], steps[axis])
    return snapped


@kernel
def _detect_steps(ascending: Floats) -> tuple[Floats, Bools]:
    """Return, for each row of sorted coordinates, its step or 0, and whether it is irregular."""
    d, n = ascending.shape
    steps, is_irregular = np.zeros(d), np.empty(d, np.bool_)
    counts, levels, max_level_count = np.zeros(d), np.empty(n), 0
    for axis in range(d):
        low, high = ascending[axis, 0], ascending[axis, -1]
        is_irregular[axis] = False
        if low == high:
            continue
        tolerance = 2.0**-49 * max(abs(low), abs(high)) / (high - low)
        count = _list_levels(ascending[axis], max(tolerance, 1e-9), levels)
        n_steps = int(count == 2 < n)
        if count > 2:
            n_steps = _fit_exact_step_count(levels[:count], tolerance)
            n_steps = _fit_rounded_step_count(levels[:count], n, n_steps) or n_steps
        steps[axis] = (high - low) / n_steps if n_steps else 0.0
        counts[axis], max_level_count = count, max(max_level_count, count)
        # On a densely occupied lattice, most values have a neighbour one step away.
        n_adjacent = 0
        for i in range(1, count):
            n_adjacent += 0.5 < (levels[i] - levels[i - 1]) * n_steps < 1.5
        is_irregular[axis] = n >= _MIN_POINTS_PER_LEVEL * count and 2 * n_adjacent < count - 1
    for axis in range(d):  # Slices are few, beside an axis that is much finer.
        is_irregular[axis] |= (
            1 < counts[axis] <= min(_MAX_SLICE_COUNT, max_level_count / _MIN_POINTS_PER_LEVEL)
        )
    return steps, is_irregular


@step
def _list_levels(ascending: Floats, tolerance: float, levels: Floats) -> int:
    """Write the distinct values, mapped onto [0, 1], and count them."""
    levels[0], count = 0.0, 1
    for value in ascending:
        level = (value - ascending[0]) / (ascending[-1] - ascending[0])
        if level - levels[count - 1] > tolerance:
            levels[count] = level
            count += 1
    return count


@step
def _fit_exact_step_count(levels: Floats, tolerance: float) -> int:
    """Return the least common denominator of the levels, or 0. It detects sparse lattices too."""
    # With more steps, any value would fit.
    max_step_count = min(_MAX_STEP_COUNT, 0.03 / math.sqrt(tolerance))
    n_steps = 1
    for level in levels:
        # Iterate over the denominators of the continued fraction until one fits.
        remainder = level * n_steps
        previous, denominator = 0, n_steps
        while abs(level * denominator - np.rint(level * denominator)) > tolerance * denominator:
            remainder = 1 / (remainder - np.floor(remainder))
            if remainder * denominator > max_step_count:
                return 0
            previous, denominator = denominator, int(remainder) * denominator + previous
        n_steps = denominator
    return n_steps


@step
def _fit_rounded_step_count(levels: Floats, n: int, n_units: int) -> int:
    """Return the step count of a dense lattice with rounded values (0, .33, .67, 1), or 0.

    `n_units` is the exact fit, which gives the unit that they were rounded to.
    """
    min_gap = 1.0
    for i in range(1, len(levels)):
        min_gap = min(min_gap, levels[i] - levels[i - 1])
    total, count = 0.0, 0
    for i in range(1, len(levels)):
        if levels[i] - levels[i - 1] < 1.5 * min_gap:
            total, count = total + levels[i] - levels[i - 1], count + 1
    n_steps = 0
    for i in range(1, len(levels)):
        n_steps += round((levels[i] - levels[i - 1]) * count / total)
    residual = 1e-16  # in steps
    for level in levels:
        residual = max(residual, abs(level * n_steps - np.rint(level * n_steps)))
    # Rounding moves a value, and each end of the scale, by half a unit.
    max_residual = min(0.35, max(0.02, 1.01 * n_steps / n_units if n_units else 0.0))
    # Each level that fits, and each point that shares a level, is evidence against chance.
    evidence = (len(levels) - 2) * -math.log(2 * residual) + (n - len(levels)) * math.log(2)
    is_fit = residual <= max_residual and evidence >= _MIN_LOG_LIKELIHOOD_RATIO
    return n_steps if is_fit and n_steps <= _MAX_STEP_COUNT else 0
