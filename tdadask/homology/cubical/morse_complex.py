"""The Morse complex of a gradient: its critical cells, and their boundaries over Z/2.

Gradient paths are traced only from critical cells, and every cell on a path caches its result.
"""

from typing import NamedTuple

import numpy as np

from tdadask.core.jit.bitsets import find_lowest_bit
from tdadask.core.jit.buffers import double_capacity
from tdadask.core.jit.decorators import inline, kernel, step, unsigned
from tdadask.core.typing import Ints
from tdadask.homology.cubical.gradient import (
    VERTEX_BIT,
    Gradient,
    Strides,
    find_partner,
    get_axis_unit,
)
from tdadask.homology.pairing.chains import (
    EMPTY_CHAIN,
    STORAGE_FULL,
    add_chains,
    clear_chains,
    create_chain,
)
from tdadask.homology.pairing.pairs import OUTSIDE, Cells, create_cells

_UNKNOWN = 0  # in a cache, which otherwise holds a label plus 1, or the index of a chain


class CriticalCells(NamedTuple):
    """The critical cells of one dimension. Vertices and top cells start with OUTSIDE."""

    cells: Cells
    owners: Ints  # The vertex in whose lower star each cell lies.
    bits: Ints  # Its bit in that star.


@kernel
def list_critical_vertices(gradient: Gradient) -> Ints:
    """Return the vertices whose lower stars have a critical cell."""
    vertices, count = np.empty(len(gradient.critical) + 1, np.uint32), 0
    for vertex in range(len(gradient.critical)):
        vertices[unsigned(count)] = vertex
        count += gradient.critical[vertex] != 0
    return vertices[:count]


@kernel
def list_critical_cells(
    gradient: Gradient, vertices: Ints, dimension: int, outside_value: float
) -> CriticalCells:
    """List the cells of `dimension`, after OUTSIDE unless `outside_value` is NaN."""
    selected = 0
    for bit in range(len(gradient.tables.dimension)):
        selected |= (gradient.tables.dimension[bit] == dimension) << bit
    candidates, candidate_count = np.empty(len(vertices) + 1, np.uint32), 0
    for vertex in vertices:
        candidates[unsigned(candidate_count)] = vertex
        candidate_count += gradient.critical[vertex] & selected != 0
    capacity = 12 * candidate_count + 1  # No star has more cells of one dimension.
    owners, bits = np.empty(capacity, np.uint32), np.empty(capacity, np.uint8)
    owners[OUTSIDE] = bits[OUTSIDE] = 0
    count = int(outside_value == outside_value)
    for vertex in candidates[:candidate_count]:
        remaining = gradient.critical[vertex] & selected
        while remaining:
            owners[unsigned(count)], bits[unsigned(count)] = vertex, find_lowest_bit(remaining)
            remaining &= remaining - 1
            count += 1
    values = np.empty(count)
    for i in range(count):
        values[i] = gradient.values[owners[i]] if owners[i] else outside_value
    return CriticalCells(create_cells(values), owners[:count], bits[:count])


@kernel
def trace_edge_ends(gradient: Gradient, minima: CriticalCells, edges: CriticalCells) -> Ints:
    """Return the two critical vertices to which each critical edge descends."""
    cache = np.zeros(len(gradient.values), np.uint32)
    path, ends = np.empty(len(cache), np.uint32), np.empty((len(edges.bits), 2), np.uint32)
    for minimum in range(OUTSIDE + 1, len(minima.owners)):
        cache[minima.owners[minimum]] = minimum + 1
    for edge in range(len(ends)):
        for end in range(2):
            vertex = edges.owners[edge] + end * gradient.tables.far_corner[edges.bits[edge]]
            ends[edge, end] = _descend_from_vertex(gradient, unsigned(vertex), cache, path)
    return ends


@inline
def _descend_from_vertex(gradient: Gradient, vertex: int, cache: Ints, path: Ints) -> int:
    length = 0
    while (cache[vertex] == _UNKNOWN) & (gradient.stars[vertex] != 0):  # The border has no star.
        path[unsigned(length)] = vertex
        length += 1
        edge = find_partner(gradient.stars[vertex], VERTEX_BIT)
        vertex = unsigned(vertex + gradient.tables.far_corner[unsigned(edge)])
    return _cache_label(cache, path, length, max(cache[vertex], OUTSIDE + 1))


@inline
def _cache_label(cache: Ints, path: Ints, length: int, entry: int) -> int:
    for i in range(length):
        cache[path[i]] = entry
    return entry - 1


@kernel
def trace_facet_sides(gradient: Gradient, facets: CriticalCells, tops: CriticalCells) -> Ints:
    """Return the two critical top cells to which each unpaired critical facet ascends."""
    tables, cache = gradient.tables, np.zeros(len(gradient.values), np.uint32)
    path, sides = np.empty(len(cache), np.uint32), np.zeros((len(facets.bits), 2), np.uint32)
    for top in range(OUTSIDE + 1, len(tops.owners)):
        cache[tops.owners[top] + tables.first_corner[tops.bits[top]]] = top + 1
    for facet in range(len(sides)):
        if facets.cells.paired[facet]:
            continue
        for side in range(2):
            bit = facets.bits[facet] + (2 * side - 1) * tables.flat_unit[facets.bits[facet]]
            corner = unsigned(facets.owners[facet] + tables.first_corner[unsigned(bit)])
            sides[facet, side] = _ascend_from_top_cell(gradient, corner, cache, path)
    return sides


@inline
def _ascend_from_top_cell(gradient: Gradient, corner: int, cache: Ints, path: Ints) -> int:
    """Cross the matched facet of each top cell in turn. A cell is named by its first corner."""
    tables, length = gradient.tables, 0
    while cache[corner] == _UNKNOWN:
        path[unsigned(length)] = corner
        length += 1
        owner = bit = 0
        for i in range(8):  # The cell is in the star of exactly one corner.
            vertex = unsigned(corner + tables.corner_offsets[i])
            is_owner = gradient.stars[vertex] >> tables.corner_bits[i] & 1
            owner, bit = owner + is_owner * vertex, bit + is_owner * tables.corner_bits[i]
        opposite = 2 * find_partner(gradient.stars[unsigned(owner)], bit) - bit
        corner = unsigned(owner + tables.first_corner[unsigned(opposite)])
    return _cache_label(cache, path, length, cache[corner])


class _Chains(NamedTuple):
    """The chain of critical edges into which each edge flows.

    Edge 3 v + axis starts at vertex v.
    """

    cache: Ints  # Edge -> index of its chain in `storage`.
    storage: Ints
    stack: Ints


@kernel
def trace_square_boundaries(
    gradient: Gradient, edges: CriticalCells, squares: CriticalCells, strides: Strides
) -> tuple[Ints, Ints]:
    """Return the spans and the items of the boundaries of the unpaired critical squares.

    Paired edges are omitted, since they cannot be the pivot of a reduced column.
    """
    edge_count = 3 * len(gradient.values)
    storage = np.empty(4 * len(edges.bits) + 64, np.uint32)
    chains = _Chains(np.zeros(edge_count, np.uint32), storage, np.empty(edge_count + 1, np.int64))
    square_edges = _list_square_edges(gradient, strides)
    _cache_critical_edges(gradient, edges, chains)
    spans = np.zeros((len(squares.bits), 2), np.int64)
    for square in range(len(spans)):
        if squares.cells.paired[square]:
            continue
        key = 32 * np.int64(squares.owners[square]) + squares.bits[square]
        chain = _flow_boundary(gradient, key, square_edges, chains, strides)
        while chain == STORAGE_FULL:
            chains = _Chains(chains.cache, double_capacity(chains.storage), chains.stack)
            chain = _flow_boundary(gradient, key, square_edges, chains, strides)
        spans[square, 0], spans[square, 1] = chain + 1, chain + 1 + chains.storage[chain]
    return spans, chains.storage


@kernel
def _list_square_edges(gradient: Gradient, strides: Strides) -> Ints:
    """Return the four edges of each square at vertex 0, by bit."""
    square_edges = np.empty((27, 4), np.int64)
    for bit in range(27):
        flat_axis = gradient.tables.flat_unit[bit] // 3 - gradient.tables.flat_unit[bit] // 9
        for i in range(4):
            axis, other_axis = (flat_axis + 1 + i % 2) % 3, (flat_axis + 2 - i % 2) % 3
            start = gradient.tables.first_corner[bit] + i // 2 * strides[other_axis]
            square_edges[bit, i] = 3 * start + axis
    return square_edges


@step
def _cache_critical_edges(gradient: Gradient, edges: CriticalCells, chains: _Chains) -> None:
    clear_chains(chains.storage)
    for edge in range(len(edges.bits)):
        unit = abs(edges.bits[edge] - VERTEX_BIT)
        start = edges.owners[edge] + gradient.tables.first_corner[edges.bits[edge]]
        index = 3 * start + unit // 3 - unit // 9
        chains.cache[index] = (
            EMPTY_CHAIN if edges.cells.paired[edge] else create_chain(chains.storage, edge)
        )


@step
def _flow_boundary(
    gradient: Gradient, square: int, square_edges: Ints, chains: _Chains, strides: Strides
) -> int:
    """Return the chain into which a square's boundary flows, or STORAGE_FULL.

    A square is 32 times its owner plus its bit. An item of the stack is 4 times a square, plus
    the index of the edge that is matched with it.
    """
    chains.stack[0], depth = 4 * square, 0
    while True:
        item = chains.stack[depth]
        base, bit = 3 * (item >> 7), unsigned(item >> 2 & 31)
        matched_side = item & 3 if depth else -1
        for side in range(4):
            edge = base + square_edges[bit, side]
            if (side != matched_side) & (chains.cache[np.uint64(edge)] == _UNKNOWN):
                chains.stack[depth + 1] = _find_matched_square(
                    gradient, edge, square_edges, strides
                )
                if chains.stack[depth + 1]:
                    depth += 1
                    break
                chains.cache[np.uint64(edge)] = EMPTY_CHAIN
        else:
            chain = EMPTY_CHAIN
            for side in range(4):
                if side != matched_side and chain != STORAGE_FULL:
                    term = chains.cache[np.uint64(base + square_edges[bit, side])]
                    chain = add_chains(chains.storage, chain, term)
            if depth == 0 or chain == STORAGE_FULL:
                return chain
            chains.cache[base + square_edges[bit, matched_side]] = chain
            depth -= 1


@inline
def _find_matched_square(
    gradient: Gradient, edge: int, square_edges: Ints, strides: Strides
) -> int:
    """Return the stack item of a non-critical edge, or 0 if it is not matched with a square."""
    owner = np.int64(np.uint64(edge) // np.uint64(3))
    axis = edge - 3 * owner
    bit = VERTEX_BIT + get_axis_unit(axis)  # type: ignore[arg-type]
    if not gradient.stars[unsigned(owner)] >> bit & 1:
        owner, bit = owner + strides[axis], 26 - bit
    square = find_partner(gradient.stars[unsigned(owner)], bit)
    if square in (VERTEX_BIT, bit):  # It is matched with its vertex, or it lies in the border.
        return 0
    matched_side = 0
    for side in range(1, 4):
        matched_side += side * (3 * owner + square_edges[unsigned(square), side] == edge)
    return 4 * (32 * owner + square) + matched_side  # type: ignore[return-value]
