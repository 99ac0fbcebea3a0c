"""The directions and thresholds at which a transform is sampled."""

from typing import Any, NamedTuple

import numpy as np

from tdadask.core.errors import InputError
from tdadask.core.jit.decorators import kernel
from tdadask.core.schema import DIRECTION_COORDINATES, Dim
from tdadask.core.typing import Floats
from tdadask.geometry.shapes.measures import (
    ShapeOrImage,
    compute_radius,
    find_extreme_points,
    pad_to_3d,
)

# On a fixed grid, a shape is in other units if it reaches this many half-widths from the centre
# of the bounds, or if its own width is below this fraction of theirs.
MAX_RELATIVE_HEIGHT = 4
MIN_RELATIVE_WIDTH = 1 / 500
# Heights that pass the bounds by this fraction of their width are rounding errors.
_BOUNDS_TOLERANCE = 1e-9


class Grid(NamedTuple):
    """Unit vectors and evenly spaced thresholds."""

    vectors: Floats
    threshold_count: int  # 0 for a transform without thresholds.
    bounds: tuple[float, float] | None  # None stands for each shape's own range.
    is_exceeded: bool = False  # Whether the shape being transformed extends beyond `bounds`.

    @property
    def dimension(self) -> int:
        return self.vectors.shape[1]

    @property
    def sizes(self) -> dict[str, int]:
        sizes = {Dim.DIRECTION: len(self.vectors), Dim.THRESHOLD: self.threshold_count}
        return {name: size for name, size in sizes.items() if size}

    def build_coordinates(self) -> dict[str, Any]:
        """Return the direction and threshold coordinates, as `xarray.Dataset` takes them."""
        components = zip(DIRECTION_COORDINATES, self.vectors.T, strict=False)
        coordinates: dict[str, Any] = {Dim.DIRECTION: np.arange(len(self.vectors))}
        coordinates |= {name: (Dim.DIRECTION, column) for name, column in components}
        if self.threshold_count:
            lower, upper = self.bounds or (0, 1)
            coordinates[Dim.THRESHOLD] = np.linspace(lower, upper, self.threshold_count)
        return coordinates

    def get_ranges(self, shape: ShapeOrImage) -> tuple[Floats | float, Floats | float]:
        """Return the first and last threshold for `shape`, as scalars or by direction."""
        return self.bounds or compute_shape_ranges(shape, self.vectors)


def compute_shape_ranges(shape: ShapeOrImage, vectors: Floats) -> tuple[Floats, Floats]:
    """Return the minimum and maximum height of a shape in each direction."""
    return _compute_height_ranges(find_extreme_points(shape), pad_to_3d(vectors))


def check_within_bounds(shape: ShapeOrImage, vectors: Floats, bounds: tuple[float, float]) -> None:
    """Raise InputError if `bounds` would truncate the shape in any direction."""
    points = find_extreme_points(shape)
    if len(points) == 0 or compute_radius(points, np.zeros(3)) <= min(-bounds[0], bounds[1]):
        return
    lower, upper = _compute_height_ranges(points, pad_to_3d(vectors))
    if _is_outside(lower.min(), upper.max(), bounds):
        raise InputError(
            f"{_describe_heights(lower, upper)}, outside the bounds {bounds[0]:.6g} to "
            f"{bounds[1]:.6g}; widen the bounds, or check its units"
        )


def check_fixed_grid(shape: ShapeOrImage, vectors: Floats, bounds: tuple[float, float]) -> bool:
    """Return whether the shape exceeds `bounds`; raise InputError if it has other units."""
    lower, upper = compute_shape_ranges(shape, vectors)
    centre, width, shape_width = sum(bounds) / 2, bounds[1] - bounds[0], (upper - lower).max()
    is_too_large = 2 * max(centre - lower.min(), upper.max() - centre) > MAX_RELATIVE_HEIGHT * width
    if shape_width > 0 and (is_too_large or shape_width < MIN_RELATIVE_WIDTH * width):
        raise InputError(
            f"{_describe_heights(lower, upper)}, far {'outside' if is_too_large else 'inside'} "
            f"the bounds {bounds[0]:.6g} to {bounds[1]:.6g} of the stored grid; check its units"
        )
    is_empty = not (lower.any() or upper.any())
    return not is_empty and _is_outside(lower.min(), upper.max(), bounds)


def _is_outside(lower: float, upper: float, bounds: tuple[float, float]) -> bool:
    excess = max(bounds[0] - lower, upper - bounds[1])
    return bool(excess > _BOUNDS_TOLERANCE * (bounds[1] - bounds[0]))


def _describe_heights(lower: Floats, upper: Floats) -> str:
    return f"its heights range from {lower.min():.6g} to {upper.max():.6g}"


@kernel
def _compute_height_ranges(points: Floats, vectors: Floats) -> tuple[Floats, Floats]:
    """Return the minimum and maximum height in each direction; 0 if there are no points."""
    initial = np.inf if len(points) else 0.0
    lower, upper = np.full(len(vectors), initial), np.full(len(vectors), 0 - initial)
    columns = vectors.T.copy()  # With directions innermost, the loop is vectorised.
    for point in range(len(points)):
        x, y, z = points[point, 0], points[point, 1], points[point, 2]
        for index in range(len(vectors)):
            height = x * columns[0, index] + y * columns[1, index] + z * columns[2, index]
            lower[index] = height if height < lower[index] else lower[index]
            upper[index] = height if height > upper[index] else upper[index]
    return lower, upper
