"""The default hole test, against gudhi's DTM and cubical persistence on the same grids."""

import subprocess
import sys
import time

import gudhi
import numpy as np
from gudhi.point_cloud.dtm import DistanceToMeasure

import tdadask as td
from benchmarks.harness import (
    Row,
    create_speedup_row,
    format_duration,
    measure_best_times,
    read_peak_gigabytes,
    use_one_core,
)
from tdadask.homology.dtm.fields import compute_fields, list_neighbor_counts

# Points in a cloud, our resamples, and gudhi's replicates
RACES = [(500, 999, 30), (5000, 199, 3)]


def list_grid_ticks(points):
    grids = compute_fields(points[None], list_neighbor_counts(len(points))).list_grids(0)
    return {grid.neighbor_count: grid.ticks for grid in grids}


def compute_gudhi_statistic(points, ticks_by_scale):
    point_count, longest = len(points), 0.0
    for k, ticks in ticks_by_scale.items():
        side = ticks.shape[1]
        nodes = np.stack(np.meshgrid(*ticks, indexing="ij"), axis=-1).reshape(-1, 2)
        values = 2 * np.log(DistanceToMeasure(int(k)).fit(points).transform(nodes))
        complex_ = gudhi.CubicalComplex(top_dimensional_cells=values.reshape(side, side))
        complex_.compute_persistence(homology_coeff_field=2)
        lengths = np.diff(complex_.persistence_intervals_in_dimension(1))
        weight = np.sqrt(k) * (1 + 0.2 / k + 2.5 * np.log(point_count) * (k / point_count) ** 2)
        longest = max(longest, weight * lengths.max(initial=0))
    return longest


def measure_race(point_count, resample_count, rival_count):
    rng = np.random.default_rng(0)
    points = rng.random((point_count, 2))
    observed = td.acyclicity_test([points], n_resamples=1).to_dataframe()["observed"].item()
    ticks = list_grid_ticks(points)  # The rival is not charged for its grids.
    np.testing.assert_allclose(observed, compute_gudhi_statistic(points, ticks), rtol=1e-9)
    actual, rival = measure_best_times(
        lambda: td.acyclicity_test([points], n_resamples=resample_count),
        lambda: [
            compute_gudhi_statistic(rng.random(points.shape), ticks) for _ in range(rival_count)
        ],
    )
    work = f"Acyclicity test, 2D DTM, for each cloud of {point_count:,} points"
    return create_speedup_row(
        work,
        seconds=actual / (resample_count + 1),
        rival="gudhi",
        rival_seconds=rival / rival_count,
        target=10,
    )


def generate_rows():
    with use_one_core():
        for race in RACES:
            yield measure_race(*race)
    output = subprocess.check_output([sys.executable, "-m", "benchmarks.dtm"])
    tenth, whole, peak = map(float, output.split())
    detail = f"fit and 1 resample {format_duration(whole)}; {format_duration(tenth)} for a tenth"
    work = "DTM acyclicity test of a million points"
    yield Row(work, detail, f"{1000 * peak:.0f} MB", "under 1 GB", peak < 1)


def measure_large_cloud():
    """Print the seconds of a test at two sizes, and the peak memory."""
    seconds = []
    for point_count in (1000, 100_000, 1_000_000):  # The first loads the kernels.
        points = np.random.default_rng(0).random((point_count, 2))
        start = time.process_time()
        with use_one_core():
            td.acyclicity_test([points], n_resamples=1)
        seconds.append(time.process_time() - start)
    print(*seconds[1:], read_peak_gigabytes())


if __name__ == "__main__":
    measure_large_cloud()
