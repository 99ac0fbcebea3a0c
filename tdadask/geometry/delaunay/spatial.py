"""The Delaunay triangulation of a cloud in space, inside a frame of four distant vertices.

Points are inserted one at a time (Bowyer; Watson; both 1981): walk to a tetrahedron whose
circumsphere contains the point, grow from it the cavity of all such tetrahedra, and join the point
to the cavity's boundary facets. A point exactly on a sphere counts as outside. That is the same as
lifting each point a little more than those before it, so ties give a valid triangulation.

The frame lies more than one diameter of the cloud's enclosing ball away from every point. So it
changes no alpha complex up to the radius of that ball, by which every hole has closed, and flat,
collinear and tiny clouds need no case of their own.

Facet 4 t + i is the side of tetrahedron t opposite its corner i. For any facet f, the corners
f, f ^ 1, f ^ 2, f ^ 3 are positively oriented, because those permutations are even.
"""

from typing import NamedTuple

import numpy as np

from tdadask.core.errors import InputError
from tdadask.core.jit.decorators import inline, kernel, step, unsigned
from tdadask.core.typing import Floats, Ints
from tdadask.geometry.delaunay.ordering import compute_insertion_order
from tdadask.geometry.predicates.exact import compute_bounds, snap_to_grid
from tdadask.geometry.predicates.spatial import (
    SPHERE_SIZE,
    Vector,
    compute_exact_depth,
    compute_orientation,
    estimate_depth,
    load_vector,
    store_sphere,
)

FRAME = 4  # The frame's vertices come first.
_FRAME_CORNERS = 2.0 * np.array([[1, 1, 1], [1, -1, -1], [-1, -1, 1], [-1, 1, -1]])

# A cloud has about 7 tetrahedra for each point, and a smooth surface up to 25. But points on two
# skew lines have n^2 / 4, so there is a limit: the larger of these two.
_MAX_TETRAHEDRA, _MAX_TETRAHEDRA_PER_POINT = 2**23, 32
_LIMIT_MESSAGE = (
    f"the cloud's Delaunay triangulation has over {_MAX_TETRAHEDRA:,} tetrahedra, and over "
    f"{_MAX_TETRAHEDRA_PER_POINT} per point, as when thousands of points lie exactly on "
    "curves; use a subsample of the points"
)
_MAX_LABELS = 128


class Triangulation(NamedTuple):
    """Tetrahedra and their adjacency. All corners of an unused row are vertex 0."""

    vertices: Floats  # the frame, then the points; of a repeated point, only one copy is used
    source: Ints  # vertex FRAME + i is point source[i]
    corners: Ints  # for each facet, the vertex opposite it
    mirrors: Ints  # for each facet, the same triangle as a facet of the tetrahedron beyond it


class _Workspace(NamedTuple):
    vertices: Floats  # snapped
    corners: Ints
    mirrors: Ints
    spheres: Floats
    free: Ints  # a stack with one facet of each unused tetrahedron; the cavity grows on top of it
    removed_by: Ints  # for each tetrahedron, the last vertex whose cavity included it
    boundary: Ints  # the facets that face the cavity from outside
    labels: Ints  # for each vertex of the cavity, a small local index
    facet_at: Ints  # for each directed boundary edge, by its labels, the new facet on it


@kernel
def triangulate(points: Floats) -> Triangulation:
    """Triangulate a normalised cloud."""
    order = compute_insertion_order(points)
    vertices = np.empty((FRAME + len(points), 3))
    snapped = np.empty((FRAME + len(points), 3))
    _write_vertices(points, order, vertices, snapped)
    capacity = 7 * len(vertices) + 64
    while True:
        work = _Workspace(
            snapped,
            np.empty(4 * capacity, np.uint32),
            np.empty(4 * capacity, np.uint32),
            np.empty((capacity, SPHERE_SIZE)),
            np.empty(capacity + 1, np.uint32),
            np.empty(capacity, np.uint32),
            np.empty(2 * len(vertices), np.uint32),
            np.empty(len(vertices), np.uint32),
            np.empty(max(_MAX_LABELS * _MAX_LABELS, 8 * len(vertices)), np.uint32),
        )
        used = _insert_vertices(work)
        if used:
            corners, mirrors = work.corners[: 4 * used], work.mirrors[: 4 * used]
            return Triangulation(vertices, order, corners, mirrors)
        limit = max(_MAX_TETRAHEDRA, _MAX_TETRAHEDRA_PER_POINT * len(vertices))
        if capacity >= limit:
            raise InputError(_LIMIT_MESSAGE)
        capacity = min(4 * capacity, limit)


@step
def _write_vertices(points: Floats, order: Ints, vertices: Floats, snapped: Floats) -> None:
    for axis in range(3):
        low, high = compute_bounds(points, axis)
        centre = np.rint(4 * (low + high)) / 8 if len(points) else 0.0
        for vertex in range(FRAME):
            vertices[vertex, axis] = centre + _FRAME_CORNERS[vertex, axis]
        for i in range(len(points)):
            vertices[FRAME + i, axis] = points[order[i], axis]
        for vertex in range(len(vertices)):
            snapped[vertex, axis] = snap_to_grid(vertices[vertex, axis])


@step
def _insert_vertices(work: _Workspace) -> int:
    """Return the number of rows that were ever used, or 0 if the capacity is exceeded."""
    capacity = len(work.spheres)
    for tetrahedron in range(capacity):
        work.free[tetrahedron] = 4 * (capacity - 1 - tetrahedron)
        work.removed_by[tetrahedron] = 0
    # The frame, and its mirror image as the exterior, whose sphere contains no point.
    _create_tetrahedron(work, 0, 0, 1, 2, 3)
    _create_tetrahedron(work, 1, 0, 1, 3, 2)
    for facet, mirror in enumerate((4, 5, 7, 6)):
        _link_facets(work, facet, mirror)

    min_free = n_free = capacity - 2
    last_tetrahedron = 0
    for vertex in range(FRAME, len(work.vertices)):
        point = load_vector(work.vertices, vertex)
        seed = _locate_point(work, last_tetrahedron, point)
        if seed < 0:
            continue
        size, n_boundary = _grow_cavity(work, n_free, seed, vertex)
        n_free += size - n_boundary
        if n_free < 0:
            return 0
        min_free = min(min_free, n_free)
        new_facets = work.free[n_free : n_free + n_boundary]
        _fill_cavity(work, new_facets, vertex, size + 3)
        last_tetrahedron = new_facets[n_boundary - 1] // 4

    for facet in work.free[min_free:n_free]:
        for i in range(4):
            work.corners[facet ^ i] = 0
    return capacity - min_free


@inline
def _load_corner(work: _Workspace, facet: int) -> Vector:
    return load_vector(work.vertices, work.corners[unsigned(facet)])


@inline
def _is_in_sphere(work: _Workspace, tetrahedron: int, point: Vector) -> bool:
    depth, certain = estimate_depth(work.spheres, unsigned(tetrahedron), point)
    if not certain:
        f = 4 * tetrahedron
        a, b = _load_corner(work, f), _load_corner(work, f + 1)
        c, d = _load_corner(work, f + 2), _load_corner(work, f + 3)
        depth = compute_exact_depth(a, b, c, d, point)
    return depth > 0


@inline
def _locate_point(work: _Workspace, start: int, point: Vector) -> int:
    """Return a facet of a tetrahedron whose sphere contains `point`, or -1 for a duplicate."""
    entry, n_exits = 4 * start, 4
    while not _is_in_sphere(work, entry // 4, point):
        for i in range(n_exits):
            f = entry ^ 3 ^ i
            a, b, c = (
                _load_corner(work, f ^ 1),
                _load_corner(work, f ^ 2),
                _load_corner(work, f ^ 3),
            )
            if compute_orientation(point, a, b, c) < 0:
                entry, n_exits = work.mirrors[unsigned(f)], 3
                break
        else:  # In the tetrahedron, but not inside its sphere: at a corner.
            return -1
    return entry


@inline
def _grow_cavity(work: _Workspace, bottom: int, seed: int, vertex: int) -> tuple[int, int]:
    """Push the cavity's tetrahedra on the free stack, and list its boundary. Return both counts."""
    cavity = work.free[bottom:]
    cavity[0] = seed
    work.removed_by[seed // 4] = vertex
    for i in range(3):
        work.labels[work.corners[seed ^ (i + 1)]] = i
    point = load_vector(work.vertices, vertex)
    size, n_boundary = _visit_neighbour(work, cavity, seed, vertex, point, 1, 0)
    done = 0
    while done < size:
        entry = cavity[unsigned(done)]
        work.labels[work.corners[entry]] = done + 3
        size, n_boundary = _visit_neighbour(
            work, cavity, entry ^ 1, vertex, point, size, n_boundary
        )
        size, n_boundary = _visit_neighbour(
            work, cavity, entry ^ 2, vertex, point, size, n_boundary
        )
        size, n_boundary = _visit_neighbour(
            work, cavity, entry ^ 3, vertex, point, size, n_boundary
        )
        done += 1
    return size, n_boundary


@inline
def _visit_neighbour(
    work: _Workspace,
    cavity: Ints,
    facet: int,
    vertex: int,
    point: Vector,
    size: int,
    n_boundary: int,
) -> tuple[int, int]:
    """Add the tetrahedron across `facet` to the cavity, or their common facet to its boundary.

    A branch would be mispredicted, so both lists are written, and only one count is incremented.
    """
    mirror = work.mirrors[unsigned(facet)]
    inside = _is_in_sphere(work, mirror // 4, point)
    cavity[unsigned(size)] = work.boundary[unsigned(n_boundary)] = mirror
    size += inside & (work.removed_by[mirror // 4] != vertex)
    work.removed_by[mirror // 4] = inside * vertex
    return size, n_boundary + 1 - inside


@inline
def _fill_cavity(work: _Workspace, new_facets: Ints, vertex: int, n_labels: int) -> None:
    """Join the vertex, as corner 0, to each boundary facet, and link the new tetrahedra."""
    corners = work.corners
    for i in range(len(new_facets)):
        boundary_facet, tetrahedron = work.boundary[i], new_facets[i] // 4
        _create_tetrahedron(
            work,
            tetrahedron,
            vertex,
            corners[boundary_facet ^ 1],
            corners[boundary_facet ^ 3],
            corners[boundary_facet ^ 2],
        )
        _link_facets(work, 4 * tetrahedron, boundary_facet)
    if n_labels <= _MAX_LABELS:
        _link_by_labels(work, new_facets, n_labels)
    else:
        _link_by_hashing(work, new_facets)


@inline
def _create_tetrahedron(work: _Workspace, tetrahedron: int, a: int, b: int, c: int, d: int) -> None:
    f, vertex_rows = 4 * tetrahedron, work.vertices
    work.corners[f], work.corners[f + 1], work.corners[f + 2], work.corners[f + 3] = a, b, c, d
    store_sphere(
        work.spheres,
        tetrahedron,
        load_vector(vertex_rows, a),
        load_vector(vertex_rows, b),
        load_vector(vertex_rows, c),
        load_vector(vertex_rows, d),
    )


@inline
def _link_facets(work: _Workspace, facet: int, mirror: int) -> None:
    work.mirrors[facet], work.mirrors[mirror] = mirror, facet


@inline
def _link_by_labels(work: _Workspace, new_facets: Ints, n_labels: int) -> None:
    """Link the two new tetrahedra that traverse each boundary edge in opposite directions."""
    for facet in new_facets:
        f = facet & ~3
        a, b, c = _get_facet_labels(work, f)
        work.facet_at[unsigned(b * n_labels + c)] = f + 1
        work.facet_at[unsigned(c * n_labels + a)] = f + 2
        work.facet_at[unsigned(a * n_labels + b)] = f + 3
    for facet in new_facets:
        f = facet & ~3
        a, b, c = _get_facet_labels(work, f)
        work.mirrors[f + 1] = work.facet_at[unsigned(c * n_labels + b)]
        work.mirrors[f + 2] = work.facet_at[unsigned(a * n_labels + c)]
        work.mirrors[f + 3] = work.facet_at[unsigned(b * n_labels + a)]


@inline
def _get_facet_labels(work: _Workspace, boundary_facet: int) -> tuple[int, int, int]:
    labels, corners = work.labels, work.corners
    return (
        labels[corners[boundary_facet + 1]],
        labels[corners[boundary_facet + 2]],
        labels[corners[boundary_facet + 3]],
    )


@step
def _link_by_hashing(work: _Workspace, new_facets: Ints) -> None:
    """Link the new facets through a hash table, for a cavity with many labels."""
    table = work.facet_at[: 4 * len(new_facets)]
    for slot in range(len(table)):
        table[slot] = 0
    for i in range(3 * len(new_facets)):
        facet = (new_facets[i // 3] & ~3) + 1 + i % 3
        low, high = _get_boundary_edge(work.corners, facet)
        slot = ((low * 0x9E3779B1 + high * 0x85EBCA6B) & 0xFFFFFFFF) * len(table) >> 32
        while table[slot] and _get_boundary_edge(work.corners, table[slot]) != (low, high):
            slot = slot + 1 if slot + 1 < len(table) else 0
        if table[slot]:
            _link_facets(work, facet, table[slot])
        table[slot] = facet


@inline
def _get_boundary_edge(corners: Ints, facet: int) -> tuple[int, int]:
    """Return the ends of the edge that a new facet shares with the cavity's boundary."""
    first, side = facet // 4 * 4 + 1, facet % 4
    a, b = corners[first + side % 3], corners[first + (side + 1) % 3]
    return min(a, b), max(a, b)
