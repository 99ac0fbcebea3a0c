"""`--cluster local`: worker processes on this machine."""

import importlib
import logging
import multiprocessing.forkserver
import os
import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager

import dask
from distributed import Client, LocalCluster

from tdadask.execution.clusters.settings import LOOPBACK_DASHBOARD

# On one machine, Dask's profiler and event-loop monitor take CPU time from the workers.
_LOW_OVERHEAD_CONFIG = {
    "distributed.worker.profile.enabled": False,
    "distributed.admin.tick.interval": "1s",
}
# Every job needs these, and they take seconds to import.
_PRELOADED_MODULES = ["distributed", "dask.array", "xarray", "numba", "zarr"]


@contextmanager
def start_local_client(workers: int) -> Iterator[Client]:
    """Start `workers` single-threaded worker processes on this machine, and yield a client."""
    config = dict(_LOW_OVERHEAD_CONFIG)
    if sys.platform == "linux":  # Windows cannot fork, and the libraries of macOS must not.
        _start_fork_server()
        config["distributed.worker.multiprocessing-method"] = "forkserver"
    with (
        dask.config.set(config),
        LocalCluster(
            n_workers=workers,
            threads_per_worker=1,
            host="127.0.0.1",
            dashboard_address=LOOPBACK_DASHBOARD,
            worker_dashboard_address=LOOPBACK_DASHBOARD,
            silence_logs=logging.CRITICAL,
        ) as cluster,
        Client(cluster) as client,
    ):
        client.run(_ignore_interrupts)
        yield client


def _start_fork_server() -> None:
    """Import the libraries once for all workers, while this process imports them too."""
    # BLAS and malloc read Dask's variables at start-up, which for a forked worker is the server's.
    variables = dask.config.get("distributed.nanny.pre-spawn-environ")
    environment = dict(os.environ)
    os.environ.update({name: str(value) for name, value in variables.items() if value is not None})
    os.environ["PYTHONSAFEPATH"] = "1"  # Modules in the working directory must not shadow these.
    try:
        multiprocessing.set_forkserver_preload(_PRELOADED_MODULES)
        multiprocessing.forkserver.ensure_running()
    finally:
        for name in os.environ.keys() - environment.keys():
            del os.environ[name]
        os.environ.update(environment)
    for module in _PRELOADED_MODULES:
        importlib.import_module(module)


def _ignore_interrupts() -> None:
    """Ignore SIGINT, which a terminal also sends to the workers: the client stops them."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
