"""Each kind of job through the function, the command and worker processes, at two sizes.

The function and the workers are timed after a first call, so only the command includes start-up.
"""

import shutil
import subprocess
import sys
from contextlib import chdir
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import dask
import numpy as np
import pandas as pd
import PIL.Image
import tifffile
import trimesh
from dask.system import CPU_COUNT
from scipy import ndimage

import tdadask as td
from benchmarks.harness import Row, format_duration, measure_best_time
from tdadask.execution.clusters.local import start_local_client

CLOUD_COUNT, SHAPE_COUNT = 8, 30  # At scale 1.
MAX_STARTUP_SECONDS = 5
OUTPUT = "output.zarr"


def write_clouds(rng, count):
    tables = []
    for index in range(count):
        point_count = rng.integers(500, 900)
        centres = rng.uniform(0, 800, (point_count // 6, 2))
        points = rng.normal(rng.choice(centres, point_count), 16).round(2)
        tables.append(pd.DataFrame(points, columns=["x", "y"]).assign(sample=f"s{index}"))
    pd.concat(tables).to_csv("cells.csv", index=False)
    write_metadata(rng, count, "clouds.csv")


def write_metadata(rng, count, path):
    columns = {
        "sample": [f"s{index}" for index in range(count)],
        "group": np.resize(["a", "b"], count),
        "age": rng.normal(50, 9, count),
        "outcome": rng.normal(size=count),
    }
    pd.DataFrame(columns).to_csv(path, index=False)


def write_shapes(rng, count):
    """Write meshes, grey images, and a label image with about ten objects for each mesh."""
    sphere = trimesh.creation.icosphere(4)
    for directory in "meshes", "images":
        Path(directory).mkdir()
    for index in range(count):
        radii = 1 + 0.1 * np.sin(sphere.vertices @ rng.normal(0, 4, 3))
        vertices = sphere.vertices * rng.uniform(0.7, 1.3, 3) * radii[:, None]
        td.write_ply(f"meshes/s{index}.ply", td.Mesh(vertices, sphere.faces))
        values = ndimage.gaussian_filter(rng.random((200, 200)), 3)
        levels = 255 * (values - values.min()) / np.ptp(values)
        PIL.Image.fromarray(levels.astype(np.uint8)).save(f"images/s{index}.png")
    is_object = ndimage.gaussian_filter(rng.normal(size=(17 * count, 500)), 4) > 0.09
    tifffile.imwrite("labels.tif", ndimage.label(is_object)[0].astype(np.uint16))
    write_metadata(rng, count, "shapes.csv")
    td.minkowski("meshes", store="curves.zarr")


def open_study():
    curves = td.open_store("curves.zarr")["minkowski"]
    return curves, pd.read_csv("shapes.csv", index_col=0).loc[curves["sample"].values]


def compare_clouds():
    clouds = td.read_clouds("cells.csv")
    td.compare_clouds(clouds, pd.read_csv("clouds.csv", index_col=0)["group"].loc[list(clouds)])


def compare_groups():
    curves, metadata = open_study()
    td.compare_groups(curves, metadata["group"], covariates=metadata[["age"]])


def regress():
    curves, metadata = open_study()
    td.regress({"minkowski": curves}, metadata["outcome"])


# Name -> the function and the equivalent command. "{clouds}" and "{shapes}" are the counts.
JOBS = {
    "Hole test of {clouds} clouds, 99 resamples": (
        lambda: td.acyclicity_test(td.read_clouds("cells.csv"), n_resamples=99, store=OUTPUT),
        f"acyclicity cells.csv --resamples 99 -o {OUTPUT}",
    ),
    "Comparison of {clouds} clouds": (compare_clouds, "compare cells.csv clouds.csv --group group"),
    "Minkowski transform of {shapes} meshes": (
        partial(td.minkowski, "meshes", store=OUTPUT),
        f"minkowski meshes -o {OUTPUT}",
    ),
    "SECT of {shapes} grey images": (
        partial(td.sect, "images", grey=True, store=OUTPUT),
        f"sect images --grey -o {OUTPUT}",
    ),
    "Minkowski transform of about {shapes}0 objects": (
        partial(td.minkowski, "labels.tif", instances=True, directions=32, store=OUTPUT),
        f"minkowski labels.tif --instances --directions 32 -o {OUTPUT}",
    ),
    "Group test of {shapes} shapes": (
        compare_groups,
        "compare curves.zarr shapes.csv --group group --covariates age",
    ),
    "Morphospace of {shapes} shapes": (
        lambda: td.morphospace(open_study()[0]),
        "morphospace curves.zarr",
    ),
    "Regression on {shapes} shapes": (regress, "regress curves.zarr shapes.csv --outcome outcome"),
}


def measure_job(function):
    def run_job():
        function()
        shutil.rmtree(OUTPUT, ignore_errors=True)

    return measure_best_time(run_job, repeats=1)


def run_command(arguments):
    command = [sys.executable, "-m", "tdadask", *arguments.split()]
    subprocess.run(command, capture_output=True, check=True)


def measure_scale(scale):
    rng = np.random.default_rng(scale)
    counts = {"clouds": CLOUD_COUNT * scale, "shapes": SHAPE_COUNT * scale}
    write_clouds(rng, counts["clouds"])
    write_shapes(rng, counts["shapes"])
    with start_local_client(CPU_COUNT), dask.config.set(scheduler="dask.distributed"):
        on_workers = {name: measure_job(function) for name, (function, _) in JOBS.items()}
    for name, (function, arguments) in JOBS.items():
        seconds, command_seconds = map(measure_job, [function, partial(run_command, arguments)])
        yield Row(
            name.format(**counts),
            f"function {format_duration(seconds)}; on workers {format_duration(on_workers[name])}",
            f"command {format_duration(command_seconds)}",
            f"at most {MAX_STARTUP_SECONDS} s over the function",
            command_seconds <= seconds + MAX_STARTUP_SECONDS,
        )


def generate_rows():
    for scale in 1, 10:
        with TemporaryDirectory() as directory, chdir(directory):
            yield from measure_scale(scale)
