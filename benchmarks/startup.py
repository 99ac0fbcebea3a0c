"""The latency of the command, against importing its libraries, and the waits for compilation."""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from benchmarks.first_jobs import JOBS
from benchmarks.harness import Row, create_slowdown_row, format_duration, measure_best_time

TDADASK = [sys.executable, "-m", "tdadask"]


def run_command(*command, **variables):
    return subprocess.run(command, env=os.environ | variables, capture_output=True, check=True)


def generate_rows():
    imports = measure_best_time(
        lambda: run_command(sys.executable, "-c", "import dask.array, numba, xarray, zarr")
    )
    jobs = {"`tdadask --help`": (["--help"], 0.5)}
    if "TDADASK_DATA" in os.environ:
        points = Path(os.environ["TDADASK_DATA"], "clouds", "pyramidal", "points.csv")
        jobs["`tdadask acyclicity` on 31 small real clouds"] = (["acyclicity", points], 3)
    for work, (arguments, max_ratio) in jobs.items():
        seconds = measure_best_time(lambda arguments=arguments: run_command(*TDADASK, *arguments))
        rival = "importing dask.array, numba, xarray and zarr"
        yield create_slowdown_row(
            work, seconds=seconds, rival=rival, rival_seconds=imports, max_ratio=max_ratio
        )

    with tempfile.TemporaryDirectory() as directory:
        start = time.perf_counter()
        empty_caches = {"NUMBA_CACHE_DIR": directory, "MPLCONFIGDIR": directory}
        run_command(*TDADASK, "demo", "--report", Path(directory, "demo.html"), **empty_caches)
        seconds = time.perf_counter() - start
    work = "The very first `tdadask demo`"
    yield Row(
        work,
        "with compilation and the report",
        format_duration(seconds),
        "under 15 s",
        seconds < 15,
    )
    for name in JOBS:
        with tempfile.TemporaryDirectory() as directory:
            job = run_command(
                sys.executable, "-m", "benchmarks.first_jobs", name, NUMBA_CACHE_DIR=directory
            )
        seconds = float(job.stdout)
        work, detail = f"Compiling for the first {name}", "with an empty cache"
        yield Row(work, detail, format_duration(seconds), "10 s at most", seconds <= 10)
