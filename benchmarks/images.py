"""The weighted ECT against pyect, its memory, and the cost of many objects in one image."""

import subprocess
import sys
import tempfile
from itertools import product
from pathlib import Path
from timeit import timeit

import numpy as np
from scipy import ndimage

import tdadask as td
from benchmarks.harness import (
    Row,
    create_slowdown_row,
    create_speedup_row,
    measure_best_time,
    measure_best_times,
    read_peak_gigabytes,
    use_one_core,
)
from tdadask.geometry.shapes.directions import build_direction_vectors

COUNT = 128
IMAGE_COUNT = 10


def create_texture(shape):
    """Return an 8-bit image with smooth structure and noise."""
    rng = np.random.default_rng(0)
    smooth = ndimage.gaussian_filter(rng.normal(size=shape), 3)
    return np.clip(128 + 40 * smooth / smooth.std() + rng.normal(0, 8, shape), 1, 255).astype("u1")


def create_label_image(objects_per_side):
    """Return a square grid of discs, each with its own label."""
    disc = np.linalg.norm(np.indices((12, 12)) - 5.5, axis=0) < 5
    return np.kron(np.arange(1, objects_per_side**2 + 1).reshape(objects_per_side, -1), disc)


def build_cubical_complex(values):
    """Return a volume as pyect's `weighted_cubical` returns an image, with a vertex per voxel."""
    indices = np.arange(values.size).reshape(values.shape)
    cells = [[] for _ in range(values.ndim + 1)]
    for spans in product((0, 1), repeat=values.ndim):
        windows = np.lib.stride_tricks.sliding_window_view(indices, np.add(spans, 1))
        cells[sum(spans)].append(windows.reshape(-1, 2 ** sum(spans)))
    vertices = np.argwhere(indices >= 0) - (np.array(values.shape) - 1) / 2
    weights = values.ravel().astype(np.float32) / 255
    blocks = map(np.concatenate, cells[1:])
    return [(vertices, weights), *((block, weights[block].max(axis=1)) for block in blocks)]


def compare_with_pyect():
    import pyect
    import torch

    def transform_images(values, count=1):
        return td.ect(
            [td.Image(values) for _ in range(count)], directions=COUNT, thresholds=COUNT
        ).values

    def create_row(work, seconds, rival_seconds):
        return create_speedup_row(
            f"Weighted ECT of {work}",
            seconds=seconds,
            rival="pyect",
            rival_seconds=rival_seconds,
            target=100,
        )

    torch.set_num_threads(1)
    image, volume = create_texture((256, 256)), create_texture((64, 64, 64))
    planar, spatial = (torch.tensor(build_direction_vectors(COUNT, d)).float() for d in (2, 3))
    transform = pyect.WECT(planar, COUNT)
    single, cohort, rival = measure_best_times(
        lambda: transform_images(image),
        lambda: transform_images(image, IMAGE_COUNT),
        lambda: transform(pyect.weighted_cubical(torch.tensor(image / 255, dtype=torch.float32))),
    )
    yield create_row("a 256² 8-bit image", single, rival)
    yield create_row(f"a 256² 8-bit image, one of {IMAGE_COUNT}", cohort / IMAGE_COUNT, rival)

    # pyect builds no complex of a volume, so it is given one. It takes 16 directions at a time,
    # since it holds a height for every corner of every cell in each direction.
    cells = [tuple(map(torch.tensor, pair)) for pair in build_cubical_complex(volume)]
    transforms = [pyect.WECT(vectors, COUNT) for vectors in spatial.split(16)]
    transforms[0](cells)  # A warm-up with one part, since the whole takes many seconds.
    rival = timeit(lambda: [transform(cells) for transform in transforms], number=1)
    yield create_row(
        "a 64³ 8-bit volume", measure_best_time(lambda: transform_images(volume)), rival
    )


def compare_object_counts():
    small, large = create_label_image(25), create_label_image(100)
    options = {"instances": True, "directions": 16, "thresholds": 16}
    few, many = measure_best_times(
        lambda: td.sect([small], **options).values,
        lambda: td.sect([large], **options).values,
        repeats=1,
    )
    work = "SECT of 10,000 objects in one image, for each object"
    return create_slowdown_row(
        work, seconds=many / 100**2, rival="among 625", rival_seconds=few / 25**2, max_ratio=1.5
    )


def measure_volume_memory():
    """Transform a 512³ float32 NIfTI file into a store, in a separate process."""
    import nibabel

    volume = np.tile(create_texture((64, 64, 64)).astype(np.float32), (8, 8, 8)).T
    with tempfile.TemporaryDirectory() as directory:
        nibabel.Nifti1Image(volume, np.eye(4)).to_filename(path := Path(directory, "scan.nii"))
        peak = float(subprocess.check_output([sys.executable, "-m", "benchmarks.images", path]))
    work = "Weighted SECT of a 512³ volume"
    return Row(work, "float32 NIfTI, to a store", f"{peak:.2f} GB", "under 2 GB", peak < 2)


def generate_rows():
    with use_one_core():
        yield from compare_with_pyect()
        yield compare_object_counts()
    yield measure_volume_memory()


if __name__ == "__main__":
    td.sect(sys.argv[1], grey=True, store=sys.argv[1] + ".zarr")
    print(read_peak_gigabytes())
