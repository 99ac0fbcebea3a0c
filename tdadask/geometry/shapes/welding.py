"""Welding of the coincident vertices that a mesh file lists separately."""

import numpy as np

from tdadask.core.jit.decorators import kernel, unsigned
from tdadask.core.typing import Bools, Floats, Ints
from tdadask.geometry.shapes.measures import pad_to_3d
from tdadask.geometry.shapes.mesh import Mesh

# Vertices this close, as a fraction of the diagonal of the bounding box, are one vertex.
RELATIVE_TOLERANCE = 1e-7
# No point lattice is aligned with this unit vector, so few points have nearly equal heights.
_SWEEP_DIRECTION = np.sqrt(np.array([2, 3, 5]) / 10)


def weld_vertices(mesh: Mesh, *, is_triangle_soup: bool = False) -> Mesh:
    """Drop unused vertices, and merge coincident ones that lie on open boundary edges.

    This closes seams, but does not merge closed bodies that touch. In a triangle soup, as in an STL
    file, every vertex is on a boundary.
    """
    mesh = _drop_unused_vertices(mesh)
    if is_triangle_soup:
        candidates = np.arange(len(mesh.vertices))
    else:
        _, edges, triangle_counts = mesh.incidence
        candidates = np.unique(edges[triangle_counts == 1])
    if len(candidates) == 0:
        return mesh
    diagonal = np.linalg.norm([np.ptp(axis) for axis in mesh.vertices.T])
    points = pad_to_3d(mesh.vertices[candidates] - mesh.vertices[0])
    heights = points @ _SWEEP_DIRECTION
    representatives = _find_representatives(
        points, heights, np.argsort(heights), RELATIVE_TOLERANCE * diagonal
    )
    if (representatives == np.arange(len(representatives))).all():
        return mesh
    new_indices = np.arange(len(mesh.vertices), dtype=np.int32)
    new_indices[candidates] = candidates[representatives]
    return _drop_unused_vertices(Mesh(mesh.vertices, new_indices[mesh.cells], unit=mesh.unit))


def _drop_unused_vertices(mesh: Mesh) -> Mesh:
    is_used = mark_used_vertices(mesh)
    if is_used.all():
        return mesh
    return Mesh(
        mesh.vertices[is_used], (np.cumsum(is_used, dtype=np.int32) - 1)[mesh.cells], unit=mesh.unit
    )


def mark_used_vertices(mesh: Mesh) -> Bools:
    """Return whether each vertex belongs to a cell."""
    is_used = np.zeros(len(mesh.vertices), bool)
    _mark_corners(mesh.cells.ravel(), is_used)
    return is_used


@kernel
def _mark_corners(corners: Ints, is_used: Bools) -> None:
    for corner in range(len(corners)):
        is_used[unsigned(corners[corner])] = True


@kernel
def _find_representatives(points: Floats, heights: Floats, order: Ints, tolerance: float) -> Ints:
    """Assign each point, in order of height, to a representative within `tolerance` or itself."""
    assignments, representatives = np.empty(len(points), np.int64), np.empty(len(points), np.int64)
    count = 0
    for point in order:
        assignments[point] = point
        for rank in range(count - 1, -1, -1):
            candidate = representatives[rank]
            if heights[point] - heights[candidate] > tolerance:
                break
            squared = 0.0
            for axis in range(3):
                squared += (points[point, axis] - points[candidate, axis]) ** 2
            if squared <= tolerance * tolerance:
                assignments[point] = candidate
                break
        if assignments[point] == point:
            representatives[count] = point
            count += 1
    return assignments
