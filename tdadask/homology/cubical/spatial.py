"""Sublevel persistence of a volume, from the Morse complex of its dual grid.

By duality, a bar [b, d) in degree k is a bar [-d, -b) of the dual grid in degree 2 - k. Its
components and voids are paired by union-find, and only its loops by matrix reduction.
"""

from collections.abc import Sequence

import numpy as np

from tdadask.core.typing import Floats, Ints
from tdadask.homology.cubical.gradient import compute_gradient, create_star_tables
from tdadask.homology.cubical.morse_complex import (
    CriticalCells,
    list_critical_cells,
    list_critical_vertices,
    trace_edge_ends,
    trace_facet_sides,
    trace_square_boundaries,
)
from tdadask.homology.pairing.pairs import IN_ORDER, pair_components, pair_voids
from tdadask.homology.pairing.reduction import pair_sparse_boundaries


def pair_spatial_grid(image: np.ndarray, degrees: Sequence[int]) -> list[tuple[Floats, Ints]]:
    """Return in each of `degrees` the bars of positive length, and their death voxels.

    The eldest component is omitted. Voxels are flat indices into `image`.
    """
    values = np.full(np.add(image.shape, 2), np.nan)
    np.negative(image, out=values[1:-1, 1:-1, 1:-1], dtype=np.float64)
    strides = tuple(stride // values.itemsize for stride in values.strides[::-1])
    gradient = compute_gradient(values.ravel(), create_star_tables(strides))
    vertices = list_critical_vertices(gradient)
    results = {}

    if 1 in degrees or 2 in degrees:
        edges = list_critical_cells(gradient, vertices, 1, np.nan)
        minima = list_critical_cells(gradient, vertices, 0, -np.inf)
        ends = trace_edge_ends(gradient, minima, edges)
        pairs = pair_components(minima.cells, edges.cells, ends, IN_ORDER)
        results[2] = _collect_bars(minima, edges, pairs, values.shape)
    if 0 in degrees or 1 in degrees:
        squares = list_critical_cells(gradient, vertices, 2, np.nan)
        cubes = list_critical_cells(gradient, vertices, 3, np.inf)
        sides = trace_facet_sides(gradient, squares, cubes)
        pairs = pair_voids(squares.cells, cubes.cells, sides, IN_ORDER)
        results[0] = _collect_bars(squares, cubes, pairs, values.shape)
    if 1 in degrees:
        spans, boundary = trace_square_boundaries(gradient, edges, squares, strides)
        pairs = pair_sparse_boundaries(edges.cells, squares.cells, spans, boundary)
        results[1] = _collect_bars(edges, squares, pairs, values.shape)
    return [results[degree] for degree in degrees]


def _collect_bars(
    creators: CriticalCells, destroyers: CriticalCells, pairs: Ints, padded_shape: tuple[int, ...]
) -> tuple[Floats, Ints]:
    """Convert pairs of the dual grid into bars of the image and their death voxels."""
    births = 0.0 - destroyers.cells.values.take(pairs[:, 1])
    deaths = 0.0 - creators.cells.values.take(pairs[:, 0])
    keep_mask = deaths > births
    bars = np.column_stack([births[keep_mask], deaths[keep_mask]])
    _, height, width = padded_shape
    lines, columns = np.divmod(creators.owners.take(pairs[:, 0][keep_mask]), width)
    layers, rows = np.divmod(lines, height)
    return bars, ((layers - 1) * (height - 2) + rows - 1) * (width - 2) + columns - 1
