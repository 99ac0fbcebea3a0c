"""Shapes that one pass over a cohort has read, held in memory for the next pass."""

import math
import threading
from copy import copy
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from tdadask.geometry.shapes.mask import Mask
from tdadask.geometry.shapes.measures import ShapeOrImage
from tdadask.geometry.shapes.mesh import Mesh

MAX_CACHE_BYTES = 2**28
_OVERHEAD_BYTES = 1024  # The Python objects of one shape.


class _PackedMask(NamedTuple):
    """A mask with one bit for each cell."""

    mask: Mask  # Without its array.
    bits: NDArray[np.uint8]  # In memory order.
    shape: tuple[int, ...]
    order: Literal["C", "F"]

    @classmethod
    def from_mask(cls, mask: Mask) -> "_PackedMask":
        array, empty_mask = mask.array, copy(mask)
        del empty_mask.array
        order: Literal["C", "F"] = "F" if array.flags.fnc else "C"
        return cls(empty_mask, np.packbits(array.ravel(order)), array.shape, order)

    def unpack_mask(self) -> Mask:
        cells = np.unpackbits(self.bits, count=math.prod(self.shape)).view(bool)
        self.mask.array = cells.reshape(self.shape, order=self.order)
        return self.mask


class ShapeCache:
    """Prepared shapes by sample name, up to a total size. Each is returned once.

    The next pass may run on any worker of a cluster, so a copy in another process holds nothing.
    """

    def __init__(self, capacity: int) -> None:
        self._free_bytes = capacity
        self._shapes: dict[str, ShapeOrImage | _PackedMask] = {}
        self._lock = threading.Lock()

    def add_shape(self, name: str, shape: ShapeOrImage) -> None:
        """Hold `shape` if it fits in the remaining capacity."""
        if self._free_bytes <= 0:  # The size of a mesh may take time to find.
            return
        size = _OVERHEAD_BYTES + _count_bytes(shape)
        with self._lock:
            if size > self._free_bytes:
                return
            self._free_bytes -= size
        self._shapes[name] = _PackedMask.from_mask(shape) if isinstance(shape, Mask) else shape

    def pop_shape(self, name: str) -> ShapeOrImage | None:
        """Remove and return the shape of the sample `name`, or None if it is not held."""
        entry = self._shapes.pop(name, None)
        return entry.unpack_mask() if isinstance(entry, _PackedMask) else entry

    def __reduce__(self) -> tuple[Any, ...]:
        return ShapeCache, (0,)


def _count_bytes(shape: ShapeOrImage) -> int:
    if isinstance(shape, Mask):
        return shape.array.size // 8
    if isinstance(shape, Mesh):
        arrays = {id(array): array for array in (shape.vertices, shape.cells, *shape.incidence)}
        return sum(array.nbytes for array in arrays.values())
    return shape.array.nbytes + (0 if shape.mask is None else shape.mask.nbytes)
