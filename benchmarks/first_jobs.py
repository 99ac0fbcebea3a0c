"""A small job of each kind. As a script, print how long one of them waits for the compiler."""

import sys

import numpy as np
from numba.core import event
from scipy.ndimage import gaussian_filter
from scipy.spatial import ConvexHull, Delaunay

import tdadask as td

rng = np.random.default_rng(0)


def run_hole_test(filtration, dimension):
    td.acyclicity_test([rng.random((200, dimension))], filtration=filtration, n_resamples=19)


def create_grey_values(dimension):
    return gaussian_filter(rng.random([16] * dimension), 1.5)


def create_mask():
    return td.Mask(create_grey_values(3) > 0.5)


def create_surface():
    vertices = rng.normal(size=(200, 3))
    vertices /= np.linalg.norm(vertices, axis=1, keepdims=True)
    return td.Mesh(vertices, ConvexHull(vertices).simplices)


def create_volume_mesh():
    vertices = rng.random((100, 3))
    return td.Mesh(vertices, Delaunay(vertices).simplices)


def create_diagrams():
    return list(np.sort(rng.random((6, 30, 2))))


def compute_distances():
    for metric in "bottleneck", "wasserstein", "sliced_wasserstein":
        td.distance_matrix(create_diagrams(), metric=metric)


def compute_features():
    for transformer in td.BettiCurve(), td.PersistenceLandscape(), td.PersistenceImage():
        transformer.fit_transform(create_diagrams())


def run_regression():
    td.regress({"x": rng.random((30, 20))}, rng.random(30), n_splits=2, n_permutations=19)


JOBS = {
    "2D DTM test": lambda: run_hole_test("dtm", 2),
    "3D DTM test": lambda: run_hole_test("dtm", 3),
    "2D alpha test": lambda: run_hole_test("alpha", 2),
    "3D alpha test": lambda: run_hole_test("alpha", 3),
    "Rips test": lambda: run_hole_test("rips", 2),
    "Rips H1 and H2": lambda: td.persistence_diagrams(
        rng.random((50, 3)), filtration="rips", max_degree=2
    ),
    "2D cubical persistence": lambda: td.persistence_diagrams(td.Image(create_grey_values(2))),
    "3D cubical persistence": lambda: td.persistence_diagrams(
        td.Image(create_grey_values(3)), max_degree=2
    ),
    "SECT of a mesh": lambda: td.sect([create_surface()]).compute(),
    "SECT of a mask": lambda: td.sect([create_mask()]).compute(),
    "ECT of a grey image": lambda: td.ect([td.Image(create_grey_values(3))]).compute(),
    "Minkowski transform of a mesh": lambda: td.minkowski([create_surface()]).compute(),
    "Minkowski transform of a mask": lambda: td.minkowski([create_mask()]).compute(),
    "PHT of a surface": lambda: td.pht([create_surface()]).diagram(0, 0, 0),
    "PHT of a volume mesh": lambda: td.pht([create_volume_mesh()]).diagram(0, 0, 0),
    "PHT of a mask": lambda: td.pht([create_mask()]).diagram(0, 0, 0),
    "comparison of curves": lambda: td.compare_groups(rng.random((20, 64)), [0, 1] * 10),
    "comparison of clouds": lambda: td.compare_clouds(list(rng.random((8, 99, 2))), [0, 1] * 4),
    "regression": run_regression,
    "diagram distances": compute_distances,
    "diagram features": compute_features,
}

if __name__ == "__main__":
    from benchmarks.harness import use_one_core

    seconds = []
    with use_one_core(), event.install_timer("numba:compiler_lock", seconds.append):
        JOBS[sys.argv[1]]()
    print(sum(seconds))
