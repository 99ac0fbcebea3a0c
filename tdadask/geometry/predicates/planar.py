"""Orientation and in-circle tests in the plane, with exact signs.

Each determinant is computed in floating point beside a bound on its rounding error, and again
exactly only if the bound leaves its sign uncertain. Coordinates are normalised and snapped.
"""

from tdadask.core.jit.decorators import inline
from tdadask.core.typing import Floats
from tdadask.geometry.predicates.exact import EPSILON, compile_exact, has_few_digits, polynomial

Point = tuple[float, float]

IN_CIRCLE_ERROR = 12  # in units of epsilon times the size from `estimate_in_circle`


@inline
def load_point(points: Floats, row: int) -> Point:
    return points[row, 0], points[row, 1]


@polynomial
def subtract(a: Point, b: Point) -> Point:
    return a[0] - b[0], a[1] - b[1]


@polynomial
def dot(u: Point, v: Point) -> float:
    return u[0] * v[0] + u[1] * v[1]


@polynomial
def cross(u: Point, v: Point) -> float:
    return u[0] * v[1] - u[1] * v[0]


@polynomial
def _compute_area(a: Point, b: Point, p: Point) -> float:
    return cross(subtract(a, p), subtract(b, p))


@polynomial
def _compute_lifted_volume(a: Point, b: Point, c: Point, p: Point) -> float:
    u, v, w = subtract(a, p), subtract(b, p), subtract(c, p)
    return dot(u, u) * cross(v, w) + dot(v, v) * cross(w, u) + dot(w, w) * cross(u, v)


_compute_exact_area = compile_exact(_compute_area)
_compute_exact_lifted_volume = compile_exact(_compute_lifted_volume)


@inline
def choose_epsilon(points: Floats) -> float:
    """Return the `epsilon` of the predicates for `points`: 0 if no rounding can occur.

    With 10 digits after the point, each term of the in-circle determinant has 40, which leaves
    13 before it: enough for a cloud and its frame.
    """
    return 0.0 if has_few_digits(points, 10) else EPSILON


@inline
def compute_orientation(a: Point, b: Point, p: Point, epsilon: float) -> float:
    """Return a positive value if a, b, p turn counter-clockwise, and 0 if they are collinear."""
    u, v, area = subtract(a, p), subtract(b, p), _compute_area(a, b, p)
    if abs(area) >= 4 * epsilon * abs(u[0] * v[1] + u[1] * v[0]):
        return area
    return _compute_exact_area(a, b, p)


@polynomial
def estimate_in_circle(a: Point, b: Point, c: Point, p: Point) -> tuple[float, float]:
    """Return the in-circle determinant, and a bound on the sum of its terms' magnitudes."""
    u, v, w = subtract(a, p), subtract(b, p), subtract(c, p)
    # The two products in cross(v, w) are together at most (|v|^2 + |w|^2) / 2.
    size = dot(u, u) * (dot(v, v) + dot(w, w)) + dot(v, v) * dot(w, w)
    return _compute_lifted_volume(a, b, c, p), size


@inline
def in_circle(a: Point, b: Point, c: Point, p: Point, epsilon: float) -> float:
    """Return a positive value if p is inside the counter-clockwise circle abc, and 0 if on it."""
    volume, size = estimate_in_circle(a, b, c, p)
    if abs(volume) >= IN_CIRCLE_ERROR * epsilon * size:
        return volume
    return _compute_exact_lifted_volume(a, b, c, p)
