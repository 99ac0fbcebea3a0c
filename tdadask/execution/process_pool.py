"""A pool of processes in place of threads, for jobs that spend their time holding the GIL.

Unlike a local cluster, the pool opens no socket, so a command can start it without being asked.
"""

import multiprocessing
import os
import signal
import threading
from collections.abc import Iterator
from concurrent.futures.process import BrokenProcessPool, ProcessPoolExecutor
from contextlib import AbstractContextManager, contextmanager, nullcontext
from functools import partial

import dask
import dask.multiprocessing
import dask.threaded

from tdadask.core.errors import ClusterError
from tdadask.execution.dask_compat import count_active_cores, get_active_scheduler

_STARTUP_SECONDS = 3.0  # The imports of one process.


def choose_process_count(gil_seconds: float, total_seconds: float, core_count: int) -> int:
    """Return the number of processes for a job, or 0 if threads would finish it sooner.

    `gil_seconds` is the part of its estimated CPU time `total_seconds` that holds the GIL.
    """
    count = max(1, min(core_count, int(total_seconds / _STARTUP_SECONDS)))
    thread_seconds = max(gil_seconds, total_seconds / core_count)
    return count if _STARTUP_SECONDS + total_seconds / count < thread_seconds else 0


def use_processes_if_faster(
    gil_seconds: float, total_seconds: float
) -> AbstractContextManager[None]:
    """Replace Dask's threads by a pool, if the setting `tdadask.allow-processes` is true."""
    is_allowed = dask.config.get("tdadask.allow-processes", False)
    if not is_allowed or get_active_scheduler() is not dask.threaded.get:
        return nullcontext()
    count = choose_process_count(gil_seconds, total_seconds, count_active_cores())
    return _use_process_pool(count) if count else nullcontext()


@contextmanager
def _use_process_pool(count: int) -> Iterator[None]:
    with ProcessPoolExecutor(count, multiprocessing.get_context("spawn"), _start_worker) as pool:
        scheduler = partial(dask.multiprocessing.get, pool=pool, chunksize=1, optimize_graph=False)
        try:
            with dask.config.set(scheduler=scheduler, num_workers=count):
                yield
        except BrokenProcessPool as error:
            raise ClusterError(
                "a worker process was killed, perhaps for lack of memory; run again with "
                "--cluster threads"
            ) from error


def _start_worker() -> None:
    """Leave SIGINT to the parent process, and exit if that is killed."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=_exit_with_parent, daemon=True).start()


def _exit_with_parent() -> None:
    parent = multiprocessing.parent_process()
    assert parent is not None
    parent.join()
    os._exit(1)
