"""The overhead of a block on a cluster, and the harness of the two scale benchmarks.

Each measurement runs in a fresh process, which holds the client and the scheduler, beside worker
processes of one thread each. TDADASK_SCALE=0.02 shrinks the scale benchmarks for a quick trial.
"""

import multiprocessing
import os
import time
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from tempfile import TemporaryDirectory
from typing import NamedTuple

import dask

from benchmarks.harness import Row, format_duration, read_peak_gigabytes
from tdadask.execution.clusters.local import start_local_client
from tdadask.execution.compute import compute
from tdadask.execution.partition import DEFAULT_BLOCK_SECONDS, MAX_BLOCKS

SCALE = float(os.environ.get("TDADASK_SCALE", 1))
MAX_GIGABYTES = 1.5
WARMUP_SIZE = 2


class Usage(NamedTuple):
    seconds: float
    client_cpu: float
    worker_cpu: float
    client_gigabytes: float
    worker_gigabytes: float


def measure_usage(job, size, worker_count):
    """Return the usage of `job(size, store)`, once every process has run a small one."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as executor:
        return executor.submit(_measure_on_cluster, job, size, worker_count).result()


def _measure_on_cluster(job, size, worker_count):
    with TemporaryDirectory() as directory, start_local_client(worker_count) as client:
        for number, worker in enumerate(client.nthreads()):
            client.run(_warm_up_worker, job, f"{directory}/warm{number}.zarr", workers=[worker])
        job(WARMUP_SIZE, f"{directory}/warm.zarr")

        def read_clocks():
            worker_cpu = sum(client.run(time.process_time).values())
            return time.perf_counter(), time.process_time(), worker_cpu

        os.sync()  # Earlier writes must not compete for the cores.
        starts = read_clocks()
        job(size, f"{directory}/store.zarr")
        elapsed = [end - start for end, start in zip(read_clocks(), starts, strict=True)]
        return Usage(*elapsed, read_peak_gigabytes(), max(client.run(read_peak_gigabytes).values()))


def _warm_up_worker(job, store):
    with dask.config.set(scheduler="synchronous"):
        job(WARMUP_SIZE, store)


def generate_scale_rows(work, job, size):
    tenth, one_worker = (
        min(measure_usage(job, size // 10, worker_count) for _ in range(3))
        for worker_count in (2, 1)
    )
    full = measure_usage(job, size, 2)
    peak = max(full.client_gigabytes, full.worker_gigabytes)
    yield Row(
        f"{work}: memory",
        f"client {full.client_gigabytes:.2f} GB, worker {full.worker_gigabytes:.2f} GB",
        f"{peak:.2f} GB",
        "1.5 GB at most",
        peak <= MAX_GIGABYTES,
    )
    fraction = tenth.seconds / full.seconds
    detail = f"{format_duration(tenth.seconds)}; all of it {format_duration(full.seconds)}"
    yield Row(
        f"{work}: a tenth", detail, f"{fraction:.3f}", "0.08 to 0.125", 0.08 <= fraction <= 0.125
    )
    ratio = one_worker.seconds / tenth.seconds
    detail = (
        f"a tenth in {format_duration(tenth.seconds)}; one worker "
        f"{format_duration(one_worker.seconds)}. In the whole "
        f"job the workers use {format_duration(full.worker_cpu)} of CPU, and the client with the "
        f"scheduler {format_duration(full.client_cpu)}"
    )
    yield Row(f"{work}: two workers", detail, f"{ratio:.2f}x", "1.8x", ratio >= 1.8)


def compute_empty_blocks(count, _store):
    compute(*(dask.delayed(partial(abs, i))() for i in range(count)), description="")


def generate_rows():
    count = 3000
    overhead = measure_usage(compute_empty_blocks, count, 2).client_cpu / count
    hours = 1000 * overhead * MAX_BLOCKS / 3600
    detail = (
        f"{format_duration(overhead)} of client and scheduler for each block; at least "
        f"{DEFAULT_BLOCK_SECONDS / overhead:.0f} workers, and 1,000 from {hours:.1f} core-hours on"
    )
    worker_count = 24 * 3600 / MAX_BLOCKS / overhead
    work = "Workers that a job of 24 core-hours can keep busy (an estimate)"
    yield Row(work, detail, f"{worker_count:,.0f}", "1,000", worker_count >= 1000)
