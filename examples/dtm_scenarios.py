"""Point processes with and without a hole, on which the default test is calibrated.

Each sampler takes a random generator and a point count. Lengths that must keep their meaning at
every count are given in mean spacings.
"""

from functools import partial

import numpy as np
from scipy.spatial import KDTree


def sample_box(rng, count, low=0.0, high=1.0, dimension=2):
    return rng.uniform(low, high, (count, dimension))


def sample_normal(rng, count, dimension=2):
    return rng.standard_normal((count, dimension))


def sample_shell(rng, count, inner=0.0, blur=0.0, dimension=2):
    """Sample uniformly between the radii `inner` and 1, and add Gaussian noise."""
    directions = sample_normal(rng, count, dimension)
    radii = rng.uniform(inner**dimension, 1, count) ** (1 / dimension)
    points = directions * (radii / np.linalg.norm(directions, axis=1))[:, None]
    return points + blur * sample_normal(rng, count, dimension)


def sample_half_shell(rng, count, **options):
    points = sample_shell(rng, count, **options)
    points[:, -1] = np.abs(points[:, -1])
    return points


def sample_gradient(rng, count):
    points = sample_box(rng, count)
    points[:, 0] **= 2.5
    return points


def sample_pixels(rng, count):
    """Occupy a quarter of the sites of a square lattice."""
    side = int(2 * np.sqrt(count))
    return 0.325 * rng.permutation(np.argwhere(np.ones((side, side))))[:count]


def sample_slices(rng, count):
    points = sample_box(rng, count, dimension=3)
    points[:, 2] = rng.integers(4, size=count) / 4
    return points


def rotate(sampler):
    """Return a sampler whose clouds have a random orientation."""

    def sample(rng, count):
        points = sampler(rng, count)
        dimension = points.shape[1]
        return points @ np.linalg.qr(sample_normal(rng, dimension, dimension))[0]

    return sample


def sample_circle_in_space(rng, count):
    return rng.normal(np.pad(sample_shell(rng, count, inner=1), [(0, 0), (0, 1)]), 0.25)


def sample_saddle(rng, count):
    x, y = sample_box(rng, count, -1, 1).T
    return np.column_stack([x, y, rng.normal(0.4 * (x**2 - y**2), 0.02)])


def sample_tube(rng, count):
    return np.column_stack([sample_shell(rng, count, inner=0.97), rng.uniform(0, 3, count)])


def sample_inlet(rng, count):
    """Sample a disc, without a channel with parallel walls that opens to the outside."""
    points = sample_shell(rng, 2 * count)
    return points[(points[:, 0] < -0.4) | (np.abs(points[:, 1]) > 0.14)][:count]


def sample_packed_cells(rng, count):
    """Sample a square, and omit one of each two close points, like cells that cannot overlap."""
    points = sample_box(rng, 3 * count)
    pairs = KDTree(points).query_pairs(0.35 / np.sqrt(count), output_type="ndarray")
    return np.delete(points, pairs[:, 1], axis=0)[:count]


def sample_heavy_tails(rng, count, dimension=2):
    return sample_normal(rng, count, dimension) / np.sqrt(rng.chisquare(3, (count, 1)) / 3)


def mix(first_fraction, first, second):
    """Return a sampler that draws `first_fraction` of the points from `first`."""

    def sample(rng, count):
        split = round(first_fraction * count)
        return np.concatenate([first(rng, split), second(rng, count - split)])

    return sample


def cluster(size, width, sample_centres=sample_box, sample_offsets=sample_normal, is_skewed=False):
    """Return a sampler of clusters of mean `size`, with `width` in mean spacings of the centres."""

    def sample(rng, count):
        centres = sample_centres(rng, max(1, count // size))
        weights = rng.exponential(size=len(centres)) if is_skewed else np.ones(len(centres))
        points = rng.choice(centres, count, p=weights / weights.sum())
        dimension = centres.shape[1]
        offsets = sample_offsets(rng, count, dimension=dimension)
        return points + width * len(centres) ** (-1 / dimension) * offsets

    return sample


def create_few_clusters(cluster_count, width):
    return lambda rng, count: cluster(count // cluster_count, width)(rng, count)


def thin(rng, count, centres, radius, survival):
    """Sample the unit cube, keeping only `survival` of the points within `radius` of `centres`."""
    points = sample_box(rng, 6 * count, dimension=np.shape(centres)[1])
    is_inside = np.zeros(len(points), bool)
    for centre in centres:
        is_inside |= np.linalg.norm(points - centre, axis=1) < radius
    return points[~is_inside | (rng.random(len(points)) < survival)][:count]


def sample_void(rng, count, spacings, survival=0.0, dimension=2):
    radius = spacings * count ** (-1 / dimension)
    return thin(rng, count, [[0.5] * dimension], min(radius, 0.3) if survival else radius, survival)


def sample_gland_array(rng, count):
    side = max(2, int(np.sqrt(count / 70)))
    return thin(rng, count, (np.argwhere(np.ones((side, side))) + 0.5) / side, 0.33 / side, 0.03)


def sample_scattered_glands(rng, count):
    radius, centres = 3 / np.sqrt(count), np.empty((0, 2))
    for centre in sample_box(rng, count, 1.3 * radius, 1 - 1.3 * radius):
        is_apart = (np.linalg.norm(centres - centre, axis=1) > 2.7 * radius).all()
        if is_apart and len(centres) < count / 130:
            centres = np.vstack([centres, centre])
    return thin(rng, count, centres, radius, 0.03)


def create_box(low, high, dimension=2):
    return partial(sample_box, low=low, high=high, dimension=dimension)


def create_ring(blur, dimension=2):
    return partial(sample_shell, inner=1, blur=blur, dimension=dimension)


half_annulus = partial(sample_half_shell, inner=0.6)
dense_core = mix(0.25, sample_box, create_box(0.35, 0.65))
hemisphere = partial(sample_half_shell, inner=0.97, dimension=3)
cube = create_box(0, 1, dimension=3)

PLANAR_WITHOUT_HOLE = {
    "uniform square": sample_box,
    "uniform disc": sample_shell,
    "half annulus": half_annulus,
    "Gaussian": sample_normal,
    "density gradient": sample_gradient,
    "density step": mix(0.2, create_box(0, (0.5, 1)), create_box((0.5, 0), 1)),
    "dense core": dense_core,
    "far outliers": mix(0.013, create_box(-1, 2), sample_box),
    "pixel grid": sample_pixels,
    "loose clusters of 5": cluster(5, 0.3),
    "tight clusters of 15": cluster(15, 0.13),
    "repeated localizations": cluster(10, 0.07),
    "overlapping clusters of 10": cluster(10, 0.4),
    "discs of skewed sizes": cluster(8, 0.4, sample_offsets=sample_shell, is_skewed=True),
    "clusters on a gradient": cluster(6, 0.2, sample_gradient),
    "clusters of clusters": cluster(3, 0.03, cluster(8, 0.25)),
    "twelve wide clusters": create_few_clusters(12, 0.2),
    "clusters in background": mix(0.5, cluster(10, 0.1), sample_box),
    "clustered in one half": mix(0.5, cluster(10, 0.15), create_box((1, 0), (2, 1))),
    "four tight clusters": create_few_clusters(4, 0.1),
    "clusters with heavy tails": cluster(12, 0.1, sample_offsets=sample_heavy_tails),
    "packed cells": sample_packed_cells,
    "oblique strip": rotate(create_box(0, (1, 0.15))),
    "oblique inlet": rotate(sample_inlet),
}
PLANAR_WITH_HOLE = {
    "ring": create_ring(0.25),
    "blurred ring": create_ring(0.4),
    "ring in background": mix(0.5, create_ring(0.12), create_box(-1.5, 1.5)),
    "ring with outliers": mix(0.013, create_box(-6, 6), create_ring(0.25)),
    "empty void": partial(sample_void, spacings=2.3),
    "thinned void": partial(sample_void, spacings=4.2, survival=0.2),
    "many glands": sample_gland_array,
    "void in clusters": cluster(5, 0.1, partial(sample_void, spacings=2.6)),
    "scattered glands": sample_scattered_glands,
}
SPATIAL_WITHOUT_HOLE = {
    "uniform cube": cube,
    "Gaussian": partial(sample_normal, dimension=3),
    "thin slab": create_box(0, (1, 1, 0.04), dimension=3),
    "four slices": sample_slices,
    "hemisphere": hemisphere,
    "saddle": rotate(sample_saddle),
    "clusters on a hemisphere": rotate(cluster(8, 0.08, hemisphere)),
    "loose clusters of 5": cluster(5, 0.3, cube),
    "tight clusters of 10": cluster(10, 0.1, cube),
}
SPATIAL_WITH_HOLE = {
    "tilted ring": rotate(sample_circle_in_space),
    "open tube": rotate(sample_tube),
    "blurred sphere": create_ring(0.2, dimension=3),
    "empty cavity": partial(sample_void, spacings=2.2, dimension=3),
}
