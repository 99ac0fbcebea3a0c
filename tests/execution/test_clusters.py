import os
import socket
import subprocess
import sys
import time

import dask
import pytest
from distributed import Client, LocalCluster

import tdadask as td
from tdadask.cli.cluster_options import use_cluster
from tdadask.execution.compute import compute
from tdadask.execution.dask_compat import count_active_cores, get_active_client


def run_script(script):
    header = "from tdadask.cli.cluster_options import use_cluster\n"
    return subprocess.check_output([sys.executable, "-c", header + script], text=True)


@pytest.mark.slow
def test_default_scheduler_does_not_import_distributed():
    script = """
import sys, dask.array
from tdadask.execution.compute import compute
with use_cluster(None):
    compute(dask.array.ones(4, chunks=2).sum(), description="")
print("distributed" in sys.modules)
"""
    assert run_script(script) == "False\n"


@pytest.mark.slow
def test_configured_address_is_used_unless_threads_are_requested(process_cluster):
    with dask.config.set({"scheduler-address": process_cluster.scheduler_address}):
        with use_cluster(None):
            assert compute(dask.delayed(os.getpid)(), description="") != (os.getpid(),)
            assert count_active_cores() == 2
        with use_cluster("threads"):
            assert compute(dask.delayed(os.getpid)(), description="") == (os.getpid(),)


@pytest.mark.slow
def test_local_cluster_listens_on_loopback_only():
    script = """
import psutil
with use_cluster("local"):
    processes = [psutil.Process(), *psutil.Process().children(recursive=True)]
    print(*{c.laddr.ip for p in processes for c in p.net_connections() if c.status == "LISTEN"})
"""
    assert run_script(script) == "127.0.0.1\n"


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="only Linux has the fork server")
def test_forked_workers_start_with_dasks_environment(monkeypatch):
    monkeypatch.setenv("OPENBLAS_NUM_THREADS", "7")
    script = """
import os, psutil
from tdadask.execution.dask_compat import get_active_client
with use_cluster("local"):
    pid = next(iter(get_active_client().run(os.getpid).values()))
    print(psutil.Process(pid).environ()["OPENBLAS_NUM_THREADS"])
"""
    assert run_script(script) == "1\n"


def test_unknown_cluster_is_rejected():
    with pytest.raises(td.InputError, match="unknown cluster 'slrum'"), use_cluster("slrum"):
        pass


def test_address_without_scheduler_raises_cluster_error():
    with socket.socket() as unused, dask.config.set({"distributed.comm.timeouts.connect": "0.3s"}):
        unused.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{unused.getsockname()[1]}"
        with pytest.raises(td.ClusterError, match="no scheduler responds"), use_cluster(address):
            pass
    assert get_active_client() is None


def test_slurm_directories_expand_environment_variables(tmp_path, monkeypatch):
    slurm = pytest.importorskip("tdadask.execution.clusters.slurm")
    monkeypatch.chdir(tmp_path)
    with dask.config.set({"jobqueue.slurm.shared-temp-directory": "$SCRATCH/keys"}):
        monkeypatch.delenv("SCRATCH", raising=False)
        with pytest.raises(td.ClusterError, match="undefined environment variable"):
            slurm.create_shared_directory("shared-temp-directory")
        monkeypatch.setenv("SCRATCH", str(tmp_path / "scratch"))
        assert slurm.create_shared_directory("shared-temp-directory") == f"{tmp_path}/scratch/keys"
    assert [path.name for path in tmp_path.iterdir()] == ["scratch"]


@pytest.mark.slow
def test_connected_client_prevents_idle_timeout_only_with_keepalive():
    kubernetes = pytest.importorskip("tdadask.execution.clusters.kubernetes")
    with (
        LocalCluster(n_workers=0, host="127.0.0.1", dashboard_address="127.0.0.1:0") as cluster,
        Client(cluster) as client,
    ):

        def get_idle_times():
            """Poll the call by which the operator decides to delete a cluster."""
            for _ in range(5):
                time.sleep(0.2)
                yield client.run_on_scheduler(lambda dask_scheduler: dask_scheduler.check_idle())

        assert list(get_idle_times())[-1] is not None
        with kubernetes.keep_scheduler_active(client, idle_timeout=0.2):
            assert list(get_idle_times())[-1] is None
