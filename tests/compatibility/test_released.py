"""Released stores open whole, and documented calls return their released values."""

import shutil
from pathlib import Path

import numpy as np
import pytest
import xarray as xr
from scipy import stats

import tdadask as td
from tdadask.inference.groups.study import Study
from tests.compatibility import workloads

pytestmark = pytest.mark.filterwarnings("ignore::zarr.errors.ZarrUserWarning")


@pytest.fixture(autouse=True)
def released_files(tmp_path, monkeypatch):
    shutil.unpack_archive(Path(__file__).with_name("format1.zip"), tmp_path)
    monkeypatch.chdir(tmp_path)


def read_files(store):
    return {path: path.read_bytes() for path in Path(store).rglob("*") if path.is_file()}


def assert_contains_variables(actual, expected, skipped=("done", "error")):
    for name in set(expected.variables).difference(skipped):
        assert actual[name].dims == expected[name].dims
        if expected[name].dtype.kind == "f":
            np.testing.assert_allclose(actual[name], expected[name], rtol=1e-6, atol=1e-9)
        else:
            assert actual[name].values.tolist() == expected[name].values.tolist(), name


@pytest.mark.parametrize("name", [n for n in workloads.CALLS if n != "compare_groups-pvalue_fwer"])
def test_call_returns_released_values(name):
    expected = np.load("reference_values.npz")[name]
    actual = np.asarray(workloads.CALLS[name](), float)
    np.testing.assert_allclose(actual, expected, rtol=1e-5, atol=1e-6)


def test_group_permutations_give_released_pvalues_under_students_t():
    """The map now ranks cells by Welch's score. Its permutations are still the released ones."""
    expected = np.load("reference_values.npz")["compare_groups-pvalue_fwer"]
    curves = workloads.compute_curves().values.astype(float)[..., 1:-1]  # The ends are constant.
    study = Study.create(workloads.LABELS, len(curves), n_resamples=39, rng=1)
    codes = study.permutations.draw_codes()
    maps = np.abs([stats.ttest_ind(curves[row == 0], curves[row == 1])[0] for row in codes])
    pvalues = (maps.max(axis=(1, 2))[:, None, None] >= maps[0] * (1 - 1e-9)).mean(axis=0)
    np.testing.assert_allclose(pvalues, expected[:, 1:-1])
    actual = workloads.CALLS["compare_groups-pvalue_fwer"]()
    np.testing.assert_allclose(actual, expected, atol=2.001 / 40)


@pytest.mark.parametrize("name", workloads.COMMANDS)
def test_finished_store_opens_whole(name, tdadask):
    expected = xr.open_zarr(f"{name}.zarr").load()
    actual = td.open_store(f"{name}.zarr")
    assert_contains_variables(actual, expected)
    assert actual.attrs["kind"] == expected.attrs["kind"]
    assert actual.attrs["parameters"] == expected.attrs["parameters"]
    assert tdadask("info", f"{name}.zarr")[0] == 0


@pytest.mark.parametrize("name", workloads.COMMANDS)
def test_finished_store_gives_report(name):
    td.write_report(f"{name}.zarr", "report.html")
    assert "tdadask 0.1.0" in Path("report.html").read_text(encoding="utf-8")


@pytest.mark.parametrize("name", [*workloads.RESUMABLE, "sect_shape_bounds", "sect_aligned"])
def test_repeated_command_leaves_finished_store_unchanged(name, tdadask):
    expected = read_files(f"{name}.zarr")
    status, _, errors = tdadask(*workloads.COMMANDS[name].split(), "-o", f"{name}.zarr")
    assert status == 0, errors
    assert read_files(f"{name}.zarr") == expected


def test_unit_of_spacing_table_keeps_released_fingerprints(tdadask):
    store = "sect_shape_bounds.zarr"
    expected, names = read_files(store), td.open_store(store)["sample"].values
    rows = "".join(f"{name},0.5,2\n" for name in names)
    Path("spacing.csv").write_text(f"sample,row (um),column (um)\n{rows}")
    command = workloads.COMMANDS["sect_shape_bounds"].replace("0.5,2", "spacing.csv")
    status, _, errors = tdadask(*command.split(), "-o", store)
    assert status == 0, errors
    assert read_files(store) == expected


@pytest.mark.parametrize("name", workloads.RESUMABLE)
def test_unfinished_store_opens_whole(name):
    store = f"unfinished_{name}.zarr"
    with pytest.raises(td.StoreError, match="unfinished"):
        td.open_store(store)
    actual = td.open_store(store, allow_unfinished=True)
    assert 0 < actual["done"].values.mean() < 1
    assert_contains_variables(actual, xr.open_zarr(store, consolidated=False), skipped=())


@pytest.mark.parametrize("name", workloads.RESUMABLE)
def test_unfinished_store_resumes_to_released_values(name, tdadask, monkeypatch):
    monkeypatch.setattr(td, "__version__", "0.1.0")  # Only the release that began a job resumes it.
    store = f"unfinished_{name}.zarr"
    status, _, errors = tdadask(*workloads.COMMANDS[name].split(), "-o", store)
    assert status == 0, errors
    assert_contains_variables(td.open_store(store), xr.open_zarr(f"{name}.zarr"))
