from itertools import combinations

import numpy as np

from tdadask.core.jit.buffers import allocate_buffers


def test_buffers_are_aligned_and_disjoint():
    layouts = [((3,), np.uint8), ((0, 2), np.uint32), ((5, 2), np.float64), ((0,), np.int64)]
    buffers = allocate_buffers(*layouts)
    assert [(buffer.shape, buffer.dtype) for buffer in buffers] == layouts
    assert all(buffer.flags.carray for buffer in buffers)
    assert not any(np.shares_memory(*pair) for pair in combinations(buffers, 2))
