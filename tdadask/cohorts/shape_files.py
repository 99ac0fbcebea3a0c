"""Discovery of the shapes in a file, a directory, a glob or an archive, and their names."""

import logging
import re
from collections import defaultdict
from collections.abc import Sequence
from glob import has_magic
from os.path import commonprefix

from tdadask.cohorts.shape_input import Content
from tdadask.core.errors import InputError
from tdadask.core.formatting import format_names
from tdadask.io.images.formats import IMAGE_SUFFIXES, TIFF_SUFFIXES
from tdadask.io.images.slices import find_unnumbered_images, has_slice_names, parse_slice_numbers
from tdadask.io.outlines import OUTLINE_SUFFIXES
from tdadask.io.paths import (
    Source,
    get_file_name,
    get_nested_path,
    get_parent_path,
    get_stem,
    get_suffix,
    is_directory,
    list_files,
    name_files,
    resolve_location,
)
from tdadask.io.shapes import SHAPE_SUFFIXES, ShapeFiles
from tdadask.io.tables.names import METADATA_FILE_NAMES
from tdadask.store.location import redact_secrets

# Files in these formats are named in a warning, so that no sample is omitted silently.
_UNSUPPORTED_SUFFIXES = (
    *(".3mf", ".dae", ".fbx", ".glb", ".gltf", ".wrl", ".x3d", ".gii", ".mesh", ".vti", ".am"),
    *(".dcm", ".hdr", ".mgz", ".mnc", ".jpeg", ".jpg", ".pgm"),
)
_logger = logging.getLogger(__name__)


def find_shape_files(source: Source, slices: bool | None, *, is_cohort: bool) -> list[ShapeFiles]:
    """Return the files of each shape in `source`, in natural order.

    `is_cohort` is False if `source` is one item of a list, so that a directory may be one volume.
    """
    location = resolve_location(source)
    if get_suffix(location) == ".zip" and not is_directory(location):
        source = location = f"zip://::{location}"
    is_file_name = get_suffix(location) in SHAPE_SUFFIXES and not has_magic(location)
    if not is_cohort and is_file_name and not is_directory(location):
        return [location]  # If it is missing, one sample fails and not the cohort.
    directories = defaultdict(list)
    for file in _list_supported_files(source, include_textures=bool(slices)):
        directories[get_parent_path(file)].append(file)
    # Images at this depth were named by the user, or are directly in the cohort's directory.
    depth = get_nested_path(location).rstrip("/").count("/") + (
        is_cohort and is_directory(location)
    )
    stacks = {}
    for directory, files in directories.items():
        images = [file for file in files if get_suffix(file) in IMAGE_SUFFIXES]
        is_nested = directory.count("/") >= depth and "**" not in location
        if images and (
            slices or (slices is None and is_nested and images == files and _is_stack(images))
        ):
            stacks[directory] = images
    if slices is None and all(len(images) == 1 for images in stacks.values()):
        stacks = {}  # A single slice is a volume only among other volumes.
    return [
        shape
        for directory, files in directories.items()
        for shape in ([stacks[directory]] if directory in stacks else files)
    ]


def name_contents(contents: Sequence[Content]) -> dict[str, Content]:
    """Name files by their stems, slices by their directory, and other shapes by their index."""
    paths = {
        index: content if isinstance(content, str) else get_parent_path(content[0]) + ".slices"
        for index, content in enumerate(contents)
        if isinstance(content, str | list)
    }
    components = [name.split("/") for name in name_files(map(redact_secrets, paths.values()))]
    # patient1/seg.nii and patient2/seg.nii are patient1 and patient2.
    shared_count = len(commonprefix([parts[:0:-1] for parts in components]))  # noqa: RUF071
    names = {
        index: "/".join(parts[: len(parts) - shared_count])
        for index, parts in zip(paths, components, strict=True)
    }
    named = {names.get(index, str(index)): content for index, content in enumerate(contents)}
    if len(named) < len(contents):
        raise InputError("two shapes would have the same name; pass a mapping of names to shapes")
    return named


def _is_stack(images: list[str]) -> bool:
    """Return whether the images of a subdirectory are slices; raise InputError if ambiguous."""
    unnumbered = set(find_unnumbered_images(images))
    numbered = [file for file in images if file not in unnumbered]
    if has_slice_names(numbered):
        return True
    if len(numbered) == 1 or parse_slice_numbers(numbered) is None:
        return False
    directory = get_parent_path(redact_secrets(images[0])).rpartition("/")[2]
    raise InputError(
        f"{directory}: {_format_file_names(numbered, 2)} may be separate 2D shapes or the slices "
        "of one volume; pass slices=False or slices=True (--no-slices or --slices)"
    )


def _list_supported_files(source: Source, *, include_textures: bool) -> list[str]:
    """Return the shape files in `source`. Tables are outlines only if there is no other shape."""
    files = list_files(source, (*SHAPE_SUFFIXES, *OUTLINE_SUFFIXES), also=_UNSUPPORTED_SUFFIXES)
    if len(files) == 1:
        return files
    suffixes = {file: get_suffix(file) for file in files}
    if not include_textures and (textures := _find_textures(suffixes)):
        _logger.warning("Skipped the textures of meshes: %s.", _format_file_names(textures, 3))
        for file in textures:
            del suffixes[file]
    unsupported = [file for file, suffix in suffixes.items() if suffix in _UNSUPPORTED_SUFFIXES]
    shapes = [file for file, suffix in suffixes.items() if suffix in SHAPE_SUFFIXES]
    if unsupported and not shapes:
        raise InputError(
            f"{redact_secrets(str(source))}: the format of {_format_file_names(unsupported, 3)} "
            f"is unsupported; convert to one of {', '.join(SHAPE_SUFFIXES)}"
        )
    if unsupported:
        _logger.warning("Skipped unsupported formats: %s.", _format_file_names(unsupported, 3))
    polygons = [file for file, suffix in suffixes.items() if suffix == ".geojson"]
    if shapes or polygons:
        return shapes or polygons
    tables = [file for file in files if get_stem(file).lower() not in METADATA_FILE_NAMES]
    return tables or files


def _find_textures(suffixes: dict[str, str]) -> list[str]:
    """Return the images beside OBJ or PLY files. A TIFF with another stem may be a stack."""
    images = [
        file for file, suffix in suffixes.items() if suffix in (*IMAGE_SUFFIXES, ".jpg", ".jpeg")
    ]
    if not images:
        return []
    meshes = [file for file, suffix in suffixes.items() if suffix in (".obj", ".ply")]
    directories, stems = set(map(get_parent_path, meshes)), set(map(get_stem, meshes))
    return [
        file
        for file in images
        if re.sub(r"(?i)/textures?$", "", get_parent_path(file)) in directories
        and (suffixes[file] not in TIFF_SUFFIXES or get_stem(file) in stems)
    ]


def _format_file_names(files: list[str], max_count: int) -> str:
    return format_names(map(get_file_name, files), max_count)
