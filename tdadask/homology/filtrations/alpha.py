"""The alpha filtration, in 1 to 3 dimensions. Its values are radii."""

from types import ModuleType

import numpy as np

from tdadask.core.errors import InputError
from tdadask.core.typing import Floats
from tdadask.homology.barcodes import Barcodes, BarSelector, LocatedBar
from tdadask.homology.filtrations.simplicial import SimplicialFiltration

MAX_ALPHA_POINTS = 20_000_000  # The cells of a triangulation have 32-bit indices.


class AlphaFiltration(SimplicialFiltration):
    """The union of growing balls, on the Delaunay triangulation."""

    name = "alpha"
    description = "the alpha filtration"

    def check_feasible(self, points: Floats, degree: int) -> None:
        point_count, dimension = points.shape
        if dimension > 3:
            raise InputError(
                f"{self.name} supports 1 to 3 dimensions, but there are {point_count:,} points in "
                f"{dimension:,}; use the Rips filtration ('rips'), or transpose the array if its "
                "points are columns"
            )
        if point_count > MAX_ALPHA_POINTS:
            raise InputError(f"{point_count:,} points exceed the limit of {MAX_ALPHA_POINTS:,}")

    def estimate_seconds(self, point_count: int, dimension: int, degree: int) -> float:
        return (point_count + 10) * (2e-6 if dimension == 3 else 1.5e-7)

    def _compute_barcodes(self, clouds: Floats, degrees: tuple[int, ...]) -> list[Barcodes]:
        cloud_count, _, dimension = clouds.shape
        nontrivial = tuple(degree for degree in degrees if degree < dimension)
        computed = _import_engine(dimension).compute_barcodes(clouds, nontrivial)
        by_degree = dict(zip(nontrivial, map(self._apply_cutoff, computed), strict=True))
        empty = Barcodes.create_empty(cloud_count)
        return [by_degree.get(degree, empty) for degree in degrees]

    def _locate_bars(
        self, points: Floats, degree: int, select: BarSelector, level: float
    ) -> list[LocatedBar]:
        return _import_engine(points.shape[1]).locate_bars(points, degree, select, level)

    def _apply_cutoff(self, barcodes: Barcodes) -> Barcodes:
        if self.cutoff is None:
            return barcodes
        bars = np.where(barcodes.bars > self.cutoff, np.inf, barcodes.bars)
        return Barcodes(bars, barcodes.offsets).select(bars[:, 0] <= self.cutoff)


class CechFiltration(AlphaFiltration):
    """The Čech filtration, which has the same diagrams as the alpha filtration."""

    name = "cech"
    description = "the Čech filtration"


def _import_engine(dimension: int) -> ModuleType:
    """Import only the kernels for `dimension`, to keep start-up short."""
    if dimension == 3:
        from tdadask.homology.alpha import spatial

        return spatial
    from tdadask.homology.alpha import planar

    return planar
