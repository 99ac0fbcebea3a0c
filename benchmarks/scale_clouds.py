"""10,000 clouds of 50 points, with 1,000 replicates each, into a store on worker processes."""

import numpy as np

import tdadask as td
from benchmarks.cluster import SCALE, generate_scale_rows


def run_test(count, store):
    clouds = np.random.default_rng(0).random((count, 50, 2))
    td.acyclicity_test(clouds, filtration="alpha", n_resamples=999, rng=0, store=store)


def generate_rows():
    count = round(10_000 * SCALE)
    yield from generate_scale_rows(f"{count:,} clouds x 1,000 replicates", run_test, count)
