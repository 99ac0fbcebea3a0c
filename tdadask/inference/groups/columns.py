"""The Dask tasks of the permutation linear model. Each takes all samples of a chunk of columns."""

from dataclasses import dataclass
from functools import reduce
from operator import add
from typing import NamedTuple

import numpy as np

from tdadask.cohorts.features import make_slices
from tdadask.core.random import create_stream
from tdadask.core.typing import Floats, Ints
from tdadask.inference.groups.design import Design
from tdadask.inference.groups.scores import TILE_WIDTH, compute_scores, update_max_scores

MAX_GRAM_ROWS = 1024  # With more blocks, the components come from a random projection.
_SKETCH_WIDTH = 256
_CACHE_BLOCK_VALUES = 2**18  # The columns that are processed together fit in the processor's cache.
_CACHE_BLOCK_WIDTHS = (128, 1024)


@dataclass(frozen=True)
class ColumnFit:
    """The fit to the observed labels. Adding two fits concatenates their columns."""

    # (field, column): the score, F, partial R^2, residual SD and grand mean.
    fields: Floats
    level_offsets: Floats  # (level, column): the adjusted means less the grand mean.
    squared_distances: Floats  # (block,), from the fit of the covariates.
    inner_products: Floats  # (block, block), or a (block, _SKETCH_WIDTH) random projection.

    def __add__(self, other: "ColumnFit") -> "ColumnFit":
        return ColumnFit(
            np.hstack([self.fields, other.fields]),
            np.hstack([self.level_offsets, other.level_offsets]),
            self.squared_distances + other.squared_distances,
            self.inner_products + other.inner_products,
        )


@dataclass(frozen=True)
class ChunkResult:
    """The result of a task. Adding two results joins their chunks of columns."""

    maxima: Floats  # Each replicate's largest score.
    fit: ColumnFit | None

    def __add__(self, other: "ChunkResult") -> "ChunkResult":
        fit = self.fit and other.fit and self.fit + other.fit
        return ChunkResult(np.maximum(self.maxima, other.maxima), fit)


class Replicates(NamedTuple):
    """A batch of permutations of one design."""

    design: Design
    indices: Ints  # (replicate, block)
    contrasts: Floats  # The permuted basis of the effect, as float32 (effect * replicate, block).
    includes_observed: bool

    @classmethod
    def draw(cls, design: Design, batch: slice) -> "Replicates":
        """Draw the replicates with the indices in `batch`."""
        indices = design.permutations.draw_indices(batch.start, batch.stop)
        basis = design.model.basis[:, : design.model.effect_rank].T.astype(np.float32)
        contrasts = basis.take(indices, axis=1).reshape(-1, indices.shape[1])
        return cls(design, indices, contrasts, batch.start == 0)


def split_columns(shape: tuple[int, ...], size: int, widths: tuple[int, int]) -> list[slice]:
    """Split a matrix into whole tiles of columns, with about `size` values and a width in range."""
    width = int(np.clip(size // shape[0], *widths))
    return make_slices(shape[1], width // TILE_WIDTH * TILE_WIDTH)


def analyse_chunk(values: Floats, replicates: Replicates, chunk_index: int) -> ChunkResult:
    """Return each replicate's largest score in a chunk of columns, and the observed fit."""
    maxima, fits = np.zeros(len(replicates.indices)), []
    cache_blocks = split_columns(values.shape, _CACHE_BLOCK_VALUES, _CACHE_BLOCK_WIDTHS)
    with np.errstate(all="ignore"):  # The caller checks for NaN, and can name the sample.
        for columns in cache_blocks:
            residuals = Residuals(values[replicates.design.sample_rows, columns], replicates.design)
            residuals.update_maxima(maxima, replicates)
            if replicates.includes_observed:
                fits.append(residuals.fit_observed((chunk_index, columns.start)))
    return ChunkResult(maxima, reduce(add, fits) if fits else None)


class Residuals:
    """The residuals of the covariates-only model, with each column scaled to length 1."""

    def __init__(self, values: Floats, design: Design) -> None:
        self.design, self.column_count = design, values.shape[1]
        if padding := -self.column_count % TILE_WIDTH:
            values = np.pad(values, ((0, 0), (0, padding)))
        # Measuring from the first sample keeps a constant column exactly constant.
        shifted = np.subtract(values, values[0], dtype=np.float64, order="C")
        residuals = design.average_blocks(shifted)
        self.means = values[0] + np.full(len(residuals), 1 / len(residuals)) @ residuals
        noise = 4 * np.finfo(float).eps * np.abs(self.means) * np.sqrt(len(residuals))
        noise += 1e-12 * _compute_lengths(residuals)
        design.remove_covariates(residuals)
        lengths = _compute_lengths(residuals)
        self.lengths = np.where(lengths <= noise, 0 * lengths, lengths)
        self.level_offsets = design.level_weights @ residuals
        residuals *= np.divide(1, lengths, out=np.zeros_like(lengths), where=self.lengths > 0)
        self.squared_distances = np.vecdot(residuals, residuals)
        self.float32_values = residuals.astype(np.float32)
        self.tiles = residuals.reshape(len(residuals), -1, TILE_WIDTH).swapaxes(0, 1).copy()

    def fit_observed(self, sketch_key: tuple[int, int]) -> ColumnFit:
        """Fit each column to the observed labels. `sketch_key` seeds the random projection."""
        model, values = self.design.model, self.float32_values
        identity = np.arange(len(values), dtype=np.int32)[None]
        score, statistic, r_squared = compute_scores(self.tiles, identity, model)[:, 0]
        std = self.lengths * np.sqrt((1 - r_squared) / model.residual_df)
        fields = np.stack([score, statistic, r_squared, std, self.means])
        if len(values) <= MAX_GRAM_ROWS:
            products = values @ values.T
        else:
            shape = (values.shape[1], _SKETCH_WIDTH)
            products = values @ create_stream(0, *sketch_key).standard_normal(shape, np.float32)
        columns = slice(self.column_count)
        return ColumnFit(
            fields[:, columns], self.level_offsets[:, columns], self.squared_distances, products
        )

    def update_maxima(self, maxima: Floats, replicates: Replicates) -> None:
        """Raise each replicate's entry in `maxima` to its largest score in these columns.

        One single-precision matrix product bounds the explained fraction in each tile. Only the
        tiles that could hold a maximum are then fitted, in double precision.
        """
        model, (replicate_count, row_count) = self.design.model, replicates.indices.shape
        fractions = self.float32_values.T @ replicates.contrasts.T
        fractions *= fractions
        if (rank := model.effect_rank) > 1:
            fractions = fractions.reshape(-1, rank, replicate_count).sum(axis=1)
        bounds = fractions.reshape(-1, TILE_WIDTH, replicate_count).max(axis=1)
        # Twice the worst rounding error in the length of a unit vector's projection.
        margin = np.float32(np.sqrt(rank) * (row_count + rank + 8) * np.finfo(np.float32).eps)
        bounds = (np.sqrt(bounds) + margin) ** 2
        update_max_scores(maxima, self.tiles, replicates.indices, model, bounds)


def _compute_lengths(values: Floats) -> Floats:
    return np.sqrt(np.einsum("ij,ij->j", values, values))
