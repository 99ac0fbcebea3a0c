"""The driver: the common grid and frame, stores, failed inputs, and the protocol."""

import os
import pickle
import signal
import subprocess
import sys
import time
import warnings

import dask
import numpy as np
import pytest
import xarray as xr

import tdadask as td
from tdadask.cohorts.shapes import ShapeInput
from tdadask.io import paths
from tdadask.store.shard_writer import Variable
from tdadask.transforms import cohort
from tdadask.transforms.api import compute_curves
from tdadask.transforms.methods import describe_dataset
from tdadask.transforms.protocol import ShapeTransform
from tdadask.transforms.registry import TRANSFORMS

SMALL = {"directions": 8, "thresholds": 9}


class VertexCountTransform(ShapeTransform):
    short_name = title = "vertex count transform"

    def get_variables(self, grid, is_grey):
        return {"vertex_count": Variable(grid.sizes, np.int64)}

    def transform_shape(self, shape, grid):
        thresholds = np.linspace(*grid.get_ranges(shape), grid.threshold_count)
        heights = shape.vertices @ grid.vectors.T
        return {"vertex_count": (heights[..., None] <= thresholds + 1e-9).sum(axis=0)}


def test_new_transform_needs_only_the_protocol(monkeypatch, mesh_directory, tmp_path, build_mesh):
    monkeypatch.setitem(TRANSFORMS, "vertex_count", VertexCountTransform())
    store, options = tmp_path / "out", {"align": True, "scale": True, **SMALL}
    lazy = compute_curves("vertex_count", mesh_directory, **options)
    assert (lazy[..., -1] == 162).all()
    assert (lazy[..., 4] < 162).all()
    stored = compute_curves("vertex_count", mesh_directory, **options, store=store)
    xr.testing.assert_identical(stored, lazy)
    extended = compute_curves("vertex_count", {"new": build_mesh(2, 5)}, store=store, append=True)
    np.testing.assert_array_equal(extended[4], lazy[2])
    assert "vertex count transform of 5 shapes" in describe_dataset(td.open_store(store))


def test_grid_covers_cohort_in_any_order(build_mesh):
    shapes = {"small": build_mesh(0), "large": build_mesh(1, 5)}
    curves = td.ect(shapes, **SMALL)
    xr.testing.assert_identical(curves, td.ect(dict(reversed(shapes.items())), **SMALL)[::-1])
    assert (curves[..., 0] == 0).all()
    assert (curves[..., -1] == 2).all()


@pytest.mark.parametrize("kind", ["sect", "minkowski"])
def test_explicit_bounds_compute_nothing(build_mesh, kind):
    with dask.config.set(scheduler=lambda *_, **__: pytest.fail("computed")):
        curves = getattr(td, kind)([build_mesh(0)] * 3, bounds=(-2, 2))
    assert dask.is_dask_collection(curves)
    assert (len(curves), *curves.shape[-2:]) == (3, 128, 128)


def test_center_and_scale_remove_position_and_size(build_mesh):
    mesh = build_mesh(0)
    curves = td.sect([mesh, td.Mesh(300 * mesh.vertices + 1e4, mesh.cells)], scale=True).values
    np.testing.assert_allclose(curves[0], curves[1], atol=1e-6)


@pytest.mark.parametrize(
    ("extra", "options", "message"),
    [
        (1000.0, {}, "odd has a radius .* times the median"),
        (3.0, {"bounds": (-2, 2)}, "odd: .* outside the bounds"),
        (td.Mask(np.eye(2)), {}, "odd: it is 2D but the cohort is 3D"),
        (td.Mask(np.eye(2)), {"bounds": (-2, 2)}, "odd: it is 2D"),
        ("absent.ply", {}, "odd: .*no such file"),
        (3, {}, "odd: int is not a shape"),
        (1.0, {"directions": [[1, 0]]}, "directions are 2D"),
        (1.0, {"directions": [[0, 0, 0]]}, "zero"),
        (1.0, {"thresholds": 1}, "at least 2"),
        (1.0, {"thresholds": 10**6}, "over the limit"),
        (1.0, {"bounds": (1, -1)}, "rising"),
        (1.0, {"bounds": "own"}, "rising"),
        (1.0, {"mirror": True}, "needs align"),
        (1.0, {"scale": "no"}, "True or False"),
        (1.0, {"smoothing": -1}, "non-negative length"),
        (1.0, {"smoothing": 50}, "would erase"),
        (1.0, {"spacing": 2}, "this is a mesh"),
        (1.0, {"like": np.zeros(3)}, "like must be"),
        (1.0, {"append": True}, "name the store"),
        (1.0, {"append": True, "overwrite": True, "store": "out"}, "excludes overwrite"),
    ],
)
def test_invalid_input_raises(build_mesh, extra, options, message):
    odd = build_mesh(0, extra) if isinstance(extra, float) else extra
    with pytest.raises(td.InputError, match=message):
        td.sect({"a": build_mesh(1), "b": build_mesh(2), "odd": odd}, **options).compute()


@pytest.mark.parametrize(
    ("kind", "options"),
    [
        ("sect", {"bounds": "shape"}),
        ("sect", {"bounds": (-2, 3)}),
        ("sect", {"align": True, "scale": True}),
        ("minkowski", {"clean": True, "smoothing": 0.1}),
    ],
)
def test_store_equals_lazy_result_and_serves_as_like(mesh_directory, tmp_path, kind, options):
    transform, store = getattr(td, kind), tmp_path / "out"
    lazy = transform(mesh_directory, **SMALL, **options)
    for _ in "created", "reopened":
        stored = transform(mesh_directory, **SMALL, **options, store=store)
        xr.testing.assert_identical(stored, lazy)
    with warnings.catch_warnings(action="error"):
        np.testing.assert_array_equal(xr.open_zarr(store)[kind], lazy)
    for like in store, lazy, td.open_store(store):
        xr.testing.assert_equal(transform([mesh_directory / "p2.ply"], like=like), lazy[2:3])
    with pytest.raises(td.InputError, match="thresholds differs"):
        transform(mesh_directory, like=lazy, thresholds=10)


@pytest.mark.slow
@pytest.mark.usefixtures("client")
def test_cluster_equals_synchronous_scheduler(mesh_directory, tmp_path, build_mesh):
    stored = td.minkowski(mesh_directory, align=True, store=tmp_path / "out").values
    lazy = td.minkowski([build_mesh(seed) for seed in range(4)], align=True).values
    with dask.config.set(scheduler="synchronous"):
        expected = td.minkowski(mesh_directory, align=True).values
    np.testing.assert_array_equal(stored, expected)
    np.testing.assert_array_equal(lazy, expected)


def test_zero_curves_count_as_finished(tmp_path, caplog):
    td.ect([td.Mask(np.zeros((4, 4)))], store=tmp_path / "out")
    assert not td.open_store(tmp_path / "out")["ect"].values.any()
    assert "Kept, though empty or a single point: '0'." in caplog.messages


def test_other_inputs_or_options_require_overwrite(mesh_directory, tmp_path, build_mesh):
    store = tmp_path / "out"
    td.sect(mesh_directory, **SMALL, store=store)
    os.utime(mesh_directory / "p1.ply", (0, 0))
    moved = mesh_directory.rename(tmp_path / "moved")
    td.sect(moved, **SMALL, store=store)
    with pytest.raises(td.StoreError, match="scale=False, not True"):
        td.sect(moved, **SMALL, scale=True, store=store)
    with pytest.raises(td.StoreError, match="clean="):
        td.sect(moved, **SMALL, clean=True, store=store)
    td.write_ply(moved / "p1.ply", build_mesh(9), overwrite=True)
    with pytest.raises(td.StoreError, match="another version of p1"):
        td.sect(moved, **SMALL, store=store)
    xr.testing.assert_equal(td.sect(moved, store=store, overwrite=True), td.sect(moved))
    with pytest.raises(td.StoreError, match="not a tdadask store"):
        td.sect(moved, store=moved, overwrite=True)


@pytest.mark.parametrize(("scale", "changes_grid"), [(0.5, False), (2, True)])
def test_fixed_file_completes_store(
    mesh_directory, tmp_path, tdadask, monkeypatch, build_mesh, scale, changes_grid
):
    store = tmp_path / "out"
    (mesh_directory / "p0.ply").write_text("ply")
    status, _, errors = tdadask("sect", mesh_directory, "-o", store)
    assert status == 1
    assert "p0: " in errors
    with pytest.raises(td.StoreError, match="3 of 4 samples done, 1 failed"):
        td.open_store(store)
    assert "PLY header" in td.open_store(store, allow_unfinished=True)["error"].values[0]

    td.write_ply(mesh_directory / "p0.ply", build_mesh(0, scale), overwrite=True)
    names, read = set(), ShapeInput.read
    monkeypatch.setattr(ShapeInput, "read", lambda source: names.add(source.name) or read(source))
    assert tdadask("sect", mesh_directory, "-o", store)[0] == 0
    assert len(names) == (4 if changes_grid else 1)
    xr.testing.assert_equal(td.open_store(store)["sect"], td.sect(mesh_directory))


@pytest.mark.parametrize(("capacity", "reread_count"), [(2**20, 0), (20_000, 2), (0, 4)])
def test_files_are_read_once_up_to_cache_capacity(
    mesh_directory, tmp_path, monkeypatch, capacity, reread_count
):
    meshes = {path.stem: td.read_shape(path) for path in sorted(mesh_directory.iterdir())}
    locations, open_uncached = [], paths._open_uncached
    monkeypatch.setattr(cohort, "MAX_CACHE_BYTES", capacity)
    monkeypatch.setattr(
        paths, "_open_uncached", lambda path: locations.append(path) or open_uncached(path)
    )
    actual = td.sect(mesh_directory, **SMALL, store=tmp_path / "out")
    assert len(locations) == 1 + 4 + reread_count  # The first file also gives the dimension.
    xr.testing.assert_equal(actual, td.sect(meshes, **SMALL))


@pytest.mark.parametrize(("order", "grey"), [("C", False), ("F", False), ("F", True)])
def test_cached_arrays_give_the_same_curves_without_their_files(tmp_path, order, grey):
    arrays = np.random.default_rng(0).random((3, 5, 7, 3)) < 0.5
    for index, array in enumerate(arrays):
        np.save(tmp_path / f"{index}.npy", np.array(array, np.uint8, order=order))
    files = sorted(tmp_path.iterdir())
    curves = td.ect(files, grey=grey, **SMALL)
    for path in files:
        path.unlink()
    np.testing.assert_array_equal(curves, td.ect(list(map(td.Mask, arrays)), **SMALL))


def test_lazy_result_is_computed_twice_and_pickled_without_meshes(mesh_directory):
    curves = td.sect(mesh_directory, **SMALL)
    content = pickle.dumps(curves)
    assert td.read_shape(mesh_directory / "p0.ply").vertices.tobytes() not in content
    expected = curves.compute()
    xr.testing.assert_equal(curves.compute(), expected)
    xr.testing.assert_equal(pickle.loads(content).compute(), expected)


@pytest.mark.parametrize("edited_read", [0, 1], ids=["measuring", "transforming"])
def test_input_edited_during_run_and_restored_is_reported(
    mesh_directory, tmp_path, monkeypatch, build_mesh, edited_read
):
    path, store = mesh_directory / "p2.ply", tmp_path / "out"
    original, read, counter = path.read_bytes(), ShapeInput.read, iter(range(9))

    def read_edited(source):
        if source.name != "p2" or next(counter) != edited_read:
            return read(source)
        td.write_ply(path, build_mesh(7, 0.5), overwrite=True)
        shape = read(source)
        path.write_bytes(original)
        return shape

    monkeypatch.setattr(ShapeInput, "read", read_edited)
    monkeypatch.setattr(cohort, "MAX_CACHE_BYTES", 0)  # Each pass reads the file.
    with pytest.raises(td.InputError, match="p2: its file changed during the run"):
        td.sect(mesh_directory, **SMALL, store=store)
    actual = td.sect(mesh_directory, **SMALL, store=store)
    xr.testing.assert_equal(actual, td.sect(mesh_directory, **SMALL))


@pytest.mark.parametrize("kind", ["sect", "pht"])
@pytest.mark.parametrize("has_store", [False, True])
def test_skip_failed_omits_unreadable_inputs(mesh_directory, tmp_path, caplog, kind, has_store):
    (mesh_directory / "p0.ply").write_text("ply")
    store = tmp_path / "out" if has_store else None
    result = getattr(td, kind)(mesh_directory, directions=4, skip_failed=True, store=store)
    assert result.to_dataset()["sample"].values.tolist() == ["p1", "p2", "p3"]
    assert "Skipped 1 failed input (p0: " in caplog.text
    if has_store:
        assert list(td.open_store(store).attrs["skipped"]) == ["p0"]


@pytest.mark.slow
def test_killed_run_resumes_to_identical_store(mesh_directory, tmp_path):
    for index in range(4, 60):
        os.link(mesh_directory / f"p{index % 4}.ply", mesh_directory / f"p{index}.ply")
    options = {"directions": 256, "thresholds": 1024}
    complete, killed = tmp_path / "complete", tmp_path / "killed"
    td.sect(mesh_directory, **options, store=complete)
    # The last shape blocks forever, so the run is killed with some shards stored.
    script = f"""
import threading, tdadask as td
from tdadask.transforms.samples import Sample
read = Sample.read_shape
def read_or_block(sample):
    is_last = sample.source.name == "p59" and sample.placement is not None
    return threading.Event().wait() if is_last else read(sample)
Sample.read_shape = read_or_block
td.sect({str(mesh_directory)!r}, **{options}, store={str(killed)!r})
"""

    def count_finished():
        try:
            return int(td.open_store(killed, allow_unfinished=True)["done"].sum())
        except td.StoreError:
            return 0

    with subprocess.Popen([sys.executable, "-c", script]) as process:
        try:
            deadline = time.monotonic() + 120
            while not count_finished():
                assert process.poll() is None
                assert time.monotonic() < deadline
                time.sleep(0.2)
        finally:
            process.send_signal(signal.SIGKILL)
    assert 0 < count_finished() < 60
    td.sect(mesh_directory, **options, store=killed)
    xr.testing.assert_equal(td.open_store(killed), td.open_store(complete))


@pytest.mark.slow
def test_aligned_pht_store_is_unchanged_under_other_blas_kernels(mesh_directory, tmp_path):
    store = tmp_path / "out"
    td.pht(mesh_directory, directions=4, align=True, store=store)
    expected = {path: path.stat().st_mtime_ns for path in store.rglob("*") if path.is_file()}
    command = ["pht", mesh_directory, "--directions", "4", "--align", "-o", store]
    environment = os.environ | {"OPENBLAS_CORETYPE": "Prescott"}
    subprocess.run([sys.executable, "-m", "tdadask", *command], env=environment, check=True)
    assert {path: path.stat().st_mtime_ns for path in expected} == expected


@pytest.mark.parametrize("kind", ["sect", "pht"])
def test_label_absent_from_all_masks_raises(tmp_path, kind):
    np.save(tmp_path / "a.npy", np.eye(3))
    with pytest.raises(td.InputError, match="no mask has the label 7"):
        getattr(td, kind)(tmp_path, label=7)


def test_omitted_spacing_raises(tmp_path):
    path, store = tmp_path / "a.npy", tmp_path / "out"
    np.save(path, np.eye(3))
    curves = td.sect(path, spacing=(2, 3), store=store)
    xr.testing.assert_equal(td.sect(path, spacing=(2, 3), like=store), curves)
    with pytest.raises(td.StoreError, match=r"spacing=\[2.0, 3.0\], not None"):
        td.sect(path, store=store)
    for options in {"like": store}, {"store": store, "append": True}:
        with pytest.raises(td.InputError, match="made with a spacing, but a has none"):
            td.sect(path, **options)
    with pytest.raises(td.InputError, match="made with a spacing"):
        td.vertex_scores(path, curves[0], like=curves)
