"""Sublevel persistence of planar grids, by union-find on their extrema and saddles.

Components are born at minima. By duality, a loop is a component of the superlevel sets that does
not reach the exterior, and dies at a maximum. Each pixel is linked to a lower or a higher neighbor,
which assigns it to the basin of an extremum. Only the critical edges between basins are sorted,
once for both degrees: an edge that closes no loop merges two components.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from tdadask.core.jit.buffers import allocate_buffers
from tdadask.core.jit.decorators import kernel, step, unsigned
from tdadask.core.jit.sorting import argsort
from tdadask.core.typing import Floats, Ints
from tdadask.homology.cubical.neighborhoods import (
    ARC_COUNTS,
    EDGE_ENDS,
    MAX_EDGES_PER_PIXEL,
    SIDES,
    find_critical_pixels,
    get_offset,
)
from tdadask.homology.pairing.union_find import find_root, pair_ordered_edges

_EXTERIOR = 0  # The eldest basin in degree 1.

# A pixel is linked in the last eligible direction. Those within its row come first, since each
# jump along a row would wait for the one before.
_LINK_ORDER = np.array([0, 4, 1, 3, 2, 7, 5, 6])


class GridBars(NamedTuple):
    """The bars of positive length of a batch in one degree, ordered by row and then by grid."""

    bars: Floats  # (m, 2)
    death_pixels: Ints  # (m,) flat indices into each bar's grid
    counts: Ints  # (row, grid)


def pair_planar_grids(
    grids: Floats, shapes: Ints, degrees: Sequence[int], max_death: float = np.inf
) -> list[GridBars]:
    """Pair the grids of (g, 2) `shapes` that are concatenated in each row of `grids`.

    `degrees` are 0 or 1. Bars that die above `max_death` are omitted, as is each grid's eldest
    component. A grid's loops are ordered by decreasing birth.
    """
    critical = find_critical_pixels(grids, shapes)
    # By the Euler characteristic, a grid has fewer critical edges than extrema.
    max_cells, max_bars = (
        critical.counts.max(initial=0) + MAX_EDGES_PER_PIXEL,
        critical.counts.sum(),
    )
    max_pixels = ((shapes[:, 0] + 2) * shapes[:, 1]).max()  # With an exterior row at each end.
    bars, death_pixels, *buffers = allocate_buffers(
        ((2, max_bars, 2), np.float64),
        ((2, max_bars), np.uint32),
        ((max_cells + max_pixels,), np.uint32),
        ((max_cells,), np.uint32),
        ((max_cells,), np.float64),
        ((max_cells,), np.uint32),
        ((max_cells,), np.float64),
        ((max_cells, 2), np.uint32),
        ((max_cells, 2), np.uint32),
    )
    counts, totals = np.empty((2, *critical.counts.shape), np.int64), np.zeros(2, np.int64)
    arrays: list[np.ndarray] = [*critical, bars, death_pixels, counts, totals, *buffers]
    _pair_grids(grids, shapes, min(degrees), max_death, *arrays)
    return [
        GridBars(bars[k, : totals[k]], death_pixels[k, : totals[k]], counts[k]) for k in degrees
    ]


@kernel
def _pair_grids(
    grids: Floats,
    shapes: Ints,
    min_degree: int,
    max_death: float,
    all_masks: Ints,
    all_critical: Ints,
    critical_counts: Ints,
    bars: Floats,  # This and the next three are the outputs, by degree.
    death_pixels: Ints,
    counts: Ints,
    totals: Ints,
    parent: Ints,  # A forest of the basins, followed by the pixels.
    extrema: Ints,  # The pixel of each basin.
    births: Floats,  # The value of each basin, negated in degree 1.
    edges: Ints,  # 4 times a pixel, plus the index of one of its critical edges.
    edge_values: Floats,
    ends: Ints,
    pairs: Ints,
) -> None:
    for row in range(len(grids)):
        stop = 0
        for grid in range(len(shapes)):
            width, critical = shapes[grid, 1], all_critical[: critical_counts[row, grid]]
            all_critical = all_critical[len(critical) :]
            start, stop = stop, stop + shapes[grid, 0] * width
            values, masks = grids[row, start:stop], all_masks[row, start:stop]
            base = len(extrema) + width  # The node of pixel 0.
            edge_count = _list_critical_edges(values, masks, critical, edges, edge_values)
            order = argsort(edge_values[:edge_count])
            for degree in range(1, min_degree - 1, -1):
                _link_pixels(degree, masks, width, base, parent)
                _number_basins(degree, values, masks, critical, base, parent, extrema, births)
                _shorten_paths(parent, base, len(masks))
                _find_edge_ends(degree, edges[:edge_count], masks, width, base, parent, ends)
                _reverse_array(order)  # Degree 1 goes down, and degree 0 up the unpaired edges.
                pair_count = pair_ordered_edges(births, ends, order, parent, pairs)
                order, count = order[: len(order) - pair_count], totals[degree]
                for i in range(pair_count):
                    basin, edge = pairs[i, 0], pairs[i, 1]
                    saddle, extremum = edge_values[edge], births[basin]
                    birth, death = (saddle, -extremum) if degree else (extremum, saddle)
                    if birth < death <= max_death:
                        bars[degree, count, 0], bars[degree, count, 1] = birth, death
                        death_pixels[degree, count] = extrema[basin] if degree else edges[edge] >> 2
                        count += 1
                counts[degree, row, grid], totals[degree] = count - totals[degree], count


@step
def _list_critical_edges(
    values: Floats, masks: Ints, critical: Ints, edges: Ints, edge_values: Floats
) -> int:
    """Write `edges` and `edge_values`, and return their number."""
    count = 0
    for i in range(len(critical)):
        pixel = critical[i]
        value, arc_count = values[pixel], ARC_COUNTS[masks[pixel]]
        for edge in range(MAX_EDGES_PER_PIXEL):
            index = np.uint64(count + edge)
            edges[index], edge_values[index] = 4 * pixel + edge, value
        count += np.int64(arc_count) - (arc_count != 0)
    return count


@step
def _link_pixels(degree: int, masks: Ints, width: int, base: int, parent: Ints) -> None:
    """Link each pixel to a lower neighbor (degree 0), or to a higher side or the exterior."""
    size, inverted, eligible = len(masks), (0 if degree else 255), (SIDES if degree else 255)
    for pixel in range(size):
        candidates, offset = (masks[pixel] ^ inverted) & eligible, 0
        for i in range(8):
            direction = _LINK_ORDER[i]
            offset = get_offset(direction, width) if candidates >> direction & 1 else offset
        parent[np.uint64(base + pixel)] = base + pixel + offset
    if degree:  # A step across a side of the grid wraps around, and reaches the exterior too.
        for column in range(-width, width):
            parent[base + column] = parent[base + size + column] = _EXTERIOR
        for node in range(base, base + size, width):
            parent[node] = parent[node + width - 1] = _EXTERIOR


@step
def _number_basins(
    degree: int,
    values: Floats,
    masks: Ints,
    critical: Ints,
    base: int,
    parent: Ints,
    extrema: Ints,
    births: Floats,
) -> None:
    """Create a root for each minimum (degree 0) or maximum (degree 1), and link it to that."""
    count = _EXTERIOR + 1
    for i in range(len(critical)):
        extrema[unsigned(count)], mask = critical[i], masks[critical[i]]
        count += mask & SIDES == 0 if degree else mask == 255
    parent[_EXTERIOR], births[_EXTERIOR] = _EXTERIOR, -np.inf
    for basin in range(_EXTERIOR + 1, count):
        pixel = extrema[unsigned(basin)]
        parent[unsigned(basin)] = parent[np.uint64(base + pixel)] = basin
        births[unsigned(basin)] = -values[pixel] if degree else values[pixel]


@step
def _shorten_paths(parent: Ints, base: int, size: int) -> None:
    """Jump pointers forwards and then backwards, after which few paths exceed two steps."""
    for i in range(size):
        parent[np.uint64(base + i)] = parent[parent[np.uint64(base + i)]]
    for i in range(size - 1, -1, -1):
        parent[np.uint64(base + i)] = parent[parent[np.uint64(base + i)]]


@step
def _find_edge_ends(
    degree: int, edges: Ints, masks: Ints, width: int, base: int, parent: Ints, ends: Ints
) -> None:
    """Write the basins at the two ends of each edge."""
    for edge in range(len(edges)):
        pixel = edges[edge] >> 2
        key = np.uint64(4 * masks[np.uint64(pixel)] + (edges[edge] & 3))
        for end in range(2):
            node = base + pixel + get_offset(EDGE_ENDS[degree, key, end], width)
            ends[edge, end] = find_root(parent, unsigned(node))


@step
def _reverse_array(items: Ints) -> None:
    for i in range(len(items) // 2):
        opposite = np.uint64(len(items) - 1 - i)
        items[i], items[opposite] = items[opposite], items[i]
