"""The ``zarr.json`` files through which other programs read a store, and what users add to it.

tdadask itself reads the manifest. These files are derived from it after each commit.
"""

import json
from typing import Any

from tdadask.store.location import Location, map_in_threads
from tdadask.store.manifest import (
    METADATA_NAME,
    RESERVED_KEY,
    ArrayMetadata,
    Manifest,
    build_root_metadata,
    read_json,
)


def read_reserved_names(location: Location) -> tuple[set[str], set[str]]:
    """Return the arrays and attributes that an unfinished write has added or will remove."""
    reserved = read_json(location, RESERVED_KEY)
    return set(reserved.get("arrays", ())), set(reserved.get("attributes", ()))


def read_user_metadata(
    location: Location, manifest: Manifest
) -> tuple[dict[str, Any], dict[str, ArrayMetadata]]:
    """Return the attributes that the user added, and the added arrays that fit the dimensions."""
    reserved_arrays, reserved_attributes = read_reserved_names(location)
    attributes = read_json(location, METADATA_NAME).get("attributes")
    if not isinstance(attributes, dict) or not _contains(attributes, manifest.attributes):
        attributes = {}
    user_attributes = {
        name: value
        for name, value in attributes.items()
        if name not in manifest.attributes and name not in reserved_attributes
    }
    sizes = {
        dimension: size
        for metadata in manifest.arrays.values()
        for dimension, size in _get_sizes(metadata)
    }
    user_arrays = {}
    for name in sorted(set(location.list_names()) - {*manifest.arrays, *reserved_arrays}):
        metadata = read_json(location, f"{name}/{METADATA_NAME}")
        if metadata.get("node_type") == "array" and all(
            dimension and sizes.setdefault(dimension, size) == size
            for dimension, size in _get_sizes(metadata)
        ):
            user_arrays[name] = metadata
    return user_attributes, user_arrays


def find_stale_metadata(location: Location, manifest: Manifest) -> list[str]:
    """Return the keys of the ``zarr.json`` files that disagree with `manifest`."""
    documents = {f"{name}/{METADATA_NAME}": value for name, value in manifest.arrays.items()}
    stored = map_in_threads(lambda key: read_json(location, key), documents)
    stale_keys = [
        key
        for (key, expected), actual in zip(documents.items(), stored, strict=True)
        if not _contains(actual, expected)
    ]
    expected_root = build_root_metadata(manifest.attributes, manifest.arrays)
    is_root_current = _contains(read_json(location, METADATA_NAME), expected_root)
    return stale_keys if is_root_current else [METADATA_NAME, *stale_keys]


def write_metadata(location: Location, manifest: Manifest, previous: Manifest | None) -> None:
    """Write the ``zarr.json`` files of `manifest`, keeping what the user added to `previous`."""
    user_attributes = read_user_metadata(location, previous or manifest)[0]
    user_arrays = read_user_metadata(location, manifest)[1]
    root = build_root_metadata(user_attributes | manifest.attributes, user_arrays | manifest.arrays)
    # xarray reads the root alone, so this write switches it from one version to the next.
    location.write_file(METADATA_NAME, json.dumps(root).encode(), sync=True)

    def write_array_metadata(name: str) -> None:
        key, content = f"{name}/{METADATA_NAME}", json.dumps(manifest.arrays[name]).encode()
        if location.read_file(key) != content:
            location.write_file(key, content)

    map_in_threads(write_array_metadata, manifest.arrays)


def _get_sizes(metadata: ArrayMetadata) -> list[tuple[str | None, int]]:
    shape = metadata.get("shape", ())
    return list(zip(metadata.get("dimension_names") or [None] * len(shape), shape, strict=False))


def _contains(actual: Any, expected: Any) -> bool:
    """Return whether two JSON values are equal, except that `actual` may have additional keys."""
    if isinstance(actual, dict) and isinstance(expected, dict):
        return all(key in actual and _contains(actual[key], expected[key]) for key in expected)
    return json.dumps(actual, sort_keys=True) == json.dumps(expected, sort_keys=True)
