"""A discrete gradient on the dual grid of a volume, found by bit operations.

In the dual grid the voxels are vertices, with negated values, and a cell belongs to the lower star
of its highest vertex. Ties go by index. A border of NaN stands for the exterior, below all voxels.

The cells at a vertex are the 27 bits of one word: digit `axis` of a bit's index in base 3 is 0, 1
or 2 if the cell extends backwards, not at all, or forwards along that axis. Each lower star is
matched along each of the 6 directions in turn. Such a sequence of element matchings is acyclic
(Jonsson, "Simplicial Complexes of Graphs", 2008), and leaves few cells critical.
"""

from typing import NamedTuple

import numpy as np

from tdadask.core.jit.decorators import inline, kernel, step, unsigned
from tdadask.core.typing import Floats, Ints

Strides = tuple[int, ...]  # of the padded volume, in increasing order

VERTEX_BIT = 13
_BLOCK_SIZE = 2048  # Vertices whose words stay in the L1 cache during all comparisons.


class StarTables(NamedTuple):
    """Properties of each cell at a vertex, by bit. Offsets are relative to that vertex."""

    dimension: Ints
    far_corner: Ints  # The offset of the opposite vertex.
    first_corner: Ints  # The offset of the vertex with the smallest index.
    flat_unit: Ints  # 3^axis for an axis along which the cell does not extend.
    corner_offsets: Ints  # (8,) The vertices of a top cell, by increasing index.
    corner_bits: Ints  # (8,) The bit of that top cell at each of these vertices.


class Gradient(NamedTuple):
    values: Floats  # The flattened, padded and negated image.
    stars: Ints  # The lower star of each vertex.
    critical: Ints  # The unmatched cells of each lower star.
    tables: StarTables


def create_star_tables(strides: Strides) -> StarTables:
    """Create the tables for a padded volume."""
    units = 3 ** np.arange(3)
    extents = np.arange(27)[:, None] // units % 3 - 1
    corners = np.arange(8)[:, None] >> np.arange(3) & 1
    return StarTables(
        np.abs(extents).sum(axis=1),
        extents @ strides,
        extents.clip(max=0) @ strides,
        units[np.abs(extents).argmin(axis=1)],
        corners @ strides,
        (2 - 2 * corners) @ units,
    )


@inline
def get_axis_unit(axis: int) -> int:
    return 1 + 2 * axis * axis  # 3^axis, for an axis up to 2.


@inline
def _get_flat_cells(axis: int) -> int:
    """Return the bits of the cells that do not extend along `axis`."""
    return 0o222222222 if axis == 0 else 0o070070070 if axis == 1 else 0o000777000


@kernel
def compute_gradient(values: Floats, tables: StarTables) -> Gradient:
    stars, critical = np.zeros(len(values), np.uint32), np.zeros(len(values), np.uint32)
    margin = tables.far_corner[-1]
    for start in range(margin, len(values) - margin, _BLOCK_SIZE):
        stop = min(start + _BLOCK_SIZE, len(values) - margin)
        for bit in range(VERTEX_BIT):
            offset = -tables.far_corner[bit]
            _mark_lower_neighbours(
                values[start:stop],
                values[start - offset : stop - offset],
                values[start + offset : stop + offset],
                stars[start:stop],
                1 << bit,
                1 << 2 * VERTEX_BIT - bit,
            )
        _match_stars(values[start:stop], stars[start:stop], critical[start:stop])
    return Gradient(values, stars, critical, tables)


@step
def _mark_lower_neighbours(
    values: Floats, before: Floats, after: Floats, stars: Ints, before_flag: int, after_flag: int
) -> None:
    """Compare each value with two opposite neighbours. The negations make NaN the lowest value."""
    for i in range(len(values)):
        flags = unsigned(0 if before[i] > values[i] else before_flag)
        stars[i] |= flags | unsigned(0 if after[i] >= values[i] else after_flag)


@step
def _match_stars(values: Floats, stars: Ints, critical: Ints) -> None:
    """Turn the sets of lower neighbours into lower stars, and find their critical cells."""
    for i in range(len(values)):
        star = unsigned(stars[i] | 1 << VERTEX_BIT if values[i] == values[i] else 0)
        for axis in range(3):  # Keep a cell only if its faces are in the star.
            flat, unit = star & _get_flat_cells(axis), get_axis_unit(axis)
            star = unsigned(star & (flat | flat << unit | flat >> unit))
        stars[i] = star
        for axis in range(3):
            star, _, _ = _match_along_axis(star, axis)
        critical[i] = star


@inline
def _match_along_axis(unmatched: int, axis: int) -> tuple[int, int, int]:
    """Return the cells left unmatched, and the faces matched backwards and forwards."""
    unit, flat = get_axis_unit(axis), unmatched & _get_flat_cells(axis)
    backward = flat & unmatched << unit
    forward = flat & unmatched >> unit & ~backward
    matched = backward | backward >> unit | forward | forward << unit
    return unsigned(unmatched ^ matched), backward, forward


@inline
def find_partner(star: int, bit: int) -> int:
    """Return the bit of the cell that is matched with cell `bit`, or `bit` if that is critical."""
    partner = bit
    for axis in range(3):
        unit = get_axis_unit(axis)
        star, backward, forward = _match_along_axis(star, axis)
        partner += unit * (((forward | backward >> unit) >> bit) & 1)
        partner -= unit * (((backward | forward << unit) >> bit) & 1)
    return partner
