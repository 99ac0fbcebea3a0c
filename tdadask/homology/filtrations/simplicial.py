"""Cutoff and window handling for filtrations whose vertices are the cloud's points.

The regions that a window excludes are filled with a grid of points at the cloud's mean density.
They then give no long bar, and a void that contains or touches one remains a hole.
"""

from abc import abstractmethod
from collections.abc import Sequence

import numpy as np

from tdadask.core.typing import Floats, Ints
from tdadask.geometry.windows.base import Window
from tdadask.homology.barcodes import Barcodes, BarSelector, LocatedBar
from tdadask.homology.filtrations.base import Filtration

_MIN_POINTS_TO_FILL = 3  # Fewer points enclose nothing, so filler would only add bars.
_OUTLINE_LEVEL = 0.5  # As a fraction of the bar. At its birth, a cycle extends far beyond the hole.


class SimplicialFiltration(Filtration):
    """A filtration of a simplicial complex on the points of the cloud."""

    supports_cutoff = True

    @abstractmethod
    def _compute_barcodes(self, clouds: Floats, degrees: tuple[int, ...]) -> list[Barcodes]:
        """Return the diagrams of nonempty clouds. Bars that outlive the cutoff are infinite."""

    @abstractmethod
    def _locate_bars(
        self, points: Floats, degree: int, select: BarSelector, level: float
    ) -> list[LocatedBar]:
        """Locate the selected bars, with outlines at the fraction `level` of each bar."""

    def compute_barcodes(
        self, clouds: Floats, degrees: Sequence[int], window: Window | None = None
    ) -> list[Barcodes]:
        if clouds.shape[1] == 0:
            return [Barcodes.create_empty(len(clouds))] * len(degrees)
        return self._compute_barcodes(self.add_filler_points(clouds, window), tuple(degrees))

    def locate_bars(
        self, points: Floats, degree: int, select: BarSelector, window: Window | None = None
    ) -> list[LocatedBar]:
        return self._locate_capped_bars(points, degree, select, window, _OUTLINE_LEVEL)

    def find_birth_cycle(
        self, points: Floats, degree: int, select: BarSelector, window: Window | None = None
    ) -> Ints:
        bars = self._locate_capped_bars(points, degree, select, window, 0.0)
        if bars and (bars[0].boundary < len(points)).all():
            return bars[0].boundary
        return super().find_birth_cycle(points, degree, select)

    def add_filler_points(self, clouds: Floats, window: Window | None) -> Floats:
        if window is None or window.is_convex or clouds.shape[1] < _MIN_POINTS_TO_FILL:
            return clouds
        from tdadask.geometry.windows.filling import fill_excluded_regions

        filler = fill_excluded_regions(window, clouds.shape[1])
        return np.concatenate([clouds, np.broadcast_to(filler, (len(clouds), *filler.shape))], 1)

    def _locate_capped_bars(
        self, points: Floats, degree: int, select: BarSelector, window: Window | None, level: float
    ) -> list[LocatedBar]:
        if len(points) < 2:
            return []
        vertices = self.add_filler_points(points[None], window)[0]
        if len(vertices) < degree + 2:
            return []
        cutoff = self.cutoff or np.inf

        def select_capped(bars: Floats) -> Ints:
            born = np.flatnonzero(bars[:, 0] < cutoff)
            return born[select(np.minimum(bars[born], cutoff))] if len(born) else born

        bars = self._locate_bars(vertices, degree, select_capped if self.cutoff else select, level)
        return [bar._replace(death=min(bar.death, cutoff), vertices=vertices) for bar in bars]
