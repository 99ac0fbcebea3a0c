"""The return types of every filtration: barcodes of a batch of clouds, and located bars."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from tdadask.core.typing import Bools, Floats, Ints

# A bar no longer than this fraction of the cloud's extent (its longest side) is rounding error.
ROUNDING_TOLERANCE = 2.0**-46

# Maps a nonempty (m, 2) array of finite bars to the indices of those to locate, strongest first.
BarSelector = Callable[[Floats], Ints]


def select_longest_bar(bars: Floats) -> Ints:
    """Return the index of the longest bar, as an array of length 1."""
    return np.argmax(bars[:, 1] - bars[:, 0], keepdims=True)


class Barcodes(NamedTuple):
    """The concatenated diagrams of several clouds in one degree. The bars are not sorted."""

    bars: Floats  # (m, 2) births and deaths
    offsets: Ints  # The diagram of cloud i is bars[offsets[i] : offsets[i + 1]].

    @classmethod
    def create_empty(cls, cloud_count: int) -> "Barcodes":
        """Return the diagrams of `cloud_count` clouds that have no bar."""
        return cls(np.empty((0, 2)), np.zeros(cloud_count + 1, int))

    @classmethod
    def join(cls, diagrams: Sequence[Floats]) -> "Barcodes":
        """Concatenate the (m, 2) diagrams of several clouds."""
        offsets = np.cumsum([0, *map(len, diagrams)])
        return cls(np.concatenate([np.empty((0, 2)), *diagrams]), offsets)

    def get_diagram(self, index: int) -> Floats:
        """Return a view of the diagram of the cloud at `index`."""
        return self.bars[self.offsets[index] : self.offsets[index + 1]]

    def get_sorted_diagram(self, index: int) -> Floats:
        """Return a copy of the diagram at `index`, sorted by birth and then by death."""
        bars = self.get_diagram(index)
        return bars[np.lexsort(bars.T[::-1])]

    def select(self, keep_mask: Bools) -> "Barcodes":
        """Return the barcodes with only the bars where `keep_mask` is true."""
        dropped_counts = np.searchsorted(np.flatnonzero(~keep_mask), self.offsets)
        return Barcodes(self.bars.compress(keep_mask, axis=0), self.offsets - dropped_counts)


class LocatedBar(NamedTuple):
    """One bar of a cloud's diagram, with the location and the outline of its hole."""

    birth: float
    death: float
    centre: Floats  # (d,), inside the hole
    boundary: Ints  # (k, degree + 1) indices into `vertices`: points, edges or triangles
    vertices: Floats | None = None  # (v, d), or None for the points of the cloud
