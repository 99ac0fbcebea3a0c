import io
import zipfile

import fsspec
import numpy as np
import pandas as pd
import pytest

import tdadask as td
from tests.io.point_files import (
    BODY,
    CLOUDS,
    FRAME,
    POINTS,
    SINGLE_CLOUD,
    format_rows,
    read_lists,
)


def test_long_tables_in_a_directory_are_not_pooled(write_file, tmp_path):
    write_file("image,x,y\n" + BODY, "first.csv")
    write_file("image,group\n007,a\nNA,b\n", "design.csv")
    assert read_lists(tmp_path) == CLOUDS
    write_file("image,x,y\n" + BODY, "second.csv")
    assert list(read_lists(tmp_path)) == ["first/007", "first/NA", "second/007", "second/NA"]


def test_a_table_of_other_numbers_does_not_become_a_cloud(write_file, tmp_path):
    write_file(SINGLE_CLOUD, "a.csv")
    write_file("scale,offset\n1.5,2\n2.5,3\n", "calibration.csv")
    with pytest.raises(td.InputError, match=r"calibration\.csv has no coordinates like those of a"):
        td.read_clouds(tmp_path)


def test_columns_by_name_or_position(write_file):
    path = write_file("when,a,b,c\n" + format_rows("{},{},{},{i}"))
    for columns in (["A", "b"], "a,b", ["a,b"], [2, 3], ["2", "3"]):
        assert read_lists(path, columns, cloud_column="when") == CLOUDS
    assert read_lists(path, 2, cloud_column="none") == {"points": [[x] for x, _ in POINTS]}
    assert read_lists(path, "a,b", cloud_column="none") == {"points": POINTS}
    with pytest.raises(td.InputError, match="no column 'd'; its columns are 'when', 'a'"):
        td.read_clouds(path, ["a", "d"])


def test_numbered_clouds_without_a_header_need_their_column_named(write_file):
    path = write_file(BODY.replace("007", "1").replace("NA", "2"))
    with pytest.raises(td.InputError, match="--cloud-column"):
        td.read_clouds(path)
    assert read_lists(path, cloud_column=1) == {"1": CLOUDS["007"], "2": CLOUDS["NA"]}


def test_x_y_and_z_in_any_order(write_file):
    assert read_lists(write_file("Z,area,y,X\n3,9,2,1\n6,9,5,4\n")) == {
        "points": [[1, 2, 3], [4, 5, 6]]
    }


def test_directories_skip_unrelated_files_and_qualify_duplicate_stems(write_file, tmp_path):
    for name in "b/s10.csv", "b/s2.csv", "a/s2.txt":
        write_file(format_rows("{1},{2}"), name)
    for name in ".DS_Store", "README.txt", "a/._s2.txt", "~$open.xlsx", "figure.png":
        write_file(b"\0\xff", name)
    write_file("sample,age,weight\ns2,3,4.5\ns10,5,6.5\n", "animals.csv")
    assert list(read_lists(tmp_path).items()) == [(n, POINTS) for n in ("a/s2", "b/s2", "b/s10")]
    assert list(read_lists(tmp_path / "b" / "*.csv")) == ["s2", "s10"]
    assert list(read_lists([tmp_path / "b/s10.csv", tmp_path / "a"])) == ["s10", "s2"]


def test_integer_coordinates_do_not_match_numbered_file_names(write_file, tmp_path):
    for number in "123":
        write_file("row,col\n1,2\n2,3\n3,1\n", f"{number}.csv")
    assert list(read_lists(tmp_path)) == ["1", "2", "3"]


def test_invalid_file_in_a_directory_raises(write_file, tmp_path):
    write_file(SINGLE_CLOUD, "a.csv")
    write_file("Export failed\nTry again\n", "b.csv")
    with pytest.raises(td.InputError, match=r"b\.csv has no coordinates"):
        td.read_clouds(tmp_path)


def test_missing_sources(tmp_path):
    with pytest.raises(td.InputError, match=r"absent\.csv: no such file"):
        td.read_clouds(tmp_path / "absent.csv")
    with pytest.raises(td.InputError, match="found no file"):
        td.read_clouds(tmp_path)


def test_urls():
    memory = fsspec.filesystem("memory")
    memory.pipe({f"/clouds/{name}.csv": SINGLE_CLOUD.encode() for name in "ab"})
    assert (
        read_lists("memory://clouds")
        == read_lists("memory://clouds/*.csv")
        == dict.fromkeys("ab", POINTS)
    )
    assert read_lists("memory://clouds/a.csv") == {"a": POINTS}
    memory.rm("/clouds", recursive=True)


def test_numpy_files(tmp_path):
    np.savez(tmp_path / "all.npz", **CLOUDS)
    np.save(tmp_path / "one.npy", np.array(POINTS, np.float32))
    np.save(tmp_path / "stack.npy", list(CLOUDS.values()))
    assert read_lists(tmp_path / "all.npz") == CLOUDS
    assert read_lists(tmp_path / "one.npy", [2]) == {"one": [[y] for _, y in POINTS]}
    assert read_lists(tmp_path / "stack.npy") == {"stack/0": CLOUDS["007"], "stack/1": CLOUDS["NA"]}


@pytest.mark.parametrize(
    ("array", "cause"),
    [
        (np.array([[0, 1], [np.nan, 2]]), r"nan at \(1, 0\)"),
        (np.array(["a"]), "must contain numbers"),
        (np.array([None]), "pickled objects"),
    ],
)
def test_invalid_numpy_files(tmp_path, array, cause):
    np.save(tmp_path / "cloud.npy", array)
    with pytest.raises(td.InputError, match=cause):
        td.read_clouds(tmp_path / "cloud.npy")


@pytest.mark.parametrize(("cohort", "count"), [("pyramidal", 31), ("osteo", 40), ("nbfires", 16)])
def test_real_cohorts(data, cohort, count):
    directory = data / "clouds" / cohort
    table = pd.read_csv(directory / "points.csv", index_col="cloud")
    clouds = td.read_clouds(directory)
    assert len(clouds) == count
    np.testing.assert_allclose(np.concatenate(list(clouds.values())), table, rtol=1e-12)


def test_z_is_dropped_only_if_it_is_constant_in_every_cloud(tmp_path):
    assert read_lists(FRAME.assign(z=[1, 1, 1, 2, 2, 2])) == CLOUDS
    assert td.read_clouds(FRAME.assign(z=[1, 1, 1, 2, 2, 3]))["007"].shape == (3, 3)
    assert td.read_clouds(FRAME.assign(z=0), "x,y,z")["007"].shape == (3, 3)
    np.save(tmp_path / "flat.npy", np.pad(POINTS, [(0, 0), (0, 1)]))
    assert read_lists(tmp_path / "flat.npy") == {"flat": POINTS}
    np.save(tmp_path / "planar.npy", POINTS)
    assert read_lists(tmp_path) == {"flat": POINTS, "planar": POINTS}


def test_stated_units_are_converted_to_the_first(write_file, tmp_path):
    write_file("x (µm),y (µm),z (nm)\n1,2,500\n3,4,250\n", "a.csv")
    write_file("x [mm],y [mm],z [mm]\n1,2,3\n", "b.csv")
    assert read_lists(tmp_path) == {"a": [[1, 2, 0.5], [3, 4, 0.25]], "b": [[1000, 2000, 3000]]}


def test_pixels_and_lengths_do_not_mix(write_file, tmp_path):
    write_file("Centroid X µm,Centroid Y µm\n1,2\n", "a.csv")
    write_file("Centroid X px,Centroid Y px\n1,2\n", "b.csv")
    with pytest.raises(
        td.InputError, match="'Centroid X px' is in px, but 'Centroid X µm' is in um"
    ):
        td.read_clouds(tmp_path)


@pytest.mark.parametrize("scale", [0, -1, np.nan, "wide", [1, 2, 3]])
def test_invalid_scale_raises(scale):
    with pytest.raises(td.InputError, match=r"^scale"):
        td.read_clouds(FRAME, scale=scale)


@pytest.mark.parametrize("source", [np.ones((3, 2)), [], 7, {"name": "a.csv"}])
def test_invalid_source_raises(source):
    with pytest.raises(td.InputError, match="source must be"):
        td.read_clouds(source)


@pytest.mark.parametrize("suffix", [".npy", ".npz"])
def test_numpy_header_that_declares_absent_data_raises(write_file, suffix):
    header = {"descr": "<f8", "fortran_order": False, "shape": (30_000,) * 3}
    np.lib.format.write_array_header_1_0(content := io.BytesIO(), header)
    path = write_file(content.getvalue(), f"cloud{suffix}")
    if suffix == ".npz":
        with zipfile.ZipFile(path, "w") as archive:
            archive.writestr("a.npy", content.getvalue())
    with pytest.raises(td.InputError, match=rf"cloud\{suffix}: its header declares"):
        td.read_clouds(path)


def test_third_column_without_a_header_is_z_only_with_evidence(tmp_path):
    rng, path = np.random.default_rng(0), tmp_path / "cells.txt"
    cube = rng.uniform(0, 512, (200, 3))
    with_area = np.column_stack([cube[:, :2], rng.lognormal(5, 0.4, 200)])
    for points in (cube, rng.normal(0, (5, 3, 1), (200, 3))):
        np.savetxt(path, points)
        assert read_lists(path) == {"cells": points.tolist()}

    np.savetxt(path, with_area)
    with pytest.raises(td.InputError, match=r"no header.*--columns 1,2,3.*--columns 1,2 "):
        td.read_clouds(path)
    assert read_lists(path, "1,2") == {"cells": cube[:, :2].tolist()}
    assert read_lists(path.rename(tmp_path / "cells.xyz")) == {"cells": with_area.tolist()}
    assert read_lists(pd.DataFrame(with_area)) == {"cloud": with_area.tolist()}
