"""A consistent orientation of triangles or edges, propagated across shared sides."""

import numpy as np

from tdadask.core.jit.decorators import kernel, unsigned
from tdadask.core.typing import Ints
from tdadask.geometry.shapes.sides import Sides, link_sides, read_side


def propagate_orientation(facets: Ints, vertex_count: int) -> tuple[Ints, Ints]:
    """Return each facet's sign and component, connected by the sides that exactly two share."""
    twins = np.arange(0, 8 * len(facets), 2, dtype=np.uint32)
    _pair_sides(link_sides(facets, vertex_count, has_codes=True), twins)
    signs, components = np.zeros(len(facets), np.int8), np.empty(len(facets), np.int32)
    _search_facets(twins, signs, components, np.empty(len(facets) + 1, np.uint32))
    return signs, components


@kernel
def _pair_sides(sides: Sides, twins: Ints) -> None:
    """Set `twins[code // 2]` to the other side's code, with the last bit 1 if they disagree.

    A side that is not one of exactly two remains its own twin.
    """
    for row in range(1, len(sides.lows) - 1):
        is_repeat, previous = sides.links[row] & 1, unsigned(sides.links[row] >> 1)
        code = read_side(sides, row)[1]
        other = code ^ (code ^ read_side(sides, previous)[1]) & -is_repeat
        if is_repeat & sides.links[previous]:
            first = twins[unsigned(other >> 1)]
            twins[unsigned(first >> 1)], twins[unsigned(other >> 1)] = first, other
        else:
            is_parallel = ~(code ^ other) & 1
            twins[unsigned(code >> 1)] = other & ~1 | is_parallel
            twins[unsigned(other >> 1)] = code & ~1 | is_parallel


@kernel
def _search_facets(twins: Ints, signs: Ints, components: Ints, queue: Ints) -> None:
    """Fill the zeroed `signs`, and `components`, by breadth-first search."""
    head = tail = component = 0
    for seed in range(len(signs)):
        if signs[seed] != 0:
            continue
        signs[seed], queue[tail], tail = 1, seed, tail + 1
        while head < tail:
            facet, head = queue[unsigned(head)], head + 1
            components[facet], sign = component, signs[facet]
            for side in range(3):  # This is free of branches, which would be unpredictable.
                twin = twins[unsigned(4 * facet + side)]
                other = unsigned(twin >> 3)
                is_new = signs[other] == 0
                signs[other] += is_new * sign * (1 - 2 * (twin & 1))
                queue[unsigned(tail)] = other
                tail += is_new
        component += 1
