"""The driver of every shape transform: it plans the grid, then builds a lazy result or a store."""

from collections.abc import Mapping
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace
from typing import Any

import numpy as np
import xarray as xr

from tdadask.cohorts.shapes import ReadOptions, ShapeInput, Shapes, find_shapes
from tdadask.core.errors import InputError
from tdadask.core.schema import Dim, Var
from tdadask.execution.process_pool import use_processes_if_faster
from tdadask.geometry.shapes.directions import build_direction_vectors
from tdadask.store.job import Job
from tdadask.store.location import check_not_input
from tdadask.store.reader import open_previous_store
from tdadask.store.shard_writer import Variable, write_samples
from tdadask.transforms.cohort import Cohort, open_cohort
from tdadask.transforms.descriptors import DESCRIPTOR_NAMES, DESCRIPTORS
from tdadask.transforms.frames import FrameOptions
from tdadask.transforms.in_memory import TransformOutput, build_lazy_output, compute_output
from tdadask.transforms.options import (
    Like,
    OutputOptions,
    TransformOptions,
    check_spacing,
    open_like,
)
from tdadask.transforms.plan import Plan, build_plan
from tdadask.transforms.protocol import ShapeTransform
from tdadask.transforms.registry import TRANSFORMS

_STORE_SUBJECT = "the store"
_GIL_SECONDS_PER_SHAPE = 1.2e-3  # Python's part in reading, measuring and storing a shape.


def run_transform(
    kind: str,
    shapes: Shapes,
    reading: ReadOptions,
    options: TransformOptions,
    output: OutputOptions,
    like: Like | None = None,
) -> TransformOutput:
    """Apply the transform `TRANSFORMS[kind]` to a cohort.

    With a store, the values are computed now. Without one, they are lazy unless a variable is
    ragged.
    """
    transform = TRANSFORMS[kind]
    previous = _open_previous_run(kind, output, like)
    sources = find_shapes(shapes, reading)
    if like is not None:
        like = open_like(like)
        options = options.inherit_from(like, "like")
        check_spacing(sources, like)
    parameters = _omit_unset(options.parameters)
    if options.framing.template is not None:
        parameters["template"] = options.framing.template_digest
    is_appending = output.append and previous is not None
    if previous is not None and is_appending:
        options = options.inherit_from(previous, _STORE_SUBJECT)
        check_spacing(sources, previous, _STORE_SUBJECT)
        stored = previous.attrs["parameters"]
        parameters = {
            name: stored[name] for name in [*options.parameters, "template"] if name in stored
        }
    elif previous is not None and _has_options(previous, options):
        # The stored template and unit survive a repaired first shape, and another processor.
        options = replace(options, framing=FrameOptions.from_result(previous))
    else:
        previous = None
    if previous is not None and previous.attrs["format_version"] == 1:
        # Neither the values nor the fingerprints of that format depend on the unit of a spacing.
        sources = [item._replace(options=item.options._replace(unit=None)) for item in sources]

    cohort = open_cohort(sources, options.framing)
    if cohort.is_grey and not transform.accepts_images:
        raise InputError(f"the {transform.short_name} takes no grey images; use sect or ect")
    if like is not None and bool(like.attrs["parameters"].get("grey")) != cohort.is_grey:
        raise InputError("like and these inputs differ in being grey images; match its grey option")
    is_fixed = like is not None or is_appending
    if is_fixed and (dimension := np.shape(options.directions)[1]) != cohort.dimension:
        raise InputError(
            f"the shapes are {cohort.dimension}D but the stored grid is {dimension}D; transform 2D "
            "and 3D shapes separately"
        )
    with _select_scheduler(transform, cohort, options) if output.store else nullcontext():
        plan = build_plan(transform, cohort.add_template(), options, previous, is_fixed, output)
        parameters |= _describe_reading(reading, sources, plan.cohort, previous, is_appending)
        if output.store is not None:
            return _write_store(kind, plan, parameters, output, previous)
    plan = plan.drop_failures(plan.failures, output.skip_failed)
    is_ragged = any(variable.is_ragged for variable in plan.variables.values())
    result = (
        compute_output(plan, output.skip_failed) if is_ragged else build_lazy_output(kind, plan)
    )
    result.dataset.attrs.update(kind=str(kind), parameters=parameters, derived=_describe_grid(plan))
    return result


def _select_scheduler(
    transform: ShapeTransform, cohort: Cohort, options: TransformOptions
) -> AbstractContextManager[None]:
    direction_count = len(build_direction_vectors(options.directions, cohort.dimension))
    kernel_seconds = cohort.estimate_costs(transform.seconds_per_byte * direction_count).sum()
    gil_seconds = _GIL_SECONDS_PER_SHAPE * len(cohort.samples)
    return use_processes_if_faster(gil_seconds, gil_seconds + kernel_seconds)


def _open_previous_run(kind: str, output: OutputOptions, like: Like | None) -> xr.Dataset | None:
    """Return the store to continue, if any. A foreign directory raises before any work."""
    if output.store is None:
        return None
    previous = open_previous_store(output.store)
    if output.overwrite:
        check_not_input(output.store, [like])
    if output.overwrite or previous is None or previous.attrs["kind"] != kind:
        return None
    return None if Var.DONE in previous and not previous[Var.DONE].any() else previous


def _omit_unset(parameters: Mapping[str, Any]) -> dict[str, Any]:
    return {
        name: value for name, value in parameters.items() if value is not None or name == "bounds"
    }


def _has_options(store: xr.Dataset, options: TransformOptions) -> bool:
    stored = store.attrs["parameters"]
    template = options.framing.template_digest
    expected = options.parameters | {"template": template}
    return all(stored.get(name) == value for name, value in expected.items())


def _describe_reading(
    reading: ReadOptions,
    sources: list[ShapeInput],
    cohort: Cohort,
    previous: xr.Dataset | None,
    is_appending: bool,
) -> dict[str, Any]:
    """Return the parameters that record how the shapes were read."""
    first, *others = {source.spacing for source in sources}
    spacing = "by sample" if others else first and list(first)
    length_unit = cohort.framing.length_unit
    if previous is not None:
        length_unit = previous.attrs["parameters"].get("length_unit")
        if is_appending and spacing != previous.attrs["parameters"].get("spacing"):
            spacing = "by sample"
    optional = _omit_unset({"length_unit": length_unit, "grey": cohort.is_grey or None})
    return {"spacing": spacing, "label": sources[0].label, **reading.parameters, **optional}


def _describe_grid(plan: Plan) -> dict[str, Any]:
    """Return the attribute `derived`: what all samples depend on, besides the parameters."""
    grid = plan.task.grid
    if grid.threshold_count:
        return {"bounds": grid.bounds, "dimension": grid.dimension}
    coordinates = plan.task.transform.get_coordinates(grid)
    sizes = {name: np.size(values) for name, values in coordinates.items()} | grid.sizes
    return {"sizes": sizes, "template": plan.cohort.framing.template_digest}


def _write_store(
    kind: str,
    plan: Plan,
    parameters: dict[str, Any],
    output: OutputOptions,
    previous: xr.Dataset | None,
) -> TransformOutput:
    assert output.store is not None
    variables, fixed, cohort = plan.variables, plan.fixed, plan.cohort
    variables[DESCRIPTORS] = Variable({Dim.DESCRIPTOR: len(DESCRIPTOR_NAMES)}, np.float64)
    fixed = fixed.assign_coords({Dim.DESCRIPTOR: np.array(DESCRIPTOR_NAMES, object)})
    derived = _describe_grid(plan)
    if output.append and previous is not None:
        derived = previous.attrs["derived"]
    job = Job(
        str(kind),
        parameters,
        cohort.names,
        cohort.fingerprints,
        derived,
        fixed,
        updatable_parameters=["spacing"],
    )
    dataset = write_samples(
        output.store,
        job,
        variables,
        replace(plan.task, has_descriptors=True),
        cohort.samples,
        costs=plan.estimate_costs(),
        description=plan.description,
        failures=plan.failures,
        overwrite=output.overwrite,
        append=output.append,
        skip_failed=output.skip_failed,
    )
    return TransformOutput(dataset, {})
