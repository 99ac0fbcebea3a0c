"""The box null: uniform points, conditional on the cloud's bounding box."""

import numpy as np

from tdadask.core.jit.decorators import inline, kernel, step
from tdadask.core.typing import Bools, Floats
from tdadask.geometry.duplicates import create_hash_table, insert_if_absent
from tdadask.geometry.predicates.exact import compute_bounds
from tdadask.geometry.windows.base import Window
from tdadask.inference.acyclicity.null_models.base import Cloud, NullModel, Sampler
from tdadask.inference.acyclicity.null_models.window import WindowNull

_ANY_PARITY = -1


class BoxNull(NullModel):
    """Uniform points with exactly the cloud's bounding box. A window replaces that box."""

    name = "box"
    description = "uniform noise in each cloud's bounding box"
    hypothesis = "the points are independent and uniform in a rectangle"
    supports_window = True

    def bind(self, name: str, points: Floats, window: Window | None) -> NullModel:
        return self if window is None else WindowNull()

    def create_sampler(self, cloud: Cloud) -> Sampler:
        points, (_, steps, is_irregular) = cloud.points, cloud.lattice

        def sample(rng: np.random.Generator, count: int) -> Floats:
            clouds = np.empty((count, *points.shape))
            if len(points) < 2 or steps.any() or is_irregular.any():
                _sample_box(rng, clouds, points, steps, is_irregular)
            else:  # The same values, but faster to draw and to compile.
                _fit_to_box(rng.random((count, *points.T.shape)), points, clouds)
            return clouds

        return sample


@kernel
def _fit_to_box(draws: Floats, points: Floats, clouds: Floats) -> None:
    """Fill (r, n, d) `clouds` with (r, d, n) `draws`, scaled to the bounding box of `points`."""
    for axis in range(points.shape[1]):
        low, high = compute_bounds(points, axis)
        for i in range(len(clouds)):
            _scale_to_interval(draws[i, axis], low, high, clouds[i, :, axis])


@kernel
def _sample_box(
    rng: np.random.Generator, clouds: Floats, points: Floats, steps: Floats, is_irregular: Bools
) -> None:
    """Fill `clouds` with uniform points whose bounding box is exactly that of `points`.

    `steps` is the lattice step of each axis, or 0. An irregular axis gets a random permutation of
    the cloud's own values.
    """
    n, d = points.shape
    low, high, is_discrete = np.empty(d), np.empty(d), True
    for axis in range(d):
        low[axis], high[axis] = compute_bounds(points, axis)
        is_discrete &= steps[axis] > 0 or is_irregular[axis] or low[axis] == high[axis]
    parity = _find_common_parity(points, steps) if is_discrete else _ANY_PARITY
    draws = np.empty(n)
    for cloud in clouds:
        for axis in range(d):
            if is_irregular[axis]:
                for i in range(n):
                    swap_index = _sample_index(rng, i + 1)
                    cloud[i, axis] = cloud[swap_index, axis]
                    cloud[swap_index, axis] = points[i, axis]
            elif steps[axis] > 0:
                _sample_spanning_levels(
                    rng, cloud[:, axis], round(high[axis] / steps[axis]), steps[axis]
                )
            else:
                for i in range(n):
                    draws[i] = rng.random()
                _scale_to_interval(draws, low[axis], high[axis], cloud[:, axis])
        if not is_discrete:
            continue
        # A duplicate is redrawn. Its first occurrence stays, so the bounding box is unchanged.
        table = create_hash_table(n)
        for i in range(n):
            while not (
                (parity == _ANY_PARITY or _compute_parity(cloud, i, steps) == parity)
                and insert_if_absent(cloud, i, table)
            ):
                for axis in range(d):
                    if is_irregular[axis]:
                        cloud[i, axis] = points[_sample_index(rng, n), axis]
                    elif steps[axis] > 0:
                        max_level = round(high[axis] / steps[axis])
                        cloud[i, axis] = _sample_index(rng, max_level + 1) * steps[axis]


@inline
def _find_common_parity(points: Floats, steps: Floats) -> int:
    """Detect a hexagonal grid: the lattice sites whose index sums have one parity."""
    if len(points) < 20 or len(steps) < 2 or steps[0] == 0 or steps[1] == 0:
        return _ANY_PARITY
    for i in range(len(points)):
        if _compute_parity(points, i, steps) != _compute_parity(points, 0, steps):
            return _ANY_PARITY
    return _compute_parity(points, 0, steps)


@inline
def _compute_parity(points: Floats, i: int, steps: Floats) -> int:
    return round(points[i, 0] / steps[0] + points[i, 1] / steps[1]) & 1


@inline
def _sample_index(rng: np.random.Generator, count: int) -> int:
    return int(rng.random() * count)


@step
def _scale_to_interval(draws: Floats, low: float, high: float, values: Floats) -> None:
    """Map `draws` in [0, 1) linearly to `values` whose extremes are exactly `low` and `high`."""
    minimum, maximum = 1.0, 0.0
    for i in range(len(draws)):
        minimum = draws[i] if draws[i] < minimum else minimum
        maximum = draws[i] if draws[i] > maximum else maximum
    scale = (high - low) / (maximum - minimum)
    for i in range(len(draws)):
        values[i] = high if draws[i] == maximum else low + (draws[i] - minimum) * scale


@kernel
def _sample_spanning_levels(
    rng: np.random.Generator, values: Floats, max_level: int, spacing: float
) -> None:
    """Fill `values` with uniform levels from 0 to `max_level`, conditional on both occurring.

    Many values are sampled by rejection. Of few values, two random ones are set to the ends. That
    weights a draw by the number of such pairs, which the acceptance probability cancels.
    """
    n = len(values)
    while True:
        for i in range(n):
            values[i] = _sample_index(rng, max_level + 1) * spacing
        if n < max_level:
            first = _sample_index(rng, n)
            values[first] = 0.0
            values[(first + 1 + _sample_index(rng, n - 1)) % n] = max_level * spacing
        low_count = high_count = 0
        for value in values:
            low_count += value == 0
            high_count += value == max_level * spacing
        if low_count * high_count > 0 and (
            n >= max_level or rng.random() * low_count * high_count < 1
        ):
            return
