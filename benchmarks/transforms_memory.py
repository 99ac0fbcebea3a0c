"""The peak memory of one very large shape, from its file to a store, in a process of its own."""

import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

import tdadask as td
from benchmarks.harness import Row, format_duration, read_peak_gigabytes


def build_torus(major_count, minor_count):
    u, v = np.meshgrid(
        *(np.arange(n) * 2 * np.pi / n for n in (major_count, minor_count)), indexing="ij"
    )
    vertices = np.stack([(2 + np.cos(v)) * np.cos(u), (2 + np.cos(v)) * np.sin(u), np.sin(v)], -1)
    a = np.arange(major_count * minor_count).reshape(major_count, minor_count)
    b, c, d = np.roll(a, 1, 0), np.roll(a, (1, 1), (0, 1)), np.roll(a, 1, 1)
    return td.Mesh(vertices.reshape(-1, 3), np.stack([a, b, c, a, c, d], -1).reshape(-1, 3))


def write_mesh(directory):
    td.write_ply(directory / "torus.ply", build_torus(2000, 1000))
    return directory / "torus.ply"


def write_mask(directory):
    import nibabel

    from benchmarks.transforms import build_blob

    nibabel.Nifti1Image(build_blob(512).view(np.uint8), np.eye(4)).to_filename(
        directory / "blob.nii"
    )
    return directory / "blob.nii"


def generate_rows():
    for work, write in (
        ("2 million vertices (PLY)", write_mesh),
        ("a 512³ mask (NIfTI)", write_mask),
    ):
        with tempfile.TemporaryDirectory() as directory:
            command = [sys.executable, "-m", "benchmarks.transforms_memory", write(Path(directory))]
            seconds, peak = map(float, subprocess.check_output(command).split())
        detail = f"{format_duration(seconds)}, imports included"
        yield Row(f"SECT of {work}", detail, f"{peak:.2f} GB", "under 1 GB", peak < 1)


if __name__ == "__main__":
    start = time.perf_counter()
    td.sect(sys.argv[1], store=f"{sys.argv[1]}.zarr")
    print(time.perf_counter() - start, read_peak_gigabytes())
