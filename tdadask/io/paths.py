"""Resolution of files, directories, globs and URLs to named files.

A location is a string that any process can open: an absolute path, or an fsspec URL. In a chained
URL such as ``zip://scans/a.png::/data/c.zip``, the first link that has a protocol holds the path.
"""

import mmap
import os
import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar
from functools import lru_cache
from glob import has_magic
from io import BytesIO, FileIO
from pathlib import Path, PurePosixPath
from tarfile import TarError
from typing import IO
from zipfile import BadZipFile

import fsspec
from fsspec import AbstractFileSystem
from fsspec.compression import compr
from fsspec.implementations.local import LocalFileOpener, LocalFileSystem
from fsspec.utils import infer_compression

from tdadask.core.errors import InputError

Source = str | os.PathLike[str]

COMPRESSION_SUFFIXES = (".gz", ".bz2", ".xz")
_HTTP_PREFIXES = ("http://", "https://")
# Created by file managers, office programs and archivers, or documentation.
_IGNORED_NAME = re.compile(
    r"^(\.|~\$|__MACOSX$|(readme|licen[cs]e|thumbs\.db|desktop\.ini)\b)", re.I
)
# A location, and a list that holds its content once it has been read.
_cached_file: ContextVar[tuple[str | None, list[bytes]]] = ContextVar("cached_file")


def get_natural_key(name: str) -> list[str | int]:
    """Return a sort key under which slice2 precedes slice10."""
    parts = re.split(r"(\d+)", name.casefold())
    return [int(part) if index % 2 else part for index, part in enumerate(parts)]


def get_path(source: Source) -> str:
    """Return `source` with forward slashes, and without a query or the other links of a chain."""
    text = os.fspath(source)
    text = (_split_chain(text)[1] if "::" in text else text).replace(os.sep, "/")
    return text.partition("?")[0] if text.startswith(_HTTP_PREFIXES) else text


def get_file_name(source: Source) -> str:
    """Return the last component of the path."""
    return get_path(source).rstrip("/").rpartition("/")[2]


def get_suffix(source: Source) -> str:
    """Return the format's suffix in lower case, before any compression: ".nii" for a.NII.gz."""
    return _split_name(source)[1].lower()


def get_stem(source: Source) -> str:
    """Return the file name without the suffixes of its format and compression."""
    return _split_name(source)[0]


def get_parent_path(location: str) -> str:
    """Return the path of the directory that contains a file, for grouping and naming."""
    return get_nested_path(location).rpartition("/")[0]


def get_sibling(location: str, name: str) -> str:
    """Return the location of the file `name` in the same directory as `location`."""
    prefix, _, suffix = _split_chain(location)
    return f"{prefix}{get_path(location).rpartition('/')[0]}/{name}{suffix}"


def is_directory(source: Source) -> bool:
    with _use_fresh_listings(source) as (filesystem, path):
        return bool(filesystem.isdir(path))


def is_file(source: Source) -> bool:
    with _use_fresh_listings(source) as (filesystem, path):
        return bool(filesystem.isfile(path))


def resolve_location(source: Source) -> str:
    """Return the location of a path or URL, which does not depend on the working directory."""
    filesystem, path = get_filesystem(source)
    return _build_locations(source, filesystem, [path])[0]


def list_files(
    source: Source, suffixes: Collection[str], *, also: Collection[str] = ()
) -> list[str]:
    """Return the locations of the files that `source` names, in natural order.

    A file names itself, whatever its suffix. Directories are searched recursively. They and globs
    yield the files that have one of `suffixes`, except hidden files and documentation. If there
    are any, the files with a suffix in `also` are included.
    """
    with _use_fresh_listings(source) as (filesystem, path):
        if filesystem.isfile(path):
            return _build_locations(source, filesystem, [path])
        if filesystem.isdir(path):
            paths = list(_walk_directory(filesystem, path))
        elif has_magic(path):
            paths = list(_walk_entries(filesystem, filesystem.glob(path, detail=True).values()))
        else:
            raise InputError(f"{source}: no such file or directory")
    accepted = {*suffixes, *also}
    paths = sorted((path for path in paths if get_suffix(path) in accepted), key=get_natural_key)
    if not any(get_suffix(path) in suffixes for path in paths):
        raise InputError(f"{source}: found no file that ends in {', '.join(suffixes)}")
    return _build_locations(source, filesystem, paths)


def name_files(locations: Iterable[Source]) -> dict[str, str]:
    """Name each file by its stem, adding directories and then suffixes where stems collide."""
    files = [os.fspath(location) for location in locations]
    if duplicates := [file for file, count in Counter(files).items() if count > 1]:
        raise InputError(f"{duplicates[0]} is given twice; pass each file once")
    names = [get_stem(file) for file in files]
    if len(set(names)) < len(names):
        paths = [PurePosixPath(get_nested_path(file)) for file in files]
        depth = len(os.path.commonprefix([path.parent.parts for path in paths]))  # noqa: RUF071
        parents = [path.parent.parts[depth:] for path in paths]
        names = ["/".join([*parent, name]) for parent, name in zip(parents, names, strict=True)]
        counts = Counter(names)
        names = [
            name if counts[name] == 1 else "/".join([*parent, path.name])
            for name, parent, path in zip(names, parents, paths, strict=True)
        ]
    return dict(zip(names, files, strict=True))


def find_files(source: Source | Iterable[Source], suffixes: Collection[str]) -> dict[str, str]:
    """Return name -> location for one or more files, directories, globs or URLs, in order."""
    sources = [source] if isinstance(source, str | os.PathLike) else source
    return name_files(file for item in sources for file in list_files(item, suffixes))


@contextmanager
def open_file(source: Source, *, decompress: bool = True) -> Iterator[IO[bytes]]:
    """Open a path or URL as a seekable binary file, decompressed according to its suffix."""
    name = get_file_name(source).lower()
    is_compressed = decompress and name.endswith(COMPRESSION_SUFFIXES)
    try:
        with _open_stored_bytes(os.fspath(source)) as file:
            if is_compressed:
                with compr[infer_compression(name)](file, mode="r") as decompressed:
                    yield decompressed
            else:
                yield file
    except FileNotFoundError:
        raise InputError(f"{source}: no such file") from None
    except IsADirectoryError:
        raise InputError(f"{source} is a directory; pass a file") from None
    except (OSError, EOFError) as error:
        raise InputError(f"{source} cannot be read: {error}") from error


@contextmanager
def cache_file(location: str | None) -> Iterator[None]:
    """In this context and thread, let `open_file` read `location` once and keep it in memory."""
    token = _cached_file.set((location, []))
    try:
        yield
    finally:
        _cached_file.reset(token)


def _open_stored_bytes(location: str) -> AbstractContextManager[IO[bytes]]:
    cached_location, contents = _cached_file.get((None, []))
    if location != cached_location:
        return _open_uncached(location)
    if not contents:
        with _open_uncached(location) as file:
            contents.append(file.read())
    return BytesIO(contents[0])


@contextmanager
def _open_uncached(location: str) -> Iterator[IO[bytes]]:
    if location.startswith("/") and "::" not in location and "://" not in location:
        with open(location, "rb") as file:  # noqa: PTH123  # fsspec is slower than a small mesh.
            yield file
        return
    filesystem, path = get_filesystem(location)
    # An HTTP server need not support the range requests that seeking takes.
    is_http = path.startswith(_HTTP_PREFIXES)
    with BytesIO(filesystem.cat_file(path)) if is_http else filesystem.open(path, "rb") as file:
        yield file


def read_bytes(source: Source) -> bytes:
    with open_file(source) as file:
        return file.read()


def map_bytes(source: Source) -> bytes | mmap.mmap:
    """Return a file's bytes, memory-mapped if the file is large and local."""
    with open_file(source) as file:
        is_local = isinstance(file, LocalFileOpener) or isinstance(
            getattr(file, "raw", None), FileIO
        )
        if is_local and os.fstat(file.fileno()).st_size > 2**24:
            return mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
        return file.read()


def get_filesystem(source: Source) -> tuple[AbstractFileSystem, str]:
    """Return the fsspec filesystem of `source`, and the path within it."""
    url = os.fspath(source)
    prefix, link, suffix = _split_chain(url)
    try:
        if not prefix and link.startswith("zip://") and (archive := Path(suffix[2:])).is_file():
            status = archive.stat()
            version = os.getpid(), status.st_ino, status.st_size, status.st_ctime_ns
            return _open_local_archive(archive, version), link.removeprefix("zip://").strip("/")
        return fsspec.url_to_fs(url)
    except (ImportError, ValueError, OSError, BadZipFile, TarError) as error:
        raise InputError(f"{source} cannot be opened: {error}") from error


@lru_cache(maxsize=4)
def _open_local_archive(archive: Path, version: tuple[int, ...]) -> AbstractFileSystem:
    """Parse a ZIP file's index once for each `version` of it, and not once for each member."""
    filesystem = fsspec.filesystem("zip", fo=str(archive))
    filesystem.ls("")  # This builds the listing before several threads share it.
    return filesystem


@contextmanager
def _use_fresh_listings(source: Source) -> Iterator[tuple[AbstractFileSystem, str]]:
    """Discard fsspec's cached listings before and after use: they omit later uploads."""
    filesystem, path = get_filesystem(source)
    filesystem.invalidate_cache()
    try:
        yield filesystem, path
    finally:
        filesystem.invalidate_cache()


def _split_chain(url: str) -> tuple[str, str, str]:
    """Return the text before the link that holds the path, that link, and the text after it."""
    if "::" not in url or url.startswith(_HTTP_PREFIXES):
        return "", url, ""
    links = url.split("::")
    index = next((index for index, link in enumerate(links) if "://" in link), len(links) - 1)
    return "::".join([*links[:index], ""]), links[index], "::".join(["", *links[index + 1 :]])


def get_nested_path(location: str) -> str:
    """Return the path, as if each archive that contains it were a directory."""
    path, archive = get_path(location), _split_chain(location)[2][2:]
    return f"{get_nested_path(archive)}/{path.partition('://')[2]}" if archive else path


def _split_name(source: Source) -> tuple[str, str]:
    """Return the stem and the format's suffix. pathlib would dominate the time of a listing."""
    stem, suffix = _split_suffix(get_file_name(source))
    return _split_suffix(stem) if suffix.lower() in COMPRESSION_SUFFIXES else (stem, suffix)


def _split_suffix(name: str) -> tuple[str, str]:
    stem, _, suffix = name.rpartition(".")
    return (stem, f".{suffix}") if stem.strip(".") else (name, "")


def _build_locations(source: Source, filesystem: AbstractFileSystem, paths: list[str]) -> list[str]:
    """Return the locations of `paths` in the filesystem of `source`, with its host and chain."""
    if isinstance(filesystem, LocalFileSystem):
        return paths
    prefix, link, suffix = _split_chain(os.fspath(source))
    if suffix:
        suffix = "::" + resolve_location(suffix[2:])
    scheme, separator, remainder = link.partition("://")
    if not separator or link.startswith(_HTTP_PREFIXES):
        return [prefix + path + suffix for path in paths]
    # Object stores keep the bucket in the path. FTP, SFTP and HDFS drop the host from it.
    host = remainder.partition("/")[0]
    has_host = bool(host) and fsspec.core.strip_protocol(f"{scheme}://{host}/a") == "/a"
    root = f"{scheme}://{host}" if has_host else f"{scheme}://"
    if has_host or prefix or suffix:
        return [prefix + root + path + suffix for path in paths]
    return [filesystem.unstrip_protocol(path) for path in paths]


def _walk_directory(
    filesystem: AbstractFileSystem, directory: str, ancestors: tuple[str, ...] = ()
) -> Iterator[str]:
    # Symbolic links are followed, except in a cycle.
    target = os.path.realpath(directory) if isinstance(filesystem, LocalFileSystem) else directory
    if target not in ancestors:
        entries = filesystem.ls(directory, detail=True)
        yield from _walk_entries(filesystem, entries, (*ancestors, target))


def _walk_entries(
    filesystem: AbstractFileSystem, entries: Iterable[dict], ancestors: tuple[str, ...] = ()
) -> Iterator[str]:
    for entry in entries:
        path = entry["name"].rstrip("/")
        if _IGNORED_NAME.match(path.rpartition("/")[2]):
            continue
        if entry["type"] == "directory" or (entry.get("islink") and filesystem.isdir(path)):
            yield from _walk_directory(filesystem, path, ancestors)
        else:
            yield path
