"""Wild bootstrap null distributions for groups with unequal sample variances.

Permutations mix noisy and precise samples, which shortens the tail of a statistic. A wild
bootstrap leaves each sample in its group and gives its residuals a random sign. Taking the larger
of the two null distributions keeps the test valid if either of their assumptions holds.
"""

import numpy as np

from tdadask.cohorts.features import make_slices
from tdadask.core.random import create_stream
from tdadask.core.typing import Floats
from tdadask.inference.groups.columns import Residuals
from tdadask.inference.groups.design import Design
from tdadask.inference.groups.scores import compute_scores

MAX_REPLICATES = 2000
_BATCH_VALUES = 2**17
_SIGN_STREAM = (3, 0)


def widen_null_distribution(
    statistics: Floats, values: Floats, design: Design, reduction: np.ufunc
) -> Floats:
    """Raise each permutation's statistic to the same quantile of the bootstrap, if that is larger.

    A statistic is the `reduction` of the scores of all columns of `values`, which has a row for
    each participating sample. `statistics[0]` is the observed value, and stays as it is.
    """
    if design.permutations.has_strata:  # A permutation within a pair is already a change of sign.
        return statistics
    count = len(statistics) - 1
    bootstrap = np.sort(_draw_statistics(values, design, reduction, min(count, MAX_REPLICATES)))
    ranks = statistics[1:].argsort(kind="stable").argsort()
    widened = np.maximum(statistics[1:], bootstrap[ranks * len(bootstrap) // count])
    return np.append(statistics[0], widened)


def _draw_statistics(values: Floats, design: Design, reduction: np.ufunc, count: int) -> Floats:
    permutations = design.permutations
    residuals = Residuals(values, design).float32_values
    identity = np.arange(len(residuals), dtype=np.int32)[None]
    rng, statistics = create_stream(permutations.seed, *_SIGN_STREAM), np.empty(count)
    for batch in make_slices(count, max(1, _BATCH_VALUES // residuals.size)):
        signs = rng.choice([-1.0, 1.0], (batch.stop - batch.start, len(residuals))).T
        flipped = (signs[:, :, None] * residuals[:, None, :]).reshape(len(residuals), -1)
        tiles = Residuals(flipped[permutations.sample_blocks], design).tiles
        scores = compute_scores(tiles, identity, design.model)[0]
        statistics[batch] = reduction.reduce(scores.reshape(-1, residuals.shape[1]), axis=1)
    return statistics
