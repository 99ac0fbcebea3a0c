"""Low-discrepancy points on a shape, which rotate with it."""

import numpy as np

from tdadask.core.jit.decorators import kernel
from tdadask.core.typing import Bools, Floats, Ints
from tdadask.geometry.shapes.corner_blocks import BLOCK_SIZE, gather_corners
from tdadask.geometry.shapes.mask import Mask
from tdadask.geometry.shapes.measures import compute_simplex_measure, pad_to_3d
from tdadask.geometry.shapes.mesh import Mesh

_GOLDEN_RATIO_CONJUGATE = (np.sqrt(5) - 1) / 2


def sample_points(shape: Mesh | Mask, count: int) -> Floats:
    """Return points on a mesh's cells or a mask's boundary; none if the shape is empty.

    Every prefix of the points is evenly distributed too.
    """
    quantiles = (0.5 + np.arange(count) * _GOLDEN_RATIO_CONJUGATE) % 1
    if isinstance(shape, Mesh):
        return _sample_cells(shape, quantiles)
    return _sample_boundary(shape, quantiles)


def measure_top_cells(mesh: Mesh) -> tuple[Ints, Floats]:
    """Return the highest-dimensional cells with nonzero measure, and their cumulative measure."""
    for dimension in range(mesh.cells.shape[1] - 1, -1, -1):
        cells = mesh.get_distinct_cells(dimension)
        cumulative = _compute_cumulative_measure(pad_to_3d(mesh.vertices), cells)
        if cumulative[-1] > 0:
            break
    return cells, cumulative


def _sample_cells(mesh: Mesh, quantiles: Floats) -> Floats:
    if len(mesh.vertices) == 0:
        return mesh.vertices
    cells, cumulative = measure_top_cells(mesh)
    selected = cells[np.searchsorted(cumulative, quantiles * cumulative[-1], "right") - 1]
    weights = np.random.default_rng(0).dirichlet(np.ones(cells.shape[1]), len(quantiles))
    return np.einsum("nc,ncx->nx", weights, mesh.vertices[selected])


@kernel
def _compute_cumulative_measure(points: Floats, cells: Ints) -> Floats:
    cumulative = np.zeros(len(cells) + 1)
    buffer, width = np.empty(12 * BLOCK_SIZE), cells.shape[1]
    for start in range(0, len(cells), BLOCK_SIZE):
        for row in range(gather_corners(points, cells, start, width, buffer)):
            measure = compute_simplex_measure(buffer, row, width)
            cumulative[start + row + 1] = cumulative[start + row] + measure
    return cumulative


def _sample_boundary(mask: Mask, quantiles: Floats) -> Floats:
    """Return centres of the faces between a cell of the shape and a cell outside it."""

    def find_faces(axis: int) -> Bools:
        return np.diff(mask.array, axis=axis, prepend=False, append=False)

    counts = np.array([np.count_nonzero(find_faces(axis)) for axis in range(mask.dimension)])
    if not counts.any():
        return np.empty((0, mask.dimension))
    ends = np.cumsum([0, *counts / mask.spacing])  # A face's area is cell volume / spacing.
    ends /= ends[-1]
    indices = np.empty((len(quantiles), mask.dimension))
    for axis in range(mask.dimension):
        is_on_axis = (ends[axis] <= quantiles) & (quantiles < ends[axis + 1])
        ranks = (quantiles[is_on_axis] - ends[axis]) / (ends[axis + 1] - ends[axis]) * counts[axis]
        faces = find_faces(axis)
        selected = np.flatnonzero(faces)[np.minimum(ranks.astype(np.int64), counts[axis] - 1)]
        indices[is_on_axis] = np.column_stack(np.unravel_index(selected, faces.shape))
        indices[is_on_axis, axis] -= 0.5
    return indices @ mask.affine[:-1, :-1].T + mask.affine[:-1, -1]
