"""Delaunay triangulation in the plane, with exact predicates.

Evenly spread points, such as most null samples, are triangulated in strips and corrected by flips.
That takes half the time of incremental insertion, since few of its branches are mispredicted. It
has no good bound for other clouds, so its step count is limited. Past that limit, the points are
inserted in random rounds, which takes near-linear time for any cloud.
"""

import numpy as np

from tdadask.core.jit.decorators import kernel
from tdadask.core.typing import Floats
from tdadask.geometry.delaunay.flips import flip_to_delaunay
from tdadask.geometry.delaunay.halfedges import NO_ROW, Triangulation
from tdadask.geometry.delaunay.insertion import insert_points
from tdadask.geometry.delaunay.strips import choose_strips, triangulate_strips
from tdadask.geometry.predicates.planar import choose_epsilon

_STEPS_PER_POINT = 32  # Uniform points need about 7 in-circle tests each.


@kernel
def triangulate(points: Floats) -> Triangulation:
    """Triangulate normalised points. Of those that snap together, only one gets edges."""
    epsilon, budget = choose_epsilon(points), _STEPS_PER_POINT * (len(points) + 10)
    grid = choose_strips(points)
    capacity = len(points) + 2 * (grid.n_strips + 2)  # Each chain has two frame vertices.
    vertices, source = np.empty((capacity, 2)), np.empty(capacity, np.uint32)
    origin, following = np.empty(6 * capacity, np.uint32), np.empty(6 * capacity, np.uint32)
    mesh = Triangulation(vertices, source, origin, following)
    scratch = np.empty(9 * capacity, np.uint32)  # The flips need three items for each edge.
    n_vertices, n_edges = triangulate_strips(points, grid, mesh, scratch, epsilon, budget)
    if n_vertices == 0 or not flip_to_delaunay(mesh, n_edges, scratch, epsilon, budget):
        n_vertices, n_edges = insert_points(points, mesh, epsilon)
    for vertex in range(n_vertices):  # Lengths are measured without the snapping.
        row = source[vertex]
        if row != NO_ROW:
            vertices[vertex, 0], vertices[vertex, 1] = points[row, 0], points[row, 1]
    return Triangulation(
        vertices[:n_vertices], source[:n_vertices], origin[: 2 * n_edges], following[: 2 * n_edges]
    )
