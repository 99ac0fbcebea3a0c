"""Orientation and in-sphere tests in space, with exact signs.

Each determinant is computed in floating point beside a bound on its rounding error, and again
exactly only if the bound leaves its sign uncertain. Points are snapped (see `exact`).

A tetrahedron is tested against several points, so the part of the in-sphere determinant that
depends on it alone is cached by `store_sphere`.
"""

from tdadask.core.jit.decorators import inline
from tdadask.core.typing import Floats
from tdadask.geometry.predicates.exact import EPSILON, compile_exact, polynomial

Vector = tuple[float, float, float]

SPHERE_SIZE = 8  # floats, one cache line: a corner (3), `moment` (3), `volume`, `size`


@inline
def load_vector(rows: Floats, row: int) -> Vector:
    return rows[row, 0], rows[row, 1], rows[row, 2]


@polynomial
def subtract(a: Vector, b: Vector) -> Vector:
    return a[0] - b[0], a[1] - b[1], a[2] - b[2]


@polynomial
def dot(a: Vector, b: Vector) -> float:
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]


@polynomial
def cross(a: Vector, b: Vector) -> Vector:
    return a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]


@polynomial
def _compute_volume(a: Vector, b: Vector, c: Vector, d: Vector) -> float:
    return dot(subtract(b, a), cross(subtract(c, a), subtract(d, a)))


@polynomial
def _compute_sphere(a: Vector, b: Vector, c: Vector, d: Vector) -> tuple[Vector, float, Vector]:
    """Return moment, volume and the squared edge lengths at a. The centre is a + moment / 2V."""
    u, v, w = subtract(b, a), subtract(c, a), subtract(d, a)
    lifts = dot(u, u), dot(v, v), dot(w, w)
    vw, wu, uv = cross(v, w), cross(w, u), cross(u, v)
    moment = (
        dot(lifts, (vw[0], wu[0], uv[0])),
        dot(lifts, (vw[1], wu[1], uv[1])),
        dot(lifts, (vw[2], wu[2], uv[2])),
    )
    return moment, dot(u, vw), lifts


@polynomial
def _compute_depth(a: Vector, b: Vector, c: Vector, d: Vector, p: Vector) -> float:
    moment, volume, _ = _compute_sphere(a, b, c, d)
    q = subtract(p, a)
    return dot(moment, q) - volume * dot(q, q)


_compute_exact_volume = compile_exact(_compute_volume)
compute_exact_depth = compile_exact(_compute_depth)


@inline
def compute_orientation(a: Vector, b: Vector, c: Vector, d: Vector) -> float:
    """Return a positive value if b - a, c - a, d - a are right-handed, and 0 if coplanar."""
    u, v, w = subtract(b, a), subtract(c, a), subtract(d, a)
    volume = dot(u, cross(v, w))
    # Each term is rounded 8 times, and their magnitudes sum to under 1.16 |u| |v| |w|.
    if volume * volume > 100 * EPSILON * EPSILON * dot(u, u) * dot(v, v) * dot(w, w):
        return volume
    return _compute_exact_volume(a, b, c, d)


@inline
def store_sphere(spheres: Floats, row: int, a: Vector, b: Vector, c: Vector, d: Vector) -> None:
    """Cache the circumsphere of a positively oriented tetrahedron."""
    moment, volume, lifts = _compute_sphere(a, b, c, d)
    spheres[row, 0], spheres[row, 1], spheres[row, 2] = a
    spheres[row, 3], spheres[row, 4], spheres[row, 5] = moment
    spheres[row, 6] = volume
    spheres[row, 7] = lifts[0] + lifts[1] + lifts[2]


@inline
def estimate_depth(spheres: Floats, row: int, p: Vector) -> tuple[float, bool]:
    """Return a value that is positive if p is inside a sphere, and whether its sign is certain.

    If it is not, `compute_exact_depth` of the four corners and p decides.
    """
    q = subtract(p, load_vector(spheres, row))
    lift, size = dot(q, q), spheres[row, 7]
    depth = dot((spheres[row, 3], spheres[row, 4], spheres[row, 5]), q) - spheres[row, 6] * lift
    # Each term is rounded at most 17 times. Their magnitudes sum to under
    # 1.16 |u| |v| |w| |q| (|u| + |v| + |w| + |q|), which is under 0.34 size^1.5 (size + lift).
    error_bound = 6 * EPSILON * size * (size + lift)
    return depth, depth * depth > error_bound * error_bound * size
