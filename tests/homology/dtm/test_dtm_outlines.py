"""The outlines of DTM holes, and the treatment of the regions that a window excludes."""

import numpy as np
import pytest
import shapely

import tdadask as td
from tdadask.geometry.windows.regions import MaskWindow
from tdadask.homology.barcodes import select_longest_bar
from tdadask.homology.dtm.outlines import locate_bars
from tdadask.homology.dtm.persistence import compute_barcodes

SIGNIFICANT_LENGTH = 4.6  # Uniform clouds of these sizes exceed it less than once in 200 draws.
SQUARE = shapely.box(0, 0, 1, 1)


def select_significant_bars(bars):
    lengths = bars[:, 1] - bars[:, 0]
    return np.argsort(-lengths)[: np.count_nonzero(lengths > SIGNIFICANT_LENGTH)]


def sample_outside_balls(point_count, centres, radius, seed=0):
    points = np.random.default_rng(seed).random((point_count, len(centres[0])))
    return points[np.linalg.norm(points[:, None] - centres, axis=2).min(axis=1) > radius]


def locate_in_window(points, region):
    window = td.Polygon(region)
    return locate_bars(points[window.contains(points)], 1, select_significant_bars, window)


def test_each_void_is_outlined_once_from_inside():
    centres = np.array([(0.25, 0.25), (0.75, 0.3), (0.4, 0.72)])
    points = sample_outside_balls(3000, centres, 0.12)
    holes = locate_bars(points, 1, select_significant_bars)
    distances = np.linalg.norm([hole.centre - centres for hole in holes], axis=2)
    assert sorted(distances.argmin(axis=1)) == [0, 1, 2]
    assert distances.min(axis=1).max() < 0.02
    for hole, index in zip(holes, distances.argmin(axis=1), strict=True):
        radii = np.linalg.norm(hole.vertices - centres[index], axis=1)
        assert 0.06 < radii.min() < radii.max() < 0.15
    longest = np.diff(compute_barcodes(points[None], [1])[0].bars).max()
    assert holes[0].death - holes[0].birth == longest


def test_outline_follows_a_curved_void():
    arc = shapely.Point(0.5, 0.5).buffer(0.32) - shapely.Point(0.5, 0.5).buffer(0.2)
    void = arc & shapely.box(0, 0, 0.62, 1)
    points = np.random.default_rng(0).random((6000, 2))
    (hole,) = locate_bars(points[~shapely.contains_xy(void, points)], 1, select_longest_bar)
    outline = shapely.Polygon(hole.vertices)
    assert (outline & void).area > 0.8 * (outline | void).area
    assert void.contains(shapely.Point(hole.centre))


def test_outline_ends_at_a_gap_in_the_rim():
    rng = np.random.default_rng(0)
    angles = rng.uniform(0.35, 2 * np.pi - 0.35, 400)
    points = rng.normal(np.c_[np.cos(angles), np.sin(angles)], 0.12)
    (hole,) = locate_bars(points, 1, select_longest_bar)
    assert np.linalg.norm(hole.vertices, axis=1).max() < 1.05


def test_cavity_is_outlined_by_a_closed_outward_surface():
    points = sample_outside_balls(3000, [(0.5, 0.45, 0.55)], 0.3)
    (hole,) = locate_bars(points, 2, select_significant_bars)
    np.testing.assert_allclose(hole.centre, (0.5, 0.45, 0.55), atol=0.03)
    edges = {(a, b) for row in hole.boundary for a, b in zip(row, np.roll(row, 1), strict=True)}
    assert edges == {(b, a) for a, b in edges}
    volume = np.linalg.det(hole.vertices[hole.boundary]).sum() / 6
    assert 0.15 < (volume * 3 / 4 / np.pi) ** (1 / 3) < 0.3


def test_tilted_ring_in_space_is_outlined_in_its_plane():
    rng = np.random.default_rng(0)
    angles, frame = rng.uniform(0, 2 * np.pi, 800), np.linalg.qr(rng.normal(size=(3, 3)))[0]
    points = rng.normal(np.c_[np.cos(angles), np.sin(angles), 0 * angles], 0.12) @ frame
    (hole,) = locate_bars(points, 1, select_significant_bars)
    vertices = hole.vertices @ frame.T
    assert np.abs(vertices[:, 2]).max() < 0.35
    assert 0.4 < np.linalg.norm(vertices, axis=1).min() < np.linalg.norm(vertices, axis=1).max() < 1


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize(("dimension", "degree"), [(2, 1), (3, 1), (3, 2)])
def test_any_bar_of_noise_has_a_finite_outline(dimension, degree, seed):
    points = np.random.default_rng(seed).normal(size=(300, dimension))
    points = np.unique(points.round(1), axis=0) if seed % 2 else points
    for hole in locate_bars(
        points, degree, lambda bars: np.arange(len(bars))[:: 1 + len(bars) // 4]
    ):
        assert len(hole.boundary) >= 3
        assert np.isfinite(hole.vertices[hole.boundary]).all()


def test_too_few_points_have_no_outline():
    assert locate_bars(np.eye(2), 1, select_longest_bar) == []


@pytest.mark.parametrize(
    "excluded",
    [
        shapely.box(0.5, 0.5, 0.85, 0.85),
        shapely.box(0.5, 0.5, 0.85, 0.85) | shapely.box(0.66, 0.8, 0.68, 1.1),
        shapely.Point(0.25, 0.25).buffer(0.05),
        shapely.box(0.33, 0.1, 0.7, 0.5),
    ],
    ids=["elsewhere", "bay", "inside the void", "touching the void"],
)
def test_excluded_region_neither_is_nor_hides_a_hole(excluded):
    (hole,) = locate_in_window(sample_outside_balls(3000, [(0.25, 0.25)], 0.12), SQUARE - excluded)
    assert np.linalg.norm(hole.centre - 0.25) < 0.12
    assert not excluded.contains(shapely.Point(hole.centre))


@pytest.mark.parametrize("seed", range(3))
def test_excluded_region_in_the_densest_part_is_no_hole(seed):
    points = np.random.default_rng(seed).normal(0.5, 0.13, (4000, 2))
    assert locate_in_window(points, SQUARE - shapely.Point(0.5, 0.5).buffer(0.12)) == []


def test_excluded_tunnel_and_cavity_of_a_mask_are_no_holes():
    array = np.ones((20, 20, 20), bool)
    array[2:8, 2:8], array[10:18, 10:18, 6:14] = False, False
    window = MaskWindow(td.Mask(array))
    points = np.random.default_rng(0).uniform(*window.bounds, (5000, 3))
    clouds = points[None, window.contains(points)]
    masked, unmasked = (
        [np.diff(barcodes.bars).max() for barcodes in compute_barcodes(clouds, [1, 2], option)]
        for option in (window, None)
    )
    assert max(masked) < 3.5 < min(unmasked)
