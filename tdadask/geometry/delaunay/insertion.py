"""Delaunay triangulation in the plane by Bowyer-Watson insertion, near-linear for any cloud."""

import numpy as np

from tdadask.core.jit.decorators import inline, kernel, unsigned
from tdadask.core.typing import Floats, Ints
from tdadask.geometry.delaunay.halfedges import NO_ROW, Triangulation
from tdadask.geometry.delaunay.ordering import compute_insertion_order
from tdadask.geometry.predicates.exact import snap_to_grid
from tdadask.geometry.predicates.planar import Point, compute_orientation, in_circle, load_point

_FRAME = 3  # The first vertices, and the first edges, are the frame's.
_FRAME_CORNERS = ((-4.0, -2.5), (4.0, -2.5), (0.0, 4.0))  # from the cloud's first point


@kernel
def insert_points(points: Floats, mesh: Triangulation, epsilon: float) -> tuple[int, int]:
    """Triangulate normalised points into `mesh`, and return the numbers of vertices and edges."""
    vertices, source, origin, following = mesh
    for corner in range(_FRAME):
        vertices[corner, 0] = snap_to_grid(points[0, 0]) + _FRAME_CORNERS[corner][0]
        vertices[corner, 1] = snap_to_grid(points[0, 1]) + _FRAME_CORNERS[corner][1]
        side, after = 2 * corner, (corner + 1) % _FRAME
        source[corner], origin[side], origin[side + 1] = NO_ROW, corner, after
        following[side], following[side + 1] = 2 * after, side + 1

    stack = np.empty((len(points) + 2, 2), np.uint32)
    vertex, size, edge = _FRAME, 2 * _FRAME, unsigned(0)
    for row in compute_insertion_order(points):
        p = snap_to_grid(points[row, 0]), snap_to_grid(points[row, 1])
        edge, is_new = _locate_point(mesh, edge, p, epsilon)
        if is_new:
            vertices[vertex, 0], vertices[vertex, 1], source[vertex] = p[0], p[1], row
            edge = _insert_vertex(mesh, edge, unsigned(vertex), unsigned(size), stack, epsilon)
            vertex, size = vertex + 1, size + 6
    return vertex, size // 2


@inline
def _get_origin(mesh: Triangulation, edge: int) -> Point:
    return load_point(mesh.vertices, mesh.origin[edge])


@inline
def _locate_point(mesh: Triangulation, edge: int, p: Point, epsilon: float) -> tuple[int, bool]:
    """Walk to a half-edge of the triangle that contains p. Also return whether p is a new point."""
    if compute_orientation(_get_origin(mesh, edge), _get_origin(mesh, edge ^ 1), p, epsilon) < 0:
        edge = unsigned(edge ^ 1)
    while True:  # p is never on the right of `edge`.
        second = mesh.following[edge]
        third = mesh.following[second]
        a, b, c = _get_origin(mesh, edge), _get_origin(mesh, second), _get_origin(mesh, third)
        if compute_orientation(b, c, p, epsilon) < 0:
            edge = unsigned(second ^ 1)
        elif compute_orientation(c, a, p, epsilon) < 0:
            edge = unsigned(third ^ 1)
        else:
            return edge, p != a and p != b and p != c


@inline
def _insert_vertex(
    mesh: Triangulation, edge: int, p: int, new_edge: int, stack: Ints, epsilon: float
) -> int:
    """Replace the triangles whose circumcircles contain p by a fan at p; return one of its spokes.

    Those triangles form a tree, so a depth-first search visits their boundary edges in order. An
    edge that it crosses is reused as a spoke. The stack holds an edge still to be tested and
    the spoke that will precede it. Three new spokes start at half-edge `new_edge`.
    """
    vertices, _, origin, following = mesh
    first = spoke = new_edge
    origin[spoke], origin[spoke ^ 1] = p, origin[edge]
    stack[0, 0], stack[0, 1] = following[following[edge]], new_edge + 2
    stack[1, 0], stack[1, 1] = following[edge], new_edge + 4
    stack_size = unsigned(2)
    while True:
        second = following[edge ^ 1]
        third = following[second]
        a, b, c = _get_origin(mesh, second), _get_origin(mesh, third), _get_origin(mesh, edge ^ 1)
        if edge >= 2 * _FRAME and in_circle(a, b, c, load_point(vertices, p), epsilon) > 0:
            stack[stack_size, 0], stack[stack_size, 1] = third, edge
            edge, stack_size = second, unsigned(stack_size + 1)
            continue
        # The edge stays, and makes a triangle with this spoke and the next.
        following[spoke] = edge
        if stack_size == 0:
            following[edge], following[first ^ 1] = first ^ 1, spoke
            return spoke
        stack_size = unsigned(stack_size - 1)
        next_spoke = stack[stack_size, 1]
        origin[next_spoke], origin[next_spoke ^ 1] = p, origin[edge ^ 1]
        following[edge], following[next_spoke ^ 1] = next_spoke ^ 1, spoke
        edge, spoke = stack[stack_size, 0], next_spoke
