"""Feature blocks and their kernel terms.

A block is one input, or one functional of Minkowski curves. It has one term for all its features.
If one principal component holds nearly all of its variance, distances measure only that
component, so the block gets a further term for the features with that component removed.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from tdadask.cohorts.features import Features, make_slices
from tdadask.core.errors import InputError
from tdadask.core.typing import Floats
from tdadask.regression.covariance import products
from tdadask.regression.covariance.kernels import RADIAL_KERNELS, Kernel, to_squared_distances
from tdadask.regression.errors import ConstantDataError

MAX_SAMPLES = 20_000
DOMINANT_VARIANCE_FRACTION = 0.97
MAX_REMOVED_COMPONENTS = 2
_MIN_REMAINING_FRACTION = 1e-8  # A smaller fraction of the variance is rounding error.
_POWER_ITERATIONS = 16  # Each divides the error by at least 32, for a dominant component.


class KernelOptions(NamedTuple):
    """How an estimator computes kernels from features."""

    kernel: str = "gaussian"
    bandwidth: float | str = "median"
    scaling: str = "standard"  # Or "none", or "quadrature" for the L2 inner product.

    def standardizes(self, key: "BlockKey") -> bool:
        """Return whether each column of a block is divided by its SD in the training samples."""
        # Standardising a functional would inflate the slabs that few shapes reach.
        return self.scaling == "standard" and key.functional is None


class BlockKey(NamedTuple):
    """The columns of an input that make up a block."""

    input_name: str
    functional: str | None

    def select(self, inputs: Mapping[str, Features]) -> Features:
        """Return the block's features."""
        features = inputs[self.input_name]
        if self.functional is None:
            return features
        return replace(features, values=features.values[:, self.get_columns(features)])

    def get_columns(self, features: Features) -> slice:
        """Return the block's columns among the `features` of its input."""
        if self.functional is None:
            return slice(None)
        return features.split_functionals()[self.functional]


@dataclass(frozen=True)
class Term:
    """A kernel on a block's scaled features, with zero or more principal components removed."""

    kernel: Kernel
    scores: Floats  # (training sample, removed component)
    norms: Floats  # The squared norm of each training sample, without those components.
    multiplier: float = 1.0  # Of this kernel in the sum of all terms.

    def to_kernel_input(self, inner_products: Floats, norms: Floats) -> tuple[Floats, Floats]:
        """Convert the rows' products with the training samples, in place, and their `norms`."""
        if self.scores.size:
            scores = inner_products @ self.scores / (self.scores**2).sum(axis=0)
            inner_products -= scores @ self.scores.T
            norms = norms - (scores**2).sum(axis=1)
        if self.kernel.name not in RADIAL_KERNELS:
            return inner_products, norms.copy()
        return to_squared_distances(inner_products, norms, self.norms), np.zeros_like(norms)

    def compute_gradient_weights(self, gram: Floats | None, dual: Floats) -> Floats:
        """Return the weights of the training samples in the mean gradient of `kernel @ dual`."""
        if gram is None:  # A linear kernel.
            return self.multiplier * dual
        distances, _ = self.to_kernel_input(gram.copy(), gram.diagonal())
        weights = np.empty_like(dual)
        for rows in make_slices(len(dual), 256):
            slopes = self.kernel.compute_slope(distances[rows])
            weights[rows] = 2 / len(dual) * (slopes @ dual - slopes.sum(axis=1) * dual[rows])
        weights -= self.scores @ (weights @ self.scores / (self.scores**2).sum(axis=0))
        return self.multiplier * weights


@dataclass(frozen=True)
class Block:
    """The scaling of a block, fitted to the training samples, and its terms."""

    key: BlockKey
    scaling: products.Scaling
    deviations: Floats  # The standard deviation of each feature.
    terms: tuple[Term, ...] = ()


def list_block_keys(inputs: Mapping[str, Features]) -> list[BlockKey]:
    """Return a key for each input, or for each functional of an input that has them."""
    return [
        BlockKey(name, functional)
        for name, features in inputs.items()
        for functional in features.split_functionals() or (None,)
    ]


def fit_blocks(inputs: Mapping[str, Features], options: KernelOptions) -> list[Block]:
    """Fit the scaling of each block that varies. The blocks have no terms yet."""
    blocks = []
    for key in list_block_keys(inputs):
        features = key.select(inputs)
        moments = products.compute_moments(features)
        scale = moments.get_inverse_norms() * np.sqrt(len(features) - 1)
        if not scale.any():
            continue
        if options.scaling == "quadrature":
            columns = key.get_columns(inputs[key.input_name])
            scale = np.sqrt(features.grid.get_quadrature_weights()[columns])
        elif not options.standardizes(key):
            scale = np.ones_like(scale)
        deviations = np.sqrt(moments.squares / (len(features) - 1))
        blocks.append(Block(key, products.Scaling(moments.mean, scale), deviations))
    if inputs and not blocks:
        raise ConstantDataError("all samples have the same features; pass features that vary")
    return blocks


def iterate_terms(
    block: Block, inputs: Mapping[str, Features], options: KernelOptions
) -> Iterator[tuple[Term, Floats]]:
    """Yield each term, before its bandwidth is set, and its training distances or products."""
    gram = products.compute_gram_matrix(block.key.select(inputs), block.scaling)
    norms = gram.diagonal().copy()
    # A numeric bandwidth is in the units of all features, and defines one exact kernel.
    is_adaptive = options.kernel in RADIAL_KERNELS and isinstance(options.bandwidth, str)
    scores = _find_dominant_components(gram) if is_adaptive else np.zeros((len(gram), 0))
    for count in range(scores.shape[1] + 1):
        removed = scores[:, :count]
        term = Term(Kernel(options.kernel), removed, norms - (removed**2).sum(axis=1))
        yield term, term.to_kernel_input(gram.copy() if count < scores.shape[1] else gram, norms)[0]


def validate_sample_count(sample_count: int) -> None:
    """Raise InputError if the kernel matrix would be too large."""
    if sample_count > MAX_SAMPLES:
        raise InputError(
            f"{sample_count:,} training samples need a kernel matrix of "
            f"{8e-9 * sample_count**2:.1f} GB; fit on at most {MAX_SAMPLES:,}"
        )


def _find_dominant_components(gram: Floats) -> Floats:
    """Return the scores of the leading components that each dominate the remaining variance."""
    scores, total = np.zeros((len(gram), 0)), np.trace(gram)
    if np.linalg.norm(gram) < DOMINANT_VARIANCE_FRACTION * total:  # It bounds every eigenvalue.
        return scores
    while scores.shape[1] < MAX_REMOVED_COMPONENTS:
        variances = gram.diagonal() - (scores**2).sum(axis=1)
        vector = 1.0 * (np.arange(len(gram)) == variances.argmax())
        for _ in range(_POWER_ITERATIONS):
            vector = gram @ vector - scores @ (vector @ scores)
            eigenvalue = np.linalg.norm(vector)
            vector /= eigenvalue
        remaining = variances.sum() - eigenvalue
        is_dominant = eigenvalue >= DOMINANT_VARIANCE_FRACTION * variances.sum()
        if not (is_dominant and remaining > _MIN_REMAINING_FRACTION * total):
            break
        scores = np.column_stack([scores, vector * np.sqrt(eigenvalue)])
    return scores
