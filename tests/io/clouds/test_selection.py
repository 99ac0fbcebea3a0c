import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import tdadask as td
from tdadask.cli.cloud_options import CloudOptions
from tdadask.io.clouds.reader import CloudReader
from tests.io.point_files import read_lists

CELLS = pd.DataFrame(
    {
        "sample": list("aaaabbbc"),
        "x": np.arange(8.0),
        "y": np.arange(8.0) % 3,
        "population": ["CD8", "B", "CD8", "CD4, naive", "B", "CD8", "CD4, naive", "B"],
        "passed": [True, True, False, True, True, True, True, True],
    }
)


def get_x(clouds):
    return {name: points[:, 0].tolist() for name, points in clouds.items()}


@pytest.fixture
def cell_file(write_file):
    return str(write_file(CELLS.to_csv(index=False)))


@pytest.mark.parametrize(
    ("where", "expected"),
    [
        ({"population": "CD8"}, {"a": [0, 2], "b": [5]}),
        ({"Population ": "cd8"}, {"a": [0, 2], "b": [5]}),
        ({"population": ["CD8", "B"]}, {"a": [0, 1, 2], "b": [4, 5], "c": [7]}),
        ({"population": "CD8, B"}, {"a": [0, 1, 2], "b": [4, 5], "c": [7]}),
        ({"population": "CD4, naive"}, {"a": [3], "b": [6]}),
        ({"passed": True, "population": "CD8"}, {"a": [0], "b": [5]}),
        ({"passed": "FALSE"}, {"a": [2]}),
        ({"sample": {"c"}}, {"c": [7]}),
        ({"y": 2}, {"a": [2], "b": [5]}),
    ],
)
def test_where_selects_rows(cell_file, where, expected):
    assert get_x(td.read_clouds(CELLS, where=where)) == expected
    assert get_x(td.read_clouds(cell_file, where=where)) == expected


@settings(max_examples=30)
@given(
    st.lists(st.tuples(st.sampled_from("abc"), st.sampled_from("TBN")), min_size=1, max_size=30),
    st.sets(st.sampled_from("TBN")),
)
def test_where_equals_pandas_filtering(rows, extra_types):
    frame = pd.DataFrame(rows, columns=["cloud", "type"]).assign(x=range(len(rows)), y=0)
    types = sorted({rows[0][1]} | (extra_types & set(frame["type"])))
    groups = frame[frame["type"].isin(types)].groupby("cloud")
    expected = {name: group["x"].tolist() for name, group in groups}
    assert get_x(td.read_clouds(frame, where={"type": types})) == expected


@pytest.mark.parametrize(
    ("where", "message"),
    [
        ({"population": "CD3"}, "no row has 'CD3' .* choose from 'B', 'CD4, naive', 'CD8'"),
        ({"population": "CD8,CD3"}, "no row has 'CD3'"),
        ({"kind": "CD8"}, "no column 'kind'"),
        ({"population": []}, "lists no value"),
        ({"population": "B", "passed": False}, "no row satisfies all conditions"),
        ("population=B", "must map column names"),
    ],
)
def test_invalid_where_raises(where, message):
    with pytest.raises(td.InputError, match=message):
        td.read_clouds(CELLS, where=where)


def test_a_type_in_two_spellings_raises():
    with pytest.raises(td.InputError, match="both 'FoxP3' and 'FOXP3'"):
        td.read_clouds(CELLS.assign(type=["FoxP3", "FOXP3"] * 4), where={"type": "FoxP3"})


def test_the_type_column_does_not_become_the_cloud_column():
    cells = CELLS[["x", "y", "population"]]
    for table in cells, cells.sort_values("population", kind="stable"):
        assert get_x(td.read_clouds(table, where={"population": "B"})) == {"cloud": [1, 4, 7]}


def test_selecting_several_clouds_does_not_pool_them():
    cells = CELLS[["sample", "x", "y"]].rename(columns={"sample": "tank"})
    assert list(td.read_clouds(cells, where={"tank": ["a", "c"]})) == ["a", "c"]


def test_excluded_rows_may_have_invalid_coordinates(write_file):
    path = write_file("x,y,qc\n1,2,pass\nNA,,fail\n3,4,pass\n")
    assert read_lists(path, where={"qc": "pass"}) == {"points": [[1, 2], [3, 4]]}


def test_a_value_may_be_absent_from_some_files(write_file, tmp_path):
    for name, rows in CELLS.groupby("sample"):
        write_file(rows.drop(columns="sample").to_csv(index=False), f"{name}.csv")
    selection = CloudReader(where={"population": "CD8"}).read(tmp_path)
    assert get_x(selection.clouds) == {"a": [0, 2], "b": [5]}
    assert "No matching rows: 'c'." in selection.description


def test_all_points_ignore_only_the_last_condition(cell_file):
    options = CloudOptions(where=["passed=true", "population=cd8", "population=B", "sample=a,b"])
    selection = options.read([cell_file], all_points=True)
    assert get_x(selection.all_points) == {"a": [0, 1, 3], "b": [4, 5, 6]}
    assert get_x(selection.types["CD8"]) == {"a": [0], "b": [5]}
    by_type = selection.split_types()
    assert get_x(by_type.clouds) == {"a/CD8": [0], "a/B": [1], "b/CD8": [5], "b/B": [4]}
    assert get_x(by_type.all_points)["b/B"] == [4, 5, 6]


def test_all_points_need_an_excluded_type(cell_file):
    with pytest.raises(td.InputError, match="every point is selected"):
        CloudOptions(where=["sample=a"]).read([cell_file], all_points=True)


def test_crop_applies_scaled_windows_to_every_type(cell_file, write_file):
    boxes = "sample,xmin,xmax,ymin,ymax\na,0,5,0,9\nb,9,20,0,9\nc,0,1,0,1\n"
    options = CloudOptions(
        where=["population=CD8,B"],
        window=str(write_file(boxes, "boxes.csv")),
        window_scale="0.5",
        crop=True,
    )
    selection = options.read([cell_file], all_points=True).split_types()
    assert get_x(selection.clouds) == {"a/CD8": [0, 2], "a/B": [1], "b/CD8": [5]}
    assert get_x(selection.all_points)["b/CD8"] == [5, 6]
    assert selection.windows["b/CD8"].low.tolist() == [4.5, 0]
    assert "No points inside the window: 'c'." in selection.description


def test_crop_accepts_a_window_or_a_file(write_file):
    path = write_file("POLYGON ((1 -1, 7 -1, 7 9, 1 9, 1 -1))", "window.wkt")
    for window in path, td.Box((1, -1), (7, 9)):
        assert get_x(td.read_clouds(CELLS, scale=2, crop=window)) == {"a": [2, 4, 6]}


@pytest.mark.parametrize(
    ("window", "message"),
    [
        (td.Box((20, 20), (30, 30)), "no point lies inside the window.*--window-scale"),
        (td.Box((0, 0, 0), (1, 1, 1)), "has 2 axes, but its window has 3"),
        ({"a": td.Box((0, 0), (9, 9))}, "no window for the cloud 'b'"),
        (True, "crop must be a Box"),
    ],
)
def test_invalid_crop_raises(window, message):
    with pytest.raises(td.InputError, match=message):
        td.read_clouds(CELLS, crop=window)


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--crop"], "--crop requires --window"),
        (["--window-scale", "2"], "--window-scale requires --window"),
        (["--where", "CD8"], "--where must have the form COLUMN=VALUE"),
        (["--scale", "0"], "--scale must be a positive number"),
    ],
)
def test_invalid_flags_give_one_line(tdadask, cell_file, flags, message):
    status, output, error = tdadask("acyclicity", cell_file, *flags)
    assert (status != 0, output, error.count("\n")) == (True, "", 1)
    assert message in error


def test_where_matches_decomposed_accents():
    table = pd.DataFrame({"x": [1.0, 2], "y": [3.0, 4], "type": ["e\u0301", "e"]})
    assert read_lists(table, where={"type": "e\u0301"}) == {"cloud": [[1, 3]]}
