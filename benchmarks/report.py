"""The size of the report for a large cohort, and the time to write it."""

import tempfile
from pathlib import Path

import numpy as np

import tdadask as td
from benchmarks.harness import Row, format_duration, measure_best_time

CLOUD_COUNT = 10_000


def generate_rows():
    rng = np.random.default_rng(0)
    clouds = {f"sample {number}": rng.random((20, 2)) for number in range(CLOUD_COUNT)}
    result = td.acyclicity_test(clouds, n_resamples=19, rng=0)
    with tempfile.TemporaryDirectory() as directory:
        page = Path(directory, "report.html")
        seconds = measure_best_time(lambda: td.write_report(result, page), repeats=1)
        size = page.stat().st_size / 1e6
    detail = f"written in {format_duration(seconds)}"
    yield Row(f"Report on {CLOUD_COUNT:,} clouds", detail, f"{size:.1f} MB", "under 5 MB", size < 5)
