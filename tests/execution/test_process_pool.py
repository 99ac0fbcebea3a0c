import os
import signal

import dask
import pytest

import tdadask as td
from tdadask.execution.compute import compute
from tdadask.execution.process_pool import choose_process_count, use_processes_if_faster

ALLOWED = {"scheduler": "threads", "num_workers": 2, "tdadask.allow-processes": True}


@pytest.mark.parametrize(
    ("gil_seconds", "total_seconds", "core_count", "expected"),
    [(100, 120, 16, 16), (100, 120, 128, 40), (100, 120, 1, 0), (3, 4, 16, 0), (10, 1000, 16, 0)],
)
def test_processes_are_chosen_for_long_jobs_that_hold_the_gil(
    gil_seconds, total_seconds, core_count, expected
):
    assert choose_process_count(gil_seconds, total_seconds, core_count) == expected


@pytest.mark.parametrize("setting", [{"tdadask.allow-processes": False}, {"scheduler": "sync"}])
def test_scheduler_is_kept_unless_it_is_threads_and_processes_are_allowed(setting):
    with dask.config.set(ALLOWED | setting), use_processes_if_faster(100, 100):
        assert compute(dask.delayed(os.getpid)(), description="") == (os.getpid(),)


def compute_in_pool(task):
    with dask.config.set(ALLOWED), use_processes_if_faster(100, 100):
        return compute(task, description="")[0]


@pytest.mark.slow
def test_pool_computes_in_another_process_and_keeps_error_messages():
    assert compute_in_pool(dask.delayed(os.getpid)()) != os.getpid()
    with pytest.raises(td.InputError, match=r"^vertices have shape [^\n]*\Z"):
        compute_in_pool(dask.delayed(td.Mesh)([1]))


@pytest.mark.slow
def test_killed_worker_raises_cluster_error():
    with pytest.raises(td.ClusterError, match="worker process was killed"):
        compute_in_pool(dask.delayed(signal.raise_signal)(signal.SIGTERM))
