"""The location of a store, a local directory or an fsspec URL, and file operations on it."""

import errno
import os
import re
import time
import uuid
from collections.abc import Callable, Iterable, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

import fsspec
from fsspec.core import split_protocol

from tdadask.core.errors import InputError, StoreError

Item = TypeVar("Item")
Value = TypeVar("Value")
StorePath = str | os.PathLike[str]

# The delay before each retry of a remote operation.
RETRY_DELAYS_SECONDS = (0.2, 1.0, 4.0)
IO_THREAD_COUNT = 8
_LOCAL_FILESYSTEM = fsspec.filesystem("file")

_CREDENTIALS = re.compile(r"(?<=://)[^/\s\"]*@")
_QUERY = re.compile(r"(://[^\s?\"]*)\?[^\s\"=]*=[^\s\"'\\]*")
_PARTIAL_FILE = re.compile(r"\.[0-9a-f]{32}\.partial$")
_ABSENT = (FileNotFoundError, NotADirectoryError, IsADirectoryError)
_PERMANENT = (*_ABSENT, PermissionError, ValueError, NotImplementedError)


def redact_secrets(text: str) -> str:
    """Remove the user, password and query string from every URL in `text`."""
    return _QUERY.sub(r"\1", _CREDENTIALS.sub("", text))


def is_partial_file(key: str) -> bool:
    """Return whether `key` is the temporary file of an interrupted atomic write."""
    return bool(_PARTIAL_FILE.search(key))


def map_in_threads(function: Callable[[Item], Value], items: Iterable[Item]) -> list[Value]:
    """Apply an I/O-bound `function` to `items` concurrently, and return the results in order."""
    executor = ThreadPoolExecutor(IO_THREAD_COUNT)
    try:
        return list(executor.map(function, items))
    finally:
        executor.shutdown(cancel_futures=True)


@dataclass(frozen=True)
class Location:
    """The absolute path or URL of a store. Files are addressed by keys relative to it.

    Every operation raises StoreError on failure, after retries if the store is remote. A location
    holds no credentials: each process uses its own.
    """

    url: str

    @classmethod
    def from_path(cls, path: "StorePath | Location") -> "Location":
        """Resolve a local path, or normalise a URL."""
        if isinstance(path, Location):
            return path
        if not isinstance(path, str | os.PathLike) or not os.fspath(path):
            raise InputError(f"a store must be a path or a URL, not {path!r}")
        protocol, rest = split_protocol(os.fspath(path))
        if protocol in (None, "file", "local"):
            return cls(str(Path(rest).expanduser().resolve()))
        return cls(os.fspath(path).rstrip("/"))

    def __str__(self) -> str:
        return redact_secrets(self.url)

    @property
    def is_local(self) -> bool:
        return split_protocol(self.url)[0] is None

    def list_names(self, directory: str = "") -> list[str]:
        """Return the names in `directory`, or an empty list if it does not exist."""

        def list_directory(filesystem: fsspec.AbstractFileSystem, path: str) -> list[str]:
            try:
                entries = filesystem.ls(path, detail=True)
            except FileNotFoundError:
                return []
            # An object store lists the marker object of a directory as an entry of that directory.
            return [
                entry["name"].rstrip("/").rpartition("/")[2]
                for entry in entries
                if entry["name"].rstrip("/") != path
                or (entry["name"] == path and entry["type"] == "file")
            ]

        return self._call("read", directory, list_directory)

    def list_file_sizes(self) -> dict[str, int]:
        """Return the size in bytes of every file of the store, by key."""

        def find(filesystem: fsspec.AbstractFileSystem, path: str) -> dict[str, int]:
            entries = filesystem.find(path, detail=True)
            return {name[len(path) + 1 :]: entry["size"] for name, entry in entries.items()}

        return self._call("read", "", find)

    def has_file(self, key: str) -> bool:
        """Return whether `key` exists. Unlike fsspec's `exists`, a connection error is raised."""

        def probe(filesystem: fsspec.AbstractFileSystem, path: str) -> bool:
            with suppress(*_ABSENT):
                return bool(filesystem.info(path))
            return False

        return self._call("read", key, probe)

    def read_file(self, key: str, start: int | None = None, end: int | None = None) -> bytes | None:
        """Return the content of `key`, or a byte range of it, or None if it does not exist."""

        def read(filesystem: fsspec.AbstractFileSystem, path: str) -> bytes | None:
            try:
                return filesystem.cat_file(path, start=start, end=end)
            except _ABSENT:
                return None
            except OSError as error:
                # s3fs reports a range that starts past the end of the object as EINVAL.
                if start and error.errno == errno.EINVAL:
                    return b""
                raise

        return self._call("read", key, read)

    def write_file(self, key: str, content: bytes | memoryview, *, sync: bool = False) -> None:
        """Create or replace `key` atomically. With `sync`, the change survives a power loss."""
        if not self.is_local:
            self._call("written", key, lambda fs, path: fs.pipe_file(path, bytes(content)))
            return
        self._call("written", key, lambda _, path: _write_local_file(Path(path), content, sync))
        if sync:
            self._sync_path(key.rpartition("/")[0])

    def sync_files(self, keys: Iterable[str]) -> None:
        """Flush `keys` and their parent directories to disk. An upload is durable already."""
        if self.is_local and (paths := set(keys)):
            paths.update(str(parent) for key in list(paths) for parent in Path(key).parents)
            map_in_threads(self._sync_path, [*sorted(paths), ".."])

    def move_file(self, source: str, target: str) -> None:
        """Replace `target` by `source` atomically."""

        def move(filesystem: fsspec.AbstractFileSystem, path: str) -> None:
            target_path = path.removesuffix(source) + target
            if self.is_local:
                Path(target_path).parent.mkdir(parents=True, exist_ok=True)
                Path(path).replace(target_path)
            else:
                filesystem.cp_file(path, target_path)

        self._call("written", source, move)
        if not self.is_local:
            self.delete_files([source])

    def delete_files(self, keys: Iterable[str]) -> None:
        """Delete those of `keys` that exist, and the local directories that this leaves empty."""

        def delete(filesystem: fsspec.AbstractFileSystem, path: str) -> None:
            with suppress(FileNotFoundError):
                filesystem.rm_file(path)

        if not self.is_local:
            map_in_threads(lambda key: self._call("written", key, delete), keys)
            return
        for key in keys:
            self._call("written", key, delete)
            with suppress(OSError):
                for parent in Path(key).parents[:-1]:
                    Path(self.url, parent).rmdir()

    def _sync_path(self, key: str) -> None:
        self._call("written", key, lambda _, path: _sync_local_path(path))

    def _call(
        self, action: str, key: str, operation: Callable[[fsspec.AbstractFileSystem, str], Value]
    ) -> Value:
        """Return `operation(filesystem, path of key)`, retrying transient remote errors."""
        delays = iter(() if self.is_local else RETRY_DELAYS_SECONDS)
        while True:
            try:
                filesystem, root = self._open_filesystem()
                return operation(filesystem, f"{root}/{key}" if key else root)
            except ImportError as error:
                raise StoreError(f"{self}: {error} (for S3, install tdadask's s3 extra)") from error
            except Exception as error:  # Each storage library has its own exception classes.
                if isinstance(error, _PERMANENT) or (delay := next(delays, None)) is None:
                    cause = getattr(error, "strerror", None) or str(error) or type(error).__name__
                    raise StoreError(
                        f"{self} cannot be {action} ({redact_secrets(' '.join(cause.split()))}); "
                        "fix the storage, path or credentials and run again"
                    ) from None
            time.sleep(delay)

    def _open_filesystem(self) -> tuple[fsspec.AbstractFileSystem, str]:
        if self.is_local:
            return _LOCAL_FILESYSTEM, self.url.replace(os.sep, "/")
        return fsspec.url_to_fs(self.url, use_listings_cache=False)


def _write_local_file(path: Path, content: bytes | memoryview, sync: bool) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    temporary_path = path.with_name(f"{path.name}.{uuid.uuid4().hex}.partial")
    try:
        with temporary_path.open("wb") as file:
            file.write(content)
            if sync:
                file.flush()
                os.fsync(file.fileno())
        temporary_path.replace(path)
    except OSError:
        temporary_path.unlink(missing_ok=True)
        raise


def _sync_local_path(path: str) -> None:
    is_directory = Path(path).is_dir()
    try:
        descriptor = os.open(path, os.O_RDONLY if is_directory else os.O_RDWR)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
    except OSError as error:
        # Windows and some network file systems cannot sync a directory.
        if not is_directory or error.errno not in (errno.EACCES, errno.EINVAL, errno.ENOTSUP):
            raise


def check_not_input(outputs: object, inputs: object) -> None:
    """Raise StoreError if one of `outputs` is among `inputs`.

    Each argument is a path, a URL, a dataset or array opened from a store, or a nested list, tuple
    or mapping of these. Other values are ignored.
    """
    identities = set(map(_get_identity, _list_locations(inputs)))
    for output in _list_locations(outputs):
        if _get_identity(output) in identities:
            raise StoreError(f"{output} is an input of this call; choose another output path")


def _list_locations(value: object) -> list[Location]:
    if isinstance(value, list | tuple):
        return [location for item in value for location in _list_locations(item)]
    if isinstance(encoding := getattr(value, "encoding", None), Mapping):
        return _list_locations(encoding.get("source"))
    if isinstance(value, Mapping):
        return _list_locations(list(value.values()))
    is_path = isinstance(value, str | os.PathLike) and os.fspath(value)
    return [Location.from_path(value)] if is_path else []  # type: ignore[arg-type]


def _get_identity(location: Location) -> object:
    """Return a key that is equal for all spellings of a path, also if case is ignored."""
    with suppress(OSError):
        status = Path(location.url).stat()
        return status.st_dev, status.st_ino
    return str(location)
