"""What every long command shares: the `--cluster` option, progress, and stopping on a signal."""

import os
import signal
import sys
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import Annotated, Any

from cyclopts import Parameter

Cluster = Annotated[
    str | None,
    Parameter(
        help="Where to compute: `threads` (all cores), `local` (a process for each core), `slurm`, "
        "`kubernetes`, or a scheduler's address. By default the scheduler address in Dask's "
        "configuration if there is one, and otherwise threads, or processes for thousands of "
        "small shapes."
    ),
]


@contextmanager
def use_cluster(cluster: str | None) -> Iterator[None]:
    """Compute on `cluster` and show progress; on Ctrl-C or SIGTERM, stop the cluster and exit."""
    from tdadask.execution.progress import enable_progress

    # SLURM and Kubernetes send SIGTERM at the time limit.
    previous_handler = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        with enable_progress(), _select_scheduler(cluster):
            yield
    except KeyboardInterrupt as interrupt:
        notes = getattr(interrupt, "__notes__", [])  # A store adds how to resume.
        print("tdadask: stopped.", *notes, file=sys.stderr, flush=True)
        # A normal exit would wait for the kernels that threads are still running.
        os._exit(128 + signal.SIGINT)
    finally:
        signal.signal(signal.SIGTERM, previous_handler)


def use_threads() -> AbstractContextManager[Any]:
    """Compute on threads. Unless it is given this function, Dask imports `distributed`."""
    import dask.threaded

    return dask.config.set(scheduler=dask.threaded.get)


def _select_scheduler(cluster: str | None) -> AbstractContextManager[Any]:
    import dask.threaded

    cluster = cluster or dask.config.get("scheduler-address", None)
    if not cluster:
        return dask.config.set({"scheduler": dask.threaded.get, "tdadask.allow-processes": True})
    if cluster == "threads":
        return use_threads()
    from tdadask.execution.clusters.connect import connect_cluster

    return connect_cluster(cluster)
