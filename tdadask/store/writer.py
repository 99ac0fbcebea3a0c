"""The resumable writer behind every store.

Values are committed together with their marks in the array `done`, so a run can be killed at any
point. transaction.py has the commit protocol.
"""

import threading
import time
from collections import deque
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from functools import cache, partial
from importlib.metadata import version
from typing import Any

import numpy as np
import xarray as xr

import tdadask
from tdadask.core.errors import StoreError
from tdadask.core.schema import State, Var
from tdadask.execution.periodic import call_periodically
from tdadask.store.arrays import BufferedArray, Layout, create_array, resize_array, write_dataset
from tdadask.store.job import Job, to_json_value
from tdadask.store.location import Location, StorePath, check_not_input
from tdadask.store.lock import Lease, acquire_lease
from tdadask.store.manifest import (
    FORMAT_VERSION,
    DamagedMetadataError,
    Manifest,
    get_array_name,
    get_file_region,
    parse_file_index,
)
from tdadask.store.reader import read_manifest
from tdadask.store.resumption import check_same_job, select_resumable
from tdadask.store.transaction import Transaction, has_garbage, recover_store
from tdadask.store.verification import find_damaged_files, find_damaged_metadata

COMMIT_INTERVAL_SECONDS = 0.5
# The interval grows so that commits take at most this fraction of the time.
MAX_COMMIT_FRACTION = 0.05
# The attributes that describe the job. A result cannot replace them.
_HEADER = ("software", "format_version", "versions", "kind", "parameters", "derived", "coordinates")


class Writer:
    """A job's open transaction. Updates are queued, so recording one never waits for a commit."""

    def __init__(self, transaction: Transaction) -> None:
        self.transaction, self.location = transaction, transaction.location
        self._buffers: dict[str, BufferedArray] = {}
        self._updates: deque[Callable[[], None]] = deque()
        self._lock = threading.RLock()
        self._has_changes = self._is_closed = False
        self._next_commit_time = 0.0
        self._background_error: Exception | None = None

    def get_values(self, name: str) -> np.ndarray:
        """Return a whole array, with every recorded value. Change it through `record`."""
        with self._lock:
            self._apply_updates()
            return self.get_buffer(name).values

    def get_buffer(self, name: str) -> BufferedArray:
        """Return the in-memory copy of an array. Modify it only inside a queued update."""
        if name not in self._buffers:
            self._buffers[name] = BufferedArray(self.transaction, name)
        return self._buffers[name]

    def record(self, index: tuple[Any, ...], **values: Any) -> None:
        """Set `index` of the named arrays, including `done`. One commit will hold all of them."""
        self.queue_update(partial(self._set_values, index, values))

    def queue_update(self, update: Callable[[], None]) -> None:
        """Call `update`, which may change the manifest, before the next commit."""
        if self._background_error:
            raise self._background_error
        self._updates.append(update)

    def commit(self) -> None:
        """Make everything that was recorded durable."""
        with self._lock:
            self._apply_updates()
            if self._has_changes and not (self._is_closed or self._background_error):
                self._flush_buffers()
                self.transaction.commit()
                self._has_changes = False

    def stop_commits(self) -> None:
        """Make the last commit before `finish`, which publishes all further changes together."""
        with self._lock:
            self.commit()
            self._is_closed = True

    def finish(self, results: xr.Dataset | None = None) -> None:
        """Add `results`, and publish the store as complete."""
        with self._lock:
            if self._background_error:  # After a failed sync, a retry may succeed without the data.
                raise self._background_error
            if results is None:
                self._apply_updates()
                self._flush_buffers()
                self._is_closed = True
            else:
                self.stop_commits()
                self.transaction.reserve_names(map(str, results.variables))
            _publish(self.transaction, results)

    def _set_values(self, index: tuple[Any, ...], values: Mapping[str, Any]) -> None:
        for name, value in values.items():
            self.get_buffer(name).set_values(index, value)

    def _apply_updates(self) -> None:
        while self._updates:
            # An update that is interrupted stays queued, and is repeated before any commit.
            self._updates[0]()
            self._updates.popleft()
            self._has_changes = True

    def _flush_buffers(self) -> None:
        self.transaction.lease.check_held()
        for buffer in self._buffers.values():
            buffer.flush()

    def _commit_if_due(self) -> None:
        try:
            with self._lock:
                self._apply_updates()
                self.transaction.sync_files()  # This waits for the disk while workers compute.
                if (start := time.monotonic()) >= self._next_commit_time:
                    self.commit()
                    duration = time.monotonic() - start
                    self._next_commit_time = start + duration / MAX_COMMIT_FRACTION
        except Exception as error:  # The next `queue_update` raises it in the main thread.
            self._background_error = error


def is_finished(path: StorePath | Location, job: Job) -> bool:
    """Return whether the store holds all of `job`, undamaged. Raise StoreError for another job.

    Nothing is written, except to restore damaged metadata or clean up after an interrupted run.
    """
    location = Location.from_path(path)
    manifest = read_manifest(location)
    if manifest is None or not manifest.is_complete:
        return False
    check_same_job(location, manifest, job)
    if (
        job.extends(manifest.attributes["parameters"])
        or len(job.names) > manifest.arrays[job.dimension]["shape"][0]
        or find_damaged_files(location, manifest)
    ):
        return False
    if has_garbage(location, manifest) or find_damaged_metadata(location, manifest):
        # The values are readable regardless, so a read-only or locked store is no error.
        with suppress(StoreError), acquire_lease(location) as lease:
            if read_manifest(location) == manifest:
                recover_store(lease, manifest)
    return True


@contextmanager
def open_writer(
    path: StorePath | Location, job: Job, layouts: Mapping[str, Layout], *, overwrite: bool
) -> Iterator[Writer]:
    """Create the job's store, or reopen it with the finished values. `layouts` includes `done`."""
    with _lock_store(Location.from_path(path), overwrite) as (lease, published, is_unreadable):
        writer = _start_job(lease, published, job, layouts, overwrite, is_unreadable)
        try:
            with call_periodically(writer._commit_if_due, COMMIT_INTERVAL_SECONDS):
                yield writer
        except BaseException as error:
            with suppress(StoreError):
                writer.commit()
                writer.transaction.suspend()
            if isinstance(error, KeyboardInterrupt):
                again = "again"
                if overwrite and not writer.transaction.is_staged:
                    again += " without overwriting"
                error.add_note(
                    f"Finished blocks are in {lease.location}; run this {again} to resume."
                )
            raise


def check_writable(path: StorePath, *, overwrite: bool = False, inputs: object = ()) -> None:
    """Raise the StoreError that `save_dataset` would raise. Call this before computing."""
    check_not_input(path, inputs)
    location = Location.from_path(path)
    _check_replaceable(location, _read_published(location, overwrite)[0], overwrite)


def save_dataset(
    dataset: xr.Dataset, path: StorePath, *, overwrite: bool = False, inputs: object = ()
) -> None:
    """Store `dataset` atomically. Its attributes include `kind`. `path` must not be in `inputs`."""
    check_not_input(path, inputs)
    with _lock_store(Location.from_path(path), overwrite) as (lease, published, is_unreadable):
        _check_replaceable(lease.location, published, overwrite)
        header = _build_header(dataset.attrs["kind"], dataset.attrs.get("parameters", {}), {})
        transaction = Transaction(lease, published, Manifest(header), is_staged=bool(published))
        transaction.reserve_names(map(str, dataset.variables), force=is_unreadable)
        _publish(transaction, dataset)


def _check_replaceable(location: Location, published: Manifest | None, overwrite: bool) -> None:
    if published and published.has_values and not overwrite:
        raise StoreError(
            f"{location} already holds the results of {published.attributes['kind']}; choose "
            "another store, or overwrite it"
        )


def _read_published(location: Location, overwrite: bool) -> tuple[Manifest | None, bool]:
    """Return the published manifest, and whether it is unreadable, which `overwrite` permits."""
    try:
        return read_manifest(location), False
    except DamagedMetadataError:
        if not overwrite:
            raise
        return None, True


@contextmanager
def _lock_store(
    location: Location, overwrite: bool
) -> Iterator[tuple[Lease, Manifest | None, bool]]:
    _read_published(location, overwrite)  # Not even a lock is written into a foreign directory.
    with acquire_lease(location) as lease:
        yield lease, *_read_published(location, overwrite)


def _start_job(
    lease: Lease,
    published: Manifest | None,
    job: Job,
    layouts: Mapping[str, Layout],
    overwrite: bool,
    is_unreadable: bool,
) -> Writer:
    """Begin the transaction of `job`, with the stored values that are reusable and intact."""
    fixed = job.build_fixed_dataset()
    resumable = select_resumable(lease.location, published, job, overwrite=overwrite)
    manifest = Manifest(
        to_json_value(job.attributes) | _build_header(job.kind, job.parameters, job.derived),
        inputs_digest=job.compute_inputs_digest(),
        is_overwrite=overwrite,
    )
    damaged_keys = _copy_values(lease.location, resumable, manifest, layouts) if resumable else []
    is_staged = bool(published and (published.is_complete or (overwrite and published.has_values)))
    transaction = Transaction(lease, published, manifest, is_staged=is_staged)
    transaction.reserve_names([*layouts, *map(str, fixed.variables)], force=is_unreadable)
    for name, layout in layouts.items():
        if name in manifest.arrays:
            # A ragged dimension has size 0 in the layout, and keeps its stored size.
            stored_shape = manifest.arrays[name]["shape"]
            sizes = zip(layout.shape, stored_shape, strict=True)
            resize_array(transaction, name, tuple(int(new or old) for new, old in sizes))
        else:
            create_array(transaction, name, layout)
    write_dataset(transaction, fixed)

    writer = Writer(transaction)
    if resumable and resumable.is_complete and not writer.get_values(Var.DONE).all():
        stored_region = tuple(map(slice, resumable.arrays[Var.DONE]["shape"]))
        writer.record(stored_region, **{Var.DONE: True})
    for key in damaged_keys:
        name = get_array_name(key)
        region = get_file_region(manifest.arrays[name], parse_file_index(key))
        if name not in (Var.DONE, Var.ERROR):
            writer.record(region[: len(layouts[Var.DONE].dims)], **{Var.DONE: False})
    writer._apply_updates()
    writer._flush_buffers()
    transaction.begin()
    writer._has_changes = False
    return writer


def _copy_values(
    location: Location, source: Manifest, target: Manifest, layouts: Mapping[str, Layout]
) -> list[str]:
    """Copy the arrays of `layouts` and their intact files, and return the keys of the others."""
    target.arrays = {name: source.arrays[name] for name in layouts if name in source.arrays}
    damaged_keys = find_damaged_files(location, source)
    target.files = {
        key: source.files[key]
        for key in sorted(source.files.keys() - damaged_keys)
        if get_array_name(key) in target.arrays
    }
    target.skipped_fingerprints = source.skipped_fingerprints
    if "skipped" in source.attributes:
        target.attributes["skipped"] = source.attributes["skipped"]
    coordinates = source.attributes.get("coordinates", "").split()
    target.attributes["coordinates"] = " ".join(n for n in coordinates if n in target.arrays)
    return [key for key in damaged_keys if get_array_name(key) in target.arrays]


def _publish(transaction: Transaction, results: xr.Dataset | None) -> None:
    manifest = transaction.manifest
    if results is not None:
        write_dataset(transaction, results)
        attributes = {name: value for name, value in results.attrs.items() if name not in _HEADER}
        manifest.attributes.update(to_json_value(attributes))
    manifest.attributes.update(state=State.COMPLETE, files=len(manifest.files))
    transaction.publish()


def _build_header(
    kind: str, parameters: Mapping[str, Any], derived: Mapping[str, Any]
) -> dict[str, Any]:
    return {
        "software": "tdadask",
        "format_version": FORMAT_VERSION,
        "state": State.UNFINISHED,
        "versions": {"tdadask": tdadask.__version__, **_get_library_versions()},
        **to_json_value({"kind": kind, "parameters": parameters, "derived": derived}),
        "coordinates": "",
    }


@cache
def _get_library_versions() -> dict[str, str]:
    return {name: version(name) for name in ("numpy", "numba", "dask", "zarr", "xarray")}
