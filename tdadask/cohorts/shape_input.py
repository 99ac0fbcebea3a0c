"""One shape of a cohort: where it is, and how any worker reads it."""

import logging
from contextlib import suppress
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from tdadask.core.errors import InputError
from tdadask.geometry.shapes.foreground import Label
from tdadask.geometry.shapes.image import Image
from tdadask.geometry.shapes.mask import Mask
from tdadask.geometry.shapes.mesh import Mesh
from tdadask.geometry.shapes.units import PIXEL_UNIT
from tdadask.io.files import compute_file_digest
from tdadask.io.images.conversion import (
    MIN_AMBIGUOUS_BORDER_FRACTION,
    BrightBorderError,
    RasterOptions,
    compute_border_fraction,
    create_image,
    create_mask,
)
from tdadask.io.images.raster import Interpretation, Raster
from tdadask.io.paths import get_suffix
from tdadask.io.shapes import (
    MESH_SUFFIXES,
    ShapeFiles,
    check_mesh_options,
    read_mask,
    read_shape_files,
    read_values,
    wrap_read_errors,
)
from tdadask.store.job import compute_digest

# A shape or an array in memory, the location of a file, or the locations of slices.
Content = Mesh | Mask | Image | np.ndarray | ShapeFiles

_logger = logging.getLogger(__name__)


class ShapeInput(NamedTuple):
    """One shape of a cohort, not yet read."""

    name: str
    content: Content
    options: RasterOptions = RasterOptions()
    is_grey: bool = False
    mask: Content | None = None  # The mask of a grey image.
    data_files: tuple[str, ...] = ()  # The files that detached headers refer to.
    # Other images of the cohort, which show whether its border is the background.
    polarity_references: tuple[str, ...] = ()
    # Whether `content` was extracted from a file of several shapes, with `options` applied.
    is_extracted: bool = False
    failure: str | None = None  # Why that extraction failed.

    @property
    def spacing(self) -> tuple[float, ...] | None:
        return self.options.spacing  # type: ignore[return-value]

    @property
    def label(self) -> Label:
        return self.options.label

    @property
    def locations(self) -> list[str]:
        """The files that the shape is read from."""
        return [*_list_locations(self.content), *_list_locations(self.mask), *self.data_files]

    @property
    def mesh_location(self) -> str | None:
        """The file, if it is a mesh."""
        is_mesh_file = isinstance(self.content, str) and get_suffix(self.content) in MESH_SUFFIXES
        return str(self.content) if is_mesh_file else None

    @property
    def is_mask_file(self) -> bool:
        """Whether the shape comes from an image or volume file, whose cell size matters."""
        if self.is_extracted:
            return not isinstance(self.content, Mesh)
        locations = _list_locations(self.content)
        return bool(locations) and get_suffix(locations[0]) not in MESH_SUFFIXES

    def read(self) -> Mesh | Mask | Image:
        """Return the shape; raise InputError, with its name, if it cannot be read."""
        content, options = self.content, self.options
        with wrap_read_errors(self.name):
            if self.failure is not None:
                raise InputError(self.failure)
            if self.is_extracted:
                assert isinstance(content, Mesh | Mask | Image)
                return content
            if self.is_grey:
                return self._read_image()
            if isinstance(content, np.ndarray):
                return create_mask(load_values(content, options.interpretation), options)
            if isinstance(content, str | list):
                return self._read_files(content)
            if isinstance(content, Mesh):
                check_mesh_options(options)
                return content
            if options.label is not None or options.threshold is not None:
                raise InputError(
                    "label and threshold apply to files and arrays, not to a Mask or an Image; "
                    "pass them to td.Mask"
                )
            if options.spacing is None:
                return content
            return content.with_spacing(options.spacing, options.unit)

    def compute_fingerprint(self) -> str:
        """Return a digest of the content and its spacing. Copying or touching a file keeps it."""
        with wrap_read_errors(self.name):
            digests = [compute_file_digest(location) for location in self.locations]
        arrays = [np.frombuffer(digest, np.uint8) for digest in digests]
        arrays += [*_list_arrays(self.content), *_list_arrays(self.mask)]
        text = repr(self.spacing)
        # These units are interchangeable with an unstated one.
        unit = getattr(self.content, "unit", None)
        if unit not in (None, PIXEL_UNIT, "mm"):
            text += unit
        if self.options.unit is not None:
            text += f" spacing in {self.options.unit}"
        return compute_digest(arrays, text)

    def _read_image(self) -> Image:
        region, options = self.mask, self.options
        if isinstance(region, str | list | np.ndarray):
            mask_options = options._replace(spacing=None)
            with wrap_read_errors("its mask"):
                if isinstance(region, np.ndarray):
                    region = create_mask(load_values(region, options.interpretation), mask_options)
                else:
                    region = read_mask(region, mask_options)
        if not isinstance(region, Mask | None):
            raise InputError(f"its mask is a {type(region).__name__}; pass a Mask or a file")
        if region is None and isinstance(self.content, Image) and self.content.mask is not None:
            region = self.content.support
        return create_image(load_values(self.content, Interpretation.GREY), options, region)

    def _read_files(self, files: ShapeFiles) -> Mesh | Mask:
        try:
            return read_shape_files(files, self.options)
        except BrightBorderError:
            if not _have_dark_borders([file for file in self.polarity_references if file != files]):
                raise
        _warn_inverted(self.name)
        return read_shape_files(files, self.options._replace(polarity="dark"))


def load_values(content: Content, interpretation: Interpretation) -> Raster:
    """Return the values of an image, whether it is in a file or in memory."""
    if isinstance(content, str | list):
        return read_values(content, interpretation)
    if isinstance(content, Mesh):
        raise InputError("grey, mask and instances apply to images, but this is a mesh; omit them")
    if isinstance(content, np.ndarray):
        return Raster(content, has_fixed_polarity=True)
    return Raster(content.array, content.affine, content.unit, has_fixed_polarity=True)


def _list_locations(content: Content | None) -> list[str]:
    """Return the files of `content`, which are none if it is in memory."""
    if isinstance(content, str):
        return [content]
    return content if isinstance(content, list) else []


def _list_arrays(content: Content | None) -> list[np.ndarray]:
    if isinstance(content, Mesh):
        return [content.vertices, content.cells]
    if isinstance(content, Mask):
        return [content.array, content.affine]
    if isinstance(content, Image):
        dtype = np.frombuffer(content.array.dtype.str.encode(), np.uint8)
        return [content.array, content.affine, dtype, *_list_arrays(content.mask)]
    return [content] if isinstance(content, np.ndarray) else []


def _have_dark_borders(locations: list[str]) -> bool:
    """Return whether there are `locations`, and all are bright shapes on a dark background."""
    with suppress(InputError), wrap_read_errors(""):
        masks = (read_mask(location, RasterOptions()) for location in locations)
        return bool(locations) and all(
            compute_border_fraction(mask.array) < MIN_AMBIGUOUS_BORDER_FRACTION / 2
            for mask in masks
        )
    return False


@lru_cache(maxsize=1024)  # Each pass over the cohort reads the file again.
def _warn_inverted(name: str) -> None:
    _logger.warning(
        "%s is dark on bright, unlike the rest of the cohort; its dark region is the shape.", name
    )
