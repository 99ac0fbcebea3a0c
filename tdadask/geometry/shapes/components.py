"""Connected components of meshes and masks, by union-find."""

import numpy as np

from tdadask.core.jit.decorators import inline, kernel, unsigned
from tdadask.core.typing import Bools, Ints
from tdadask.geometry.shapes.mask import Mask
from tdadask.geometry.shapes.measures import as_volume
from tdadask.geometry.shapes.mesh import Mesh


def count_components(shape: Mesh | Mask) -> int:
    """Return the number of connected components. Cells that share a corner are connected."""
    if isinstance(shape, Mesh):
        return label_components(shape.cells, len(shape.vertices))[0]
    return _count_run_components(as_volume(shape)[0])


def label_components(cells: Ints, vertex_count: int) -> tuple[int, Ints]:
    """Return the number of components and each vertex's component, in order of first vertex."""
    labels = np.arange(vertex_count, dtype=np.int32)
    pairs = np.empty((cells.size - len(cells), 2), np.uint32)
    return _contract_pairs(cells, pairs, labels), labels


@kernel
def _contract_pairs(cells: Ints, pairs: Ints, parents: Ints) -> int:
    """Replace `parents` by the labels, and return their number.

    Each round attaches every root to its lowest neighbour, and drops the pairs within one tree.
    Unlike sequential merges, that has no unpredictable branch. Two rounds halve the roots.
    """
    for corner in range(1, cells.shape[1]):
        for cell in range(len(cells)):
            pair = unsigned((corner - 1) * len(cells) + cell)
            pairs[pair, 0], pairs[pair, 1] = cells[cell, 0], cells[cell, corner]
    pair_count = len(pairs)
    while pair_count:
        for pair in range(pair_count):
            high = max(pairs[pair, 0], pairs[pair, 1])
            parents[high] = min(parents[high], min(pairs[pair, 0], pairs[pair, 1]))
        for vertex in range(len(parents)):
            parents[vertex] = parents[unsigned(parents[vertex])]
        remaining = 0
        for pair in range(pair_count):
            first, second = parents[pairs[pair, 0]], parents[pairs[pair, 1]]
            pairs[unsigned(remaining), 0], pairs[unsigned(remaining), 1] = first, second
            remaining += first != second
        pair_count = remaining
    count = 0
    for vertex in range(len(parents)):  # A parent precedes its children, so it has its label.
        is_root = parents[vertex] == vertex
        parents[vertex] = count if is_root else parents[parents[vertex]]
        count += is_root
    return count


@inline
def _merge_trees(parents: Ints, first: int, second: int) -> bool:
    """Merge two trees by Rem's algorithm with splicing; return whether they were distinct."""
    while parents[first] != parents[second]:
        if parents[first] < parents[second]:
            first, second = second, first
        parent = parents[first]
        parents[first] = parents[second]
        if parent == first:
            return True
        first = parent
    return False


@kernel
def _count_run_components(volume: Bools) -> int:
    """Count components by merging the runs of set voxels along the last axis."""
    layers, rows, length = volume.shape
    first_runs = np.zeros(layers * rows + 1, np.int64)
    for i in range(layers):
        for j in range(rows):
            run_count = np.int32(length > 0 and volume[i, j, 0])
            for k in range(length - 1):
                run_count = np.int32(run_count + (volume[i, j, k + 1] > volume[i, j, k]))
            first_runs[i * rows + j + 1] = first_runs[i * rows + j] + run_count
    count = first_runs[-1]
    parents = np.arange(count).astype(np.int32)
    ends = np.empty(2 * count + 1, np.int32)  # The start and stop of each run.
    for i in range(layers):
        for j in range(rows):
            line = i * rows + j
            if first_runs[line] == first_runs[line + 1]:
                continue
            end, previous = 2 * first_runs[line], False
            for k in range(length):
                if volume[i, j, k] != previous:
                    ends[end], end, previous = k, end + 1, not previous
            ends[end] = length
            for a, b in ((i, j - 1), (i - 1, j - 1), (i - 1, j), (i - 1, j + 1)):
                if a >= 0 and 0 <= b < rows:
                    count -= _merge_lines(parents, ends, first_runs, line, a * rows + b)
    return count


@inline
def _merge_lines(parents: Ints, ends: Ints, first_runs: Ints, line: int, other_line: int) -> int:
    """Merge the runs of two adjacent lines that touch; return the number of merges."""
    run, other, merge_count = first_runs[line], first_runs[other_line], 0
    while run < first_runs[line + 1] and other < first_runs[other_line + 1]:
        if ends[2 * run] <= ends[2 * other + 1] and ends[2 * other] <= ends[2 * run + 1]:
            merge_count += _merge_trees(parents, run, other)
        if ends[2 * run + 1] < ends[2 * other + 1]:
            run += 1
        else:
            other += 1
    return merge_count
