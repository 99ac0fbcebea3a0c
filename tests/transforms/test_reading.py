"""Reading options and length units, through the driver."""

import numpy as np
import pytest
import tifffile

import tdadask as td
from tdadask.transforms.methods import describe_dataset

SMALL = {"directions": 6, "thresholds": 9}
ARRAY = np.pad(np.random.default_rng(0).random((5, 6)) < 0.6, 2)


def test_cohort_is_converted_to_one_unit(tmp_path):
    shapes = [td.Mask(ARRAY, 0.5, unit="mm"), td.Mask(ARRAY, 500, unit="um")]
    curves = td.minkowski(shapes, **SMALL, store=tmp_path / "out")
    np.testing.assert_allclose(curves[0], curves[1], atol=1e-6)
    store = td.open_store(tmp_path / "out")
    np.testing.assert_allclose(*store["descriptors"].values)
    assert store.attrs["parameters"]["length_unit"] == "mm"
    assert "Lengths were expressed in millimetres." in describe_dataset(store)
    np.testing.assert_allclose(td.minkowski(shapes[1:], like=curves)[0], curves[0], atol=1e-6)
    extended = td.minkowski({"new": shapes[1]}, store=tmp_path / "out", append=True)
    np.testing.assert_allclose(extended[2], extended[0], atol=1e-6)


@pytest.mark.parametrize("column", ["spacing (um)", "spacing"])
def test_changed_unit_of_spacing_table_is_another_job(tmp_path, column):
    np.save(path := tmp_path / "a.npy", ARRAY)
    table, options = tmp_path / "spacing.csv", {**SMALL, "store": tmp_path / "out"}
    table.write_text("sample,spacing (mm)\na,2\n")
    expected = td.sect(path, spacing=table, **options).load()
    assert td.sect(path, spacing=table, **options).equals(expected)
    table.write_text(f"sample,{column}\na,2\n")
    with pytest.raises(td.StoreError, match="another version of a, with other content or spacing"):
        td.sect(path, spacing=table, **options)


def test_calibrated_and_uncalibrated_shapes_mix_only_if_scaled():
    shapes = [td.Mask(ARRAY, unit="px"), td.Mask(ARRAY, 3, unit="um")]
    with pytest.raises(td.InputError, match="1: its lengths are in micrometres"):
        td.sect(shapes)
    np.testing.assert_allclose(*td.sect(shapes, **SMALL, scale=True).values, atol=1e-6)


def test_weighted_ect_is_sum_over_levels(tmp_path, tdadask):
    values = np.random.default_rng(0).integers(0, 4, (5, 6), np.uint8)
    np.save(tmp_path / "a.npy", values)
    flags = ["--directions", "6", "--thresholds", "9", "--bounds", "-9,9", "--no-center"]
    assert tdadask("ect", tmp_path / "a.npy", "--grey", *flags, "-o", tmp_path / "out")[0] == 0
    store = td.open_store(tmp_path / "out")
    levels = td.ect([values >= k for k in (1, 2, 3)], **SMALL, bounds=(-9, 9), center=False)
    np.testing.assert_array_equal(store["ect"][0], levels.values.sum(axis=0))
    assert "weighted Euler characteristic transform" in describe_dataset(store)
    assert (
        tdadask("ect", tmp_path / "a.npy", "--threshold", 1.5, *flags, "-o", tmp_path / "t")[0] == 0
    )
    np.testing.assert_array_equal(td.open_store(tmp_path / "t")["ect"][0], levels[1])


@pytest.mark.parametrize(
    ("kind", "others", "options", "message"),
    [
        ("minkowski", [], {}, "takes no grey images"),
        ("pht", [], {}, "takes no grey images"),
        ("sect", [], {"clean": True}, "not to grey images"),
        ("sect", [td.Mask(ARRAY)], {}, "cannot be mixed"),
    ],
)
def test_invalid_use_of_images_raises(kind, others, options, message):
    with pytest.raises(td.InputError, match=message):
        getattr(td, kind)([td.Image(ARRAY * 2), *others], **options)


def test_instances_equal_separate_masks(tmp_path):
    labels = np.zeros((12, 12), np.uint16)
    labels[1:4, 1:6], labels[6:11, 5:7], labels[9, 7:11] = 3, 700, 700
    tifffile.imwrite(tmp_path / "cells.tif", labels)
    actual = td.sect(tmp_path / "cells.tif", **SMALL, instances=True, store=tmp_path / "out")
    assert actual["sample"].values.tolist() == ["cells/3", "cells/700"]
    np.testing.assert_allclose(actual, td.sect([labels == 3, labels == 700], **SMALL), atol=1e-6)


@pytest.mark.slow
def test_one_command_writes_report_for_nuclei(data, tmp_path, tdadask):
    store = tmp_path / "nuclei.zarr"
    flags = ["--instances", "-o", store, "--report", tmp_path / "nuclei.html"]
    status, output, _ = tdadask("minkowski", data / "nuclei/mask2d.tif", *flags)
    assert (status, "125 shapes in 2D" in output) == (0, True)
    assert "Curves of 125 shapes" in (tmp_path / "nuclei.html").read_text(encoding="utf-8")
