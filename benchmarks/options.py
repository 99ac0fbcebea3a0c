"""The planar acyclicity test with each null and statistic, and on two cores."""

from functools import partial

import dask
import numpy as np

import tdadask as td
from benchmarks.acyclicity import run_tdadask
from benchmarks.harness import Row, format_duration, measure_best_times, use_one_core
from tdadask.homology.statistics import STATISTICS


def generate_rows():
    rng = np.random.default_rng(0)
    with use_one_core():
        yield measure_slowest_option(rng)
    yield measure_two_cores(rng)


def measure_slowest_option(rng):
    angles = np.linspace(0, 2 * np.pi, 200, endpoint=False)
    outline = (
        np.column_stack([np.cos(angles), np.sin(angles)]) * (1.5 + np.sin(7 * angles) / 5)[:, None]
    )
    disc = np.hypot(*np.mgrid[-99:100, -99:100]) < 99
    nulls = {
        "hull": "hull",
        "gaussian": "gaussian",
        "box window": td.Box((-1, -1), (1, 1)),
        "polygon": td.Polygon(outline),
        "mask": td.Mask(disc, affine=[[0.015, 0, -1.5], [0, 0.015, -1.5], [0, 0, 1]]),
    }
    options = {f"{name} null": {"null": null} for name, null in nulls.items()}
    options |= {name: {"statistic": name} for name in STATISTICS[1:]}
    ratios, clouds = {}, rng.uniform(-0.9, 0.9, (2, 500, 2))
    for kind, cohort in (("", clouds), (" on pixels", clouds.round(2))):
        default, *others = measure_best_times(
            *(partial(run_tdadask, cohort, **option) for option in [{}, *options.values()])
        )
        for name, seconds in zip(options, others, strict=True):
            ratios[name + kind] = seconds / default
    name = max(ratios, key=ratios.get)
    work = "Slowest null or statistic, against alpha with the box null"
    return Row(work, name, f"{ratios[name]:.2f}x the time", "1.5x at most", ratios[name] <= 1.5)


def measure_two_cores(rng):
    clouds = rng.random((24, 500, 2))

    def run(workers):
        with dask.config.set(scheduler="threads", num_workers=workers):
            run_tdadask(clouds)

    seconds = measure_best_times(lambda: run(1), lambda: run(2), repeats=7)
    detail = f"{format_duration(seconds[1])}; one core {format_duration(seconds[0])}"
    ratio = seconds[0] / seconds[1]
    return Row("Acyclicity test on two cores", detail, f"{ratio:.2f}x", "1.8x", ratio >= 1.8)
