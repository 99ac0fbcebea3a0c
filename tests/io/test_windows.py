import json

import numpy as np
import PIL.Image
import pytest
import shapely
import tifffile

import tdadask as td
from tdadask.io.clouds.cropping import find_points_inside

RINGS = "1,0,0\n1,4,0\n1,4,4\n1,0,4\n2,1,1\n2,2,1\n2,2,2\n2,1,2\n"
WKT = "POLYGON ((0 0, 4 0, 4 4, 0 4, 0 0), (1 1, 2 1, 2 2, 1 2, 1 1))"
GEOJSON = """{"type": "FeatureCollection", "features": [{"type": "Feature", "properties": {},
"geometry": {"type": "Polygon", "coordinates":
[[[0, 0], [4, 0], [4, 4], [0, 4], [0, 0]], [[1, 1], [2, 1], [2, 2], [1, 2], [1, 1]]]}}]}"""


@pytest.fixture
def parse_window(write_file):
    def parse_window(text, name="window.csv", **options):
        return td.read_windows(write_file(text, name), **options)

    return parse_window


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.csv", "ring,x,y\n" + RINGS),
        ("a.csv", "The plot\n\n" + ("Ring, X, Y\n" + RINGS).replace(",", ";")),
        ("a.wkt", WKT),
        ("a.geojson", GEOJSON),
    ],
)
def test_a_polygon_with_a_hole(parse_window, name, text):
    assert parse_window(text, name).geometry.area == 15


@pytest.mark.parametrize("text", ["id,x,y\n1,0,0\n2,4,0\n3,0,4\n", "0 0\n4 0\n0 4\n0 0\n"])
def test_a_single_ring(parse_window, text):
    assert parse_window(text).geometry.area == 8


def test_a_box_for_each_cloud_is_matched_by_name(parse_window):
    text = "Sample,X min,X max,Y min,Y max\nB.csv,0,1,0,2\n7,0,3,-1,4\n"
    windows = parse_window(text, names=["007", "b"])
    assert {name: box.high.tolist() for name, box in windows.items()} == {
        "b": [1, 2],
        "007": [3, 4],
    }


def test_any_column_or_property_with_the_cloud_names_assigns_windows(parse_window):
    table = "slide,x,y\na,0,0\na,1,0\na,0,1\nb,5,5\nb,7,5\nb,5,7\n"
    shapes = {
        "a": "POLYGON ((0 0, 1 0, 0 1, 0 0))",
        "b": "POLYGON ((5 5, 7 5, 5 7, 5 5))",
        "pin": "POINT (0 0)",
    }
    features = [
        {
            "type": "Feature",
            "properties": {"name": name},
            "geometry": shapely.from_wkt(text).__geo_interface__,
        }
        for name, text in shapes.items()
    ]
    for text, file in ((table, "a.csv"), (json.dumps(features), "a.json")):
        windows = parse_window(text, file, names=["a", "b"])
        assert {name: window.geometry.area for name, window in windows.items()} == {
            "a": 0.5,
            "b": 2,
        }


def test_x_is_the_column_of_an_image(tmp_path):
    PIL.Image.fromarray(np.pad(np.ones((2, 9), bool), 1)).save(tmp_path / "wide.png")
    window = td.read_windows(tmp_path / "wide.png")
    assert find_points_inside(window, "a", np.array([(9.0, 2), (2, 9)])).tolist() == [True, False]


def test_z_is_the_slice_of_a_tiff_stack(tmp_path):
    stack = np.zeros((9, 9, 9), np.uint8)
    stack[1, 3, 5] = 1
    metadata = {"axes": "ZYX", "spacing": 10, "unit": "um"}
    tifffile.imwrite(tmp_path / "stack.tif", stack, imagej=True, metadata=metadata)
    window = td.read_windows(tmp_path / "stack.tif")
    points = np.array([(5.0, 3, 10), (3, 10, 5)])
    assert find_points_inside(window, "a", points).tolist() == [True, False]


@pytest.mark.parametrize("text", ["POLYGON ((0 0, nan 0, 0 1, 0 0))", "POINT (0 0)", "circle"])
@pytest.mark.filterwarnings("ignore:invalid value")
def test_invalid_geometry_raises(parse_window, text):
    with pytest.raises(td.InputError, match=r"a\.wkt"):
        parse_window(text, "a.wkt")


def test_a_directory_contains_a_window_for_each_cloud(tmp_path):
    np.save(tmp_path / "a.npy", np.eye(3, dtype=bool))
    (tmp_path / "b.wkt").write_text(WKT)
    windows = td.read_windows(tmp_path)
    assert windows["a"].array.sum() == 3
    assert windows["b"].geometry.area == 15


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("x,y\n0,0\n1,1\n1,0\n0,1\n", "window.csv: ring 1 crosses itself"),
        ("cloud,xmin,xmax,ymin,ymax\na,0,1,0,0\n", "cloud 'a'.*empty"),
        ("xmin,xmax,ymin,ymax\n0,1,0,1\n0,2,0,1\n", "several boxes"),
        ("xmin,xmax,ymin\n0,1,0\n", "both ymin and ymax"),
        ("width,height\n3,4\n", "a box needs"),
        (RINGS, "add a header"),
    ],
)
def test_invalid_table_raises_with_its_cause(parse_window, text, message):
    with pytest.raises(td.InputError, match=message):
        parse_window(text)


@pytest.mark.parametrize(
    ("header", "rows", "names"),
    [
        ("patient,image", ("p,a", "q,b"), ["a", "b"]),
        ("No,slide", ("1,2", "2,1"), ["2", "1"]),
        ("patient,image", ("p,a", "q,b"), ["a.tif", "b.tif"]),
    ],
)
def test_windows_are_assigned_by_the_column_that_matches_the_names(tmp_path, header, rows, names):
    path = tmp_path / "boxes.csv"
    path.write_text(f"{header},xmin,xmax,ymin,ymax\n{rows[0]},0,1,0,1\n{rows[1]},0,2,0,2\n")
    windows = td.read_windows(path, names=names)
    assert [windows[name].high[0] for name in names] == [1, 2]


def build_feature(geometry, **properties):
    return {"type": "Feature", "geometry": geometry, "properties": properties}


@pytest.mark.parametrize(
    ("ring", "area"),
    [
        ([(0, 0), (1, 0), (1, 1), (2, 1), (2, 2), (1, 2), (1, 1), (0, 1), (0, 0)], 2),
        ([(0, 0), (2, 0), (1, 1), (3, 1), (2, 0), (4, 0), (4, 4), (0, 4), (0, 0)], 15),
        ([(0, 0), (2, 0), (5, 0), (2, 0), (2, 2), (0, 2), (0, 0)], 4),
    ],
    ids=["touching corners", "inverted hole", "spike"],
)
def test_a_ring_may_touch_itself(parse_window, ring, area):
    geojson = json.dumps({"type": "Polygon", "coordinates": [ring]})
    table = "x,y\n" + "".join(f"{x},{y}\n" for x, y in ring)
    wkt = shapely.Polygon(ring).wkt
    for text, name in (geojson, "a.geojson"), (table, "a.csv"), (wkt, "a.wkt"):
        assert parse_window(text, name).geometry.area == area


def test_a_ring_that_crosses_itself_at_a_vertex_raises(parse_window):
    with pytest.raises(td.InputError, match="crosses itself"):
        parse_window("x,y\n0,0\n1,1\n3,3\n3,-1\n1,1\n0,2\n")


def test_features_that_are_not_annotated_areas_are_ignored(parse_window):
    line = shapely.LineString([(0, 0), (9, 9)])
    collection = shapely.GeometryCollection([shapely.from_wkt(WKT), line])
    features = [
        build_feature(None, sample="absent"),
        build_feature({"type": "Polygon", "coordinates": []}),
        build_feature(shapely.box(1, 1, 2, 2).__geo_interface__, objectType="cell"),
        build_feature(shapely.force_3d(collection).__geo_interface__, objectType="annotation"),
    ]
    assert parse_window(json.dumps({"features": features}), "a.geojson").geometry.area == 15


@pytest.mark.parametrize(
    "text", ["", "[1]", '{"type": "Polygon"}', '{"features": 3}', "[" * 5000], ids=len
)
def test_invalid_geojson_raises(parse_window, text):
    with pytest.raises(td.InputError, match=r"a\.geojson is not valid GeoJSON"):
        parse_window(text, "a.geojson")


def test_planar_points_with_a_z_column_fit_a_planar_window(parse_window, write_file):
    points = np.random.default_rng(0).uniform(2, 4, (30, 2))
    path = write_file("x,y,z\n" + "".join(f"{x},{y},0\n" for x, y in points))
    window = parse_window("x,y,z\n0,0,0\n4,0,0\n4,4,0\n0,4,0\n")
    options = {"null": window, "filtration": "alpha", "n_resamples": 19, "rng": 0}
    expected = td.acyclicity_test({"points": points}, **options).to_dataframe()
    assert td.acyclicity_test(path, **options).to_dataframe().equals(expected)
    assert parse_window("xmin,xmax,ymin,ymax,zmin,zmax\n0,1,0,1,0,0\n").dimension == 2


def test_scale_converts_every_kind_of_window(parse_window, tmp_path):
    assert parse_window(WKT, "a.wkt", scale=0.5).geometry.area == 15 / 4
    assert parse_window("xmin,xmax,ymin,ymax\n0,4,2,6\n", scale=(2, 3)).high.tolist() == [8, 18]
    PIL.Image.fromarray(np.pad(np.ones((2, 9), bool), 1)).save(tmp_path / "wide.png")
    window = td.read_windows(tmp_path / "wide.png", scale=(2, 10))
    path = tmp_path / "points.npy"
    np.save(path, [(18.9, 24.0), (19.1, 24.0), (18.9, 26.0)])
    assert td.read_clouds(path, crop=window)["points"].tolist() == [[18.9, 24]]
