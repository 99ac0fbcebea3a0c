"""Standardisation of the rows of a K x N matrix to a common scale.

Each method treats all N values of a row alike, the observation included. That symmetry is what
makes the max test exact.
"""

from collections.abc import Callable

import numpy as np

from tdadask.core.errors import InputError
from tdadask.core.typing import Floats

TIE_TOLERANCE = 1e-12  # Relative differences below this are rounding error.


def standardize_rows(rows: Floats, method: str) -> Floats:
    """Return scores that increase with the values. A constant row scores -inf throughout."""
    tolerance = (
        max(TIE_TOLERANCE, 2 * float(np.finfo(rows.dtype).eps)) if rows.dtype.kind == "f" else 0.0
    )
    rows = np.asarray(rows, np.float64)
    if np.isnan(rows).any():
        raise InputError("the matrix holds NaN; a statistic must be a number for every replicate")
    order = np.argsort(rows, axis=1)
    ascending = _merge_ties(np.take_along_axis(rows, order, axis=1), tolerance)
    varies = ascending[:, 0] < ascending[:, -1]
    scores = np.full(rows.shape, -np.inf)
    scores[varies] = STANDARDIZATION_METHODS[method](ascending[varies])
    np.put_along_axis(scores, order, scores.copy(), axis=1)
    return scores


def _merge_ties(ascending: Floats, tolerance: float) -> Floats:
    """Replace nearly equal values by the smallest of them, before scaling separates them."""
    lower, upper = ascending[:, :-1], ascending[:, 1:]
    with np.errstate(invalid="ignore", over="ignore"):
        tied = upper - lower < tolerance * np.abs(upper)
    upper[tied] = -np.inf
    return np.maximum.accumulate(ascending, axis=1)


def _score_finite_values(ascending: Floats, score: Callable[[Floats], Floats]) -> Floats:
    """Score each row's finite values, mapped onto [0, 1]. Infinite values are unchanged."""
    finite = np.isfinite(ascending)
    low = ascending.min(axis=1, where=finite, initial=np.inf, keepdims=True)
    high = ascending.max(axis=1, where=finite, initial=-np.inf, keepdims=True)
    with np.errstate(invalid="ignore", divide="ignore"):
        scores = score((ascending.clip(low, high) / 2 - low / 2) / (high / 2 - low / 2))
    return np.where(finite, np.where(low / 2 < high / 2, scores, 0.0), ascending)


def _compute_zscores(ascending: Floats) -> Floats:
    centred = ascending - ascending.mean(axis=1, keepdims=True)
    return centred / centred.std(axis=1, ddof=1, keepdims=True)


def _compute_tail_scores(ascending: Floats) -> Floats:
    """Return minus the log tail probability under an exponential fit to the top fifth."""
    n = ascending.shape[1]
    threshold = ascending[:, [-1 - min(max(5, n // 5), n - 1)]]
    below_top = ascending.max(axis=1, where=ascending < 1, initial=0, keepdims=True)
    excess = ascending - np.minimum(threshold, below_top)
    n_above = np.count_nonzero(excess > 0, axis=1, keepdims=True)
    mean_excess = excess.clip(min=0).sum(axis=1, keepdims=True) / n_above
    # A value that many replicates share is not rare. If it scored as the start of a short tail,
    # a row of nearly all zeros would set the maximum of every column.
    n_tied = np.count_nonzero(excess == 0, axis=1, keepdims=True)
    offset = np.where(excess > 0, np.log(n / n_above), np.log(n / np.maximum(n_above, n_tied)))
    return excess / mean_excess + offset


def _compute_rank_scores(ascending: Floats) -> Floats:
    """Return the fraction of the row below each value, with ties broken by the z-score."""
    n = ascending.shape[1]
    n_below = np.zeros(ascending.shape)
    n_below[:, 1:] = np.where(ascending[:, 1:] > ascending[:, :-1], np.arange(1, n), 0)
    tie_break = 0.5 + np.arctan(_score_finite_values(ascending, _compute_zscores)) / 4
    return (np.maximum.accumulate(n_below, axis=1) + tie_break) / n


STANDARDIZATION_METHODS: dict[str, Callable[[Floats], Floats]] = {
    "tail": lambda ascending: _score_finite_values(ascending, _compute_tail_scores),
    "zscore": lambda ascending: _score_finite_values(ascending, _compute_zscores),
    "rank": _compute_rank_scores,
    "none": lambda ascending: ascending,
}
