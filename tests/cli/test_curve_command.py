import subprocess
import sys
from pathlib import Path

import fsspec
import numpy as np
import PIL.Image
import pytest

import tdadask as td


@pytest.fixture(autouse=True)
def write_cube(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    np.save("cube.npy", np.ones((3, 3, 3), bool))
    Path("labels.csv").write_text("sample,group\ncube,a\n")


@pytest.mark.parametrize("text", ["1 0 0\n0 1 0\n", "z,y,x\n0,0,1\n0,1,0\n"])
def test_directions_keep_a_constant_z(tdadask, text):
    Path("directions.txt").write_text(text)
    assert tdadask("ect", "cube.npy", "-o", "ect.zarr", "--directions", "directions.txt")[0] == 0
    store = td.open_store("ect.zarr")
    assert [store[f"direction_{axis}"].values.tolist() for axis in "xyz"] == [
        [1, 0],
        [0, 1],
        [0, 0],
    ]


@pytest.mark.parametrize(
    "command",
    [
        "ect cube.npy -o ect.zarr --report cube.npy",
        "report ect.zarr --labels labels.csv -o labels.csv",
        "report ect.zarr --paint cube.npy --like ect.zarr -o cube.npy",
    ],
)
def test_report_never_replaces_an_input(tdadask, command):
    td.ect("cube.npy", store="ect.zarr")
    path = Path(command.split()[-1])
    expected = path.read_bytes()
    status, _, error = tdadask(*command.split(), "--overwrite")
    assert (status, path.read_bytes()) == (1, expected)
    assert "is an input of this call" in error


def test_messages_omit_the_secrets_of_urls(tdadask):
    td.ect(dict.fromkeys("abcde", "cube.npy"), store="ect.zarr")
    url = "memory://user:secret@host/groups.csv"
    with fsspec.open(url, "w") as file:
        file.write("sample,group\na,1\nb,1\nc,2\nd,2\n")
    error = tdadask("compare", "ect.zarr", url, "--resamples", 9)[2]
    fsspec.filesystem("memory").rm(url)
    assert "without a row in memory://host/groups.csv: e" in error


@pytest.mark.slow
def test_command_on_threads_does_not_import_distributed():
    arguments = ["sect", "cube.npy", "-o", "sect.zarr", "--report", "sect.html"]
    command = [sys.executable, "-X", "importtime", "-m", "tdadask", *arguments]
    imports = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    assert " dask.array\n" in imports
    assert " distributed\n" not in imports


def test_shapes_in_place_of_a_store_name_the_missing_step(tdadask):
    Path("leaves").mkdir()
    for name in "abc":
        PIL.Image.new("L", (3, 3)).save(f"leaves/{name}.png")
    Path("labels.csv").rename("leaves/labels.csv")
    status, _, error = tdadask("compare", "leaves", "leaves/labels.csv")
    assert status == 1
    assert "tdadask minkowski leaves -o STORE" in error
