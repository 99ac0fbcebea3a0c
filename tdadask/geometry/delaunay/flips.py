"""Lawson's flips, which convert any triangulation to the Delaunay one.

They run in passes: test all queued edges, then flip those that failed. No test depends on
another or controls a branch, so the processor overlaps them.
"""

from tdadask.core.jit.bitsets import find_lowest_bit
from tdadask.core.jit.decorators import inline, step, unsigned
from tdadask.core.typing import Ints
from tdadask.geometry.delaunay.edge_filter import EDGE_LANES, filter_edges
from tdadask.geometry.delaunay.halfedges import Triangulation
from tdadask.geometry.predicates.planar import in_circle, load_point

_FIXED = 2**32 - 1  # The pass of an edge on the frame's boundary, which is never queued.
_WORD_BITS = 64


@step
def flip_to_delaunay(
    mesh: Triangulation, n_edges: int, scratch: Ints, epsilon: float, budget: int
) -> bool:
    """Flip edges in place. Return False if that takes more than `budget` tests."""
    following = mesh.following
    queued_in = scratch[:n_edges]  # The last pass that queued each edge.
    queue, failed = scratch[n_edges:], scratch[2 * n_edges + EDGE_LANES :]
    n_queued, current_pass = 0, unsigned(0)
    for edge in range(n_edges):
        forward, backward = unsigned(2 * edge), unsigned(2 * edge + 1)
        queued_in[edge] = _FIXED
        if following[forward] != forward and following[backward] != backward:
            queued_in[edge], queue[unsigned(n_queued)] = current_pass, forward
            n_queued += 1
    while 0 < n_queued <= budget:
        budget -= n_queued
        n_failed = _list_illegal_edges(mesh, queue, n_queued, epsilon, failed)
        n_queued, current_pass = 0, unsigned(current_pass + 1)
        for i in range(n_failed):
            if queued_in[unsigned(failed[i] >> 1)] != current_pass:  # Else its test is outdated.
                for side in _flip_edge(mesh, failed[i]):
                    edge, queue[unsigned(n_queued)] = unsigned(side >> 1), side
                    n_queued += queued_in[edge] < current_pass
                    queued_in[edge] = max(queued_in[edge], current_pass)
    return n_queued == 0


@inline
def _list_illegal_edges(
    mesh: Triangulation, queue: Ints, n_queued: int, epsilon: float, failed: Ints
) -> int:
    """Write the illegal edges of the queue to `failed`, and return their number."""
    for lane in range(EDGE_LANES - 1):  # Pad the last vector with a valid edge.
        queue[unsigned(n_queued + lane)] = queue[0]
    n_failed = 0
    for start in range(0, n_queued, _WORD_BITS):
        length = min(n_queued - start, _WORD_BITS)
        candidates = illegal = 0
        for bit in range(0, length, EDGE_LANES):
            masks = filter_edges(
                mesh.vertices, mesh.origin, mesh.following, queue, start + bit, epsilon
            )
            candidates, illegal = candidates | masks[0] << bit, illegal | masks[1] << bit
        candidates &= ~(-2 << length - 1)
        while candidates:
            bit = find_lowest_bit(candidates)
            candidates &= candidates - 1
            edge = queue[unsigned(start + bit)]
            if illegal >> bit & 1 or _is_illegal(mesh, edge, epsilon):
                failed[unsigned(n_failed)] = edge
                n_failed += 1
    return n_failed


@step
def _is_illegal(mesh: Triangulation, edge: int, epsilon: float) -> bool:
    vertices, _, origin, following = mesh
    twin = unsigned(edge ^ 1)
    a, b = load_point(vertices, origin[edge]), load_point(vertices, origin[twin])
    left = load_point(vertices, origin[unsigned(following[edge] ^ 1)])
    right = load_point(vertices, origin[unsigned(following[twin] ^ 1)])
    return in_circle(a, b, left, right, epsilon) > 0


@inline
def _flip_edge(mesh: Triangulation, edge: int) -> tuple[int, int, int, int]:
    """Flip an edge in its quadrilateral, and return the four sides of that."""
    origin, following, twin = mesh.origin, mesh.following, unsigned(edge ^ 1)
    a, c = following[edge], following[twin]
    b, d = following[a], following[c]
    origin[edge], origin[twin] = origin[d], origin[b]
    following[edge], following[b], following[c] = b, c, edge
    following[twin], following[d], following[a] = d, a, twin
    return a, b, c, d
