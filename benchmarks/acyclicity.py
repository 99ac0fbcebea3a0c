"""The alpha acyclicity test, against a loop that calls gudhi for each noise cloud."""

from functools import partial

import gudhi
import numpy as np

import tdadask as td
from benchmarks.harness import create_speedup_row, measure_best_times, use_one_core

# Dimension, points in a cloud, clouds, resamples, and the target
WORKLOADS = [
    (2, 50, 40, 999, 25),
    (2, 500, 4, 999, 25),
    (2, 5000, 1, 999, 30),
    (3, 100, 4, 999, 4),
    (3, 500, 1, 999, 4),
    (3, 5000, 1, 99, 4),
]


def run_gudhi(rng, count, n, d):
    """Draw `count` clouds, and find the longest bar of each in every degree from 1."""
    for _ in range(count):
        cech = gudhi.DelaunayCechComplex(points=rng.random((n, d)), precision="fast")
        tree = cech.create_simplex_tree(output_squared_values=False)
        tree.compute_persistence(homology_coeff_field=2)
        for degree in range(1, d):
            np.diff(tree.persistence_intervals_in_dimension(degree)).max(initial=0)


def run_tdadask(clouds, n_resamples=999, **options):
    td.acyclicity_test(clouds, filtration="alpha", n_resamples=n_resamples, **options)


def generate_rows():
    rng = np.random.default_rng(0)
    with use_one_core():
        for d, n, count, n_resamples, target in WORKLOADS:
            clouds, rival_count = rng.random((count, n, d)), (100_000 if d == 2 else 20_000) // n
            seconds, rival_seconds = measure_best_times(
                partial(run_tdadask, clouds, n_resamples, degree=range(1, d)),
                partial(run_gudhi, rng, rival_count, n, d),
            )
            yield create_speedup_row(
                f"Acyclicity test, {d}D alpha, for each cloud of {n:,} points",
                seconds=seconds / (count * (n_resamples + 1)),
                rival="gudhi",
                rival_seconds=rival_seconds / rival_count,
                target=target,
            )
