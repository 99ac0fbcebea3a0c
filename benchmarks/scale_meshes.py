"""The SECT of 100,000 PLY files of 642 vertices, into a store on worker processes.

It needs about 8 GB in the temporary directory.
"""

from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import trimesh

import tdadask as td
from benchmarks.cluster import SCALE, WARMUP_SIZE, generate_scale_rows

DISTINCT_MESH_COUNT = 200


def write_meshes(directory, count):
    sphere, rng = trimesh.creation.icosphere(3), np.random.default_rng(0)
    contents = []
    for _ in range(DISTINCT_MESH_COUNT):
        radii = 1 + 0.2 * np.sin(sphere.vertices @ rng.normal(0, 3, 3))
        mesh = trimesh.Trimesh(sphere.vertices * radii[:, None], sphere.faces, process=False)
        contents.append(mesh.export(file_type="ply"))
    cohort = Path(directory, str(count))
    cohort.mkdir()
    for i in range(count):
        (cohort / f"{i}.ply").write_bytes(contents[i % DISTINCT_MESH_COUNT])


def run_sect(directory, count, store):
    td.sect(f"{directory}/{count}", store=store)


def generate_rows():
    count = round(100_000 * SCALE)
    with TemporaryDirectory() as directory:
        for size in {WARMUP_SIZE, count // 10, count}:
            write_meshes(directory, size)
        yield from generate_scale_rows(
            f"SECT of {count:,} meshes", partial(run_sect, directory), count
        )
