import shutil
from pathlib import Path

import numpy as np
import pytest
import xarray as xr
import zarr

import tdadask as td
from tdadask.store.writer import save_dataset
from tests.compatibility.workloads import COMMANDS
from tests.store.samples import read_files

ARCHIVE = Path(__file__).parents[1] / "compatibility/format1.zip"
SHARD = "ect/c/0/0/0"


@pytest.fixture(autouse=True)
def unpack_released_stores(tmp_path, monkeypatch):
    shutil.unpack_archive(ARCHIVE, tmp_path)
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("size", [0, 100])
def test_truncated_shard_is_named_and_overwrite_repairs_it(size, tdadask):
    expected, shard = td.open_store("ect.zarr").load(), Path("ect.zarr", SHARD)
    shard.write_bytes(shard.read_bytes()[:size])
    with pytest.raises(td.StoreError, match=SHARD):
        td.open_store("ect.zarr").load()
    assert SHARD in tdadask("info", "ect.zarr", "--verify")[2]
    assert tdadask(*COMMANDS["ect"].split(), "-o", "ect.zarr", "--overwrite")[0] == 0
    xr.testing.assert_equal(td.open_store("ect.zarr")["ect"].variable, expected["ect"].variable)


def test_deleted_shard_is_reported():
    Path("ect.zarr", SHARD).unlink()
    with pytest.raises(td.StoreError, match="lacks 1 of its"):
        td.open_store("ect.zarr")


def test_overwrite_removes_exactly_the_released_arrays():
    for store in sorted(Path().glob("*.zarr")):
        zarr.open_group(store).create_array("mine", data=np.ones(2), dimension_names=["own"])
        save_dataset(xr.Dataset({"p": 0.5}, attrs={"kind": "compare"}), store, overwrite=True)
        assert {path.name for path in store.iterdir()} == {"_tdadask", "mine", "p", "zarr.json"}


def test_lazy_result_detects_replacement():
    curves = td.open_store("ect.zarr")["ect"]
    for _ in range(2):
        save_dataset(
            xr.Dataset({"ect": ("a", [1])}, attrs={"kind": "b"}), "ect.zarr", overwrite=True
        )
    with pytest.raises(td.StoreError):
        curves.compute()


@pytest.mark.parametrize(
    ("store", "options"), [("unfinished_ect.zarr", []), ("ect.zarr", ["--append"])]
)
def test_store_is_never_extended(store, options, tdadask):
    if options:
        shutil.copy("masks/mask3.npy", "masks/copy.npy")
    expected = read_files(Path(store))
    status, _, errors = tdadask(*COMMANDS["ect"].split(), "-o", store, *options)
    assert (status, read_files(Path(store))) == (1, expected)
    assert "was begun by tdadask 0.1.0" in errors
