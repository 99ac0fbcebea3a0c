"""The first pass over a cohort, which measures each shape's frame and extent."""

import logging
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import NamedTuple, cast

import numpy as np
import xarray as xr

from tdadask.core.errors import InputError, prefix_errors
from tdadask.core.formatting import format_count, format_names
from tdadask.core.schema import Dim, Var
from tdadask.core.typing import Floats
from tdadask.geometry.shapes.measures import compute_radius, find_extreme_points
from tdadask.io.paths import cache_file
from tdadask.store.failures import SampleFailure, compute_samples
from tdadask.transforms.cohort import Cohort
from tdadask.transforms.frames import Frame
from tdadask.transforms.grid import Grid, check_fixed_grid, compute_shape_ranges
from tdadask.transforms.samples import InputVersion, Placement, Sample, compute_version

# One shape of this many median radii would flatten the curves of all the others.
MAX_RADIUS_RATIO = 10
EXCEEDS_BOUNDS = "exceeds_bounds"

_logger = logging.getLogger(__name__)


class Extent(NamedTuple):
    """A shape's placement, and its extent within the cohort's frame."""

    placement: Placement
    radius: float
    ranges: Floats | None  # (2, direction), if each shape has its own bounds.
    exceeds_bounds: bool


_Measurement = tuple[InputVersion | None, Extent | SampleFailure]


class CohortExtents(NamedTuple):
    """A cohort whose samples have their placements, the measurements, and the failures."""

    cohort: Cohort
    variables: xr.Dataset
    failures: dict[int, str]


def measure_extents(
    cohort: Cohort,
    grid: Grid,
    known: dict[int, Extent],
    *,
    has_own_bounds: bool,
    is_fixed: bool,
    adds_versions: bool,
) -> CohortExtents:
    """Measure the samples that are not `known`. Shapes may exceed a grid that `is_fixed`.

    With `adds_versions`, the same pass computes the fingerprints of those samples.
    """
    pending = [index for index in range(len(cohort.samples)) if index not in known]
    measure = partial(_measure_sample, grid, has_own_bounds, is_fixed)
    results = cohort.select(pending).map_samples(
        partial(_measure_version, measure, adds_versions), description="Measuring shapes"
    )
    extents, failures, samples = dict(known), {}, list(cohort.samples)
    for index, extent in known.items():
        samples[index] = _place_sample(samples[index], samples[index].version, extent)
    for index, (version, result) in zip(pending, cast(list[_Measurement], results), strict=True):
        if isinstance(result, SampleFailure):
            failures[index], samples[index] = result.cause, samples[index]._replace(version=version)
        else:
            extents[index], samples[index] = result, _place_sample(samples[index], version, result)
    _report_empty(cohort, [index for index in sorted(extents) if extents[index].radius == 0])
    variables = _build_variables(cohort, extents, len(grid.vectors) if has_own_bounds else 0)
    if exceeding := [sample.source.name for sample in samples if sample.exceeds_bounds]:
        variables.coords[EXCEEDS_BOUNDS] = Dim.SAMPLE, [sample.exceeds_bounds for sample in samples]
        _logger.warning(
            "Exceeding the stored bounds, and evaluated at the stored thresholds only (%s): %s.",
            format_count(len(exceeding), "shape"),
            format_names(exceeding, 5),
        )
    return CohortExtents(replace(cohort, samples=samples), variables, failures)


def read_stored_extents(store: xr.Dataset, cohort: Cohort) -> dict[int, Extent]:
    """Return the extents of the samples that `store` has finished and that have not changed."""
    names = ("origin", "size", "rotation", "radius", Var.FINGERPRINT)
    if not all(name in store for name in names):
        return {}
    origins, sizes, rotations, radii, fingerprints = (store[name].values for name in names)
    is_reusable = np.isfinite(radii) & (store[Var.DONE].values if Var.DONE in store else True)
    keys = zip(store[Dim.SAMPLE].values, fingerprints, strict=True)
    rows = {key: row for row, key in enumerate(keys) if is_reusable[row]}
    ranges = np.stack([store["lower"], store["upper"]], axis=1) if "lower" in store else None
    exceeds = store[EXCEEDS_BOUNDS].values if EXCEEDS_BOUNDS in store else np.zeros(len(radii))
    return {
        index: Extent(
            Placement(None, Frame(origins[row], sizes[row], rotations[row])),
            radii[row],
            None if ranges is None else ranges[row],
            bool(exceeds[row]),
        )
        for index, key in enumerate(zip(cohort.names, cohort.fingerprints, strict=True))
        if (row := rows.get(key)) is not None
    }


def compute_common_bounds(radii: Floats, names: list[str]) -> tuple[float, float]:
    """Return the interval that contains every shape. The radius of a failed shape is NaN."""
    if not (radii > 0).any():
        return -1.0, 1.0
    maximum, median = float(np.nanmax(radii)), np.median(radii[radii > 0])
    if maximum > MAX_RADIUS_RATIO * median:
        other_count = int(np.count_nonzero(radii > MAX_RADIUS_RATIO * median)) - 1
        others = f" (like {other_count:,} more)" if other_count else ""
        raise InputError(
            f"{names[np.nanargmax(radii)]}{others} has a radius of {maximum:.4g}, "
            f"{maximum / median:,.0f} times the median, which would flatten the other curves; "
            "check its units, or scale the shapes, or give bounds"
        )
    return -maximum, maximum


def _place_sample(sample: Sample, version: InputVersion | None, extent: Extent) -> Sample:
    return sample._replace(
        version=version, placement=extent.placement, exceeds_bounds=extent.exceeds_bounds
    )


def _measure_version(
    measure: Callable[[Sample], Extent], adds_version: bool, sample: Sample
) -> _Measurement:
    """Return the version even of a sample that fails. A mesh file is read once for both."""
    with cache_file(sample.source.mesh_location):
        if adds_version:
            sample = sample._replace(version=compute_version(sample))
        return sample.version, compute_samples(measure, [sample])[0]


def _measure_sample(grid: Grid, has_own_bounds: bool, is_fixed: bool, sample: Sample) -> Extent:
    shape = sample.read_shape()
    placement = sample.compute_placement(shape)
    frame, ranges, exceeds_bounds = placement.frame, None, False
    with prefix_errors(sample.source.name):
        radius = compute_radius(find_extreme_points(shape), frame.origin) / frame.size
        if not np.isfinite(radius):
            raise InputError("its coordinates are too large to measure; check its units")
        if has_own_bounds:
            ranges = np.array(compute_shape_ranges(frame.apply(shape), grid.vectors))
        elif is_fixed and grid.bounds is not None:
            exceeds_bounds = check_fixed_grid(frame.apply(shape), grid.vectors, grid.bounds)
    if shape is not sample.source.content:
        sample.cache.add_shape(sample.source.name, shape)
    return Extent(placement, float(radius), ranges, exceeds_bounds)


def _report_empty(cohort: Cohort, indices: list[int]) -> None:
    """Log the empty shapes; raise InputError if a label selects nothing in any of them."""
    label, names = cohort.samples[0].source.label, cohort.names
    if label is not None and len(indices) == len(names):
        values = " or ".join(f"{value:g}" for value in np.atleast_1d(label))
        raise InputError(f"no mask has the label {values}; check which labels they contain")
    if indices:
        empty = format_names([names[index] for index in indices], 5)
        _logger.warning("Kept, though empty or a single point: %s.", empty)


def _build_variables(cohort: Cohort, extents: dict[int, Extent], range_count: int) -> xr.Dataset:
    def fill_rows(values: list, *shape: int) -> Floats:
        rows = np.full((len(cohort.samples), *shape), np.nan)
        rows[list(extents)] = np.reshape(values, (-1, *shape))
        return rows

    frames, dimension = [extent.placement.frame for extent in extents.values()], cohort.dimension
    origins = fill_rows([frame.origin for frame in frames], dimension)
    rotations = fill_rows([frame.rotation for frame in frames], dimension, dimension)
    variables = xr.Dataset(
        {
            "origin": ((Dim.SAMPLE, Dim.AXIS), origins),
            "size": (Dim.SAMPLE, fill_rows([frame.size for frame in frames])),
            "rotation": ((Dim.SAMPLE, Dim.AXIS, Dim.SOURCE_AXIS), rotations),
            "radius": (Dim.SAMPLE, fill_rows([extent.radius for extent in extents.values()])),
        }
    )
    if range_count:
        ranges = fill_rows([extent.ranges for extent in extents.values()], 2, range_count)
        for end, name in enumerate(["lower", "upper"]):
            variables.coords[name] = (Dim.SAMPLE, Dim.DIRECTION), ranges[:, end]
    return variables
