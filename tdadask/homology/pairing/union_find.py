"""Persistence in degree 0 of a graph, by union-find and the elder rule.

On the dual graph, with negated values, the same pairs give the top degree.
"""

import numpy as np

from tdadask.core.jit.decorators import inline, kernel, step, unsigned
from tdadask.core.jit.hints import assume_width
from tdadask.core.jit.sorting import argsort
from tdadask.core.typing import Floats, Ints


@kernel
def create_forest(node_count: int) -> Ints:
    """Create a uint32 parent array in which each node is a root."""
    parent = np.empty(node_count, np.uint32)
    for node in range(node_count):
        parent[node] = node
    return parent


@inline
def find_root(parent: Ints, node: int) -> int:
    """Return the root of the tree of `node`, with path halving."""
    root = parent[parent[node]]
    while parent[root] != root:
        parent[root] = parent[parent[root]]
        root = parent[root]
    parent[node] = root
    return root


@kernel
def pair_by_elder_rule(births: Floats, ends: Ints, values: Floats, parent: Ints) -> Ints:
    """Add edges by increasing value, and pair each that merges two trees with the younger root.

    `births` has a value for each node; `ends` (m, 2) uint32 and `values` (m,) describe the edges.
    `parent` is a forest with the eldest node of each tree as its root, and is updated in place.
    Return (k, 2) uint32: a node, and the edge at which its component dies.
    """
    order = argsort(values)
    pairs = np.empty((len(order), 2), np.uint32)
    return pairs[: pair_ordered_edges(births, ends, order, parent, pairs)]


@step
def pair_ordered_edges(births: Floats, ends: Ints, order: Ints, parent: Ints, pairs: Ints) -> int:
    """Apply the elder rule to the edges in `order`, and return the number of `pairs` written.

    `pairs` needs a row for each edge. The unpaired edges are moved to the front of `order`.
    """
    assume_width(pairs, 2)
    for rank in range(len(order)):  # In a loop of their own, the cache misses overlap.
        pairs[rank, 0], pairs[rank, 1] = ends[order[rank], 0], ends[order[rank], 1]
    count = 0
    for rank in range(len(order)):
        a, b = find_root(parent, pairs[rank, 0]), find_root(parent, pairs[rank, 1])
        if a == b:
            order[unsigned(rank - count)] = order[rank]
            continue
        a_is_elder = (births[a] < births[b]) | ((births[a] == births[b]) & (a < b))
        swap = (a ^ b) * a_is_elder  # Avoids a mispredicted branch.
        parent[unsigned(a ^ swap)] = b ^ swap
        pairs[unsigned(count), 0], pairs[unsigned(count), 1] = a ^ swap, order[rank]
        count += 1
    return count
