"""Label images, outlines, and grey images with masks, as cohorts."""

import json

import numpy as np
import pandas as pd
import pytest
import shapely
import tifffile
from PIL import Image

import tdadask as td
from tdadask.cohorts.shapes import ReadOptions, find_shapes
from tdadask.io import shapes as shape_io

LABELS = np.zeros((12, 14), np.uint32)
LABELS[1:4, 2:9], LABELS[3:9, 5:7], LABELS[10, 1], LABELS[7:11, 9:13] = 2, 7, 7, 4_000_000_000
GRID = {"directions": 12, "thresholds": 21, "bounds": (-60, 60), "center": False}
OUTLINE = np.array([[0, 0], [3, 0], [3, 1], [1, 1], [1, 2], [0, 2]]) - 0.5


@pytest.mark.parametrize("labels", [LABELS, np.dstack([LABELS, LABELS[::-1]]), LABELS % 9 * 1.0])
def test_each_label_is_a_sample_at_its_position(tmp_path, labels):
    np.save(tmp_path / "a.npy", labels)
    values = np.unique(labels)[1:].astype(int)
    actual = td.sect(tmp_path, instances=True, spacing=2, **GRID)
    assert actual["sample"].values.tolist() == [f"a/{value}" for value in values]
    expected = td.sect([td.Mask(labels == value, 2) for value in values], **GRID)
    np.testing.assert_allclose(actual, expected, atol=1e-4)


def test_each_file_is_read_once_and_a_damaged_file_fails_alone(tmp_path, monkeypatch):
    tifffile.imwrite(tmp_path / "a.tif", LABELS)
    tifffile.imwrite(tmp_path / "empty.tif", 0 * LABELS)
    (tmp_path / "b.tif").write_text("damaged")
    reads, read_raster = [], shape_io.read_raster
    monkeypatch.setattr(
        shape_io, "read_raster", lambda *args: reads.append(1) or read_raster(*args)
    )
    store = tmp_path.with_suffix(".zarr")
    curves = td.sect(tmp_path, instances=True, label=[2, 7], store=store, skip_failed=True)
    assert (curves["sample"].values.tolist(), len(reads)) == (["a/2", "a/7"], 3)
    with pytest.raises(td.InputError, match="b: it cannot be read"):
        td.sect(tmp_path, instances=True)


def test_colours_of_equal_brightness_are_separate_objects(tmp_path):
    Image.fromarray(np.uint8([[[59, 0, 0], [0, 30, 0], [0, 0, 0]]])).save(tmp_path / "a.png")
    sources = find_shapes(tmp_path, ReadOptions(instances=True))
    assert [source.name for source in sources] == [f"a/{30 << 8}", f"a/{59 << 16}"]


@pytest.mark.parametrize(
    ("array", "message"),
    [
        (np.eye(3) / 2, "integer labels"),
        (-np.eye(3), "label -1"),
        (np.zeros((3, 3)), "no labelled object"),
        (np.random.default_rng(0).integers(0, 256, (400, 400)), "scattered"),
    ],
)
def test_image_without_object_labels_raises(array, message):
    with pytest.raises(td.InputError, match=message):
        find_shapes([array], ReadOptions(instances=True))[0].read()


def test_grey_images_are_matched_to_their_masks_by_name(tmp_path):
    values = np.random.default_rng(0).integers(0, 999, (2, *LABELS.shape), np.uint16)
    for index, labels in enumerate([LABELS, LABELS[::-1]]):
        tifffile.imwrite(tmp_path / f"case{index}_t1.tif", values[index])
        tifffile.imwrite(tmp_path / f"seg_case{index}.tif", labels)
    options = {"grey": True, "mask": tmp_path / "seg*", "label": 7, **GRID}
    images = [td.Image(values[0], mask=LABELS == 7), td.Image(values[1], mask=LABELS[::-1] == 7)]
    for instances in False, True:
        actual = td.sect(tmp_path / "case*", instances=instances, **options)
        np.testing.assert_allclose(actual, td.sect(images, **GRID), rtol=1e-5, atol=1e-3)
    (tmp_path / "seg_case1.tif").unlink()
    with pytest.raises(td.InputError, match="mask has no file named like"):
        td.sect(tmp_path / "case*", **options)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"mask": np.eye(2)}, "pass grey"),
        ({"grey": True, "label": 1}, "pass mask"),
        ({"grey": True, "instances": True}, "label images"),
        ({"instances": True, "threshold": 1}, "excludes threshold"),
        ({"instances": "yes"}, "True or False"),
    ],
)
def test_contradictory_options_raise(options, message):
    with pytest.raises(td.InputError, match=message):
        ReadOptions(**options)


def test_outline_in_any_form_is_the_region_that_it_encloses(tmp_path):
    polygon = shapely.Polygon(OUTLINE)
    pd.DataFrame(OUTLINE, columns=["x", "y"]).to_csv(tmp_path / "a.csv", index=False)
    (tmp_path / "b.geojson").write_text(json.dumps(shapely.geometry.mapping(polygon)))
    np.save(tmp_path / "c.npy", OUTLINE)
    shapes = [
        OUTLINE,
        np.vstack([OUTLINE, OUTLINE[:1]])[::-1],
        polygon,
        *sorted(tmp_path.iterdir()),
    ]
    curves = td.sect([td.Mask([[1, 1], [1, 0], [1, 0]]), *shapes], directions=12).values
    np.testing.assert_allclose(curves, curves[[0] * 7], atol=1e-6)


def test_file_of_several_outlines_has_a_sample_for_each(tmp_path):
    table = pd.DataFrame(np.vstack([OUTLINE, 2 * OUTLINE]), columns=["x", "y"])
    table.assign(sample=np.repeat(["p", "q"], 6)).to_csv(tmp_path / "leaves.csv", index=False)
    assert [source.name for source in find_shapes(tmp_path)] == ["leaves/p", "leaves/q"]
    ring = shapely.box(0, 0, 3, 3) - shapely.box(1, 1, 2, 2)
    geometries = [ring, shapely.box(0, 0, 1, 1) | shapely.box(2, 2, 3, 3)]
    features = [{"geometry": shapely.geometry.mapping(geometry)} for geometry in geometries]
    (tmp_path / "cells.geojson").write_text(json.dumps({"features": features}))
    sources = find_shapes(tmp_path / "cells.geojson")
    assert {source.name: source.read().euler_characteristic for source in sources} == {
        "cells/0": 0,
        "cells/1": 2,
    }


def test_unordered_points_are_not_an_outline():
    with pytest.raises(td.InputError, match="crosses itself"):
        find_shapes([np.random.default_rng(0).random((50, 2))])


@pytest.mark.slow
def test_one_command_writes_report_for_nuclei(data, tmp_path, tdadask):
    store, report = tmp_path / "nuclei.zarr", tmp_path / "nuclei.html"
    status, _, errors = tdadask(
        "minkowski", data / "nuclei/mask2d.tif", "--instances", "-o", store, "--report", report
    )
    assert status == 0, errors
    assert td.open_store(store).sizes["sample"] == 125
    assert "125" in report.read_text()


def test_table_of_labels_among_outlines_is_not_a_shape(tmp_path):
    for name in ("leaf1", "leaf2"):
        pd.DataFrame(OUTLINE, columns=["x", "y"]).to_csv(tmp_path / f"{name}.csv", index=False)
    (tmp_path / "Labels.csv").write_text("sample,age,mass\nleaf1,1,2\nleaf2,5,3\nleaf3,2,9\n")
    assert [shape.name for shape in find_shapes(tmp_path)] == ["leaf1", "leaf2"]
