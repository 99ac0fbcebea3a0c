"""Kernels that fit one linear model to many columns under many permutations.

A column holds the residuals of the covariates-only model, scaled to length 1. Pairing its rows
with permuted rows of the design is the Freedman-Lane scheme. The statistic is the Wald statistic
with the HC2 covariance and Satterthwaite's degrees of freedom: without covariates, that is Welch's
t for two groups and Welch's F for more. Its score is the chi-square value with the same tail
probability, so that columns with different degrees of freedom share one scale.

Columns come in tiles of shape (row, TILE_WIDTH), and the columns of a tile are fitted together.
"""

from typing import NamedTuple

import numpy as np

from tdadask.core.jit.decorators import inline, kernel, step, unsigned
from tdadask.core.jit.float_vectors import define_broadcast, define_load, multiply_add, store_lanes
from tdadask.core.typing import Floats, Ints

TILE_WIDTH = 16
_broadcast, _load_row = define_broadcast(TILE_WIDTH), define_load(TILE_WIDTH)

_ZERO_FRACTION = 1e-24  # A smaller fraction of a column's sum of squares is rounding error.
_MIN_UNEXPLAINED = 1e-12  # Perfect fits tie, whatever their rounding errors.
_RIDGE = 1e-13  # Keeps the covariance invertible when several groups are constant.
# In pooled variances. Without it, small groups that are constant by chance, as is common in
# integer curves, would dominate the permutations' maxima.
_MIN_GROUP_SQUARES = 0.25


class ScoreModel(NamedTuple):
    """The arrays of a design that the kernels read."""

    basis: Floats  # (row, term), orthonormal: the tested effect first, then the covariates.
    effect_rank: int
    residual_df: float
    # (row, entry): the row's HC2 weight in each entry of the covariance's lower triangle.
    # With no entries, the covariance is the classical one.
    covariance_weights: Floats
    unit_covariances: Floats  # (group, entry): each group's part if its variance is 1.
    row_groups: Ints  # The variance group of each row.
    group_df: Floats  # The residual degrees of freedom of each variance group.
    # No score exceeds cap_slope * -log(1 - explained fraction), which a matrix product gives.
    cap_slope: float


class _Workspace(NamedTuple):
    projections: Floats  # (term, lane)
    residual_squares: Floats  # (lane,)
    covariances: Floats  # (group, triangle entry, lane)
    matrix: Floats  # (effect, effect)
    direction: Floats  # (effect,): the inverse covariance times the effect.


@kernel
def compute_scores(tiles: Floats, indices: Ints, model: ScoreModel) -> Floats:
    """Return the score, F and partial R^2 of each column, as (3, replicate, column)."""
    workspace = _create_workspace(model)
    results = np.empty((3, len(indices), len(tiles) * TILE_WIDTH))
    for replicate in range(len(indices)):
        for tile in range(len(tiles)):
            _fit_tile(tiles[tile], indices[replicate], model, workspace)
            for lane in range(TILE_WIDTH):
                column = tile * TILE_WIDTH + lane
                statistic, r_squared = _compute_statistic(model, workspace, lane)
                results[0, replicate, column] = _compute_score(model, workspace, lane, 0.0)
                results[1, replicate, column], results[2, replicate, column] = statistic, r_squared
    return results


@kernel
def update_max_scores(
    maxima: Floats, tiles: Floats, indices: Ints, model: ScoreModel, bounds: Floats
) -> None:
    """Raise each replicate's entry in `maxima` to its largest score in `tiles`.

    `bounds` (tile, replicate) is at least the explained fraction of every column in the tile. A
    tile is fitted only if its cap exceeds the maximum, and the most promising one comes first.
    """
    workspace = _create_workspace(model)
    min_fractions = np.empty(len(indices))
    for replicate in range(len(indices)):
        min_fractions[replicate] = _invert_cap(model, maxima[replicate])
    first_tiles = np.zeros(len(indices), np.int64)
    for tile in range(len(tiles)):
        for replicate in range(len(indices)):
            if bounds[tile, replicate] > bounds[first_tiles[replicate], replicate]:
                first_tiles[replicate] = tile
    for sweep in range(2):
        for tile in range(len(tiles)):
            for replicate in range(len(indices)):
                is_due = (tile == first_tiles[replicate]) == (sweep == 0)
                if not is_due or bounds[tile, replicate] <= min_fractions[replicate]:
                    continue
                _fit_tile(tiles[tile], indices[replicate], model, workspace)
                for lane in range(TILE_WIDTH):
                    score = _compute_score(model, workspace, lane, maxima[replicate])
                    if score > maxima[replicate]:
                        maxima[replicate] = score
                        min_fractions[replicate] = _invert_cap(model, score)


@inline
def _invert_cap(model: ScoreModel, score: float) -> float:
    """Return an explained fraction at or below which no column can exceed `score`."""
    return -np.expm1(-score / model.cap_slope) * (1 - 1e-9)


@kernel
def _create_workspace(model: ScoreModel) -> _Workspace:
    return _Workspace(
        np.empty((model.basis.shape[1], TILE_WIDTH)),
        np.empty(TILE_WIDTH),
        np.empty((len(model.group_df), model.covariance_weights.shape[1], TILE_WIDTH)),
        np.empty((model.effect_rank, model.effect_rank)),
        np.empty(model.effect_rank),
    )


@step
def _fit_tile(tile: Floats, indices: Ints, model: ScoreModel, workspace: _Workspace) -> None:
    """Fit the columns of `tile`, whose row i is paired with row indices[i] of the design."""
    projections, residual_squares, covariances, _, _ = workspace
    zero, entry_count = _broadcast(0.0), covariances.shape[1]
    for term in range(len(projections)):
        projection = zero
        for row in range(len(tile)):
            weight = model.basis[indices[row], term]
            projection = multiply_add(weight, _load_row(tile, row), projection)
        store_lanes(projections, term, projection)
    for slot in range(len(covariances) * entry_count):
        store_lanes(covariances, slot, zero)
    total = zero
    for row in range(len(tile)):
        design_row, residual = unsigned(indices[row]), _load_row(tile, row)
        for term in range(len(projections)):
            weight = -model.basis[design_row, term]
            residual = multiply_add(weight, _load_row(projections, term), residual)
        total = multiply_add(residual, residual, total)
        square = multiply_add(residual, residual, zero)
        for entry in range(entry_count):
            slot = model.row_groups[design_row] * entry_count + entry
            weight = model.covariance_weights[design_row, entry]
            covariance = multiply_add(weight, square, _load_row(covariances, slot))
            store_lanes(covariances, slot, covariance)
    store_lanes(residual_squares, 0, total)


@step
def _compute_statistic(model: ScoreModel, workspace: _Workspace, lane: int) -> tuple[float, float]:
    """Return a fitted column's F and partial R^2."""
    rank, residual_squares = model.effect_rank, workspace.residual_squares[lane]
    explained = _sum_explained(model, workspace, lane)
    if explained <= _ZERO_FRACTION:
        return 0.0, 0.0
    if residual_squares <= _ZERO_FRACTION:
        return np.inf, 1.0
    classical = explained / residual_squares * model.residual_df
    wald, r_squared = classical, explained / (explained + residual_squares)
    imprecision = 0.0  # Welch's sum over the groups, which corrects F for their estimated weights.
    if workspace.covariances.shape[1]:
        wald = _compute_wald(model, workspace, lane, _RIDGE)
        for group in range(len(model.group_df)):
            imprecision += _weigh_covariance(workspace, group, lane) ** 2 / model.group_df[group]
    if wald * _RIDGE > 1e-4 * classical:  # Only the ridge keeps it finite.
        return np.inf, r_squared
    return wald / rank / (1 + 2 * (rank - 1) * imprecision / (rank * (rank + 2))), r_squared


@step
def _compute_score(model: ScoreModel, workspace: _Workspace, lane: int, min_score: float) -> float:
    """Return a fitted column's score, or 0 if it is certain not to exceed `min_score`."""
    rank, explained = model.effect_rank, _sum_explained(model, workspace, lane)
    unexplained = residual_squares = workspace.residual_squares[lane]
    for term in range(rank, len(workspace.projections)):
        unexplained += workspace.projections[term, lane] ** 2
    ratio = explained / max(unexplained, _MIN_UNEXPLAINED)
    if explained <= _ZERO_FRACTION or model.cap_slope * ratio <= min_score:
        return 0.0
    if residual_squares <= _ZERO_FRACTION:
        return model.cap_slope * np.log1p(ratio)
    wald, df = explained / residual_squares * model.residual_df, model.residual_df
    if workspace.covariances.shape[1]:
        wald = _compute_wald(model, workspace, lane, _MIN_GROUP_SQUARES)
        if wald * max(rank / 2, 1.0) <= min_score:
            return 0.0
        df = _estimate_df(model, workspace, lane, wald)
    # Bartlett's approximation to the chi-square value with the same tail probability.
    return min((df + rank / 2 - 1) * np.log1p(wald / df), model.cap_slope * np.log1p(ratio))


@inline
def _sum_explained(model: ScoreModel, workspace: _Workspace, lane: int) -> float:
    explained = 0.0
    for term in range(model.effect_rank):
        explained += workspace.projections[term, lane] ** 2
    return explained


@step
def _compute_wald(model: ScoreModel, workspace: _Workspace, lane: int, min_squares: float) -> float:
    """Return the Wald statistic, and leave the inverse covariance in `workspace.matrix`.

    Each group's sum of squares is first raised to at least `min_squares` pooled variances.
    """
    rank, covariances, matrix = model.effect_rank, workspace.covariances, workspace.matrix
    pooled_variance = workspace.residual_squares[lane] / model.residual_df
    for group in range(len(covariances)):
        trace, unit_trace = 0.0, 0.0
        for i in range(rank):
            diagonal_entry = i * (i + 3) // 2
            trace += covariances[group, diagonal_entry, lane]
            unit_trace += model.unit_covariances[group, diagonal_entry]
        min_trace = unit_trace * min_squares * pooled_variance
        if trace * model.group_df[group] < min_trace:
            shortfall = (min_trace / model.group_df[group] - trace) / unit_trace
            for entry in range(covariances.shape[1]):
                covariances[group, entry, lane] += shortfall * model.unit_covariances[group, entry]
    for i in range(rank):
        for j in range(i + 1):
            total = 0.0
            for group in range(len(covariances)):
                total += covariances[group, i * (i + 1) // 2 + j, lane]
            matrix[i, j] = matrix[j, i] = total
    _invert_positive_definite(matrix)
    wald = 0.0
    for i in range(rank):
        workspace.direction[i] = 0
        for j in range(rank):
            workspace.direction[i] += matrix[i, j] * workspace.projections[j, lane]
        wald += workspace.direction[i] * workspace.projections[i, lane]
    return wald


@step
def _estimate_df(model: ScoreModel, workspace: _Workspace, lane: int, wald: float) -> float:
    """Return Satterthwaite's degrees of freedom for the contrast in which the effect is largest."""
    for i in range(model.effect_rank):
        for j in range(i + 1):
            workspace.matrix[i, j] = workspace.direction[i] * workspace.direction[j]
    weight_sum, imprecision = 0.0, 0.0
    for group in range(len(model.group_df)):
        # Under the null, a large statistic means that a small group's variance came out too low.
        weight = _weigh_covariance(workspace, group, lane) * (1 + wald / model.group_df[group])
        weight_sum += weight
        imprecision += weight**2 / model.group_df[group]
    return max(weight_sum**2 / imprecision, 1.0)


@inline
def _weigh_covariance(workspace: _Workspace, group: int, lane: int) -> float:
    """Return the trace of the symmetric `workspace.matrix` times the group's covariance."""
    trace = 0.0
    for i in range(len(workspace.matrix)):
        for j in range(i + 1):
            entry = workspace.covariances[group, i * (i + 1) // 2 + j, lane]
            trace += (1 if i == j else 2) * workspace.matrix[i, j] * entry
    return trace


@inline
def _invert_positive_definite(matrix: Floats) -> None:
    """Invert `matrix` in place by Gauss-Jordan elimination, which needs no pivoting here."""
    size = len(matrix)
    for pivot in range(size):
        scale = 1 / matrix[pivot, pivot]
        matrix[pivot, pivot] = 1
        for j in range(size):
            matrix[pivot, j] *= scale
        for i in range(size):
            if i != pivot:
                factor, matrix[i, pivot] = matrix[i, pivot], 0
                for j in range(size):
                    matrix[i, j] -= factor * matrix[pivot, j]
