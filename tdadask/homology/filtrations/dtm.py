"""The multiscale distance-to-measure (DTM) filtration, in 2 and 3 dimensions."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from tdadask.core.errors import InputError
from tdadask.core.typing import Floats
from tdadask.geometry.windows.base import Window
from tdadask.homology.barcodes import Barcodes, BarSelector, LocatedBar
from tdadask.homology.filtrations.base import Filtration

MAX_DTM_POINTS = 20_000_000  # The nodes of a grid have 32-bit indices.
MIN_DTM_EXTENT = 1e-130  # Squared distances within a smaller cloud could underflow.


@dataclass(frozen=True)
class DtmFiltration(Filtration):
    """The sublevel sets of the log mean squared distance to the k nearest points, k = 2, 4, ..."""

    name = "dtm"
    description = "the multiscale distance-to-measure (DTM) filtration"
    details = (
        "The logarithm of the mean squared distance to the k nearest points was evaluated on a "
        "grid for k = 2, 4, 8, ... up to a quarter of the n points, and each bar of its sublevel "
        "sets was scaled by sqrt(k) (1 + 0.2 / k + 2.5 ln(n) (k / n)^2)."
    )
    correction_details = (
        "Voids of the observed cloud that the grid did not resolve were shortened if a path along "
        "a ridge of the exact function showed a higher saddle."
    )
    default_null = "clustered"
    is_multiscale = True

    corrects_ridges: bool = False

    def enable_corrections(self) -> Filtration:
        return replace(self, corrects_ridges=True)

    def check_feasible(self, points: Floats, degree: int) -> None:
        point_count, dimension = points.shape
        if dimension not in (2, 3):
            raise InputError(
                f"dtm supports 2 or 3 dimensions, but there are {point_count:,} points in "
                f"{dimension:,}; use "
                + (
                    "filtration='alpha'"
                    if dimension == 1
                    else "the Rips filtration ('rips'), or transpose the array if its points are "
                    "columns"
                )
            )
        if point_count > MAX_DTM_POINTS:
            raise InputError(f"{point_count:,} points exceed the limit of {MAX_DTM_POINTS:,}")
        if point_count and 0 < (extent := np.ptp(points, axis=0).max()) < MIN_DTM_EXTENT:
            raise InputError(
                f"the points span {extent:.2g}, which is below the limit of {MIN_DTM_EXTENT:g} for "
                "dtm; convert them to a smaller unit"
            )

    def check_degree(self, dimension: int, degree: int) -> None:
        if degree == 0:
            raise InputError("dtm finds loops and cavities; for degree 0 use filtration='alpha'")
        super().check_degree(dimension, degree)

    def estimate_seconds(self, point_count: int, dimension: int, degree: int) -> float:
        return (point_count + 10) * 1.2e-6 if dimension == 2 else (point_count + 100) * 8e-6

    def compute_barcodes(
        self, clouds: Floats, degrees: Sequence[int], window: Window | None = None
    ) -> list[Barcodes]:
        from tdadask.homology.dtm.diagram import compute_corrected_barcodes
        from tdadask.homology.dtm.persistence import compute_barcodes

        compute = compute_corrected_barcodes if self.corrects_ridges else compute_barcodes
        return compute(clouds, degrees, window)

    def locate_bars(
        self, points: Floats, degree: int, select: BarSelector, window: Window | None = None
    ) -> list[LocatedBar]:
        from tdadask.homology.dtm.outlines import locate_bars

        return locate_bars(points, degree, select, window, corrects_ridges=self.corrects_ridges)
