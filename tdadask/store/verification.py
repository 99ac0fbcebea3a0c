"""Checking every file of a store."""

from contextlib import suppress

from tdadask.core.errors import StoreError
from tdadask.execution.progress import show_status
from tdadask.store.checked_store import CheckedStore, DamagedFileError
from tdadask.store.format1 import check_file_count
from tdadask.store.location import Location, map_in_threads
from tdadask.store.manifest import (
    BACKUP_KEY,
    MANIFEST_KEY,
    Manifest,
    get_array_name,
    get_file_region,
    load_manifest,
    parse_file_index,
)
from tdadask.store.zarr_metadata import find_stale_metadata


def find_damaged_files(location: Location, manifest: Manifest) -> list[str]:
    """Read every data file, and return the keys of those that are missing or have changed.

    A file of format 1 has no checksum, and counts as intact if it can be decoded.
    """
    if manifest.is_format1:
        check_file_count(location, manifest, location.list_file_sizes())
    store = CheckedStore(location, manifest.files)
    intact_keys: set[str] = set()
    with show_status("Verifying the store") as report_progress:

        def verify_file(key: str) -> None:
            with suppress(DamagedFileError):
                store.read_file(key)
                if manifest.files[key].checksum or _can_decode(store, manifest, key):
                    intact_keys.add(key)
            report_progress(len(intact_keys), len(manifest.files))

        map_in_threads(verify_file, manifest.files)
    return sorted(manifest.files.keys() - intact_keys)


def _can_decode(store: CheckedStore, manifest: Manifest, key: str) -> bool:
    name = get_array_name(key)
    metadata = manifest.arrays[name]
    try:
        store.open_array(name, metadata)[get_file_region(metadata, parse_file_index(key))]
    except (StoreError, MemoryError):
        raise
    except Exception:  # Each codec has its own exception classes.
        return False
    return True


def find_damaged_metadata(location: Location, manifest: Manifest) -> list[str]:
    """Return the keys of the metadata files that can be restored from `manifest`."""
    if manifest.is_format1 or not manifest.is_complete:
        return []
    keys = [key for key in (MANIFEST_KEY, BACKUP_KEY) if load_manifest(location, key) != manifest]
    return keys + find_stale_metadata(location, manifest)
