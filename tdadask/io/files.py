"""Files as bytes: their sizes, their digests, and local copies for libraries that need a path."""

import hashlib
import os
import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from tdadask.io.paths import COMPRESSION_SUFFIXES, get_suffix, open_file

_TYPICAL_REMOTE_BYTES = 5_000_000


@contextmanager
def open_local_path(location: str, *, decompress: bool = True) -> Iterator[str]:
    """Yield the path of a local, uncompressed file, or else of a temporary decompressed copy."""
    is_compressed = decompress and location.lower().endswith(COMPRESSION_SUFFIXES)
    if Path(location).is_file() and not is_compressed:
        yield location
        return
    with TemporaryDirectory(prefix="tdadask-") as directory:
        path = Path(directory, "shape" + get_suffix(location))
        with open_file(location, decompress=decompress) as source, path.open("wb") as copy:
            shutil.copyfileobj(source, copy)
        yield str(path)


def compute_file_digest(location: str) -> bytes:
    """Return the SHA-256 of a file's stored bytes."""
    with open_file(location, decompress=False) as file:
        return hashlib.file_digest(file, "sha256").digest()  # type: ignore[call-overload]


def estimate_file_sizes(locations: Sequence[str]) -> list[int]:
    """Return the bytes in each local file, and a constant for a remote one to save a request."""
    sizes = []
    for location in locations:
        try:
            sizes.append(os.stat(location).st_size)  # noqa: PTH116  # Path takes twice as long.
        except OSError:
            sizes.append(_TYPICAL_REMOTE_BYTES)
    return sizes
