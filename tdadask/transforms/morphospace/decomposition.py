"""Principal components by the block Lanczos method, which reads the samples a block at a time.

Each pass multiplies a few vectors by the scatter matrix without forming it, so time is linear in
the number of samples and memory is independent of it. A small cohort starts from the eigenvectors
of its Gram matrix, and needs one pass.
"""

import logging
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np
from dask.delayed import delayed

from tdadask.cohorts.features import Features, Moments, make_slices, rescale_values, sum_pairwise
from tdadask.core.typing import Floats
from tdadask.execution.compute import compute

BLOCK_BYTES = 2**25
# Dask-backed curves up to this size are read once. Larger ones are streamed in each pass.
MAX_IN_MEMORY_BYTES = 2**28
MAX_GRAM_SAMPLES = 1024
# The Krylov basis grows by the number of components plus this many vectors in each pass.
OVERSAMPLING = 10
MAX_PASSES = 25
# A component has converged when its residual is below this fraction of its eigenvalue.
TOLERANCE = 1e-6
# Eigenvalues and residuals below this fraction of the largest eigenvalue are rounding error.
_NOISE_FRACTION = 1e-13
_TILE_COLUMN_COUNT = 1024  # Columns converted to float64 at a time.

_logger = logging.getLogger(__name__)


class Decomposition(NamedTuple):
    """The principal components of centred and scaled features."""

    mean: Floats  # (feature,), before scaling
    loadings: Floats  # (component, feature), orthonormal
    variances: Floats  # (component,)
    total_variance: float


def decompose_features(features: Features, scale: Floats, component_count: int) -> Decomposition:
    """Return the leading components of `features * scale`; fewer if the rank is lower."""
    blocks = features.to_blocks(_split_rows(features))
    terms = [delayed(Moments.from_values)(block) for block in blocks]
    (moments,) = compute(sum_pairwise(terms), description="Averaging curves")
    features.check_finite(moments.squares)
    scale = scale * (moments.get_inverse_norms() > 0)

    def multiply_scatter(vectors: Floats) -> Floats:
        arguments = delayed((moments.mean, scale, vectors), traverse=False)
        terms = [delayed(_multiply_block_scatter)(block, arguments) for block in blocks]
        return compute(sum_pairwise(terms), description="Finding principal components")[0]

    if len(features) <= MAX_GRAM_SAMPLES and features.values.nbytes <= MAX_IN_MEMORY_BYTES:
        start = _estimate_loadings(features.values, moments.mean, scale, component_count)
    else:
        shape = len(scale), min(len(scale), component_count + OVERSAMPLING)
        start = np.random.default_rng(0).standard_normal(shape)
    eigenvalues, loadings = _find_leading_eigenvectors(multiply_scatter, start, component_count)
    # The largest loading is made positive. Opposite directions often tie, so take the first one.
    is_largest = np.abs(loadings) >= 0.999 * np.abs(loadings).max(axis=1, keepdims=True)
    largest = np.take_along_axis(loadings, is_largest.argmax(axis=1)[:, None], axis=1)
    degrees_of_freedom = len(features) - 1
    return Decomposition(
        moments.mean,
        loadings * np.sign(largest),
        eigenvalues / degrees_of_freedom,
        float(moments.squares @ scale**2) / degrees_of_freedom,
    )


def project_features(features: Features, mean: Floats, scale: Floats, loadings: Floats) -> Floats:
    """Return the (sample, component) scores of `features`."""
    arguments = delayed((mean, scale, loadings), traverse=False)
    blocks = features.to_blocks(_split_rows(features))
    parts = [delayed(_project_block)(block, arguments) for block in blocks]
    scores = np.concatenate(compute(*parts, description="Projecting curves"))
    features.check_finite(scores)
    return scores


def _estimate_loadings(values: Floats, mean: Floats, scale: Floats, count: int) -> Floats:
    """Return the (feature, component) loadings from the Gram matrix, without normalising them."""
    gram = sum(tile @ tile.T for _, tile in _iterate_tiles(values, mean, scale))
    scores = np.linalg.eigh(gram)[1][:, ::-1][:, :count]
    return np.vstack([tile.T @ scores for _, tile in _iterate_tiles(values, mean, scale)])


def _find_leading_eigenvectors(
    multiply: Callable[[Floats], Floats], start: Floats, count: int
) -> tuple[Floats, Floats]:
    """Return the largest eigenvalues of a semidefinite matrix, and eigenvectors as rows."""
    block = np.linalg.qr(start)[0].T
    basis = products = np.empty((0, len(start)))
    for _ in range(MAX_PASSES):
        block_products = multiply(block)
        basis, products = np.vstack([basis, block]), np.vstack([products, block_products])
        values, coefficients = np.linalg.eigh(basis @ products.T)
        values, coefficients = values[::-1][:count], coefficients.T[::-1][:count]
        vectors = coefficients @ basis
        residuals = np.linalg.norm(coefficients @ products - values[:, None] * vectors, axis=1)
        noise = _NOISE_FRACTION * max(values[0], 0)
        block = _orthonormalize(block_products, basis, noise)
        if len(block) == 0 or (residuals <= TOLERANCE * np.abs(values) + noise).all():
            break
    else:
        _logger.warning(
            "Some principal components have nearly equal variances, and are resolved only to a "
            "relative residual of %.1g.",
            (residuals / np.maximum(values, noise)).max(),
        )
    return values[values > noise], vectors[values > noise]


def _orthonormalize(vectors: Floats, basis: Floats, min_norm: float) -> Floats:
    """Return orthonormal rows that span the part of `vectors` outside `basis`."""
    # The second round removes the rounding error that normalising a small remainder amplifies.
    for threshold in (min_norm, 0.5):
        remainder = vectors - (vectors @ basis.T) @ basis
        directions, norms, _ = np.linalg.svd(remainder.T, full_matrices=False)
        vectors = directions.T[norms > threshold]
    return vectors


def _split_rows(features: Features) -> list[slice]:
    row_bytes = features.values.nbytes // len(features)
    return make_slices(len(features), max(BLOCK_BYTES // row_bytes, 16))


def _iterate_tiles(values: Floats, mean: Floats, scale: Floats) -> Iterator[tuple[slice, Floats]]:
    for columns in make_slices(values.shape[1], _TILE_COLUMN_COUNT):
        yield columns, rescale_values(values[:, columns], mean[columns], scale[columns])


def _project_block(values: Floats, arguments: tuple[Floats, Floats, Floats]) -> Floats:
    mean, scale, vectors = arguments
    scores = np.zeros((len(values), len(vectors)))
    with np.errstate(invalid="ignore"):  # The caller checks the scores, and names the sample.
        for columns, tile in _iterate_tiles(values, mean, scale):
            scores += tile @ vectors[:, columns].T
    return scores


def _multiply_block_scatter(values: Floats, arguments: tuple[Floats, Floats, Floats]) -> Floats:
    scores = _project_block(values, arguments)
    return np.hstack([scores.T @ tile for _, tile in _iterate_tiles(values, *arguments[:2])])
