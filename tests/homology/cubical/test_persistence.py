from itertools import chain

import gudhi
import numpy as np
import pytest
from scipy.ndimage import gaussian_filter

from tdadask.homology.cubical.persistence import compute_cubical_bars
from tdadask.homology.cubical.planar import pair_planar_grids
from tdadask.homology.cubical.spatial import pair_spatial_grid

SAMPLERS = {
    "noise": lambda rng, shape: rng.normal(size=shape),
    "smooth": lambda rng, shape: gaussian_filter(rng.normal(size=shape), 1.2),
    "ties": lambda rng, shape: rng.integers(0, 4, shape, dtype=np.uint8),
    "binary": lambda rng, shape: rng.random(shape) < 0.7,
    "constant": lambda rng, shape: np.ones(shape),
    "infinite": lambda rng, shape: np.where(rng.random(shape) < 0.4, np.inf, rng.random(shape)),
}


def sort_bars(bars):
    return bars[np.lexsort(bars.T[::-1])]


def compute_expected_bars(image, degree):
    cubical_complex = gudhi.CubicalComplex(top_dimensional_cells=image.astype(float))
    cubical_complex.compute_persistence(homology_coeff_field=2)
    bars = cubical_complex.persistence_intervals_in_dimension(degree).reshape(-1, 2)
    return sort_bars(bars[bars[:, 0] < bars[:, 1]])


@pytest.mark.parametrize("dimension", [2, 3])
@pytest.mark.parametrize("sampler", SAMPLERS)
def test_bars_equal_gudhi(sampler, dimension):
    rng = np.random.default_rng(dimension)
    shapes = [*rng.integers(1, 9, (25, dimension)), (70, 61) if dimension == 2 else (17, 15, 19)]
    for shape in shapes:
        image = SAMPLERS[sampler](rng, tuple(shape))
        for degree, bars in enumerate(compute_cubical_bars(image, range(dimension))):
            np.testing.assert_array_equal(sort_bars(bars), compute_expected_bars(image, degree))


@pytest.mark.parametrize("shape", [(20, 30), (9, 10, 11)])
def test_single_degree_equals_that_of_all_degrees(shape):
    image = np.random.default_rng(0).random(shape)
    for degree, expected in enumerate(compute_cubical_bars(image, range(len(shape)))):
        (actual,) = compute_cubical_bars(image, [degree])
        np.testing.assert_array_equal(sort_bars(actual), sort_bars(expected))


@pytest.mark.parametrize("sampler", SAMPLERS)
def test_batch_of_planar_grids_equals_gudhi(sampler):
    rng = np.random.default_rng(0)
    shapes = rng.integers(1, 14, (20, 2))
    rows = [[SAMPLERS[sampler](rng, tuple(shape)) for shape in shapes] for _ in range(3)]
    grids = np.array([np.concatenate(row, axis=None) for row in rows], float)
    for degree, result in enumerate(pair_planar_grids(grids, shapes, (0, 1), max_death=1e9)):
        indices = np.split(np.arange(len(result.bars)), result.counts.cumsum()[:-1])
        for image, selected in zip(chain(*rows), indices, strict=True):
            bars, expected = result.bars[selected], compute_expected_bars(image, degree)
            np.testing.assert_array_equal(sort_bars(bars), expected[expected[:, 1] < np.inf])
            np.testing.assert_array_equal(image.flat[result.death_pixels[selected]], bars[:, 1])


def test_death_voxels_have_the_death_values():
    image = np.random.default_rng(0).random((7, 8, 9))
    for bars, voxels in pair_spatial_grid(image, range(3)):
        assert len(bars) > 0
        np.testing.assert_array_equal(image.flat[voxels], bars[:, 1])


def test_memory_layout_does_not_change_the_bars():
    image = np.random.default_rng(0).random((30, 40))
    view = image[::-2, ::3].T
    view.flags.writeable = False
    for degree, bars in enumerate(compute_cubical_bars(view, (0, 1))):
        np.testing.assert_array_equal(sort_bars(bars), compute_expected_bars(view, degree))
