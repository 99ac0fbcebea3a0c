"""Storing a cohort sample by sample: workers compute and write shards, and the client commits."""

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import xarray as xr
from dask.delayed import Delayed, delayed
from numpy.typing import DTypeLike

from tdadask.core.errors import StoreError
from tdadask.core.schema import Var
from tdadask.core.typing import Bools, Floats, Ints
from tdadask.execution.compute import compute_chunks
from tdadask.execution.partition import get_block_seconds, get_serial_block_seconds, split_by_cost
from tdadask.execution.tasks import create_payload_task
from tdadask.store.appending import find_skipped_inputs, merge_stored_inputs
from tdadask.store.arrays import BufferedArray, Layout, resize_array, write_dataset
from tdadask.store.failures import compute_samples, prefix_causes, raise_failures, warn_skipped
from tdadask.store.job import Job
from tdadask.store.location import Location, StorePath, redact_secrets
from tdadask.store.manifest import FileRecord, get_array_name, get_file_shape, parse_file_index
from tdadask.store.reader import open_store, read_manifest
from tdadask.store.shard_tasks import (
    SampleFunction,
    ShardResult,
    ShardTarget,
    compute_shard,
    join_shard,
    move_rows,
)
from tdadask.store.writer import Writer, is_finished, open_writer

SHARD_BYTES = 32 * 2**20
MAX_SHARD_HEIGHT = 4096
# Zarr's overhead for a chunk equals the time to compress about a quarter of this size.
CHUNK_BYTES = 2**20
RAGGED_CHUNK = (4, 4096)
RAGGED_SHARD = (64, 32 * 4096)


class Variable(NamedTuple):
    """What one sample contributes to an array of the store."""

    # The size of each dimension. The first may be None: each sample then has its own length, and
    # the store pads with NaN.
    sizes: Mapping[str, int | None]
    dtype: DTypeLike
    # A coordinate is small: the client writes it, and `open_store` loads it eagerly.
    is_coordinate: bool = False

    @property
    def is_ragged(self) -> bool:
        return None in self.sizes.values()


def write_samples(
    path: StorePath,
    job: Job,
    variables: Mapping[str, Variable],
    function: SampleFunction,
    items: Sequence[Any],
    *,
    costs: Sequence[float] | Floats,
    description: str,
    failures: Mapping[int, str] | None = None,
    overwrite: bool = False,
    append: bool = False,
    skip_failed: bool = False,
) -> xr.Dataset:
    """Store `function(item)` for each sample that the store lacks, and open the store.

    `costs` are the estimated seconds of each call. A call that raises InputError or OSError fails
    only its own sample, as do the indices in `failures`. The causes are recorded, and InputError is
    raised after the other samples are stored; with `skip_failed`, the store is finished without
    the failed samples instead. With `append`, inputs that the store lacks are added at its end.
    """
    if append and overwrite:
        raise StoreError("append and overwrite exclude each other; choose one of them")
    location, costs = Location.from_path(path), np.asarray(costs, float)
    input_count = len(job.names)
    job, input_indices = _assign_rows(location, job, variables, overwrite, append, skip_failed)
    if overwrite or not is_finished(location, job):
        layouts = _plan_layouts(job, variables, costs)
        with open_writer(location, job, layouts, overwrite=overwrite) as writer:
            pending = ~writer.get_values(Var.DONE)
            if (unavailable := pending & (input_indices < 0)).any():
                raise StoreError(
                    f"{location} has no valid values for {job.names[unavailable.argmax()]}, which "
                    "is not among the inputs; include the store's earlier inputs in this call"
                )
            for row in np.flatnonzero(pending & np.isin(input_indices, list(failures or ()))):
                cause = redact_secrets((failures or {})[input_indices[row]])
                writer.record((np.array([row]),), **{Var.ERROR: cause})
                pending[row] = False
            shards = _Shards(writer, variables)
            rows = np.flatnonzero(pending)
            indices = input_indices[rows]
            tasks = shards.create_tasks(function, rows, [items[i] for i in indices], costs[indices])
            compute_chunks(tasks, shards.receive_result, description=description)
            _finish(writer, shards, job, input_count, skip_failed)
    dataset = open_store(path)
    if skip_failed:
        warn_skipped(dataset.attrs.get("skipped", {}))
    return dataset


def _assign_rows(
    location: Location,
    job: Job,
    variables: Mapping[str, Variable],
    overwrite: bool,
    append: bool,
    skip_failed: bool,
) -> tuple[Job, Ints]:
    """Return the job of the whole store, and for each row the index of its input or -1."""
    manifest = read_manifest(location) if not overwrite and (append or skip_failed) else None
    if manifest is None or not manifest.has_values:
        return job, np.arange(len(job.names))
    if append:
        job, rows = merge_stored_inputs(location, manifest, job, variables)
        input_indices = np.full(len(job.names), -1)
        input_indices[rows] = np.arange(len(rows))
        return job, input_indices
    keep_mask = ~find_skipped_inputs(manifest, job)
    return job.select_inputs(keep_mask), np.flatnonzero(keep_mask)


def _plan_layouts(job: Job, variables: Mapping[str, Variable], costs: Floats) -> dict[str, Layout]:
    """Set the shard height of every sharded array to the sample count of one block.

    The height does not depend on the number of samples, so it also suits a store that grows.
    """
    count, total_cost = len(job.names), costs.sum()
    row_bytes = max(
        math.prod(size or 0 for size in variable.sizes.values()) * np.dtype(variable.dtype).itemsize
        for variable in variables.values()
    )
    height = min(MAX_SHARD_HEIGHT, SHARD_BYTES // max(row_bytes, 1))
    if total_cost > 0:
        block_fraction = get_serial_block_seconds(total_cost) / total_cost
        height = min(height, math.ceil(len(costs) * block_fraction))
    chunk_height = CHUNK_BYTES // max(row_bytes, 1)
    if any(variable.is_ragged for variable in variables.values()):
        height, chunk_height = min(height, RAGGED_SHARD[0]), min(chunk_height, RAGGED_CHUNK[0])
    chunk_height = max(1, min(chunk_height, height))
    height = max(1, math.ceil(height / chunk_height)) * chunk_height

    buffer_height = max(count, MAX_SHARD_HEIGHT)
    layouts = {
        Var.DONE: Layout((job.dimension,), (count,), bool, (buffer_height,)),
        Var.ERROR: Layout((job.dimension,), (count,), str, (buffer_height,)),
    }
    for name, variable in variables.items():
        sizes = [size or 0 for size in variable.sizes.values()]
        layout = Layout(
            (job.dimension, *variable.sizes),
            (count, *sizes),
            variable.dtype,
            (buffer_height, *sizes),
        )
        if variable.is_coordinate:
            layouts[name] = layout._replace(is_coordinate=True)
            continue
        chunks, shards = [chunk_height, *sizes], [height, *sizes]
        if variable.is_ragged:
            chunks[1], shards[1] = RAGGED_CHUNK[1], RAGGED_SHARD[1]
        layouts[name] = layout._replace(chunks=tuple(chunks), shards=tuple(shards))
    return layouts


class _Shards:
    """The sharded arrays of a writer. Shard `i` means the files of all arrays for its rows."""

    def __init__(self, writer: Writer, variables: Mapping[str, Variable]) -> None:
        self._writer, self._transaction = writer, writer.transaction
        manifest = writer.transaction.manifest
        self.coordinate_names = [name for name, v in variables.items() if v.is_coordinate]
        self._array_names = [name for name, v in variables.items() if not v.is_coordinate]
        self._height = get_file_shape(manifest.arrays[self._array_names[0]])[0]
        self._files: dict[int, dict[str, FileRecord]] = defaultdict(dict)
        for key, record in list(manifest.files.items()):
            if get_array_name(key) in self._array_names:
                self._files[parse_file_index(key)[0]][key] = record

    def create_tasks(
        self, function: SampleFunction, rows: Ints, items: list[Any], costs: Floats
    ) -> list[Delayed]:
        """Return one task for each shard. A shard of several blocks is computed in parts."""
        block_seconds = get_block_seconds(costs.sum())
        done, protected_keys = self._writer.get_values(Var.DONE), self._group_protected_keys()
        tasks = []
        for shard, span in self._split_rows(rows):
            has_done_rows = done[shard * self._height : (shard + 1) * self._height].any()
            files = self._files[shard] if has_done_rows else {}
            target = self._create_target(files, protected_keys[shard])
            blocks = split_by_cost(costs[span], seconds=block_seconds)
            if len(blocks) == 1:
                write = partial(compute_shard, target, rows[span], function)
                tasks.append(create_payload_task(write, items[span]))
            else:
                compute_block = partial(compute_samples, function)
                parts = [create_payload_task(compute_block, items[span][part]) for part in blocks]
                tasks.append(delayed(partial(join_shard, target, rows[span]))(*parts))
        return tasks

    def receive_result(self, _key: object, result: ShardResult) -> None:
        """Queue a task's files and marks for the next commit."""

        def update() -> None:
            self._replace_files(result)
            done = np.array([not error for error in result.errors])
            for name, values in result.coordinates.items() if done.any() else ():
                self._writer.get_buffer(name).set_values((result.rows[done],), values)
            self._writer.get_buffer(Var.ERROR).set_values((result.rows,), result.errors)
            self._writer.get_buffer(Var.DONE).set_values((result.rows,), done)

        self._writer.queue_update(update)

    def remove_rows(self, keep_mask: Bools) -> None:
        """Rewrite the shards from the first removed row onward. Commits must have stopped."""
        source_rows, protected_keys = np.flatnonzero(keep_mask), self._group_protected_keys()
        first_row = int(keep_mask.argmin()) // self._height * self._height
        rows = np.arange(first_row, len(source_rows))
        tasks = []
        for shard, span in self._split_rows(rows):
            sources = source_rows[rows[span]]
            files = {
                key: record
                for source_shard in np.unique(sources // self._height).tolist()
                for key, record in self._files[source_shard].items()
            }
            target = self._create_target({}, protected_keys[shard])
            tasks.append(
                create_payload_task(partial(move_rows, target, rows[span], files), sources)
            )
        compute_chunks(
            tasks, lambda _, result: self._replace_files(result), description="Removing failed rows"
        )
        for name in self._array_names:
            shape = self._transaction.manifest.arrays[name]["shape"]
            resize_array(self._transaction, name, (len(source_rows), *shape[1:]))

    def _split_rows(self, rows: Ints) -> list[tuple[int, slice]]:
        """Return each shard that sorted `rows` touch, with its slice of `rows`."""
        shards, starts = np.unique(rows // self._height, return_index=True)
        stops = [*starts[1:], len(rows)]
        return list(zip(shards.tolist(), map(slice, starts, stops), strict=True))

    def _group_protected_keys(self) -> dict[int, set[str]]:
        groups = defaultdict(set)
        for key in self._transaction.store.protected_keys:
            if get_array_name(key) in self._array_names and (index := parse_file_index(key)):
                groups[index[0]].add(key)
        return groups

    def _create_target(self, files: dict[str, FileRecord], protected_keys: set[str]) -> ShardTarget:
        arrays = {name: self._transaction.manifest.arrays[name] for name in self._array_names}
        lease = self._transaction.lease
        return ShardTarget(lease, arrays, self.coordinate_names, files, frozenset(protected_keys))

    def _replace_files(self, result: ShardResult) -> None:
        manifest, shard = self._transaction.manifest, int(result.rows[0]) // self._height
        for key in self._files[shard]:
            manifest.files.pop(key, None)
        self._files[shard] = result.files
        manifest.files.update(result.files)
        self._transaction.store.unsynced_keys.extend(result.unsynced_keys)
        for name, shape in result.shapes.items():
            if list(shape) > manifest.arrays[name]["shape"]:
                resize_array(self._transaction, name, shape)


def _finish(writer: Writer, shards: _Shards, job: Job, input_count: int, skip_failed: bool) -> None:
    """Publish the store, or raise the summary of its failed samples."""
    done, errors = writer.get_values(Var.DONE), writer.get_values(Var.ERROR)
    failed_rows = np.flatnonzero(~done).tolist()
    causes = {job.names[row]: str(errors[row]) for row in failed_rows}
    if causes and not (skip_failed and done.any()):
        state = "is unchanged" if writer.transaction.is_staged else "holds the others"
        remedy = f"{writer.location} {state}, so fix them and run again"
        remedy += ", or use skip_failed" if done.any() else ""
        raise_failures(prefix_causes(causes), input_count, remedy)

    manifest = writer.transaction.manifest
    if causes or manifest.skipped_fingerprints:
        writer.stop_commits()
        skipped = manifest.attributes.pop("skipped", {}) | causes
        fingerprints = manifest.skipped_fingerprints | {
            job.names[row]: job.fingerprints[row] for row in failed_rows
        }
        job = job.select_inputs(done)
        names = sorted(set(skipped).difference(job.names))
        manifest.skipped_fingerprints = {name: fingerprints[name] for name in names}
        if names:
            manifest.attributes["skipped"] = {
                name: skipped[name].removeprefix(f"{name}: ") for name in names
            }
    if causes:
        _remove_failed_rows(writer, shards, job, done)
    writer.finish()


def _remove_failed_rows(writer: Writer, shards: _Shards, job: Job, keep_mask: Bools) -> None:
    """Reduce every array to the rows of `keep_mask`, which are the inputs of `job`."""
    transaction = writer.transaction
    shards.remove_rows(keep_mask)
    for name in (Var.DONE, Var.ERROR, *shards.coordinate_names):
        values = writer.get_values(name)[keep_mask]
        resize_array(transaction, name, (0, *values.shape[1:]))
        resize_array(transaction, name, values.shape)
        buffer = BufferedArray(transaction, name)
        buffer.set_values((slice(None),), values)
        buffer.flush()
    write_dataset(transaction, job.build_fixed_dataset())
    transaction.manifest.inputs_digest = job.compute_inputs_digest()
