"""Isometric embeddings of wide feature blocks, which make cross-validation cheap.

Unless its columns are standardised, a block enters a fit only through the distances between its
samples. n samples have the same distances in n coordinates, so every split can use those.
"""

from collections.abc import Hashable, Mapping

import numpy as np

from tdadask.cohorts.feature_grid import FeatureGrid
from tdadask.cohorts.features import Features
from tdadask.core.schema import Dim
from tdadask.core.typing import Floats
from tdadask.regression.covariance.blocks import (
    MAX_SAMPLES,
    KernelOptions,
    fit_blocks,
    list_block_keys,
)
from tdadask.regression.covariance.kernels import to_squared_distances
from tdadask.regression.covariance.products import compute_gram_matrix


def embed_wide_inputs(
    inputs: Mapping[str, Features], options: KernelOptions
) -> dict[str, Features]:
    """Validate `inputs`, and return inputs with the same kernels on every subset of samples."""
    scalings = {block.key: block.scaling for block in fit_blocks(inputs, options)}
    embedded = dict(inputs)
    for name, features in inputs.items():
        keys, (sample_count, width) = list_block_keys({name: features}), features.values.shape
        is_wide = 2 * sample_count * len(keys) <= width and sample_count <= MAX_SAMPLES
        if not is_wide or options.standardizes(keys[0]):
            continue
        values = np.zeros((sample_count, len(keys), sample_count))
        for index, key in enumerate(keys):
            if key in scalings:  # Otherwise the block is constant.
                gram = compute_gram_matrix(key.select(inputs), scalings[key])
                values[:, index] = _factorize_gram(gram)
        sizes: dict[Hashable, int] = (
            {} if keys[0].functional is None else {Dim.FUNCTIONAL: len(keys)}
        )
        grid = FeatureGrid({**sizes, "feature": sample_count}, {}, {})
        embedded[name] = Features(values.reshape(sample_count, -1), features.names, grid)
    return embedded


def _factorize_gram(gram: Floats) -> Floats:
    """Return points with the inner products `gram`, which is overwritten."""
    values, vectors = np.linalg.eigh(gram)
    norms = gram.diagonal().copy()
    # Equal samples must stay exactly equal, or a constant training set would appear to vary.
    first_duplicates = to_squared_distances(gram, norms, norms).argmin(axis=1)
    return vectors[first_duplicates] * np.sqrt(values.clip(0))
