"""The boundaries of holes, as connected components of the dual graph."""

import numpy as np

from tdadask.core.jit.decorators import kernel
from tdadask.core.typing import Floats, Ints


def compress_paths(parent: Ints) -> Ints:
    """Return the root of each node in a forest."""
    while not np.array_equal(grandparent := parent[parent], parent):
        parent = grandparent
    return parent


def interpolate_level(birth_values: Floats, bars: Floats, level: float) -> Floats:
    """Return the squared filtration values at the fraction `level` of bars that are in radii."""
    return birth_values * (1 + level * (bars[:, 1] / bars[:, 0] - 1)) ** 2


def find_boundaries(sides: Ints, values: Floats, seeds: Ints, thresholds: Floats) -> list[Ints]:
    """Flood-fill the dual graph from each seed, across the facets above that seed's threshold.

    `sides` (2m,) uint32 holds the top cells on the two sides of each facet, and `values` (m,) the
    facets' values. A boundary is an array of the indices into `sides` that face the filled region.
    The time for each seed is proportional to the size of its region.
    """
    cell_count = sides.max() + 1
    first_side = np.full(cell_count, len(sides), np.uint32)
    return _flood_fill(
        sides, values, seeds, thresholds, first_side, np.full(cell_count, -1, np.int32)
    )


@kernel
def _flood_fill(
    sides: Ints, values: Floats, seeds: Ints, thresholds: Floats, first_side: Ints, filled_by: Ints
) -> list[Ints]:
    end = np.uint32(len(sides))  # Terminates the linked list of each cell's sides.
    next_side, candidates = np.empty(len(sides), np.uint32), np.empty(len(sides), np.uint32)
    for side in range(len(sides)):
        next_side[side], first_side[sides[side]] = first_side[sides[side]], side
    queue = np.empty(len(first_side), np.uint32)
    boundaries: list[Ints] = []
    for index in range(len(seeds)):
        queue[0], filled_by[seeds[index]] = seeds[index], index
        head, tail, count = 0, 1, 0
        while head < tail:
            side = first_side[queue[head]]
            head += 1
            while side != end:
                neighbour = sides[side ^ 1]
                if values[side >> 1] <= thresholds[index]:
                    candidates[count] = side
                    count += 1
                elif filled_by[neighbour] != index:
                    queue[tail], filled_by[neighbour] = neighbour, index
                    tail += 1
                side = next_side[side]
        boundary_size = 0
        for side in candidates[:count]:
            candidates[boundary_size] = side
            boundary_size += filled_by[sides[side ^ 1]] != index
        boundaries.append(candidates[:boundary_size].copy())
    return boundaries
