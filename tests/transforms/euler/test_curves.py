"""The curves of single shapes, against a count over every cell."""

from itertools import combinations, product

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.spatial import ConvexHull, Delaunay
from skimage.measure import euler_number

import tdadask as td

seeds = st.integers(0, 2**32 - 1)


def list_mesh_cells(vertices, cells):
    """Return each simplex as (vertex coordinates, dimension)."""
    simplices = {(vertex,) for vertex in range(len(vertices))}
    for cell in cells:
        corners = sorted(set(map(int, cell)))
        for size in range(2, len(corners) + 1):
            simplices.update(combinations(corners, size))
    return [(np.asarray(vertices, float)[list(face)], len(face) - 1) for face in simplices]


def list_mask_cells(array, affine):
    """Return each face of each set cube. In doubled indices, an even entry is a spanned axis."""
    offsets = list(product((-1, 0, 1), repeat=array.ndim))
    faces = {tuple(2 * index + offset) for index in np.argwhere(array) for offset in offsets}
    cells = []
    for face in faces:
        corners = np.array(list(product(*([x] if x % 2 else [x - 1, x + 1] for x in face)))) / 2
        cells.append(
            (corners @ affine[:-1, :-1].T + affine[:-1, -1], sum(x % 2 == 0 for x in face))
        )
    return cells


def compute_by_brute_force(cells, vectors, thresholds):
    """Return the ECT and SECT at (direction, threshold) heights."""
    signs = np.array([(-1) ** dimension for _, dimension in cells])
    tops = np.reshape(
        [(points[:, None] * vectors).sum(axis=2).max(axis=0) for points, _ in cells],
        (-1, len(vectors), 1),
    )
    ect = np.einsum("c,cdt->dt", signs, tops <= thresholds)
    integral = np.einsum("c,cdt->dt", signs, np.maximum(thresholds - tops, 0))
    return ect, integral - np.linspace(0, 1, thresholds.shape[-1]) * integral[:, -1:]


def assert_curves_match(shape, cells, **options):
    ect = td.ect([shape], center=False, **options)
    sect = td.sect([shape], center=False, **options)
    vectors = np.column_stack([ect[f"direction_{axis}"] for axis in "xyz"[: shape.dimension]])
    thresholds = ect["threshold"].values
    if options.get("bounds") == "shape":
        heights = (np.concatenate([points for points, _ in cells])[:, None] * vectors).sum(axis=2)
        np.testing.assert_array_equal(ect["lower"][0], heights.min(axis=0))
        np.testing.assert_array_equal(ect["upper"][0], heights.max(axis=0))
        ranges = zip(heights.min(axis=0), heights.max(axis=0), strict=True)
        thresholds = np.array([np.linspace(*ends, len(thresholds)) for ends in ranges])
    expected_ect, expected_sect = compute_by_brute_force(cells, vectors, thresholds)
    if options.get("bounds") is None:  # A height may pass the radius by its rounding error.
        expected_ect[:, -1] = sum((-1) ** dimension for _, dimension in cells)
    np.testing.assert_array_equal(ect[0], expected_ect)
    size = max(np.abs(expected_sect).max(), 1e-6 * np.abs(thresholds).max())
    np.testing.assert_allclose(sect[0], expected_sect, rtol=0, atol=1e-6 * size)


def list_lattice_directions(dimension):
    return [vector for vector in product((-1, 0, 1), repeat=dimension) if any(vector)]


def draw_random_cells(rng, vertex_count):
    """Return cells of any dimension, some of them repeated, degenerate or non-manifold."""
    sizes = rng.choice(
        [[1], [2], [3], [4], [3], [1, 2, 3, 4]][rng.integers(6)], rng.integers(0, 25)
    )
    return [rng.integers(0, vertex_count, size) for size in sizes]


@settings(max_examples=60)
@given(
    seeds,
    st.sampled_from([2, 3]),
    st.sampled_from([1, 6, 7, 130, 131]),
    st.sampled_from([None, "shape", (-7, 9)]),
)
def test_random_complex_equals_brute_force(seed, dimension, directions, bounds):
    rng = np.random.default_rng(seed)
    vertices = rng.normal(size=(rng.integers(1, 14), dimension))
    cells = draw_random_cells(rng, len(vertices))
    assert_curves_match(
        td.Mesh(vertices, cells),
        list_mesh_cells(vertices, cells),
        directions=directions,
        thresholds=17,
        bounds=bounds,
    )


@settings(max_examples=40)
@given(seeds, st.sampled_from([2, 3]), st.sampled_from([1, 0.1]), st.sampled_from([0, 1]))
def test_tied_vertices_on_and_beside_thresholds(seed, dimension, unit, ulps):
    rng = np.random.default_rng(seed)
    vertices = rng.choice(np.linspace(-4 * unit, 4 * unit, 9)[2:7], (12, dimension))
    vertices += ulps * rng.integers(-1, 2, vertices.shape) * np.spacing(vertices)
    cells = draw_random_cells(rng, len(vertices))
    for directions in list_lattice_directions(dimension), 2 * dimension:
        assert_curves_match(
            td.Mesh(vertices, cells),
            list_mesh_cells(vertices, cells),
            directions=directions,
            thresholds=9,
            bounds=(-4 * unit, 4 * unit),
        )


@pytest.mark.parametrize("kind", ["closed", "open", "doubled", "solid"])
@pytest.mark.parametrize(("unit", "shift"), [(1, 0), (1e-9, 0), (1e9, 0), (1, 1e6)])
def test_surfaces_and_solids_at_any_scale(kind, unit, shift):
    rng = np.random.default_rng(0)
    points = rng.normal(size=(60, 3))
    triangles = ConvexHull(points / np.linalg.norm(points, axis=1, keepdims=True)).simplices
    cells = {
        "closed": triangles,
        "open": triangles[20:],
        "doubled": np.concatenate([triangles[:9], triangles[:9, ::-1]]),
        "solid": Delaunay(points).simplices,
    }[kind]
    vertices = points * unit + shift
    assert_curves_match(
        td.Mesh(vertices, cells),
        list_mesh_cells(vertices, cells),
        directions=20,
        thresholds=33,
        bounds="shape",
    )


@pytest.mark.parametrize("scale_factor", [1, 1e-3, 1e-7, 1e-15])
def test_directions_nearly_normal_to_edges(scale_factor):
    """The slopes lie within a few rounding errors of 0, in more than one block of triangles."""
    rng = np.random.default_rng(0)
    points = rng.normal(size=(150, 3))
    cells = ConvexHull(points / np.linalg.norm(points, axis=1, keepdims=True)).simplices
    vertices = points * [1, scale_factor, scale_factor]
    edges = vertices[cells[:260, 0]] - vertices[cells[:260, 1:].T[np.arange(260) % 2, range(260)]]
    normals = np.cross(edges, rng.normal(size=edges.shape))
    normals /= np.linalg.norm(normals, axis=1, keepdims=True)
    directions = normals + rng.normal(size=edges.shape) * 10 ** rng.uniform(-6, -3, (260, 1))
    assert_curves_match(
        td.Mesh(vertices, cells),
        list_mesh_cells(vertices, cells),
        directions=directions,
        thresholds=33,
        bounds="shape",
    )


@pytest.mark.parametrize("leaf_count", [63, 64, 65, 127, 300, 20_000])
@pytest.mark.slow
def test_vertex_of_high_degree(leaf_count):
    vertices = np.vstack([[0, 1], np.random.default_rng(0).uniform(-1, 0, (leaf_count, 2))])
    edges = np.column_stack([np.zeros(leaf_count, int), np.arange(1, leaf_count + 1)])
    assert_curves_match(
        td.Mesh(vertices, edges), list_mesh_cells(vertices, edges), directions=4, thresholds=9
    )


@settings(max_examples=40)
@given(seeds, st.sampled_from([2, 3]), st.sampled_from([0.15, 0.5, 0.9]), st.booleans())
def test_random_mask_equals_brute_force(seed, dimension, density, on_thresholds):
    rng = np.random.default_rng(seed)
    array = rng.random(rng.integers(1, 6, dimension)) < density
    array.flat[0] = True
    affine = np.eye(dimension + 1)
    if on_thresholds:
        affine[:-1, :-1] = rng.permutation(np.diag(rng.choice([-2, -1, 1, 2], dimension)))
        bounds = [(-20, 20), "shape"][seed % 2]
        options = {
            "directions": list_lattice_directions(dimension),
            "thresholds": 81,
            "bounds": bounds,
        }
    else:
        affine[:-1] = rng.normal(size=(dimension, dimension + 1))
        options = {"directions": 22, "thresholds": 17}
    array = np.asarray(array, order=rng.choice(["C", "F"]))
    assert_curves_match(td.Mask(array, affine=affine), list_mask_cells(array, affine), **options)


@pytest.mark.parametrize("size", [(70, 300), (20, 30, 150)])
def test_last_value_is_euler_number(size):
    array = np.random.default_rng(0).random(size) < 0.4
    curves = td.ect([td.Mask(array)], directions=16)
    assert set(curves.values[0, :, -1]) == {euler_number(array, connectivity=len(size))}


@pytest.mark.parametrize("array", [np.eye(2), np.ones((3, 3))])
def test_pixels_are_closed(array):
    assert (td.ect([td.Mask(array)]).values[0, :, -1] == 1).all()


def test_spacing_scales_heights():
    curves = td.ect([td.Mask([[[1, 1]]], (1, 1, 5))], directions=[[0, 0, 1]], bounds="shape")
    assert (curves["lower"].item(), curves["upper"].item()) == (-5, 5)


@pytest.mark.parametrize("thresholds", [3, 11, 129])
def test_sect_is_independent_of_threshold_count(thresholds):
    curve = td.sect([td.Mesh([[0, 0, 0]])], bounds=(-1, 1), thresholds=thresholds).values[0]
    np.testing.assert_array_equal(curve[:, [0, thresholds // 2, -1]], [[0, -0.5, 0]] * 128)


@pytest.mark.parametrize("bounds", [None, "shape", (1, 2)])
def test_empty_shapes_have_zero_curves(bounds):
    shapes = [td.Mask(np.zeros((3, 3, 3))), td.Mask(np.zeros((0, 2, 2))), td.Mesh(np.empty((0, 3)))]
    for transform in td.ect, td.sect:
        assert not transform(shapes, bounds=bounds, scale=True, align=True).values.any()
