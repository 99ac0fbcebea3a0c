"""The result of the persistent homology transform."""

from collections.abc import Sequence
from numbers import Integral

import dask
import numpy as np
import xarray as xr

from tdadask.cohorts.diagrams import DiagramCohort
from tdadask.core.errors import InputError
from tdadask.core.formatting import format_count, format_names
from tdadask.core.schema import Dim, Var
from tdadask.core.typing import Floats
from tdadask.diagrams.distance_matrix import distance_matrix
from tdadask.homology.barcodes import Barcodes
from tdadask.homology.distances.metrics import DEFAULT_SLICE_COUNT
from tdadask.report.content import ReportContent, ReportOptions
from tdadask.report.result import Result
from tdadask.transforms.methods import describe_dataset
from tdadask.transforms.options import get_direction_vectors


class PHT(Result):
    """The diagrams of each shape in each direction and degree, as `pht` and `open_pht` return.

    Parameters
    ----------
    dataset
        The opened store, or the result of `to_dataset()`.
    bars
        Each sample's unpadded bars, if `dataset` lacks them.
    """

    def __init__(self, dataset: xr.Dataset, bars: list[Floats] | None = None) -> None:
        super().__init__(dataset)
        self.cohort = DiagramCohort.from_pht(dataset, bars)
        self._last_read: tuple[int, Floats] | None = None

    @property
    def names(self) -> list[str]:
        return [self.cohort.get_name(sample) for sample in range(len(self))]

    @property
    def directions(self) -> Floats:
        """The unit vectors, one in each row."""
        return get_direction_vectors(self._dataset)

    def diagram(self, sample: int | str, direction: int, degree: int) -> Floats:
        """Return one (m, 2) diagram of heights, sorted by birth. `sample` is an index or a name."""
        counts = self.cohort.counts
        if isinstance(sample, str):
            if sample not in self.cohort.positions:
                names = format_names(self.names, 5, quote=False)
                raise InputError(f"there is no sample {sample!r}; choose from {names}")
            sample = self.cohort.positions[sample]
        sample = _validate_index("sample", sample, counts.shape[0])
        degree = _validate_index("degree", degree, counts.shape[1])
        direction = _validate_index("direction", direction, counts.shape[2])
        diagrams = Barcodes(self._read_bars(sample), np.append(0, counts[sample].cumsum()))
        return diagrams.get_sorted_diagram(degree * counts.shape[2] + direction)

    def distances(
        self,
        *,
        metric: str = "wasserstein",
        order: float = 1,
        n_slices: int = DEFAULT_SLICE_COUNT,
        degree: int | Sequence[int] | None = None,
        cutoff: float | None = None,
    ) -> xr.DataArray:
        """Return (sample, other) distances, summed over degrees and averaged over directions.

        The options are those of `distance_matrix`. Shapes whose Betti numbers differ are
        infinitely far apart, unless `cutoff` gives a height at which to end their bars.
        """
        return distance_matrix(
            self, metric=metric, order=order, n_slices=n_slices, degree=degree, cutoff=cutoff
        )

    def to_dataset(self) -> xr.Dataset:
        """Return the store's layout: `bar_count`, and concatenated `bars` padded with NaN."""
        if Var.BARS in self._dataset:
            return self._dataset.copy()
        padded = np.full((len(self), max(map(len, self.cohort.bars)), 2), np.nan)
        for row, bars in zip(padded, self.cohort.bars, strict=True):
            row[: len(bars)] = bars
        return self._dataset.assign(bars=((Dim.SAMPLE, Dim.BAR, Dim.END), padded))

    def build_content(self, options: ReportOptions) -> ReportContent:
        from tdadask.transforms.pht.report import build_pht_content

        return build_pht_content(self._dataset, self.diagram)

    def describe_methods(self) -> str:
        return describe_dataset(self._dataset)

    def __len__(self) -> int:
        return len(self.cohort)

    def __repr__(self) -> str:
        sample_count, dimension, direction_count = self.cohort.counts.shape
        return (
            f"PHT of {format_count(sample_count, 'shape')} in {dimension}D: "
            f"{direction_count:,} directions, {self.cohort.counts.sum():,} bars"
        )

    def _read_bars(self, sample: int) -> Floats:
        """Return a sample's bars, cached so that a loop over directions reads them once."""
        last = self._last_read
        if last is None or last[0] != sample:
            bars = self.cohort.bars[sample][: self.cohort.counts[sample].sum()]
            last = self._last_read = sample, dask.compute(bars, scheduler=dask.local.get_sync)[0]
        return last[1]


def _validate_index(dimension: str, index: object, size: int) -> int:
    if isinstance(index, Integral) and -size <= int(index) < size:
        return int(index) % size
    raise InputError(f"there is no {dimension} {index!r}; give an integer from 0 to {size - 1}")
