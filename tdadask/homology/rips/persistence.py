"""Vietoris-Rips persistence of point clouds and distance matrices. Values are edge lengths."""

import math

import numpy as np

from tdadask.core.typing import Floats, Ints
from tdadask.homology.barcodes import (
    ROUNDING_TOLERANCE,
    Barcodes,
    BarSelector,
    LocatedBar,
    select_longest_bar,
)
from tdadask.homology.rips.cost import get_max_degree
from tdadask.homology.rips.edges import (
    MAX_DENSE_POINTS,
    MAX_SPARSE_FRACTION,
    Edges,
    choose_length_unit,
    compute_spanning_tree,
    find_edges,
    is_sparse,
)
from tdadask.homology.rips.sweep import sweep_edges
from tdadask.homology.rips.voids import compute_voids

_POOL_PER_EDGE = 32
_MAX_SPARSE_BITSET_BYTES = 2**30
_MIN_NORMAL_FLOAT32 = 0x00800000


def compute_barcodes(
    clouds: Floats,
    degrees: tuple[int, ...],
    *,
    cutoff: float | None = None,
    precomputed: bool = False,
) -> list[Barcodes]:
    """Return the diagrams of (r, n, d) clouds or (r, n, n) distance matrices in each degree.

    Edges as long as `cutoff` are included, and a bar that outlives it is infinite.
    """
    clouds = _prepare_clouds(clouds, precomputed)
    max_length = np.inf if cutoff is None else float(cutoff)
    max_degree = min(max(degrees), get_max_degree(clouds.shape[1]))
    diagrams = [
        _compute_cloud_diagrams(cloud, max_degree, max_length, precomputed) for cloud in clouds
    ]
    tolerances = ROUNDING_TOLERANCE * _measure_extents(clouds, precomputed)
    empty = np.empty((0, 2))
    return [
        _drop_short_bars(
            Barcodes.join(
                [result[degree] if degree <= max_degree else empty for result in diagrams]
            ),
            tolerances,
        )
        for degree in degrees
    ]


def locate_bars(
    points: Floats,
    degree: int,
    select: BarSelector = select_longest_bar,
    *,
    cutoff: float | None = None,
    precomputed: bool = False,
) -> list[LocatedBar]:
    """Locate the bars that `select` returns from the bars truncated at `cutoff`.

    The centre is that of a simplex which fills the hole. The boundary is the two points across the
    gap in degree 0, the shortest cycle through the edge of birth in degree 1, and empty above.
    Distance matrices have a centre with no coordinates, and a cavity that is never filled has NaN.
    """
    cloud = _prepare_clouds(points[None], precomputed)[0]
    max_length = np.inf if cutoff is None else float(cutoff)
    if degree > get_max_degree(len(cloud)) or len(cloud) < 2:
        return []
    n, ends, lengths = (
        find_edges(cloud, max_length, precomputed)
        if degree
        else compute_spanning_tree(cloud, precomputed)
    )
    order = np.argsort(lengths, kind="stable")
    ends, lengths = ends[order], lengths[order]
    # With each edge's rank for its length, a bar names the edges that open and close it.
    ranks = np.arange(len(ends), dtype=float)
    if degree:
        ranked = _compute_graph_diagrams(Edges(n, ends, ranks), degree)[degree]
        bar_edges = np.minimum(ranked, len(ends)).astype(int)
        bars = np.append(lengths, np.inf)[bar_edges]
    else:
        bar_edges = np.column_stack([ranks, ranks]).astype(int)
        bars = np.column_stack([np.zeros(n - 1), np.where(lengths <= max_length, lengths, np.inf)])
    is_persistent = (
        bars[:, 1] - bars[:, 0] > ROUNDING_TOLERANCE * _measure_extents(cloud[None], precomputed)[0]
    )
    if not is_persistent.any():
        return []
    selected = np.flatnonzero(is_persistent)[select(np.minimum(bars[is_persistent], max_length))]
    coordinates, edges = cloud[:, :0] if precomputed else cloud, Edges(n, ends, lengths)
    return [_locate_bar(coordinates, edges, degree, bars[i], bar_edges[i]) for i in selected]


def _locate_bar(
    coordinates: Floats, edges: Edges, degree: int, bar: Floats, bar_edges: Ints
) -> LocatedBar:
    """Locate one bar, from the indices of its two edges among the sorted `edges`."""
    (n, ends, lengths), (birth, death), (birth_edge, death_edge) = edges, bar, bar_edges
    boundary: Ints = np.empty((0, degree + 1), int)
    if degree == 0:
        boundary = ends[death_edge, :, None].astype(int)
    elif degree == 1:
        boundary = _find_shortest_cycle(Edges(n, ends[: birth_edge + 1], lengths[: birth_edge + 1]))
    vertices = boundary.ravel()
    if degree > 0 and death < np.inf:
        vertices = _find_filling_simplex(coordinates, ends[: death_edge + 1], degree)
    centre = (
        coordinates[vertices].mean(0) if len(vertices) else np.full(coordinates.shape[1], np.nan)
    )
    return LocatedBar(float(birth), float(death), centre, boundary)


def _prepare_clouds(clouds: Floats, precomputed: bool) -> Floats:
    """Convert to the one array type of the kernels, and remove negative zeros from distances."""
    clouds = np.require(clouds, np.float64, ["C", "W"])
    return np.abs(clouds) if precomputed and np.signbit(clouds).any() else clouds


def _measure_extents(clouds: Floats, precomputed: bool) -> Floats:
    if precomputed or clouds.size == 0:
        return clouds.max(axis=(1, 2), where=np.isfinite(clouds), initial=0.0)
    return np.ptp(clouds.transpose(0, 2, 1).copy(), axis=2).max(axis=1)


def _drop_short_bars(result: Barcodes, tolerances: Floats) -> Barcodes:
    bars, offsets = result
    return result.select(bars[:, 1] - bars[:, 0] > np.repeat(tolerances, np.diff(offsets)))


def _compute_cloud_diagrams(
    cloud: Floats, max_degree: int, cutoff: float, precomputed: bool
) -> list[Floats]:
    if max_degree > 0 or (not precomputed and is_sparse(cloud, cutoff)):
        return _compute_graph_diagrams(find_edges(cloud, cutoff, precomputed), max_degree)
    deaths = compute_spanning_tree(cloud, precomputed).lengths
    bars = np.full((len(cloud), 2), (0.0, np.inf))
    np.copyto(bars[:-1, 1], deaths, where=deaths <= cutoff)
    return [bars]


def _compute_graph_diagrams(edges: Edges, max_degree: int) -> list[Floats]:
    """Return the diagrams of a graph's flag filtration in degrees 0 to at least `max_degree`."""
    n, ends, lengths = edges
    if _suits_bitsets(n, len(lengths), max_degree):
        pool_size = min(_POOL_PER_EDGE * len(lengths) + 2**12, 2**31 - 1)
        components, loops, loop_killers, finished = sweep_edges(n, ends, lengths, pool_size)
        if finished and max_degree == 2:
            return [components, loops, compute_voids(n, ends, lengths, loop_killers)]
        if finished:
            return [components, loops]
    return _run_ripser(edges, max_degree)


def _suits_bitsets(n: int, edge_count: int, max_degree: int) -> bool:
    """Return whether the kernels apply, and their tables are not too large for a sparse graph."""
    pair_fraction = edge_count / max(math.comb(n, 2), 1)
    if max_degree > 2 or n <= MAX_DENSE_POINTS:
        return max_degree <= 2
    # The sweep has n by n tables, and degree 2 adds n bits for each edge.
    if max_degree == 2 and edge_count * n / 8 > _MAX_SPARSE_BITSET_BYTES:
        return pair_fraction >= MAX_SPARSE_FRACTION
    return pair_fraction >= 0.01


def _run_ripser(edges: Edges, max_degree: int) -> list[Floats]:
    """Run ripser (Bauer 2021) without its rounding to float32.

    Persistence depends only on the order of the lengths, so ripser gets each one's rank, as the
    bits of a float32, and the bars are translated back.
    """
    from ripser import ripser
    from scipy.sparse import coo_matrix

    n, ends, lengths = edges
    values, ranks = np.unique(np.append(lengths, [0.0, np.inf]), return_inverse=True)
    codes = (ranks + _MIN_NORMAL_FLOAT32).astype(np.int32).view(np.float32)
    if np.bincount(ends.ravel(), minlength=n).max() == n - 1:
        # The graph ends as a cone, so absent edges may come last, and dense matrices are faster.
        matrix = np.full((n, n), codes[-1])
        matrix[ends[:, 0], ends[:, 1]] = matrix[ends[:, 1], ends[:, 0]] = codes[:-2]
        np.fill_diagonal(matrix, 0)
    else:
        matrix = coo_matrix((codes[:-2], (ends[:, 0], ends[:, 1])), shape=(n, n))
    return [
        values.take(bars.astype(np.float32).view(np.int32) - _MIN_NORMAL_FLOAT32, mode="clip")
        for bars in ripser(matrix, maxdim=max_degree, distance_matrix=True)["dgms"]
    ]


def _find_shortest_cycle(edges: Edges) -> Ints:
    """Return the edges of the shortest cycle through the last edge, in order."""
    from scipy.sparse import csr_matrix
    from scipy.sparse.csgraph import dijkstra

    n, ends, lengths = edges
    graph = csr_matrix((lengths[:-1], (ends[:-1, 0], ends[:-1, 1])), shape=(n, n))
    start, stop = ends[-1]
    _, previous = dijkstra(graph, directed=False, indices=start, return_predecessors=True)
    path = [stop]
    while path[-1] != start:
        path.append(previous[path[-1]])
    return np.column_stack([path, np.roll(path, -1)])


def _find_filling_simplex(points: Floats, ends: Ints, degree: int) -> Ints:
    """Extend the last edge greedily to the widest simplex of dimension `degree` + 1."""
    simplex = list(ends[-1])
    scaled = points / choose_length_unit(points)
    # The distances from the simplex, or -1 for the points that cannot join it.
    min_distances = np.full(len(points), np.inf)
    for position in range(degree + 2):
        if position >= 2:
            if min_distances.max() < 0:
                break
            simplex.append(min_distances.argmax())
        vertex = simplex[position]
        is_adjacent = np.zeros(len(points), bool)
        is_adjacent[ends[(ends == vertex).any(axis=1)]] = True
        is_adjacent[vertex] = False
        distances = np.linalg.norm(scaled - scaled[vertex], axis=1)
        min_distances = np.where(is_adjacent, np.minimum(min_distances, distances), -1.0)
    return np.array(simplex)
