"""Draw the README's image from generated data: python examples/readme_picture.py OUTPUT.png"""

import sys

import numpy as np
from matplotlib.figure import Figure

import tdadask as td


def generate_clouds(rng):
    """Return 12 clustered clouds with a density gradient, of which two have circular voids."""
    voids = {4: [(0.38, 0.68), (0.7, 0.32)], 9: [(0.5, 0.5)]}
    clouds = {}
    for number in range(1, 13):
        centres = rng.random((1100, 2)) ** (0.7, 1)
        points = rng.normal(centres.repeat(rng.integers(1, 4, len(centres)), axis=0), 0.008)
        for void in voids.get(number, []):
            points = points[np.linalg.norm(points - void, axis=1) > 0.14]
        clouds[f"sample {number}"] = points
    return clouds


def generate_ellipsoid(rng, bump, rings=80):
    """Return an ellipsoid mesh with random axis lengths and a bump of height `bump`."""
    polar, azimuth = np.mgrid[0 : np.pi : rings * 1j, 0 : 2 * np.pi : (2 * rings + 1) * 1j]
    unit = np.stack(
        [np.cos(polar), np.sin(polar) * np.cos(azimuth), np.sin(polar) * np.sin(azimuth)]
    )
    unit = unit[..., :-1].reshape(3, -1).T
    radius = 1 + bump * np.exp(30 * (unit @ [0.3, -0.5, 0.81] - 1))
    index = np.arange(len(unit)).reshape(rings, -1)
    next_index = np.roll(index, -1, axis=1)
    quads = np.stack([index[:-1], index[1:], next_index[1:], next_index[:-1]], axis=-1).reshape(
        -1, 4
    )
    return td.Mesh(unit * radius[:, None] * rng.normal([1.3, 1, 0.85], 0.01), polygons=quads)


def main(path):
    rng = np.random.default_rng(2)
    holes = td.acyclicity_test(generate_clouds(rng), rng=0)
    ellipsoids = [generate_ellipsoid(rng, bump) for bump in [0] * 12 + [0.35] * 12]
    curves = td.sect(ellipsoids, directions=256).compute()
    groups = td.compare_groups(curves, ["smooth"] * 12 + ["bumped"] * 12, rng=0)

    figure = Figure((12, 3.3), layout="constrained")
    left, right = figure.subfigures(1, 2, width_ratios=(2.4, 1), wspace=0.06)
    left.suptitle("Which clouds have a hole that noise does not explain?", weight="bold")
    cloud, pvalues = left.subplots(1, 2, width_ratios=(1, 1.5))
    td.plots.cloud(holes, "sample 4", ax=cloud)
    td.plots.pvalues(holes, ax=pvalues)
    right.suptitle("Where do groups of shapes differ?", weight="bold")
    scores = td.vertex_scores(ellipsoids[-1], groups, like=curves)
    td.plots.shape(ellipsoids[-1], scores, view=(10, -90), ax=right.subplots())
    figure.savefig(path, dpi=120)


if __name__ == "__main__":
    main(sys.argv[1])
