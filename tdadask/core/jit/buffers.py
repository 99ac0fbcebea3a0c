"""Working memory for kernels."""

from itertools import accumulate
from math import prod

import numpy as np
from numpy.typing import DTypeLike

from tdadask.core.jit.decorators import kernel

_CACHE_LINE_BYTES = 64


def allocate_buffers(*layouts: tuple[tuple[int, ...], DTypeLike]) -> list[np.ndarray]:
    """Return an uninitialised array for each (shape, dtype), all in one allocation.

    One large block gets huge pages or is reused by the allocator. Separate arrays would cost a
    page fault for every 4 kB, which can take longer than the kernel that fills them.
    """
    sizes = [prod(shape) * np.dtype(dtype).itemsize for shape, dtype in layouts]
    starts = [0, *accumulate(size + -size % _CACHE_LINE_BYTES for size in sizes)]
    block = np.empty(starts.pop(), np.uint8)
    return [
        np.ndarray(shape, dtype, block, start)
        for (shape, dtype), start in zip(layouts, starts, strict=True)
    ]


@kernel
def double_capacity(buffer: np.ndarray) -> np.ndarray:
    """Return a copy of a 1D array that is followed by as many uninitialised items."""
    larger = np.empty(2 * len(buffer), buffer.dtype)
    for i in range(len(buffer)):
        larger[i] = buffer[i]
    return larger
