"""Inner products of samples, built blockwise so that the features need not fit in memory."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from dask.delayed import delayed

from tdadask.cohorts.features import Features, Moments, make_slices, rescale_values, sum_pairwise
from tdadask.core.typing import Floats
from tdadask.execution.compute import compute

# Dask-backed features up to this size are read once. Larger ones are streamed in blocks.
MAX_IN_MEMORY_BYTES = 2**27
BLOCK_BYTES = 2**26
_MAX_BLOCK_ROWS = 1024
_TILE_COLUMN_COUNT = 2048  # Columns converted to float64 at a time.


@dataclass(frozen=True)
class Scaling:
    """The map (x - centre) * scale, fitted to the training samples."""

    centre: Floats
    scale: Floats

    def __call__(self, values: Floats, columns: slice) -> Floats:
        return rescale_values(values[:, columns], self.centre[columns], self.scale[columns])


def compute_moments(features: Features) -> Moments:
    """Compute the moments of each feature. Raise InputError for NaN or infinity."""
    if features.lazy:
        parts = [
            delayed(Moments.from_values)(block)
            for block in features.to_blocks(_split_rows(features))
        ]
        (result,) = compute(sum_pairwise(parts), description="Averaging curves")
    else:
        result = Moments.from_values(features.values)
    features.check_finite(result.squares)
    return result


def compute_gram_matrix(features: Features, scaling: Scaling) -> Floats:
    """Compute the inner products of all pairs of scaled samples."""
    if not features.lazy:
        return _multiply_blocks(features.values, features.values, scaling)
    rows = _split_rows(features)
    blocks = features.to_blocks(rows)
    result = np.empty((len(features), len(features)))
    # A strip at a time: in one graph, Dask would keep every block until its last use.
    for i, part in enumerate(rows):
        strip = _compute_strip(
            blocks[i], blocks[i:], scaling, f"Kernel matrix ({i + 1} of {len(rows)})"
        )
        result[part, part.start :] = strip
        result[part.stop :, part] = strip[:, part.stop - part.start :].T
    return result


def compute_cross_products(
    new: Features, training: Features, scaling: Scaling
) -> tuple[Floats, Floats]:
    """Return the inner products of in-memory `new` with `training`, and its squared norms."""
    norms = np.zeros(len(new))
    for columns in make_slices(new.values.shape[1], _TILE_COLUMN_COUNT):
        tile = scaling(new.values, columns)
        norms += np.einsum("ij,ij->i", tile, tile)
    new.check_finite(norms)
    if not training.lazy:
        return _multiply_blocks(new.values, training.values, scaling), norms
    (block,) = new.to_blocks([slice(0, len(new))])
    training_blocks = training.to_blocks(_split_rows(training))
    return _compute_strip(block, training_blocks, scaling, "Predicting"), norms


def compute_weighted_sum(weights: Floats, features: Features, scaling: Scaling) -> Floats:
    """Return `weights @ scaled features`."""
    if not features.lazy:
        return _sum_weighted_rows(weights, features.values, scaling)
    rows = _split_rows(features)
    parts = [
        delayed(_sum_weighted_rows)(weights[part], block, _to_task_argument(scaling))
        for part, block in zip(rows, features.to_blocks(rows), strict=True)
    ]
    return compute(sum_pairwise(parts), description="Computing effect sizes")[0]


def get_block_row_count(features: Features) -> int:
    """Return the number of samples in a block of about `BLOCK_BYTES`."""
    row_bytes = features.values.nbytes // len(features)
    return min(max(BLOCK_BYTES // row_bytes, 16), _MAX_BLOCK_ROWS)


def _split_rows(features: Features) -> list[slice]:
    return make_slices(len(features), get_block_row_count(features))


def _to_task_argument(scaling: Scaling) -> Any:
    return delayed(scaling, traverse=False)


def _compute_strip(block: Any, others: list[Any], scaling: Scaling, description: str) -> Floats:
    argument = _to_task_argument(scaling)
    parts = [delayed(_multiply_blocks)(block, other, argument) for other in others]
    return np.hstack(compute(*parts, description=description))


def _multiply_blocks(left: Floats, right: Floats, scaling: Scaling) -> Floats:
    def multiply_tile(columns: slice) -> Floats:
        tile = scaling(left, columns)
        # Given the same array twice, NumPy computes only one triangle.
        return tile @ (tile if right is left else scaling(right, columns)).T

    first, *others = make_slices(left.shape[1], _TILE_COLUMN_COUNT)
    result = multiply_tile(first)
    for columns in others:
        result += multiply_tile(columns)
    return result


def _sum_weighted_rows(weights: Floats, values: Floats, scaling: Scaling) -> Floats:
    return np.concatenate(
        [
            weights @ scaling(values, part)
            for part in make_slices(values.shape[1], _TILE_COLUMN_COUNT)
        ]
    )
