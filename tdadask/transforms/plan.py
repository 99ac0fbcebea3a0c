"""The plan of a transform: its grid, the frames of its samples, and the task for each sample."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import xarray as xr

from tdadask.core.errors import prefix_errors
from tdadask.core.schema import Dim
from tdadask.core.typing import Floats
from tdadask.geometry.shapes.directions import build_direction_vectors
from tdadask.geometry.shapes.measures import get_support
from tdadask.store.failures import raise_failures, warn_skipped
from tdadask.store.shard_writer import Variable
from tdadask.transforms.cohort import Cohort
from tdadask.transforms.descriptors import DESCRIPTORS, compute_descriptors
from tdadask.transforms.extents import (
    CohortExtents,
    compute_common_bounds,
    measure_extents,
    read_stored_extents,
)
from tdadask.transforms.grid import Grid, check_within_bounds
from tdadask.transforms.options import (
    OutputOptions,
    TransformOptions,
)
from tdadask.transforms.protocol import ShapeTransform
from tdadask.transforms.samples import Sample

_SECONDS_PER_VALUE = 4e-9


@dataclass(frozen=True)
class SampleTask:
    """The function that a worker applies to each sample."""

    transform: ShapeTransform
    grid: Grid
    checks_bounds: bool
    has_descriptors: bool = False

    def __call__(self, sample: Sample) -> Mapping[str, np.ndarray]:
        shape = sample.read_shape()
        rms_radius, frame = sample.compute_placement(shape)
        with prefix_errors(sample.source.name):
            arrays = {}
            if self.has_descriptors:
                arrays[DESCRIPTORS] = compute_descriptors(get_support(shape), rms_radius)
            shape, grid = frame.apply(shape), self.grid._replace(is_exceeded=sample.exceeds_bounds)
            if self.checks_bounds and grid.bounds is not None:
                check_within_bounds(shape, grid.vectors, grid.bounds)
            return {**self.transform.transform_shape(shape, grid), **arrays}


class Plan(NamedTuple):
    """A cohort that is ready to be transformed."""

    task: SampleTask
    cohort: Cohort
    fixed: xr.Dataset  # The coordinates, the template and the first pass's measurements.
    failures: dict[int, str]

    @property
    def variables(self) -> dict[str, Variable]:
        return dict(self.task.transform.get_variables(self.task.grid, self.cohort.is_grey))

    @property
    def description(self) -> str:
        return f"Computing the {self.task.transform.short_name}"

    def estimate_costs(self) -> Floats:
        grid = self.task.grid
        costs = self.cohort.estimate_costs(self.task.transform.seconds_per_byte * len(grid.vectors))
        return costs + _SECONDS_PER_VALUE * len(grid.vectors) * grid.threshold_count

    def drop_failures(self, failures: Mapping[int, str], skip_failed: bool) -> "Plan":
        """Return the plan without the failed samples if `skip_failed`; else raise InputError."""
        names = self.cohort.names
        if not skip_failed or len(failures) == len(names):
            raise_failures(list(failures.values()), len(names))
        if not failures:
            return self
        warn_skipped({names[index]: cause for index, cause in failures.items()})
        indices = [index for index in range(len(names)) if index not in failures]
        fixed = self.fixed.isel({Dim.SAMPLE: indices}, missing_dims="ignore")
        return Plan(self.task, self.cohort.select(indices), fixed, {})


def build_plan(
    transform: ShapeTransform,
    cohort: Cohort,
    options: TransformOptions,
    previous: xr.Dataset | None,
    is_fixed: bool,
    output: OutputOptions,
) -> Plan:
    """Determine the grid and the frames. Only explicit bounds can save the pass over the cohort."""
    bounds = options.bounds if isinstance(options.bounds, tuple) else None
    vectors = build_direction_vectors(options.directions, cohort.dimension)
    grid = Grid(vectors, options.thresholds, bounds)
    is_measured = not bounds or cohort.framing.align or is_fixed or output.skip_failed
    # To resume, fingerprints come first, since they select the samples to measure.
    adds_versions = output.store is not None and is_measured and previous is None
    if output.store is not None and not adds_versions:
        cohort = cohort.add_versions()
    if is_measured:
        extents = measure_extents(
            cohort,
            grid,
            {} if previous is None else read_stored_extents(previous, cohort),
            has_own_bounds=options.bounds == "shape",
            is_fixed=is_fixed,
            adds_versions=adds_versions,
        )
    else:
        extents = CohortExtents(cohort, xr.Dataset(), {})
    if options.thresholds and options.bounds is None:
        radii = extents.variables["radius"].values
        grid = grid._replace(bounds=compute_common_bounds(radii, cohort.names))
    # One constructor call takes a fraction of the time of `assign`, which aligns its arguments.
    measured = extents.variables
    fixed = xr.Dataset(
        {**measured.data_vars.variables, **cohort.framing.build_variables()},
        {
            **measured.coords.variables,
            **transform.get_coordinates(grid),
            **grid.build_coordinates(),
        },
    )
    task = SampleTask(transform, grid, checks_bounds=bounds is not None and not is_fixed)
    return Plan(task, extents.cohort, fixed, extents.failures)
