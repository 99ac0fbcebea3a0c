"""The result of a transform without a store: lazy Dask arrays, or values computed at once."""

import math
import uuid
from collections.abc import Mapping
from functools import partial
from operator import getitem
from typing import Any, NamedTuple

import dask.array as da
import numpy as np
import xarray as xr

from tdadask.core.schema import Dim
from tdadask.execution.partition import split_by_cost
from tdadask.execution.tasks import Payload
from tdadask.store.failures import SampleFailure
from tdadask.store.shard_writer import SHARD_BYTES, Variable
from tdadask.transforms.plan import Plan, SampleTask


class TransformOutput(NamedTuple):
    """A transform's variables. Without a store, each ragged one is a list beside the dataset."""

    dataset: xr.Dataset
    ragged: Mapping[str, list[np.ndarray]]


def compute_output(plan: Plan, skip_failed: bool) -> TransformOutput:
    """Compute every sample now, which ragged variables require."""
    results = plan.cohort.map_samples(
        plan.task, costs=plan.estimate_costs(), description=plan.description
    )
    failures = {
        index: result.cause
        for index, result in enumerate(results)
        if isinstance(result, SampleFailure)
    }
    plan = plan.drop_failures(failures, skip_failed)
    rows = [result for result in results if not isinstance(result, SampleFailure)]
    columns = {name: [row[name] for row in rows] for name in plan.variables}
    ragged = {name: columns.pop(name) for name, value in plan.variables.items() if value.is_ragged}
    arrays = {name: np.stack(column) for name, column in columns.items()}
    return TransformOutput(_build_dataset(plan, arrays), ragged)


def build_lazy_output(kind: str, plan: Plan) -> TransformOutput:
    """Return Dask arrays with one task for each block of samples."""
    variables, samples = plan.variables, plan.cohort.samples
    shapes = {name: _get_shape(variable) for name, variable in variables.items()}
    row_bytes = sum(
        math.prod(shapes[name]) * np.dtype(variables[name].dtype).itemsize for name in shapes
    )
    blocks = split_by_cost(plan.estimate_costs(), max_items=max(1, SHARD_BYTES // row_bytes))
    token = uuid.uuid4().hex  # A token of the content would take as long as the transform.
    block_tasks = {
        (f"transform-{kind}-{token}", number): (
            partial(_compute_block, plan.task, variables, Payload(samples[block])),
        )
        for number, block in enumerate(blocks)
    }
    arrays = {}
    for name, shape in shapes.items():
        graph = block_tasks | {
            (f"{name}-{token}", key[1], *[0] * len(shape)): (getitem, key, name)
            for key in block_tasks
        }
        chunks = (tuple(block.stop - block.start for block in blocks), *shape)
        meta = np.empty((0,) * len(chunks), variables[name].dtype)
        arrays[name] = da.Array(
            graph, f"{name}-{token}", chunks, meta=meta, shape=(len(samples), *shape)
        )
    return TransformOutput(_build_dataset(plan, arrays), {})


def _get_shape(variable: Variable) -> tuple[int, ...]:
    return tuple(size or 0 for size in variable.sizes.values())


def _compute_block(
    task: SampleTask, variables: Mapping[str, Variable], payload: Payload
) -> dict[str, np.ndarray]:
    samples = payload.open()
    block = {
        name: np.empty((len(samples), *_get_shape(variable)), variable.dtype)
        for name, variable in variables.items()
    }
    for row, sample in enumerate(samples):
        for name, values in task(sample).items():
            block[name][row] = values
    return block


def _build_dataset(plan: Plan, arrays: Mapping[str, Any]) -> xr.Dataset:
    data = dict(plan.fixed.data_vars.variables)
    coordinates = {**plan.fixed.coords.variables, Dim.SAMPLE: np.array(plan.cohort.names, object)}
    for name, variable in plan.variables.items():
        if name in arrays:
            target = coordinates if variable.is_coordinate else data
            target[name] = xr.Variable((Dim.SAMPLE, *variable.sizes), arrays[name])
    return xr.Dataset(data, coordinates)
