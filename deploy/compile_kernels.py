"""Run each kind of job once on tiny inputs, so that numba's cache holds their kernels.

The image does this when it is built. On a cluster with a shared file system, run it once on each
type of compute node, since the cache is keyed by processor. Otherwise every worker of the first job
compiles for itself.
"""

from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

import tdadask as td

rng = np.random.default_rng(0)


def compile_cloud_kernels():
    statistics = ["max_persistence", "total_persistence", "max_death", "entropy"]
    for dimension in (1, 2, 3):
        points = rng.random((30, dimension))
        cohort = [points, (40 * points).round()]
        window = td.Box([0] * dimension, [40] * dimension)
        for null in ("box", "hull", "gaussian", window):
            degrees = range(dimension)
            td.acyclicity_test(
                cohort, null=null, degree=degrees, statistic=statistics, n_resamples=3
            )
    for dimension in (2, 3):
        points = rng.normal(rng.random((40, dimension)).repeat(5, axis=0), 0.01)
        cohort = [points, (40 * points).round()]
        td.acyclicity_test(cohort, degree=range(1, dimension), n_resamples=3)
        td.compare_clouds(list(rng.random((6, 30, dimension))), list("aaabbb"), n_resamples=9)
    td.acyclicity_test(cohort, filtration="rips", degree=[0, 1, 2], n_resamples=3)
    points = rng.random((200, 2))
    torn = td.Polygon([(0, 0), (2, 0), (2, 1), (0, 1)], [(1.2, 0.2), (1.8, 0.2), (1.8, 0.8)])
    td.acyclicity_test([points], window=torn, n_resamples=3)
    td.acyclicity_test([points[:100]], null=td.RandomLabeling(points), n_resamples=3)


def compile_diagram_kernels():
    diagrams = [td.persistence_diagrams(rng.random((30, 2))) for _ in range(2)]
    for metric in ("bottleneck", "wasserstein", "sliced_wasserstein"):
        td.distance_matrix(diagrams, metric=metric)
        td.diagram_distance(diagrams[0][1], diagrams[1][1], metric=metric)
    for transformer in (td.BettiCurve(), td.PersistenceLandscape(), td.PersistenceImage()):
        transformer.fit_transform(diagrams)


def compile_image_kernels():
    for shape in ((6, 6), (6, 6, 6)):
        for dtype in (np.uint8, np.uint16, np.float32, np.float64):
            image = td.Image((255 * rng.random(shape)).astype(dtype))
            td.sect([image]).compute()
            td.persistence_diagrams(image)


def compile_shape_kernels(directory):
    corners = np.vstack([np.zeros(3), np.eye(3)])
    faces = [[0, 2, 1], [0, 1, 3], [0, 3, 2], [1, 2, 3]]
    closed = td.Mesh(corners, faces)
    td.write_ply(directory / "binary.ply", closed, np.zeros(4))
    (directory / "text.off").write_text("OFF\n4 1 0\n0 0 0\n1 0 0\n1 1 0\n0 1 0.5\n4 0 1 2 3\n")
    (directory / "seam.obj").write_text(
        "v 0 0 0\nv 1 0 0\nv 0 1 0\nv 1 0 0\nv 1 1 1\nf 1 2 3\nf 4 5 3\n"
    )
    (directory / "legacy.vtk").write_text(
        "# vtk DataFile Version 3.0\n\nASCII\nDATASET POLYDATA\n"
        "POINTS 3 float\n0 0 0 1 0 0 0 1 1\nPOLYGONS 1 4\n3 0 1 2\n"
    )
    shapes_3d = [
        *(td.read_shape(path) for path in sorted(directory.iterdir())),
        td.Mesh(corners, np.sort(faces)),  # The faces are not oriented consistently.
        td.Mesh(np.vstack([corners, 0.1 + corners / 4]), np.vstack([faces, np.add(faces, 4)])),
        td.Mesh(corners, [[0, 1, 2, 3]]),
        td.Mesh(corners, [[0, 1], [1, 2]]),
        td.Mask(rng.random((5, 5, 5)) < 0.5),
    ]
    shapes_2d = [td.Mesh(corners[:3, :2], [[0, 1, 2]]), td.Mask(rng.random((5, 5)) < 0.5)]
    for cohort in (shapes_3d, shapes_2d):
        td.ect(cohort, bounds="shape").compute()
        td.sect(cohort, scale=True, align=True).compute()
        td.minkowski(cohort, store=directory / "curves.zarr", overwrite=True)
        td.pht(cohort, directions=4).distances()


def compile_statistics_kernels():
    features, outcome = rng.normal(size=(12, 3)), rng.normal(size=12)
    td.compare_groups(features[:, None], outcome > np.median(outcome), n_resamples=9)
    td.KernelRegressor().fit(features, outcome).predict(features, return_std=True)
    td.KernelRegressor().fit(features, np.exp(outcome), event=np.arange(12) % 4 > 0)
    td.KernelClassifier().fit(features, outcome > np.median(outcome)).predict_proba(features)


if __name__ == "__main__":
    compile_cloud_kernels()
    compile_diagram_kernels()
    compile_image_kernels()
    with TemporaryDirectory() as temporary_directory:
        compile_shape_kernels(Path(temporary_directory))
    compile_statistics_kernels()
