"""The protocol of a filtration, which turns point clouds into persistence diagrams."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar

import numpy as np
from numpy.typing import ArrayLike

from tdadask.core.errors import InputError
from tdadask.core.typing import Floats, Ints
from tdadask.geometry.points import validate_points
from tdadask.geometry.windows.base import Window
from tdadask.homology.barcodes import Barcodes, BarSelector, LocatedBar


@dataclass(frozen=True)
class Filtration(ABC):
    """A method that computes the diagrams of clouds, and locates the holes of their bars.

    A subclass implements the abstract methods, and gets one entry in `FILTRATIONS`. A `window`
    argument is in the coordinates of the points; a region that it excludes must give no bar.
    """

    name: ClassVar[str]
    description: ClassVar[str]  # Completes "persistent homology of ...".
    details: ClassVar[str] = ""  # Further sentences for the methods paragraph.
    correction_details: ClassVar[str] = ""  # Likewise, for `enable_corrections`.
    default_null: ClassVar[str] = "box"
    max_degree: ClassVar[int] = 2
    supports_cutoff: ClassVar[bool] = False
    supports_distances: ClassVar[bool] = False
    # Whether bars are log ratios at several scales, and so do not depend on the density.
    is_multiscale: ClassVar[bool] = False

    cutoff: float | None = None
    precomputed: bool = False

    @abstractmethod
    def check_feasible(self, points: Floats, degree: int) -> None:
        """Raise InputError if the diagrams of `points` up to `degree` cannot be computed."""

    @abstractmethod
    def estimate_seconds(self, point_count: int, dimension: int, degree: int) -> float:
        """Estimate the time to compute one diagram, from which blocks are sized."""

    @abstractmethod
    def compute_barcodes(
        self, clouds: Floats, degrees: Sequence[int], window: Window | None = None
    ) -> list[Barcodes]:
        """Return the diagrams of a batch of (r, n, d) clouds, for each of `degrees`."""

    @abstractmethod
    def locate_bars(
        self, points: Floats, degree: int, select: BarSelector, window: Window | None = None
    ) -> list[LocatedBar]:
        """Locate the finite bars that `select` returns, in that order, each hole once."""

    def find_birth_cycle(
        self, points: Floats, degree: int, select: BarSelector, window: Window | None = None
    ) -> Ints:
        """Return the cycle at the birth of the first selected bar, as indices into `points`.

        The result is empty if the cycle has other vertices.
        """
        return np.empty((0, degree + 1), int)

    def enable_corrections(self) -> "Filtration":
        """Return a slower variant, which shortens the bars that discretization has lengthened."""
        return self

    def validate_points(self, points: ArrayLike) -> Floats:
        """Return a cloud, or a matrix of distances, as a float64 array."""
        return validate_points(points, allow_infinite=self.precomputed)

    def check_degree(self, dimension: int, degree: int) -> None:
        """Raise InputError if points in `dimension` never have a bar in `degree`."""
        if degree >= dimension:
            raise InputError(
                f"{self.name} has no degree {degree} for points in {dimension}D; choose a degree "
                f"below {dimension}" + ", or pass a single cloud as [points]" * (dimension == 1)
            )

    def add_filler_points(self, clouds: Floats, window: Window | None) -> Floats:
        """Return the (r, n, d) points on which the complex of each cloud is built."""
        return clouds

    def to_finite(self, barcodes: Barcodes, degree: int) -> Barcodes:
        """Drop each cloud's essential bar of degree 0, and cap the other bars at the cutoff."""
        if degree == 0:
            infinite_indices = np.flatnonzero(np.isinf(barcodes.bars[:, 1]))
            starts = barcodes.offsets[:-1][np.diff(barcodes.offsets) > 0]
            keep_mask = np.ones(len(barcodes.bars), bool)
            keep_mask[infinite_indices[np.searchsorted(infinite_indices, starts)]] = False
            barcodes = barcodes.select(keep_mask)
        if self.cutoff is None:
            return barcodes
        capped = Barcodes(np.minimum(barcodes.bars, self.cutoff), barcodes.offsets)
        return capped.select(capped.bars[:, 0] < self.cutoff)
