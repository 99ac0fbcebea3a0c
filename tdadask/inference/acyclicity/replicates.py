"""The statistics and holes of one cloud and of its noise: the work of a simulation task."""

from collections.abc import Iterator, Sequence
from functools import partial
from itertools import product
from typing import NamedTuple

import numpy as np

from tdadask.core.errors import prefix_errors
from tdadask.core.random import create_stream
from tdadask.core.typing import Floats, Ints
from tdadask.homology.barcodes import LocatedBar
from tdadask.homology.filtrations.base import Filtration
from tdadask.homology.statistics import Statistic
from tdadask.inference.acyclicity.null_models.base import Cloud

# Replicates share a random stream and a kernel call in batches of about this many points.
# Changing either constant changes the values of a seed.
_BATCH_POINTS = 2**14
_MAX_BATCH_VALUES = 2**22


class RowHoles(NamedTuple):
    """The holes of one hypothesis, strongest first, in the coordinates of the input."""

    bars: Floats  # (m, 2)
    weights: Floats  # (m,), in the row's statistic
    centres: Floats  # (m, d)
    outlines: list[Floats]  # each (k, degree + 1, d)
    birth_cycle: Ints  # of the first hole, as point indices


class SimulationConfig(NamedTuple):
    """What is computed for each cloud. Its hypotheses are each statistic in each degree."""

    filtration: Filtration
    degrees: tuple[int, ...]
    statistics: tuple[Statistic, ...]
    seed: int

    @property
    def rows_per_cloud(self) -> int:
        """The number of hypotheses for each cloud."""
        return len(self.degrees) * len(self.statistics)

    def compute_values(self, cloud: Cloud, start: int, stop: int) -> Floats:
        """Return the replicates `start` to `stop` of a fitted cloud's rows of the matrix."""
        window, columns = cloud.local_window, []
        filtration = self._get_observed_filtration(cloud) if start == 0 else self.filtration
        with prefix_errors(f"cloud {cloud.name!r}"):
            for batch in iterate_replicates(cloud, start, stop, self.seed):
                barcodes = filtration.compute_barcodes(batch, self.degrees, window)
                finite = map(filtration.to_finite, barcodes, self.degrees)
                columns.append([s.compute_values(bars) for bars in finite for s in self.statistics])
                filtration = self.filtration
        return np.hstack(columns)

    def locate_holes(self, cloud: Cloud, min_weights: Sequence[float]) -> list[RowHoles]:
        """Locate, for each of the cloud's rows, the strongest hole and all above a weight."""
        rows = zip(product(self.degrees, self.statistics), min_weights, strict=True)
        return [self._locate_row_holes(cloud, *row, min_weight) for row, min_weight in rows]

    def _get_observed_filtration(self, cloud: Cloud) -> Filtration:
        if cloud.null.is_exchangeable:
            return self.filtration
        return self.filtration.enable_corrections()

    def _locate_row_holes(
        self, cloud: Cloud, degree: int, statistic: Statistic, min_weight: float
    ) -> RowHoles:
        filtration = self._get_observed_filtration(cloud)
        points, window = cloud.points, cloud.local_window
        min_weight = min_weight if statistic.is_maximum else np.inf
        select = partial(statistic.select_bars, min_weight=min_weight)
        # The cycle comes first, so that a large cloud's outlines do not add to its peak memory.
        cycle = filtration.find_birth_cycle(points, degree, statistic.select_bars, window)
        located = filtration.locate_bars(points, degree, select, window)
        bars = np.array([bar[:2] for bar in located]).reshape(-1, 2)
        centres = np.reshape([bar.centre for bar in located], (len(bars), len(cloud.lattice.step)))
        return RowHoles(
            bars,
            statistic.compute_weights(bars),
            cloud.lattice.restore(centres),
            [_get_outline(bar, cloud) for bar in located],
            cycle,
        )


def _get_outline(bar: LocatedBar, cloud: Cloud) -> Floats:
    vertices = cloud.points if bar.vertices is None else bar.vertices
    return cloud.lattice.restore(vertices[:, : len(cloud.lattice.step)][bar.boundary])


def iterate_replicates(cloud: Cloud, start: int, stop: int, seed: int) -> Iterator[Floats]:
    """Yield the replicates `start` to `stop` of a fitted cloud, in (count, n, d) batches.

    Replicate 0 is the observation, and replicate j is draw j - 1 from the null.
    """
    points = cloud.points
    if start == 0:
        yield points[None]
    if stop <= 1:
        return
    sample = cloud.create_sampler()
    batch_size = min(_BATCH_POINTS // max(len(points), 1), _MAX_BATCH_VALUES // max(points.size, 1))
    batch_size = max(batch_size, 1)
    first, last = max(start - 1, 0), stop - 1
    for batch in range(first // batch_size, -(-last // batch_size)):
        offset = batch * batch_size
        rng = create_stream(seed, cloud.index, batch)
        yield sample(rng, min(batch_size, last - offset))[max(first - offset, 0) :]
