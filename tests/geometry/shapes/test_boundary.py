"""Enclosed volumes and connected components."""

import numpy as np
import pytest
import trimesh
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import ndimage, sparse
from scipy.sparse.csgraph import connected_components
from scipy.spatial import ConvexHull, Delaunay

import tdadask as td
from tdadask.geometry.shapes.boundary import find_boundary, measure_mesh
from tdadask.geometry.shapes.components import count_components, label_components
from tdadask.geometry.shapes.orientation import propagate_orientation


def build_boxes(dimension, boxes, rng=None):
    """Return the surfaces of (centre, side) cubes, with random orientations if `rng` is given."""
    if dimension == 3:
        box = trimesh.creation.box()
        corners, cells = box.vertices, box.faces
    else:
        corners = np.array([[-1, -1], [1, -1], [1, 1], [-1, 1]]) / 2
        cells = np.array([[0, 1], [1, 2], [2, 3], [3, 0]])
    vertices = np.concatenate([centre + side * corners for centre, side in boxes])
    cells = np.concatenate([cells + len(corners) * index for index in range(len(boxes))])
    return td.Mesh(vertices, cells if rng is None else rng.permuted(cells, axis=1))


@pytest.mark.parametrize("dimension", [2, 3])
@pytest.mark.parametrize("rng", [None, np.random.default_rng(0)])
def test_nested_components_alternate_between_solid_and_cavity(dimension, rng):
    mesh = build_boxes(dimension, [(0, 4), (0, 8), (0, 2), (20, 3), (3, 1)], rng)
    expected = np.array([8, 4, 2, 3, 1]) ** dimension @ [1, -1, 1, 1, -1]
    assert find_boundary(mesh).volume == pytest.approx(expected)
    assert count_components(mesh) == 5


@pytest.mark.parametrize("dimension", [2, 3])
def test_unused_vertices_beside_closed_surface_are_components(dimension):
    box = build_boxes(dimension, [(0, 2)], np.random.default_rng(0))
    mesh = td.Mesh(np.vstack([box.vertices, 5 * np.eye(2, dimension)]), box.cells)
    assert measure_mesh(mesh) == pytest.approx((2**dimension, 3))


def test_body_in_the_hole_of_a_torus_is_not_a_cavity():
    torus, ball = trimesh.creation.torus(3, 1), trimesh.creation.icosphere(1, 0.5)
    both = torus + ball
    actual = find_boundary(td.Mesh(both.vertices, both.faces)).volume
    assert actual == pytest.approx(torus.volume + ball.volume)


def test_cubes_that_share_an_edge_enclose_both_volumes():
    box = trimesh.creation.box()
    both = box + box.copy().apply_translation([1, 1, 0])
    both.merge_vertices()
    assert find_boundary(td.Mesh(both.vertices, both.faces)).volume == pytest.approx(2)


@pytest.mark.parametrize("dimension", [2, 3])
def test_missing_cell_leaves_no_volume(dimension):
    mesh = build_boxes(dimension, [(0, 1), (5, 1)])
    assert find_boundary(td.Mesh(mesh.vertices, mesh.cells[1:])).volume == 0


@pytest.mark.parametrize("dimension", [2, 3])
def test_volume_of_solid_equals_convex_hull(dimension):
    points = np.random.default_rng(0).normal(size=(30, dimension))
    mesh = td.Mesh(points, Delaunay(points).simplices)
    assert measure_mesh(mesh) == pytest.approx((ConvexHull(points).volume, 1))


@given(st.integers(0, 2**32 - 1), st.integers(1, 4))
def test_mesh_components_equal_scipy(seed, width):
    rng = np.random.default_rng(seed)
    cells = rng.integers(0, 200, (rng.integers(1, 300 // width), width), np.int32)
    edges = np.repeat(cells[:, 0], width), cells.ravel()
    graph = sparse.coo_array((np.ones(cells.size), edges), (200, 200))
    np.testing.assert_equal(label_components(cells, 200), connected_components(graph, False))


def test_shuffled_triangles_are_oriented_beside_edge_with_four_triangles():
    """Only pairs of triangles pass on their orientation, so the cubes are two components."""
    box = trimesh.creation.box()
    both = box + box.copy().apply_translation([1, 1, 0])
    both.merge_vertices()
    faces = np.random.default_rng(0).permuted(both.faces, axis=1).astype(np.int32)
    assert propagate_orientation(faces, len(both.vertices))[1].tolist() == [0] * 12 + [1] * 12
    assert find_boundary(td.Mesh(both.vertices, faces)).volume == pytest.approx(2)


@settings(max_examples=40)
@given(st.integers(0, 2**32 - 1), st.sampled_from([2, 3]), st.sampled_from([0.05, 0.2, 0.5]))
def test_mask_components_equal_scipy(seed, dimension, density):
    rng = np.random.default_rng(seed)
    array = rng.random(rng.integers(1, 20, dimension)) < density
    assert count_components(td.Mask(array)) == ndimage.label(array, np.ones((3,) * dimension))[1]
