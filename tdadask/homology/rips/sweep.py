"""Rips persistence in degrees 0 and 1, in one sweep over the edges that lists few triangles.

Each edge is annotated with a homology class (Dey, Fan and Wang 2014), so that the class of a cycle
is the sum along it. What a new edge does depends on its link, the common neighbours of its ends:

- With an empty link, it joins two components or creates a class.
- Otherwise one triangle fixes its class: the sum of the two other sides.
- Every further triangle is a relation. Two whose apexes are adjacent give the same one, because
  they are faces of a tetrahedron. So only a disconnected link can kill a class.

While no class is alive, edges with a link change nothing, and are not even sorted.
"""

from typing import NamedTuple

import numpy as np

from tdadask.core.jit.bitsets import (
    count_words,
    find_highest_bit,
    have_common_bit,
    is_bit_set,
    toggle_bit,
    toggle_edge,
)
from tdadask.core.jit.decorators import inline, kernel, step
from tdadask.core.jit.sorting import argsort
from tdadask.core.typing import Floats, Ints
from tdadask.homology.pairing.union_find import create_forest, find_root
from tdadask.homology.rips.generators import (
    ALIVE,
    BORN,
    Classes,
    add_classes,
    add_generator,
    create_classes,
    has_capacity,
    kill_class,
    reduce_class,
)

_EDGES_PER_BUCKET = 256
_MAX_BUCKETS = 1024


class _Graph(NamedTuple):
    neighbours: Ints  # a bitset for each point
    annotated: Ints  # likewise, for the edges whose class is not zero
    labels: Ints  # (n, n), set only for annotated edges, at (greater end, lesser end)
    unvisited: Ints  # the part of the current link that is still to explore
    visited: Ints  # and the rest of it


@kernel
def sweep_edges(
    n: int, ends: Ints, lengths: Floats, pool_size: int
) -> tuple[Floats, Floats, Ints, bool]:
    """Return the bars in degrees 0 and 1, `Classes.killers`, and whether `pool_size` sufficed."""
    words = count_words(n)
    graph = _Graph(
        np.zeros((n, words), np.int64),
        np.zeros((n, words), np.int64),
        np.empty((n, n), np.int32),
        np.empty(words, np.int64),
        np.empty(words, np.int64),
    )
    classes = create_classes(len(lengths), pool_size)
    parent, merges = create_forest(n), 0
    components = np.empty((n, 2))
    for point in range(n):
        components[point, 0], components[point, 1] = 0.0, np.inf

    order, starts = _sort_into_buckets(lengths)
    for bucket_index in range(len(starts) - 1):
        bucket = order[starts[bucket_index] : starts[bucket_index + 1]]
        # In a loop without branches, the cache misses of these scattered reads overlap.
        bucket_ends = np.empty((len(bucket), 2), np.uint32)
        for position, edge in enumerate(bucket):
            bucket_ends[position, 0], bucket_ends[position, 1] = ends[edge, 0], ends[edge, 1]
        if classes.counts[ALIVE] == 0 and _all_have_links(graph.neighbours, bucket_ends):
            for position in range(len(bucket)):
                toggle_edge(graph.neighbours, bucket_ends[position, 0], bucket_ends[position, 1])
            continue
        scales = np.empty(len(bucket))
        for position in range(len(bucket)):
            scales[position] = lengths[bucket[position]]
        for position in argsort(scales):
            edge, scale = bucket[position], scales[position]
            u, v = int(np.int64(ends[edge, 0])), int(np.int64(ends[edge, 1]))
            if not has_capacity(classes, 1):
                return components, classes.bars, classes.killers, False
            if have_common_bit(graph.neighbours[u], graph.neighbours[v]):
                if classes.counts[ALIVE] > 0 and not _fill_triangles(
                    graph, classes, edge, u, v, scale
                ):
                    return components, classes.bars, classes.killers, False
            elif find_root(parent, u) == find_root(parent, v):
                _annotate_edge(graph, u, v, add_generator(classes, scale))
            else:
                parent[find_root(parent, u)] = find_root(parent, v)
                components[merges, 1] = scale
                merges += 1
            toggle_edge(graph.neighbours, u, v)
    born, alive = classes.counts[BORN], classes.counts[ALIVE]
    return components, classes.bars[:born].copy(), classes.killers[: born - alive], True


@kernel
def _sort_into_buckets(lengths: Floats) -> tuple[Ints, Ints]:
    """Order the edges approximately, by a counting sort into equal ranges of length."""
    count = min(len(lengths) // _EDGES_PER_BUCKET + 1, _MAX_BUCKETS)
    # Any scale keeps the order, so a sample's maximum suffices. The last bucket takes the rest.
    longest = 1e-300
    for edge in range(0, len(lengths), count):
        longest = max(longest, lengths[edge])
    scale = count / longest
    bucket = np.empty(len(lengths), np.uint16)
    for edge in range(len(lengths)):
        bucket[edge] = np.int32(min(lengths[edge] * scale, count - 1.0))
    starts = np.zeros(count + 2, np.uint32)
    for edge in range(len(lengths)):
        starts[2:][bucket[edge]] += 1
    for bucket_index in range(1, count + 2):
        starts[bucket_index] += starts[bucket_index - 1]
    order, cursor = np.empty(len(lengths), np.uint32), starts[1:]
    for edge in range(len(lengths)):
        order[cursor[bucket[edge]]] = edge
        cursor[bucket[edge]] += 1
    return order, starts[:-1]


@step
def _all_have_links(neighbours: Ints, ends: Ints) -> bool:
    for edge in range(len(ends)):
        u, v, word = ends[edge, 0], ends[edge, 1], 0
        while neighbours[u, word] & neighbours[v, word] == 0:
            word += 1
            if word == neighbours.shape[1]:
                return False
    return True


@inline
def _annotate_edge(graph: _Graph, u: int, v: int, label: int) -> None:
    if label != 0:
        toggle_edge(graph.annotated, u, v)
        graph.labels[max(u, v), min(u, v)] = label


@inline
def _get_edge_class(graph: _Graph, classes: Classes, u: int, v: int) -> int:
    if not is_bit_set(graph.annotated[u], v):
        return 0
    label = reduce_class(classes, graph.labels[max(u, v), min(u, v)])
    graph.labels[max(u, v), min(u, v)] = label
    if label == 0:
        toggle_edge(graph.annotated, u, v)
    return label


@inline
def _fill_triangles(
    graph: _Graph, classes: Classes, edge: int, u: int, v: int, scale: float
) -> bool:
    """Annotate a new edge, and apply its relations. Return False if the pool is full."""
    neighbours, unvisited, visited = graph.neighbours, graph.unvisited, graph.visited
    annotated = 0
    for word in range(len(unvisited)):
        unvisited[word], visited[word] = neighbours[u, word] & neighbours[v, word], 0
        annotated |= unvisited[word] & (graph.annotated[u, word] | graph.annotated[v, word])
    if annotated == 0:
        return True

    label = int(np.int64(-1))
    for word in range(len(unvisited)):
        while unvisited[word] != 0:
            apex = find_highest_bit(unvisited, word)
            if _visit_apex(neighbours[apex], apex, unvisited, visited):
                continue
            if not has_capacity(classes, 5):
                return False
            left, right = (
                _get_edge_class(graph, classes, u, apex),
                _get_edge_class(graph, classes, v, apex),
            )
            sides = add_classes(classes, left, right)
            if label < 0:
                label = sides
            relation = add_classes(classes, label, sides)
            if relation != 0:
                kill_class(classes, relation, scale, edge, apex)
                label = reduce_class(classes, label)
    _annotate_edge(graph, u, v, label)
    return True


@inline
def _visit_apex(adjacent: Ints, apex: int, unvisited: Ints, visited: Ints) -> bool:
    """Mark an apex and its neighbours in the link as visited. Return whether one already was."""
    connected = 0
    for word in range(len(unvisited)):
        connected |= visited[word] & adjacent[word]
        visited[word] |= unvisited[word] & adjacent[word]
        unvisited[word] &= ~adjacent[word]
    toggle_bit(unvisited, apex)
    toggle_bit(visited, apex)
    return connected != 0
