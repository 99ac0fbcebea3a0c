import os
import signal
import sys

import numpy as np
import psutil
import pytest
import xarray as xr
from numpy.testing import assert_allclose, assert_array_equal

import tdadask as td
from tdadask.store.checked_store import read_array
from tdadask.store.location import Location
from tdadask.store.manifest import STAGED_KEY, load_manifest
from tests.store.samples import read_files

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals"),
]

SECONDS = 3
ONE_THREAD = {"num_workers": 1}


@pytest.mark.parametrize("command", ["acyclicity", "sect", "pht"])
def test_killed_run_resumes_to_identical_store(command, make_job, start_command, tmp_path):
    job, store = make_job(command, SECONDS), tmp_path / "out.zarr"
    run = start_command(*job.arguments, "-o", store, settings=ONE_THREAD)
    run.wait_for_first_commit(store)
    run.process.kill()
    assert run.wait_for_exit()[0] == -signal.SIGKILL
    with pytest.raises(td.StoreError, match="unfinished"):
        td.open_store(store)
    start_command(*job.arguments, "-o", store).assert_success()
    job.assert_stored_in(store)
    assert read_files(store).keys() == read_files(job.reference).keys()


@pytest.mark.parametrize(("cluster", "stop"), [("threads", "SIGTERM"), ("local", "SIGINT")])
def test_signal_stops_workers_and_prints_resume_hint(
    cluster, stop, make_job, start_command, tmp_path
):
    job, store = make_job("acyclicity", SECONDS), tmp_path / "out.zarr"
    run = start_command(*job.arguments[:-1], 10**5, "-o", store, "--cluster", cluster)
    run.wait_for_first_commit(store)
    workers = psutil.Process(run.process.pid).children(recursive=True)
    os.killpg(run.process.pid, signal.Signals[stop])  # As a terminal does: workers get it too.
    status, errors = run.wait_for_exit()
    assert status == 130
    assert errors.endswith(f"Finished blocks are in {store}; run this again to resume.\n")
    assert "Traceback" not in errors
    assert psutil.wait_procs(workers, timeout=60)[1] == []
    assert not list(store.glob(".*"))


@pytest.mark.parametrize("stop", ["SIGINT", "SIGKILL"])
def test_process_pool_ends_with_its_command_and_resumes(stop, start_command, tmp_path):
    labels, store = tmp_path / "labels.npy", tmp_path / "out.zarr"
    is_set = np.random.default_rng(0).random((320, 320)) < 0.9
    np.save(labels, np.arange(1, 6401).reshape(80, 80).repeat(4, 0).repeat(4, 1) * is_set)
    arguments = ["ect", labels, "--instances", "--directions", 8, "-o", store]
    run = start_command(*arguments, settings={"num_workers": 2})
    run.wait_for_first_commit(store)
    workers = psutil.Process(run.process.pid).children()
    assert len(workers) >= 2
    (os.killpg if stop == "SIGINT" else os.kill)(run.process.pid, signal.Signals[stop])
    status, errors = run.wait_for_exit()
    if stop == "SIGINT":
        assert status == 130
        assert errors.endswith("run this again to resume.\n")
    assert psutil.wait_procs(workers, timeout=60)[1] == []
    start_command(*arguments, settings={"num_workers": 2}).assert_success()
    assert_array_equal(td.open_store(store)["ect"], td.ect(labels, instances=True, directions=8))


def test_concurrent_run_on_same_store_is_rejected(make_job, start_command, tmp_path):
    job, store = make_job("acyclicity", SECONDS), tmp_path / "out.zarr"
    arguments = [*job.arguments[:-1], 10**5, "-o", store]
    first = start_command(*arguments, settings=ONE_THREAD)
    first.wait_for_first_commit(store)
    assert (
        f"written by process {first.process.pid}"
        in start_command(*arguments, "--overwrite").get_error_line()
    )
    assert first.process.poll() is None


@pytest.mark.parametrize("flag", ["--overwrite", "--append"])
def test_killed_update_keeps_old_result_and_resumes(flag, make_job, start_command, tmp_path):
    job, store = make_job("sect", SECONDS), tmp_path / "out.zarr"
    reference = td.open_store(job.reference)
    paths = [job.arguments[1] / f"{name}.ply" for name in reference["sample"].values[:2]]
    expected = td.sect(paths, like=reference, store=store).load()
    arguments = [*job.arguments, "-o", store, flag]
    run = start_command(*arguments, settings=ONE_THREAD)

    def has_new_values():
        location = Location.from_path(store)
        staged = load_manifest(location, STAGED_KEY)
        return (
            staged is not None and read_array(location, staged, "done", fill_damaged=True).sum() > 2
        )

    run.wait_until(has_new_values)
    run.process.kill()
    assert run.wait_for_exit()[0] == -signal.SIGKILL
    for dataset in (td.open_store(store), xr.open_zarr(store)):
        assert_array_equal(dataset["sect"], expected)
    start_command(*arguments).assert_success()
    assert_allclose(td.open_store(store)["sect"], reference["sect"], atol=1e-4)
