import io
import json
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
import shapely

import tdadask as td


@pytest.fixture
def points(tmp_path):
    rng = np.random.default_rng(0)
    angle = rng.uniform(0, 2 * np.pi, 60)
    clouds = np.vstack([rng.uniform(-1, 1, (60, 2)), np.c_[np.cos(angle), np.sin(angle)]])
    table = pd.DataFrame(clouds, columns=["x", "y"]).assign(cloud=np.repeat(["=1+1", "ring"], 60))
    table.to_csv(tmp_path / "points.csv", index=False)
    return tmp_path / "points.csv"


def test_summary_names_cloud_hypothesis_and_minimum_pvalue(tdadask, points):
    status, output, _ = tdadask(
        "acyclicity", points, "--seed", 0, "--resamples", 99, "--level", 0.01
    )
    assert status == 0
    assert "1 of 2 clouds has a hole that noise does not explain" in output
    assert "Rejected hypothesis: the points form clusters" in output
    assert "smallest possible p-value is 0.01" in output


def test_columns_are_reported_and_control_characters_escaped(tdadask, points):
    points.write_text(points.read_text().replace("ring", "[red]\x1b[2Jring"))
    _, output, error = tdadask("acyclicity", points, "--seed", 0, "--resamples", 99)
    assert "Coordinates: 'x', 'y'. Clouds are named by: 'cloud'." in error
    assert output.count(r"[red]\x1b[2Jring") == 2


def test_csv_and_json_equal_the_library(tdadask, points):
    options = ["--seed", 3, "--degree", "0,1", "--statistic", "max_death", "--null", "gaussian"]
    expected = td.acyclicity_test(
        points, rng=3, degree=[0, 1], statistic="max_death", null="gaussian"
    )
    as_csv = pd.read_csv(io.StringIO(tdadask("acyclicity", points, *options, "--format", "csv")[1]))
    as_json = pd.DataFrame(json.loads(tdadask("acyclicity", points, *options, "--format=json")[1]))
    for table in (as_csv, as_json):
        np.testing.assert_allclose(table.score, expected.to_dataframe().score)
    assert (as_csv.cloud[0], as_json.cloud[0]) == ("'=1+1", "=1+1")


def test_holes_are_exported_and_existing_files_are_protected(tdadask, points, tmp_path):
    points.write_text(points.read_text().replace("ring", "@ring"))
    table, outlines = tmp_path / "holes.csv", tmp_path / "holes.geojson"
    arguments = [
        "acyclicity",
        points,
        "--seed",
        0,
        "--level",
        0.005,
        "--holes",
        table,
        "--geojson",
        outlines,
    ]
    assert tdadask(*arguments)[0] == 0
    assert pd.read_csv(table).cloud.tolist() == ["'@ring"]
    assert len(json.loads(outlines.read_text())["features"]) == 1
    status, output, error = tdadask(*arguments)
    assert (status, output) == (1, "")
    assert "holes.csv exists" in error
    assert tdadask(*arguments, "--overwrite")[0] == 0


@pytest.mark.parametrize(
    "options",
    ["--holes points.csv", "--window windows --geojson windows"],
)
def test_export_never_replaces_an_input(tdadask, points, tmp_path, monkeypatch, options):
    monkeypatch.chdir(tmp_path)
    window = tmp_path / "windows/ring.geojson"
    window.parent.mkdir()
    window.write_text(shapely.to_geojson(shapely.box(-1, -1, 1, 1)))
    expected = points.read_text(), window.read_text()
    status, _, error = tdadask("acyclicity", ".", *options.split(), "--overwrite")
    assert status == 1
    assert "is an input of this call" in error
    assert (points.read_text(), window.read_text()) == expected


def test_exported_holes_are_not_read_as_points(tdadask, points, tmp_path):
    arguments = ["acyclicity", tmp_path, "--seed", 0, "--resamples", 99, "--overwrite"]
    arguments += ["--holes", tmp_path / "holes.csv"]
    expected = tdadask(*arguments)[1]
    status, output, error = tdadask(*arguments)
    assert (status, output) == (0, expected)
    assert "Skipped: 'holes'." in error


@pytest.mark.parametrize(
    ("text", "options", "cause"),
    [
        (None, [], "bad.csv"),
        ("", [], "empty"),
        ("x,y\n1,2\n3,oops\n4,5\n", [], "oops"),
        ("x,y\n1,2\n3,inf\n", [], "inf"),
        ("x,y\n1,2\n", ["--null", "poisson"], "poisson"),
        ("x,y\n1,2\n", ["--statistic", "longest"], "longest"),
        ("x,y\n1,2\n", ["--degree", "one"], "--degree"),
        ("x,y\n1,2\n", ["--degree", "0", "1"], "--degree 1,2"),
        ("x,y\n1,2\n", ["--null", "labels"], "--where"),
        ("x,y\n1,2\n", ["--pixel-size", "0"], "--pixel-size"),
        ("x,y\n1,2\n", ["--level", "5"], "level"),
    ],
)
def test_invalid_input_prints_one_line(tdadask, tmp_path, text, options, cause):
    if text is not None:
        (tmp_path / "bad.csv").write_text(text)
    status, output, error = tdadask("acyclicity", tmp_path / "bad.csv", *options)
    assert status != 0
    assert output == ""
    assert cause in error.splitlines()[-1]


@pytest.mark.slow
def test_demo_finds_planted_holes_and_writes_report(tdadask, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    status, output, _ = tdadask("demo", "--resamples", 99, "--format", "json")
    significant = [row["cloud"] for row in json.loads(output) if row["pvalue_fwer"] <= 0.05]
    assert (status, significant) == (0, ["cloud-04", "cloud-11", "cloud-19"])
    assert "cloud-04" in (tmp_path / "tdadask-demo.html").read_text()


def test_help_imports_no_heavy_library():
    command = [sys.executable, "-X", "importtime", "-m", "tdadask", "acyclicity", "--help"]
    run = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "--resamples" in run.stdout
    assert "numpy._core" not in run.stderr


@pytest.mark.parametrize(
    ("cohort", "options", "n_rows"),
    [
        ("pyramidal", [], 31),
        ("nbfires", ["--window", "{}/window.csv"], 16),
        ("osteo", ["--degree", "1,2"], 80),
    ],
)
@pytest.mark.slow
def test_real_cohorts(tdadask, data, cohort, options, n_rows):
    directory = data / "clouds" / cohort
    options = [option.format(directory) for option in options]
    arguments = [directory / "points.csv", *options, "--resamples", 19, "--format", "json"]
    status, output, _ = tdadask("acyclicity", *arguments)
    assert (status, len(json.loads(output))) == (0, n_rows)
