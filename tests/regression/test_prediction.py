"""Saved models, and predictions from new shapes."""

import json
import shutil
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from PIL import Image
from scipy.spatial.transform import Rotation

import tdadask as td
from tdadask.regression import serialization
from tdadask.regression.covariance import products

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")

SHORT_CHAINS = {"n_chains": 2, "n_draws": 50, "n_warmup": 20, "random_state": 0}
RNG = np.random.default_rng(0)
FRAME = pd.DataFrame(RNG.normal(size=(30, 3)), columns=list("abc"))
COVARIATES = pd.DataFrame({"age": RNG.normal(size=30), "sex": ["f", "m"] * 15})
Y = FRAME["a"].to_numpy() + COVARIATES["age"].to_numpy()
BLOCKS = {"table": FRAME, "dominated": RNG.normal(size=(30, 4)) + 30 * RNG.normal(size=(30, 1))}


@pytest.mark.parametrize(
    ("estimator", "x", "y", "options"),
    [
        (td.KernelRegressor(**SHORT_CHAINS), FRAME, Y, {}),
        (td.KernelRegressor("precomputed", **SHORT_CHAINS), (FRAME @ FRAME.T).to_numpy(), Y, {}),
        (td.FunctionalLinearRegressor(**SHORT_CHAINS), FRAME, np.exp(Y), {"event": Y < 1}),
        (
            td.KernelClassifier(**SHORT_CHAINS),
            BLOCKS,
            np.digitize(Y, [-1, 1]),
            {"covariates": COVARIATES},
        ),
    ],
)
def test_loaded_model_equals_saved_model(estimator, x, y, options, tmp_path):
    estimator.fit(x, y, **options).save(tmp_path / "model.zarr")
    loaded, covariates = td.load_model(tmp_path / "model.zarr"), options.get("covariates")
    shutil.rmtree(tmp_path / "model.zarr")
    assert (type(loaded), loaded.get_params()) == (type(estimator), estimator.get_params())
    assert vars(loaded).keys() == vars(estimator).keys()
    xr.testing.assert_equal(loaded.posterior_, estimator.posterior_)
    actual, expected = (
        td.predict(model, x, covariates=covariates) for model in (loaded, estimator)
    )
    pd.testing.assert_frame_equal(actual, expected, rtol=1e-12)


def write_bars(directory, lengths):
    """Write masks in which the label 2 is a bar and the label 1 a distractor."""
    directory.mkdir()
    for length in lengths:
        array = np.ones((6, 24), np.uint8)
        array[2:5, 1 : 1 + length] = 2
        np.save(directory / f"bar{length}.npy", array)
    return directory


@pytest.fixture
def saved(tmp_path):
    """Save a model of bar lengths, delete its training data, and return its new predictions."""
    options = {"spacing": (0.5, 2), "label": 2}
    training = write_bars(tmp_path / "training", range(4, 22, 2))
    curves = td.sect(training, directions=8, thresholds=16, store=tmp_path / "s.zarr", **options)
    model = td.KernelRegressor(**SHORT_CHAINS).fit(curves, np.arange(4, 22, 2))
    model.save(tmp_path / "model.zarr")
    expected = model.predict(td.sect(write_bars(tmp_path / "new", [7, 15]), like=curves, **options))
    shutil.rmtree(training)
    shutil.rmtree(tmp_path / "s.zarr")
    return tmp_path / "model.zarr", tmp_path / "new", expected


def test_model_applies_its_grid_and_reading_options(saved):
    path, new, expected = saved
    table = td.predict(path, new, level=0.9)
    assert list(table.index) == ["bar7", "bar15"]
    assert table["prediction"].tolist() == pytest.approx(expected, rel=1e-12)
    assert expected == pytest.approx([7, 15], abs=1)
    assert table["prediction"].between(table["lower"], table["upper"]).all()


@pytest.mark.slow
def test_command_in_a_new_process_predicts_the_same_values(saved):
    path, new, expected = saved
    command = [sys.executable, "-m", "tdadask", "predict", path, new, "--format", "json"]
    rows = json.loads(subprocess.run(command, capture_output=True, check=True).stdout)
    assert [row["prediction"] for row in rows] == pytest.approx(expected, rel=1e-12)


@pytest.mark.slow
def test_directory_of_slices_is_one_sample_for_a_3d_model(tmp_path):
    masks = {f"box{size}": td.Mask(np.ones((3, 4, size), bool)) for size in range(2, 9)}
    spacing = {name: (1, 1, 1 + index / 100) for index, name in enumerate(masks)}
    curves = td.minkowski(masks, directions=6, thresholds=8, spacing=spacing)
    td.KernelRegressor(**SHORT_CHAINS).fit(curves, range(2, 9)).save(tmp_path / "model.zarr")
    (patient := tmp_path / "patient").mkdir()
    for index in range(3):
        Image.fromarray(np.pad(np.full((4, 5), 255, np.uint8), 1)).save(patient / f"{index}.png")
    with pytest.raises(td.InputError, match="the model was made with a spacing"):
        td.predict(tmp_path / "model.zarr", patient)
    assert list(td.predict(tmp_path / "model.zarr", patient, spacing=(1, 1, 1)).index) == [
        "patient"
    ]


@pytest.mark.slow
def test_model_keeps_its_alignment_template(tmp_path):
    faces = [(x, y, z) for x in (0, 3) for y in (1, 4) for z in (2, 5)]
    vertices = np.vstack([np.diag([1.0, 2, 3]), -np.diag([0.5, 1.5, 4])])
    sizes = np.linspace(1, 2, 8)
    meshes = [td.Mesh(size * vertices, faces) for size in sizes]
    curves = td.sect(meshes, directions=12, thresholds=16, align=True)
    td.KernelRegressor(**SHORT_CHAINS).fit(curves, sizes).save(tmp_path / "model.zarr")
    rotated = td.Mesh(Rotation.from_rotvec([1, 2, 0]).apply(sizes[3] * vertices), faces)
    actual = td.predict(tmp_path / "model.zarr", [rotated])["prediction"]
    assert actual.item() == pytest.approx(sizes[3], abs=0.05)


def test_streamed_model_can_replace_its_own_store(tmp_path, monkeypatch):
    monkeypatch.setattr(products, "MAX_IN_MEMORY_BYTES", 0)
    curves, path = xr.DataArray(FRAME.values).chunk(7), tmp_path / "model.zarr"
    model = td.KernelRegressor(**SHORT_CHAINS).fit(curves, Y)
    model.save(path)
    with pytest.raises(td.StoreError, match="overwrite"):
        model.save(path)
    td.load_model(path).save(path, overwrite=True)
    assert td.load_model(path).predict(curves) == pytest.approx(model.predict(curves))


def test_unusable_model_raises_input_error(tmp_path, monkeypatch):
    model, mask = td.KernelRegressor(**SHORT_CHAINS).fit(FRAME, Y), td.Mask(np.ones((2, 2), bool))
    with pytest.raises(td.InputError, match="pass those features"):
        td.predict(model, [mask])
    td.sect([mask], directions=2, store=tmp_path / "curves.zarr")
    with pytest.raises(td.StoreError, match="store of sect, not a model"):
        td.load_model(tmp_path / "curves.zarr")
    with monkeypatch.context() as patch:
        patch.setattr(serialization, "MODEL_VERSION", 2)
        model.save(tmp_path / "newer.zarr")
    with pytest.raises(td.StoreError, match="upgrade tdadask"):
        td.load_model(tmp_path / "newer.zarr")


def test_model_keeps_a_planar_alignment_template(tmp_path):
    sizes = np.arange(6, 14)
    masks = [np.tri(size, 5, dtype=bool) for size in sizes]
    curves = td.sect([td.Mask(mask) for mask in masks], directions=8, thresholds=16, align=True)
    model = td.KernelRegressor(**SHORT_CHAINS).fit(curves, sizes)
    model.save(tmp_path / "model.zarr")
    actual = td.predict(tmp_path / "model.zarr", [td.Mask(np.rot90(masks[3]))])["prediction"]
    assert actual.item() == pytest.approx(model.predict(curves)[3], abs=0.1)


def test_model_of_covariates_alone_takes_its_samples_from_them():
    names = [f"patient{index}" for index in range(20)]
    age = pd.Series(np.arange(20.0), names)
    y = 2 * age + np.random.default_rng(0).normal(size=20)
    model = td.KernelRegressor(**SHORT_CHAINS).fit({}, y, covariates={"age": age})
    predicted = model.predict({}, covariates={"age": [0, 5, 10]})
    np.testing.assert_allclose(predicted, [0, 10, 20], atol=1)
    table = age.to_frame("age")
    assert model.score({}, y[::-1], covariates=table) > 0.9
    assert td.predict(model, {}, covariates=table).index.tolist() == names


def test_integer_matrix_is_features_for_a_model_of_a_table():
    counts = np.arange(20)[:, None]
    model = td.KernelRegressor(**SHORT_CHAINS).fit(counts, counts[:, 0])
    np.testing.assert_array_equal(td.predict(model, counts)["prediction"], model.predict(counts))
