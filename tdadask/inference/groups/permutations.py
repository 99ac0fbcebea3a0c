"""Seeded permutations of labels, in which samples that share a unit and a label move together."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from tdadask.core.errors import InputError
from tdadask.core.random import create_stream
from tdadask.core.typing import Ints

MAX_RESAMPLES = 10_000_000
_STREAM_LENGTH = 128  # Replicates drawn from one random stream.
_MAX_TYING_UNITS = 100  # With more units, almost no permutation reproduces the observed labels.
_TIE_SAMPLE_SIZE = 1024
_BALANCE_STREAM = (4, 0)


@dataclass(frozen=True, eq=False)
class Permutations:
    """The observed labelling (replicate 0) and `n_resamples` random permutations of it.

    A block is the samples that share a unit and a label. Blocks exchange labels within their
    stratum. Each unit with several labels is a stratum, and the other units form stratum 0.
    """

    sample_blocks: Ints  # The block index of each sample.
    block_codes: Ints  # The label code of each block.
    block_strata: Ints
    n_resamples: int
    seed: int

    @classmethod
    def create(cls, codes: Ints, units: Ints, n_resamples: int, seed: int) -> "Permutations":
        """Create the permutations for samples with these label codes and unit indices."""
        by_unit = np.argsort(units, kind="stable")
        keys = units.astype(np.int64) * (int(codes.max()) + 1) + codes
        sample_blocks = np.empty(len(codes), np.int64)
        sample_blocks[by_unit] = pd.factorize(keys[by_unit])[0]
        first_samples = np.unique(sample_blocks, return_index=True)[1]
        block_units = units[first_samples]
        is_mixed = np.bincount(block_units)[block_units] > 1
        strata = np.where(is_mixed, block_units + 1, 0)
        return cls(sample_blocks, codes[first_samples], strata, n_resamples, seed)

    @property
    def replicate_count(self) -> int:
        return self.n_resamples + 1

    @property
    def block_count(self) -> int:
        return len(self.block_codes)

    @cached_property
    def block_sizes(self) -> Ints:
        return np.bincount(self.sample_blocks)

    @property
    def has_strata(self) -> bool:
        return bool(self.block_strata.any())

    def get_parameters(self) -> dict[str, int | bool]:
        """Return what a result records. `units` is whether any unit has several samples."""
        has_units = self.has_strata or self.block_count < len(self.sample_blocks)
        return {"n_resamples": self.n_resamples, "seed": self.seed, "units": has_units}

    def validate_replication(self) -> None:
        """Raise InputError if every group is one unit, which leaves no variation within groups."""
        if not self.has_strata and self.block_count == len(np.unique(self.block_codes)):
            raise InputError("each group is a single unit; give two or more units in some group")

    def estimate_min_pvalue(self, *, is_categorical: bool = True) -> float:
        """Estimate the smallest p-value that any data could give.

        Replicates tie with the observation if they reproduce its labels or, for categorical
        labels, its groups under other names.
        """
        min_pvalue = 1 / self.replicate_count
        is_pure = self.block_strata == 0
        if is_pure.sum() + len(np.unique(self.block_strata[~is_pure])) > _MAX_TYING_UNITS:
            return min_pvalue
        codes = self.block_codes[self.draw_indices(0, _TIE_SAMPLE_SIZE)]
        _, first_blocks, groups = np.unique(
            self.block_codes, return_index=True, return_inverse=True
        )
        expected = codes[:, first_blocks[groups]] if is_categorical else self.block_codes
        return max(min_pvalue, float((codes == expected).all(axis=1)[1:].sum() / len(codes)))

    def select_balanced_samples(self) -> Ints:
        """Return random samples whose blocks have the same distribution of sizes in all groups.

        A block is cut to the smallest size that any group has at its quantile. None is emptied.
        """
        sizes = pd.Series(self.block_sizes).groupby(self.block_codes)
        quantiles = ((sizes.rank(method="first") - 0.5) / sizes.transform("size")).to_numpy()
        max_sizes = self.block_sizes
        for _, group_sizes in sizes:
            indices = (quantiles * len(group_sizes)).astype(int)
            max_sizes = np.minimum(max_sizes, np.sort(group_sizes)[indices])
        keys = create_stream(self.seed, *_BALANCE_STREAM).random(len(self.sample_blocks))
        ranks = pd.Series(keys).groupby(self.sample_blocks).rank(method="first").to_numpy()
        return np.flatnonzero(ranks <= max_sizes[self.sample_blocks])

    def draw_codes(self, start: int = 0, stop: int | None = None) -> Ints:
        """Return the (replicate, sample) label codes of replicates `start` to `stop`."""
        return self.block_codes[self.draw_indices(start, stop)][:, self.sample_blocks]

    def draw_indices(self, start: int = 0, stop: int | None = None) -> Ints:
        """Return, as (replicate, block), the index of the block whose label each block receives.

        A replicate depends only on the seed and its own index, for any `start` and `stop`.
        """
        stop = self.replicate_count if stop is None else min(stop, self.replicate_count)
        streams = range(start // _STREAM_LENGTH, -(-stop // _STREAM_LENGTH))
        indices = np.concatenate([self._draw_stream(stream) for stream in streams])
        offset = streams.start * _STREAM_LENGTH
        return indices[start - offset : stop - offset]

    def _draw_stream(self, stream_index: int) -> Ints:
        rng = create_stream(self.seed, stream_index)
        pure, mixed = np.flatnonzero(self.block_strata == 0), np.flatnonzero(self.block_strata)
        indices = np.empty((_STREAM_LENGTH, self.block_count), np.int32)
        indices[:, pure] = rng.permuted(np.tile(pure, (_STREAM_LENGTH, 1)), axis=1)
        # Blocks are ordered by unit, so sorting by stratum plus a fraction shuffles each stratum.
        keys = self.block_strata[mixed] + rng.random((_STREAM_LENGTH, len(mixed))) / 2
        indices[:, mixed] = mixed[np.argsort(keys, axis=1)]
        if stream_index == 0:
            indices[0] = np.arange(self.block_count)
        return indices
