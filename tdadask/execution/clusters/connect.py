"""Starting or joining the cluster that `--cluster` names."""

import importlib
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager

import dask
from dask.system import CPU_COUNT
from distributed import Client

from tdadask.core.errors import ClusterError, InputError
from tdadask.execution.clusters.local import start_local_client
from tdadask.execution.progress import show_status

MANAGERS = ("slurm", "kubernetes")


@contextmanager
def connect_cluster(cluster: str) -> Iterator[Client]:
    """Make `cluster` the active scheduler, and afterwards stop whatever was started for it."""
    # A client that loses its scheduler closes itself. The job must not then continue locally.
    with dask.config.set(scheduler="dask.distributed"), ExitStack() as stack:
        with show_status("Connecting to the cluster"):
            client = stack.enter_context(_open_client(cluster))
        yield client


def _open_client(cluster: str) -> AbstractContextManager[Client]:
    if cluster == "local":
        return start_local_client(CPU_COUNT)
    if cluster in MANAGERS:
        try:
            manager = importlib.import_module(f"tdadask.execution.clusters.{cluster}")
        except ModuleNotFoundError as error:
            raise ClusterError(
                f"{error.name} is not installed; install tdadask with its {cluster} extra"
            ) from error
        return manager.start_cluster()
    if ":" not in cluster:
        raise InputError(
            f"unknown cluster {cluster!r}; choose from threads, local, {', '.join(MANAGERS)}, or "
            "give a scheduler's address such as tcp://host:8786"
        )
    try:
        return Client(cluster)
    except (OSError, ValueError) as error:
        raise ClusterError(
            f"no scheduler responds at {cluster} ({error}); check the address"
        ) from error
