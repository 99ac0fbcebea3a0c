"""Persistence of a shape as it is swept by height, in many directions.

A cell enters at the greatest height of its vertices. Surfaces and masks are first reduced to
their critical points (see `surface` and `mask`), which union-find alone can pair. Any other
mesh is reduced to its Morse complex (see `coreduction`).
"""

from itertools import combinations

import numpy as np

from tdadask.core.typing import Floats, Ints
from tdadask.geometry.shapes.mask import Mask
from tdadask.geometry.shapes.mesh import Mesh
from tdadask.homology.barcodes import ROUNDING_TOLERANCE, Barcodes
from tdadask.homology.lower_star.coreduction import compute_complex_diagrams
from tdadask.homology.lower_star.mask import compute_mask_diagrams
from tdadask.homology.lower_star.surface import compute_surface_diagrams, is_surface


def compute_lower_star_barcodes(shape: Mesh | Mask, directions: Floats) -> list[Barcodes]:
    """Return the diagrams in each degree below the shape's dimension, with infinite bars.

    `directions` (m, d) holds unit vectors, and diagram i of each result is that of direction i.
    """
    directions = np.ascontiguousarray(directions, np.float64)
    if isinstance(shape, Mask):
        diagrams = compute_mask_diagrams(shape, directions)
    else:
        extent = np.ptp(shape.vertices, axis=0).max() if len(shape.vertices) else 0.0
        tolerance = ROUNDING_TOLERANCE * extent
        if is_surface(shape):
            diagrams = compute_surface_diagrams(shape, directions, tolerance)
        else:
            facets = tuple(_build_boundary_tables(shape))
            diagrams = compute_complex_diagrams(shape.vertices, facets, directions, tolerance)
    return [
        Barcodes.join([direction_diagrams[degree] for direction_diagrams in diagrams])
        for degree in range(shape.dimension)
    ]


def _build_boundary_tables(mesh: Mesh) -> list[Ints]:
    """Return the facets of the simplices of dimensions 0 to 3, as rows of the previous table."""
    n = len(mesh.vertices)
    # A simplex's key is the row of the face without its last vertex, and then that vertex.
    keys: list[Ints] = []

    def find_rows(simplices: Ints) -> Ints:
        rows = simplices[:, 0].astype(np.int64)
        for sorted_keys, vertex in zip(keys, simplices.T[1:], strict=False):
            rows = np.searchsorted(sorted_keys, rows * n + vertex)
        return rows

    tables: list[Ints] = [np.empty((n, 0), np.uint32)]
    for dimension in 1, 2, 3:
        cells = mesh.simplices(dimension)
        facets = [
            find_rows(cells[:, columns])
            for columns in combinations(range(dimension + 1), dimension)
        ]
        keys.append(facets[0] * n + cells[:, -1])
        tables.append(np.column_stack(facets).astype(np.uint32, order="C"))
    return tables
