"""Alpha persistence on the line and in the plane, with no matrix to reduce.

Degree 0 is union-find on the Delaunay edges. Degree 1 is union-find on the dual graph, from the
longest edge down: a hole is a group of triangles that has not yet joined an elder group or the
outside. An obtuse triangle enters together with its long edge, so it joins the neighbour across
that edge before anything is sorted. Values are squared diameters until they become bars.
"""

from typing import NamedTuple

import numpy as np

from tdadask.core.jit.decorators import inline, kernel, unsigned
from tdadask.core.jit.hints import assume_width
from tdadask.core.typing import Floats, Ints
from tdadask.geometry.delaunay.halfedges import NO_ROW
from tdadask.geometry.delaunay.planar import triangulate
from tdadask.geometry.predicates.exact import normalise_points
from tdadask.geometry.predicates.planar import dot, load_point, subtract
from tdadask.homology.alpha.boundaries import compress_paths, find_boundaries, interpolate_level
from tdadask.homology.barcodes import (
    ROUNDING_TOLERANCE,
    Barcodes,
    BarSelector,
    LocatedBar,
    select_longest_bar,
)
from tdadask.homology.pairing.union_find import create_forest, pair_by_elder_rule

_OUTSIDE = 0  # the node of the dual graph that represents all triangles that touch the frame
_FRAME_VALUE = 4.0  # the value of an edge that touches the frame: above any in a normalised cloud


class Graph(NamedTuple):
    """The arguments of `pair_by_elder_rule`."""

    births: Floats
    ends: Ints
    values: Floats
    parent: Ints


def compute_barcodes(clouds: Floats, degrees: tuple[int, ...]) -> list[Barcodes]:
    """Return the diagrams of (r, n, 1) or (r, n, 2) clouds in each degree, which is 0 or 1."""
    r, n, _ = clouds.shape
    bars = [np.empty(((degree + 1) * r * n * (degree in degrees), 2)) for degree in (0, 1)]
    offsets = np.zeros((2, r + 1), np.int64)
    _compute_barcodes(_embed_in_plane(clouds), bars[0], bars[1], offsets)
    return [Barcodes(bars[degree][: offsets[degree, r]], offsets[degree]) for degree in degrees]


def locate_bars(
    points: Floats, degree: int, select: BarSelector = select_longest_bar, level: float = 0.0
) -> list[LocatedBar]:
    """Return the selected bars with their gaps (degree 0) or loops (degree 1).

    A loop is the boundary of the hole at the fraction `level` of its bar.
    """
    plane = _embed_in_plane(points)
    ends, lengths, following, source, unit, extent = _triangulate_cloud(plane)
    origin = ends.ravel()
    if degree:
        graph, left_of = _build_dual_graph(following, lengths)
    else:
        graph = _build_delaunay_graph(ends, lengths, len(source))
    del following, lengths  # A large cloud needs the memory.
    pairs = pair_by_elder_rule(graph.births, graph.ends, graph.values, graph.parent.copy())
    bars = np.empty((len(pairs), 2))
    if (count := _write_bars(graph, pairs, unit, extent, bars)) == 0:
        return []
    selected = select(bars[:count])
    bars, (nodes, edges) = bars[selected], pairs[selected].T
    if degree == 0:
        gaps = source[graph.ends[edges]].astype(int)
        return [
            LocatedBar(birth, death, points[gap].mean(axis=0), gap[:, None])
            for (birth, death), gap in zip(bars.tolist(), gaps, strict=True)
        ]
    thresholds, root = interpolate_level(-graph.values[edges], bars, level), graph.parent
    del graph, pairs
    root = compress_paths(root)
    is_selected = np.zeros(len(root), bool)
    is_selected[nodes] = True
    death_sides = np.flatnonzero(is_selected[left_of])
    death_triangles, left_of = left_of[death_sides], root[left_of]
    # The dual graph has overwritten the lengths, of which a copy would raise the peak memory.
    lengths = _measure_edges(normalise_points(plane)[0].take(source, 0, mode="clip"), source, ends)
    boundaries = find_boundaries(left_of, lengths, root[nodes], thresholds)
    located = []
    for (birth, death), node, sides in zip(bars.tolist(), nodes, boundaries, strict=True):
        corners = points[source[origin[death_sides[death_triangles == node]]]]
        loop = source[origin[np.sort(sides)[:, None] ^ np.arange(2)]].astype(int)
        located.append(LocatedBar(birth, death, _compute_circumcentre(corners, unit), loop))
    return located


def _embed_in_plane(points: Floats) -> Floats:
    if points.shape[-1] == 1:
        return np.concatenate([points, np.zeros_like(points)], axis=-1)
    return np.ascontiguousarray(points)


def _compute_circumcentre(corners: Floats, unit: float) -> Floats:
    sides = (corners[1:] - corners[0]) / unit
    return corners[0] + unit * np.linalg.solve(sides, (sides**2).sum(axis=1) / 2)


@kernel
def _compute_barcodes(clouds: Floats, components: Floats, loops: Floats, offsets: Ints) -> None:
    """Write the bars of each degree whose buffer is not empty, and the (degree, r + 1) offsets."""
    for i in range(len(clouds)):
        ends, lengths, following, source, unit, extent = _triangulate_cloud(clouds[i])
        if len(components):
            start, edges = offsets[0, i] + 1, _build_delaunay_graph(ends, lengths, len(source))
            components[start - 1, 0], components[start - 1, 1] = 0.0, np.inf
            offsets[0, i + 1] = start + _pair_graph(edges, unit, extent, components[start:])
        if len(loops):
            start, (triangles, _) = offsets[1, i], _build_dual_graph(following, lengths)
            offsets[1, i + 1] = start + _pair_graph(triangles, unit, extent, loops[start:])


@kernel
def _triangulate_cloud(points: Floats) -> tuple[Ints, Floats, Ints, Ints, float, float]:
    """Return the edges' ends and values, the mesh's `following` and `source`, and the scaling."""
    scaled, unit, extent = normalise_points(points)
    vertices, source, origin, following = triangulate(scaled)
    ends = origin.reshape(-1, 2)
    return ends, _measure_edges(vertices, source, ends), following, source, unit, extent


@kernel
def _measure_edges(vertices: Floats, source: Ints, ends: Ints) -> Floats:
    """Return the squared length of each edge, or _FRAME_VALUE. Frame vertices become NaN."""
    assume_width(vertices, 2)
    assume_width(ends, 2)
    for vertex in range(len(source)):  # A branch for each edge would be mispredicted.
        if source[vertex] == NO_ROW:
            vertices[vertex, 0] = np.nan
    lengths = np.empty(len(ends))
    for i in range(len(ends)):
        side = subtract(load_point(vertices, ends[i, 0]), load_point(vertices, ends[i, 1]))
        lengths[i] = dot(side, side) if dot(side, side) < _FRAME_VALUE else _FRAME_VALUE
    return lengths


@kernel
def _build_delaunay_graph(ends: Ints, lengths: Floats, vertex_count: int) -> Graph:
    births = np.empty(vertex_count)
    for vertex in range(vertex_count):
        births[vertex] = 0.0
    return Graph(births, ends, lengths, create_forest(vertex_count))


@kernel
def _pair_graph(graph: Graph, unit: float, extent: float, bars: Floats) -> int:
    pairs = pair_by_elder_rule(graph.births, graph.ends, graph.values, graph.parent)
    return _write_bars(graph, pairs, unit, extent, bars)


@kernel
def _write_bars(graph: Graph, pairs: Ints, unit: float, extent: float, bars: Floats) -> int:
    """Convert pairs to radii, keep the bars above the rounding tolerance, and count them."""
    count = 0
    for i in range(len(pairs)):
        node, edge = pairs[i, 0], pairs[i, 1]
        a, b = np.sqrt(abs(graph.births[node])) / 2, np.sqrt(abs(graph.values[edge])) / 2
        birth, death = (b, a) if graph.values[edge] < 0 else (a, b)
        if death - birth > ROUNDING_TOLERANCE * extent and graph.values[edge] != _FRAME_VALUE:
            bars[count, 0], bars[count, 1] = birth * unit, death * unit
            pairs[count, 0], pairs[count, 1] = node, edge
            count += 1
    return count


@kernel
def _build_dual_graph(following: Ints, values: Floats) -> tuple[Graph, Ints]:
    """Return the dual graph, and the triangle on the left of each half-edge.

    `values` comes as the squared lengths, and is overwritten. The graph's values are negated, so
    that the largest come first.
    """
    parent, left_of = _number_triangles(following)
    births = np.empty(len(parent))
    births[_OUTSIDE], parent[_OUTSIDE] = -np.inf, _OUTSIDE
    for triangle in range(1, len(parent)):  # Until now `parent` has held a side of each.
        value, parent[triangle] = _measure_triangle(following, left_of, values, parent[triangle])
        births[triangle] = -value
    # Two right triangles on one diameter join each other; the first jump makes one of them a root.
    for _ in range(2):
        for triangle in range(len(parent)):
            parent[triangle] = parent[parent[triangle]]

    ends, count = np.empty((len(values), 2), np.uint32), unsigned(0)
    for i in range(len(values)):
        left, right = parent[left_of[2 * i]], parent[left_of[2 * i + 1]]
        ends[count, 0], ends[count, 1], values[count] = left, right, -values[i]
        count = unsigned(count + (left != right))
    return Graph(births, ends[:count], values[:count], parent), left_of


@kernel
def _number_triangles(following: Ints) -> tuple[Ints, Ints]:
    """Number the triangles from 1. Return a side of each, and the triangle of each half-edge."""
    side, left_of = (
        np.empty(len(following) // 3 + 2, np.uint32),
        np.empty(len(following), np.uint32),
    )
    count = unsigned(1)
    for edge in range(len(following)):
        side[count], left_of[edge] = edge, _OUTSIDE
        count = unsigned(count + (edge < min(following[edge], following[following[edge]])))
    for triangle in range(1, count):
        ab = side[triangle]
        bc = following[ab]
        left_of[ab] = left_of[bc] = left_of[following[bc]] = triangle
    return side[:count], left_of


@inline
def _measure_triangle(
    following: Ints, left_of: Ints, lengths: Floats, ab: int
) -> tuple[float, int]:
    """Return the squared diameter of a triangle's smallest disc, and its apparent pair's node.

    Which angle is obtuse cannot be predicted, so arithmetic replaces branches.
    """
    bc = following[ab]
    ca = following[bc]
    x, y, z = lengths[ab >> 1], lengths[bc >> 1], lengths[ca >> 1]
    low, high = _sort_pair(x, y)
    middle, long = _sort_pair(high, z)
    short, middle = _sort_pair(low, middle)
    if long == _FRAME_VALUE:
        return long, _OUTSIDE
    # The laws of cosines and sines at the widest angle, which stay accurate even in a needle.
    _, excess = _sort_pair(0.0, middle - long + short)
    value = long / (1 - excess * excess / (4 * middle * short))
    across = ((x == long) * ab + (y == long) * bc + (z == long) * ca) ^ 1
    return value, left_of[unsigned(ab + (excess == 0) * (across - ab))]


@inline
def _sort_pair(a: float, b: float) -> tuple[float, float]:
    return a if a < b else b, a if a > b else b
