"""The boundary of a mesh, oriented outward, and the volume that it encloses."""

from typing import NamedTuple

import numpy as np

from tdadask.core.jit.decorators import inline, kernel, unsigned
from tdadask.core.jit.hints import assume_width, prefetch_corners
from tdadask.core.typing import Floats, Ints
from tdadask.geometry.predicates.spatial import cross, dot
from tdadask.geometry.shapes.components import count_components, label_components
from tdadask.geometry.shapes.measures import get_displacement, pad_to_3d
from tdadask.geometry.shapes.mesh import Mesh
from tdadask.geometry.shapes.orientation import propagate_orientation
from tdadask.geometry.shapes.welding import mark_used_vertices

# Rays start from these barycentric coordinates and run along a skew axis, so that they miss the
# edges of meshes on a lattice.
_RAY_WEIGHTS = np.array([0.2763932, 0.4142136, 0.3093932])
_RAY_SHEAR = np.array([0.1370156, 0.2914214])


class Boundary(NamedTuple):
    """The facets of a solid, or the cells of a surface or a curve."""

    facets: Ints  # Triangles or edges.
    orientations: Ints  # 1 if a facet faces outward, -1 if inward; all 0 if nothing is enclosed.
    volume: float  # The area, in the plane.
    is_connected: bool = False  # Whether the facets are known to be one component.


def find_boundary(mesh: Mesh) -> Boundary:
    """Return the boundary of the mesh's cells of the highest dimension.

    A closed surface, or a closed curve in the plane, encloses a volume whatever the vertex order
    of its cells. A component nested in an odd number of others is a cavity.
    """
    points = pad_to_3d(mesh.vertices)
    for cell_dimension in range(min(mesh.cells.shape[1] - 1, mesh.dimension), 0, -1):
        if len(cells := mesh.get_distinct_cells(cell_dimension)):
            break
    else:
        return Boundary(np.empty((0, 3), np.int32), np.empty(0, np.int8), 0.0)
    if cell_dimension == mesh.dimension:
        return _find_solid_boundary(mesh.vertices, cells)
    if cell_dimension == mesh.dimension - 1:
        # The listed order of the vertices resolves edges that have four triangles.
        facets = mesh.cells if mesh.cells.shape == cells.shape else cells
        is_open = cell_dimension == 2 and (mesh.incidence.triangle_counts % 2).any()
        if not is_open and (oriented := _orient_consistently(facets, len(points))):
            return _orient_outward(points, facets, *oriented)
    return Boundary(cells, np.zeros(len(cells), np.int8), 0.0)


def measure_mesh(mesh: Mesh) -> tuple[float, int]:
    """Return `find_boundary(mesh).volume` and the number of components, with less work."""
    if mesh.cells.shape[1] > mesh.dimension and len(
        cells := mesh.get_distinct_cells(mesh.dimension)
    ):
        volume = float(np.abs(_compute_signed_volumes(mesh.vertices, cells)).sum())
        return volume, count_components(mesh)
    boundary = find_boundary(mesh)
    if boundary.is_connected and boundary.facets is mesh.cells:
        is_used = mark_used_vertices(mesh)
        return boundary.volume, 1 + len(is_used) - int(np.count_nonzero(is_used))
    return boundary.volume, count_components(mesh)


def _compute_signed_volumes(vertices: Floats, cells: Ints) -> Floats:
    edges = vertices[cells[:, 1:]] - vertices[cells[:, :1]]
    return np.linalg.det(edges) / (2 if vertices.shape[1] == 2 else 6)


def _list_faces(cells: Ints) -> tuple[Ints, Ints, Ints]:
    """Return the sorted faces of all cells in lexicographic order, their cells and their signs."""
    width = cells.shape[1]
    faces = np.concatenate([np.delete(cells, corner, axis=1) for corner in range(width)])
    parities = np.repeat(np.arange(width), len(cells))
    for first, second in zip(*np.triu_indices(width - 1, 1), strict=True):
        parities += faces[:, first] > faces[:, second]
    faces.sort(axis=1)
    order = np.lexsort(faces.T[::-1])
    return faces[order], order % len(cells), (1 - 2 * (parities[order] % 2)).astype(np.int8)


def _find_unique_rows(faces: Ints) -> Ints:
    """Return the indices of the sorted rows that occur once."""
    starts = np.flatnonzero(np.diff(faces, axis=0, prepend=-1, append=-1).any(axis=1))
    return starts[:-1][np.diff(starts) == 1]


def _find_solid_boundary(vertices: Floats, cells: Ints) -> Boundary:
    volumes = _compute_signed_volumes(vertices, cells)
    faces, owners, signs = _list_faces(cells)
    rows = _find_unique_rows(faces)
    orientations = signs[rows] * np.sign(volumes[owners[rows]]).astype(np.int8)
    if not _is_cycle(
        faces[rows], orientations, len(vertices)
    ):  # Degenerate cells have no orientation.
        oriented = _orient_consistently(faces[rows], len(vertices))
        if oriented:
            return _orient_outward(pad_to_3d(vertices), faces[rows], *oriented)
        return Boundary(faces[rows], np.zeros(len(rows), np.int8), 0.0)
    return Boundary(faces[rows], orientations, float(np.abs(volumes).sum()))


def _orient_consistently(facets: Ints, vertex_count: int) -> tuple[Ints, Ints] | None:
    """Return signs that make the facets a cycle, and their components; None if there are none."""
    signs: Ints = np.ones(len(facets), np.int8)
    if _is_cycle(facets, signs, vertex_count):
        return signs, label_components(facets, vertex_count)[1].take(facets[:, 0])
    signs, components = propagate_orientation(facets, vertex_count)
    return (signs, components) if _is_cycle(facets, signs, vertex_count) else None


def _orient_outward(points: Floats, facets: Ints, signs: Ints, components: Ints) -> Boundary:
    cones = signs * compute_cone_volumes(points, facets)
    if not components.any():
        volume = float(cones.sum())
        return Boundary(facets, -signs if volume < 0 else signs, abs(volume), is_connected=True)
    volumes = np.bincount(components, cones)
    flips = np.where(volumes < 0, -1, 1).astype(np.int8)
    if np.count_nonzero(volumes) > 1:
        flips[_count_enclosures(points, facets, components) % 2 == 1] *= -1
    return Boundary(facets, signs * flips[components], float(volumes @ flips))


@kernel
def compute_cone_volumes(points: Floats, facets: Ints) -> Floats:
    """Return the signed volume, or area, of the cone from vertex 0 over each facet."""
    assume_width(points, 3)
    volumes = np.empty(len(facets))
    for facet in range(len(facets)):
        prefetch_corners(points, facets, facet)
        a = get_displacement(points, 0, facets[facet, 0])
        normal = cross(a, get_displacement(points, 0, facets[facet, 1]))
        if facets.shape[1] == 2:
            volumes[facet] = normal[2] / 2
        else:
            volumes[facet] = dot(normal, get_displacement(points, 0, facets[facet, 2])) / 6
    return volumes


@kernel
def _is_cycle(facets: Ints, signs: Ints, vertex_count: int) -> bool:
    """Return whether the signed facets have no boundary, by a 64-bit hash of that boundary.

    Each vertex has a pseudorandom vector, and the hash of an edge is their determinant.
    """
    keys = np.empty((vertex_count, 2), np.int64)
    for vertex in range(vertex_count):
        keys[vertex, 0], keys[vertex, 1] = _hash_index(2 * vertex + 1), _hash_index(2 * vertex + 2)
    total = 0
    for facet in range(len(facets)):
        a, b = unsigned(facets[facet, 0]), unsigned(facets[facet, 1])
        boundary = keys[b, 0] - keys[a, 0]
        if facets.shape[1] == 3:
            c = unsigned(facets[facet, 2])
            boundary *= keys[c, 1] - keys[a, 1]
            boundary -= (keys[c, 0] - keys[a, 0]) * (keys[b, 1] - keys[a, 1])
        total += signs[facet] * boundary
    return total == 0


@inline
def _hash_index(index: int) -> int:
    value = index * 0x2545F4914F6CDD1D
    value = (value ^ value >> 32) * 0x5851F42D4C957F2D
    return int(value ^ value >> 29)


def _count_enclosures(points: Floats, facets: Ints, components: Ints) -> Ints:
    """Count the crossings of a ray from each component with those whose box contains its box."""
    labels, first_facets = np.unique(components, return_index=True)
    boxes = np.full((labels[-1] + 1, 6), -np.inf)  # The maxima of x and of -x.
    for column in facets.T:
        np.maximum.at(boxes, components, np.column_stack([points[column], -points[column]]))
    sheared = points.copy()
    sheared[:, 1:] += points[:, :1] * _RAY_SHEAR
    weights = _RAY_WEIGHTS[: facets.shape[1]] / _RAY_WEIGHTS[: facets.shape[1]].sum()
    origins = weights @ sheared[facets[first_facets]]
    order = np.argsort(origins[:, 1])
    origins, heights = origins[order], sheared[facets, 1]
    ranges = np.searchsorted(origins[:, 1], [heights.min(axis=1), heights.max(axis=1)])
    return _count_crossings(sheared, facets, components, boxes, origins, labels[order], ranges)


@kernel
def _count_crossings(
    points: Floats,
    facets: Ints,
    components: Ints,
    boxes: Floats,
    origins: Floats,
    labels: Ints,
    ranges: Ints,
) -> Ints:
    """Count, by component, the facets that a ray from its origin along the first axis crosses."""
    crossings = np.zeros(len(boxes), np.int64)
    for facet in range(len(facets)):
        outer = components[facet]
        for ray in range(ranges[0, facet], ranges[1, facet]):
            inner = labels[ray]
            is_candidate = inner != outer
            for side in range(6):
                is_candidate &= boxes[inner, side] <= boxes[outer, side]
            if is_candidate:
                crossings[inner] += _is_crossed(points, facets, facet, origins, ray)
    return crossings


@inline
def _is_crossed(points: Floats, facets: Ints, facet: int, origins: Floats, ray: int) -> bool:
    a = _subtract_rows(points, facets[facet, 0], origins, ray)
    b = _subtract_rows(points, facets[facet, 1], origins, ray)
    if facets.shape[1] == 2:
        return cross(a, b)[2] * (b[1] - a[1]) > 0
    c = _subtract_rows(points, facets[facet, 2], origins, ray)
    u, v, w = cross(b, c)[0], cross(c, a)[0], cross(a, b)[0]
    is_inside = min(u, v, w) > 0 or max(u, v, w) < 0
    return is_inside and (u * a[0] + v * b[0] + w * c[0] > 0) == (u > 0)


@inline
def _subtract_rows(
    points: Floats, point: int, origins: Floats, origin: int
) -> tuple[float, float, float]:
    return (
        points[point, 0] - origins[origin, 0],
        points[point, 1] - origins[origin, 1],
        points[point, 2] - origins[origin, 2],
    )
