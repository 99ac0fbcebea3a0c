"""The permutation linear model behind the tests of curves and of point clouds."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from tempfile import TemporaryDirectory
from typing import NamedTuple

import dask.array as da
import numpy as np
from dask.delayed import Delayed, delayed
from threadpoolctl import ThreadpoolController

from tdadask.cohorts.features import Features, make_slices, sum_pairwise
from tdadask.core.typing import Floats
from tdadask.execution.compute import compute
from tdadask.execution.dask_compat import get_active_client
from tdadask.inference.groups.columns import ColumnFit, Replicates, analyse_chunk, split_columns
from tdadask.inference.groups.design import Design
from tdadask.inference.groups.global_test import combine_statistics, compute_global_statistics
from tdadask.inference.groups.profiles import compute_curvature_profiles
from tdadask.inference.groups.wild_bootstrap import widen_null_distribution
from tdadask.inference.max_test.adjustment import compute_single_step_pvalues

# The partition depends only on the size of the problem, so the rounding does too.
CHUNK_VALUES = 2**21
CHUNK_WIDTHS = (128, 8192)
MAX_TASK_CONTRASTS = 4096  # Replicates times the rank of the effect.
MAX_PASS_VALUES = 2**26  # The entries of the permuted contrasts that one pass keeps in memory.
MAX_LOADED_BYTES = 2**29

_BLAS = ThreadpoolController().select(user_api="blas")  # The search takes milliseconds.


class ModelTest(NamedTuple):
    """The result of testing one design. Arrays have a value for each column."""

    design: Design
    pvalue: float
    statistic_pvalues: dict[str, float]  # Of the statistics that `pvalue` combines.
    component_count: int
    statistic: Floats  # t if the effect has one degree of freedom, and otherwise F.
    score: Floats  # The square root of the chi-square score: for t, its absolute normal score.
    pvalue_fwer: Floats
    null_maximum: Floats  # Each replicate's largest score.
    r_squared: Floats  # Partial, given the covariates.
    residual_std: Floats
    grand_mean: Floats
    level_offsets: Floats  # (level, column)


def run_permutation_tests(
    features: Features, designs: Sequence[Design], *, equal_precision: bool = True
) -> list[ModelTest]:
    """Test each design on all columns of `features`.

    `equal_precision` is false if some samples are known to be noisier than others. The
    features must then be few enough to fit in memory.
    """
    chunks = split_columns(features.values.shape, CHUNK_VALUES, CHUNK_WIDTHS)
    with _BLAS.limit(limits=1), _arrange_by_column(features, chunks) as arranged:
        fits, maxima = _permute(arranged.to_blocks(chunks, axis=1), designs)
        features.check_finite(fits[0].squared_distances + fits[0].fields[3].sum())
        if not equal_precision:
            values = arranged.load().values
            maxima = [
                widen_null_distribution(row, values[design.sample_rows], design, np.maximum)
                for row, design in zip(maxima, designs, strict=True)
            ]
        profiles = compute_curvature_profiles(arranged)
        return [
            _summarize_test(*arguments, profiles, equal_precision=equal_precision)
            for arguments in zip(designs, fits, maxima, strict=True)
        ]


@contextmanager
def _arrange_by_column(features: Features, chunks: list[slice]) -> Iterator[Features]:
    """Yield the features in a form from which a chunk of columns is read cheaply.

    Stores are chunked by sample. A cluster transposes them out of core by itself, whereas Dask's
    local schedulers would hold all chunks in memory, so those get a temporary copy on disk.
    """
    features = features.load(MAX_LOADED_BYTES)
    if not features.lazy or get_active_client():
        yield features
        return
    import zarr

    chunk_shape = (max(features.values.chunks[0]), chunks[0].stop)
    values = features.values.rechunk(chunk_shape)
    with TemporaryDirectory(prefix="tdadask-") as directory:
        copy = zarr.create_array(
            directory, shape=values.shape, dtype=values.dtype, chunks=chunk_shape
        )
        task = da.store(values, copy, lock=False, compute=False)  # type: ignore[arg-type]
        compute(task, description="Reading curves")
        yield replace(features, values=da.from_zarr(copy, chunks=(len(features), chunk_shape[1])))


def _permute(
    chunks: list[Delayed], designs: Sequence[Design]
) -> tuple[list[ColumnFit], list[Floats]]:
    """Return each design's observed fit, and the largest score of each of its replicates."""
    replicate_count = designs[0].permutations.replicate_count
    replicate_size = sum(design.model.effect_rank * len(design.leverage) for design in designs)
    pass_size = max(1, MAX_PASS_VALUES // replicate_size)
    batch_size = min(pass_size, max(32, MAX_TASK_CONTRASTS // designs[0].model.effect_rank))
    batches = make_slices(replicate_count, batch_size)
    passes = make_slices(len(batches), pass_size // batch_size)
    fits: list[ColumnFit] = []
    maxima: list[list[Floats]] = []
    for number, batch_range in enumerate(passes, 1):
        tasks = [
            [_create_tasks(chunks, design, batch) for design in designs]
            for batch in batches[batch_range]
        ]
        progress = f" ({number} of {len(passes)})" if len(passes) > 1 else ""
        (results,) = compute(tasks, description=f"Permuting labels{progress}")
        fits = fits or [result.fit for result in results[0]]
        maxima += [[result.maxima for result in batch] for batch in results]
    return fits, [np.concatenate(design_maxima) for design_maxima in zip(*maxima, strict=True)]


def _create_tasks(chunks: list[Delayed], design: Design, batch: slice) -> Delayed:
    replicates = delayed(Replicates.draw)(delayed(design, traverse=False), batch)
    analyse = delayed(analyse_chunk)
    return sum_pairwise([analyse(chunk, replicates, index) for index, chunk in enumerate(chunks)])


def _summarize_test(
    design: Design,
    fit: ColumnFit,
    maxima: Floats,
    profiles: Floats | None,
    *,
    equal_precision: bool,
) -> ModelTest:
    score, statistic, r_squared, residual_std, grand_mean = fit.fields
    maxima[0] = score.max()
    if design.model.effect_rank == 1:
        statistic = np.copysign(np.sqrt(statistic), fit.level_offsets[1] - fit.level_offsets[0])
    # The mean of a larger block is more precise.
    equal_precision &= bool(np.ptp(design.permutations.block_sizes) == 0)
    statistics, component_count = compute_global_statistics(
        fit, profiles, design, equal_precision=equal_precision
    )
    statistics = {"maximum": maxima, **statistics}
    pvalue, pvalues = combine_statistics(np.stack(list(statistics.values())))
    return ModelTest(
        design=design,
        pvalue=pvalue,
        statistic_pvalues=dict(zip(statistics, pvalues.tolist(), strict=True)),
        component_count=component_count,
        statistic=statistic + 0.0,  # Turns -0 into 0.
        score=np.sqrt(score),
        pvalue_fwer=compute_single_step_pvalues(score, maxima),
        null_maximum=np.sqrt(maxima),
        r_squared=r_squared,
        residual_std=residual_std,
        grand_mean=grand_mean,
        level_offsets=fit.level_offsets,
    )
