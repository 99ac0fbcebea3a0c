"""Conversion of the argument `shapes` to named inputs that any worker can read."""

import os
import re
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np

from tdadask.cohorts.shape_extraction import extract_shapes
from tdadask.cohorts.shape_files import find_shape_files, name_contents
from tdadask.cohorts.shape_input import Content, ShapeInput
from tdadask.cohorts.spacing import Spacing, resolve_spacings
from tdadask.core.errors import InputError, OptionError, prefix_errors
from tdadask.core.formatting import format_names
from tdadask.geometry.shapes.foreground import Label, validate_labels, validate_threshold
from tdadask.geometry.shapes.image import Image
from tdadask.geometry.shapes.mask import Mask
from tdadask.geometry.shapes.mesh import Mesh
from tdadask.geometry.shapes.outlines import fill_outline, fill_polygon, is_outline
from tdadask.geometry.shapes.welding import weld_vertices
from tdadask.io.images.conversion import RasterOptions
from tdadask.io.images.formats import IMAGE_SUFFIXES, find_data_file
from tdadask.io.paths import Source, get_suffix, is_file
from tdadask.io.shapes import (
    MESH_SUFFIXES,
    check_grey_options,
    resolve_shape_files,
    wrap_read_errors,
)


class MeshLike(Protocol):
    """A mesh of another library, such as trimesh."""

    vertices: Any
    faces: Any


class PolygonLike(Protocol):
    """A Shapely polygon or multipolygon."""

    geom_type: Any


ShapeLike = Source | Mesh | Mask | Image | MeshLike | PolygonLike | np.ndarray
Shapes = ShapeLike | Iterable[ShapeLike] | Mapping[Any, ShapeLike]
MaskLike = Source | Mask | np.ndarray
Masks = MaskLike | Iterable[MaskLike] | Mapping[Any, MaskLike] | None

# One dark-on-bright image among this many is read by the convention that these others show.
_MIN_POLARITY_COHORT, _POLARITY_REFERENCE_COUNT = 20, 10


@dataclass(frozen=True, kw_only=True)
class ReadOptions:
    """How the files and arrays of a cohort become shapes; `sect` documents each option."""

    spacing: Spacing = None
    label: Label = None
    slices: bool | None = None
    threshold: float | None = None
    encoding: str = "utf-8"
    instances: bool = False
    grey: bool = False
    mask: Masks = None

    def __post_init__(self) -> None:
        for option in ("slices", "instances", "grey"):
            value = getattr(self, option)
            if not isinstance(value, bool | np.bool_) and (option, value) != ("slices", None):
                raise OptionError(option, f"must be True or False, not {value!r}")
        validate_threshold(self.threshold, self.label)
        check_grey_options(grey=self.grey, has_mask=self.mask is not None, label=self.label)
        if self.instances and self.threshold is not None:
            raise OptionError("instances", "reads labels, so it excludes threshold")
        if self.instances and self.grey and self.mask is None:
            raise OptionError("instances", "with grey needs the label images; pass them as mask")

    @property
    def parameters(self) -> dict[str, Any]:
        """The options that a store records only if they are set, as JSON values."""
        parameters = {
            "threshold": validate_threshold(self.threshold, self.label),
            "instances": bool(self.instances) or None,
            "masked": self.mask is not None or None,
        }
        return {name: value for name, value in parameters.items() if value is not None}


def find_shapes(shapes: Shapes, options: ReadOptions | None = None) -> list[ShapeInput]:
    """Name the shapes and assign each its options. Only files of several shapes are read."""
    options = options or ReadOptions()
    has_values = options.grey or options.instances or options.threshold is not None
    contents = _list_contents(shapes, options.slices, has_values or options.label is not None)
    suffixes = [_get_layout_suffix(content) for content in contents.values()]
    spacings, unit = resolve_spacings(options.spacing, list(contents), suffixes, options.encoding)
    masks = _match_masks(list(contents), options)
    labels = None if options.label is None else validate_labels(options.label)
    threshold = validate_threshold(options.threshold, labels)
    references = _select_polarity_references(contents.values())
    # Equal options are one object, which is then pickled once for each task.
    by_spacing = {
        spacing: RasterOptions(spacing, unit, labels, threshold) for spacing in set(spacings)
    }
    inputs = [
        ShapeInput(
            name,
            content,
            by_spacing[spacing],
            options.grey,
            mask,
            () if suffix in MESH_SUFFIXES else _find_data_files([content, mask]),
            references,
        )
        for (name, content), suffix, spacing, mask in zip(
            contents.items(), suffixes, spacings, masks, strict=True
        )
    ]
    return extract_shapes(inputs, instances=options.instances, encoding=options.encoding)


def _list_contents(shapes: Any, slices: bool | None, has_values: bool) -> dict[str, Content]:
    """Return the content of each shape by name. With `has_values`, an array is an image."""
    if isinstance(shapes, str | os.PathLike):
        contents = name_contents(find_shape_files(shapes, slices, is_cohort=True))
    elif isinstance(shapes, Mapping):
        contents = {str(key): _convert_item(key, item, has_values) for key, item in shapes.items()}
        if len(contents) < len(shapes):
            raise InputError("two shape names are equal as strings; rename one")
    elif isinstance(shapes, np.ndarray) and shapes.dtype.kind in "biuf":
        if not (has_values and shapes.ndim == 2):
            raise InputError("an array is not a cohort; pass a list with an item for each shape")
        contents = {"0": shapes}
    elif isinstance(shapes, Mesh | Mask | Image) or _is_foreign_mesh(shapes) or _is_polygon(shapes):
        contents = {"0": _convert_item(0, shapes, has_values)}
    elif isinstance(shapes, Iterable):
        items: list[Content] = []
        for index, item in enumerate(shapes):
            if isinstance(item, str | os.PathLike):
                items += find_shape_files(item, slices, is_cohort=False)
            else:
                items.append(_convert_item(index, item, has_values))
        contents = name_contents(items)
    else:
        raise InputError(f"shapes must be paths, meshes or masks, not {type(shapes).__name__}")
    if not contents:
        raise InputError("there are no shapes; pass at least one")
    return contents


def _is_foreign_mesh(item: object) -> bool:
    return hasattr(item, "vertices") and hasattr(item, "faces")


def _is_polygon(item: object) -> bool:
    return isinstance(getattr(item, "geom_type", None), str)


def _convert_item(name: object, item: Any, has_values: bool) -> Content:
    """Return the content of exactly one shape."""
    with prefix_errors(f"shape {name}"):
        if isinstance(item, Mesh | Mask | Image):
            return item
        if isinstance(item, str | os.PathLike):
            return resolve_shape_files(item)
        if _is_foreign_mesh(item):  # trimesh splits vertices at texture seams, as files do.
            return weld_vertices(Mesh(item.vertices, polygons=item.faces))
        if _is_polygon(item):
            return fill_polygon(item)
        if isinstance(item, np.ndarray):
            if has_values:
                return item
            if item.dtype == bool:
                return Mask(item)
            if is_outline(item):
                return fill_outline(item)
        raise InputError(
            f"{type(item).__name__} is not a shape; pass a path, a Mesh, a Mask, an Image or the "
            "(n, 2) array of an outline"
        )


def _get_layout_suffix(content: Content) -> str:
    """Return the suffix that determines the axis order. Slices have that of a PNG."""
    if isinstance(content, list):
        return ".png"
    return get_suffix(content) if isinstance(content, str) else ""


def _match_masks(names: list[str], options: ReadOptions) -> list[Content | None]:
    """Return each image's mask: the only one, that at the same index, or that of the same name."""
    mask = options.mask
    if mask is None:
        return [None] * len(names)
    with prefix_errors("mask"):
        if isinstance(mask, Mask | np.ndarray):
            return [mask] * len(names)
        is_path = isinstance(mask, str | os.PathLike)
        masks = _list_contents(mask, options.slices, has_values=True)
    if is_path and len(masks) == 1 and (len(names) == 1 or is_file(mask)):  # type: ignore[arg-type]
        return [*masks.values()] * len(names)
    if list(masks) == [str(index) for index in range(len(names))] and not (
        is_path or isinstance(mask, Mapping)
    ):
        return list(masks.values())
    if unmatched := [name for name in names if name not in masks]:
        masks = dict(zip(_strip_shared_words(list(masks)), masks.values(), strict=True))
        names = _strip_shared_words(names)
        if any(name not in masks for name in names):
            raise InputError(
                f"mask has no file named like {format_names(unmatched, 5)}; give each image and "
                "its mask the same name"
            )
    return [masks[name] for name in names]


def _strip_shared_words(names: list[str]) -> list[str]:
    """Remove the leading and trailing words that all names share, as "seg" in "case1_seg"."""
    words = [re.split(r"[-_./ ]+", name) for name in names]
    for end in (0, -1):
        while all(len(row) > 1 and row[end] == words[0][end] for row in words):
            words = [row[1:] if end == 0 else row[:-1] for row in words]
    keys = ["_".join(row) for row in words]
    return keys if len(set(keys)) == len(keys) else names


def _find_data_files(contents: Iterable[Content | None]) -> tuple[str, ...]:
    """Return the data files of detached headers. An unreadable header fails later, as a sample."""
    files = []
    for content in contents:
        if isinstance(content, str):
            with suppress(InputError), wrap_read_errors(content):
                files.append(find_data_file(content))
    return tuple(filter(None, files))


def _select_polarity_references(contents: Iterable[Content]) -> tuple[str, ...]:
    """Return evenly spaced 2D image files, or none if the cohort is too small to be evidence."""
    images = [
        content
        for content in contents
        if isinstance(content, str) and get_suffix(content) in IMAGE_SUFFIXES
    ]
    if len(images) < _MIN_POLARITY_COHORT:
        return ()
    indices = np.linspace(0, len(images) - 1, _POLARITY_REFERENCE_COUNT).astype(int)
    return tuple(images[index] for index in indices)
