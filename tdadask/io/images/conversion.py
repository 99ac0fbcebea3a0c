"""Conversion of a file's values to a mask, a grey image, or one shape for each label."""

from collections import Counter
from collections.abc import Iterator
from typing import Any, Literal, NamedTuple, TypeVar

import numpy as np
from numpy.typing import ArrayLike, NDArray

from tdadask.core.errors import InputError
from tdadask.core.formatting import format_names
from tdadask.core.typing import Bools
from tdadask.geometry.shapes.cell_grid import CellGrid
from tdadask.geometry.shapes.foreground import Label, validate_labels
from tdadask.geometry.shapes.image import Image
from tdadask.geometry.shapes.instances import find_instances, shift_affine
from tdadask.geometry.shapes.mask import Mask
from tdadask.geometry.shapes.units import convert_shape
from tdadask.io.images.raster import Interpretation, Raster

GridT = TypeVar("GridT", bound=CellGrid)

# A binary image is ambiguous if its bright region covers this fraction of the border.
MIN_AMBIGUOUS_BORDER_FRACTION = 0.9


class BrightBorderError(InputError):
    """The bright region of a binary image covers its border, so it may be the background."""


class RasterOptions(NamedTuple):
    """How the values of one file become a shape."""

    spacing: ArrayLike | None = None
    unit: str | None = None  # The unit of `spacing`.
    label: Label = None
    threshold: float | None = None
    # Which region of a binary image is the shape if the bright one covers the border.
    polarity: Literal["bright", "dark"] | None = None

    @property
    def interpretation(self) -> Interpretation:
        if self.threshold is not None:
            return Interpretation.GREY
        return Interpretation.MASK if self.label is None else Interpretation.LABELS


def create_mask(raster: Raster, options: RasterOptions) -> Mask:
    """Return the cells of `raster` that `options` select."""
    values, label, threshold = raster.values, options.label, options.threshold
    if raster.segments and threshold is None:
        values, label = _select_segments(raster, label), None
    elif raster.segments:
        values = values.max(axis=0)
    mask = Mask(values, affine=raster.affine, label=label, threshold=threshold, unit=raster.unit)
    is_ambiguous = label is None and threshold is None and not raster.has_fixed_polarity
    if is_ambiguous and options.polarity != "bright" and _has_bright_border(mask.array):
        if options.polarity is None:
            dark, bright = raster.extreme_labels or (float(values.min()), float(values.max()))
            raise BrightBorderError(
                "its bright region covers the border, so it may be the background; pass "
                f"label={dark:g} for the dark region, or "
                f"label={bright:g} for the bright one (--label)"
            )
        mask.array = ~mask.array
    return _apply_spacing(mask, raster, options)


def create_image(raster: Raster, options: RasterOptions, region: Mask | None = None) -> Image:
    """Return the grey values within `region`, or else those above any threshold."""
    if raster.segments:
        raise InputError("it is a segmentation, not a grey image; pass it as mask=")
    cells = None if region is None else region.array
    if region is None and options.threshold is not None:
        cells = raster.values > np.float64(options.threshold)
    image = Image(raster.values, affine=raster.affine, mask=cells, unit=raster.unit)
    if region is not None:
        check_same_grid(image, region)
    return _apply_spacing(image, raster, options)


def create_instances(
    raster: Raster, options: RasterOptions, image: Image | None = None
) -> Iterator[tuple[str, Mask | Image]]:
    """Yield the name and the cropped mask of each object, or its part of `image`."""
    layers = raster.values if raster.segments else raster.values[None]
    grid = CellGrid(layers[0], None, raster.affine, raster.unit)
    if image is not None:
        check_same_grid(image, grid)
        grid, raster = image, raster._replace(has_slice_spacing=True)
    grid = _apply_spacing(grid, raster, options)
    labels = None if options.label is None else set(validate_labels(options.label))
    name_counts = Counter(segment.name for segment in raster.segments)
    names = {
        (layer, label): name if name_counts[name] == 1 else f"{name} {index + 1}"
        for index, (name, layer, label) in enumerate(raster.segments)
    }
    for layer, values in enumerate(layers):
        for label, box, cells in find_instances(values):
            if labels is not None and label not in labels:
                continue
            name, affine = names.get((layer, label), str(label)), shift_affine(grid.affine, box)
            if image is None:
                yield name, Mask(cells, affine=affine, unit=grid.unit)
            else:
                yield (
                    name,
                    Image(image.array[box].copy(), affine=affine, mask=cells, unit=grid.unit),
                )


def check_same_grid(image: Image, mask: CellGrid) -> None:
    """Raise InputError unless the arrays match, and so do the affines if both are calibrated."""
    if mask.array.shape != image.array.shape:
        raise InputError(
            f"its mask has shape {mask.array.shape} and the image {image.array.shape}; "
            "resample them to one grid"
        )
    if any(np.array_equal(grid.affine, np.eye(grid.dimension + 1)) for grid in (image, mask)):
        return
    mask = convert_shape(mask, image.unit or mask.unit)
    # The error at the far corner of the array is below half a cell.
    error = np.abs(mask.affine - image.affine) @ [*image.array.shape, 1]
    if error.max() > image.spacing.min() / 2:
        raise InputError(
            "its mask has another position, orientation or spacing; resample them to one grid"
        )


def compute_border_fraction(cells: Bools) -> float:
    """Return the fraction of the border that is set. An axis shorter than 3 has no border."""
    axes = [axis for axis in range(cells.ndim) if cells.shape[axis] > 2]
    faces = [np.moveaxis(cells, axis, 0)[end] for axis in axes for end in (0, -1)]
    return sum(map(np.count_nonzero, faces)) / (sum(face.size for face in faces) or 1)


def _has_bright_border(cells: Bools) -> bool:
    return compute_border_fraction(cells) >= MIN_AMBIGUOUS_BORDER_FRACTION and not cells.all()


def _apply_spacing(grid: GridT, raster: Raster, options: RasterOptions) -> GridT:
    if options.spacing is not None:
        return grid.with_spacing(options.spacing, options.unit)
    if not raster.has_slice_spacing:
        raise InputError(
            "it states a pixel size but no distance between slices; pass all three with spacing= "
            "or --spacing"
        )
    return grid


def _select_segments(raster: Raster, label: Label) -> NDArray[Any]:
    """Return the union of the segments with `label`, which must identify one for each value."""
    segments = list(raster.segments)
    values = [segments[0].label] if label is None else validate_labels(label)
    selected = [segment for segment in segments if label is None or segment.label in values]
    if len(selected) > len({segment.label for segment in selected} & set(values)):
        listed = format_names((f"{s.label} for {s.name!r}" for s in selected), quote=False)
        raise InputError(
            f"it has several segments (label {listed}); choose a label that only one has with "
            "label= or --label, or pass instances=True for one sample per segment"
        )
    cells = np.zeros_like(raster.values[0], bool)
    for segment in selected:
        cells |= raster.values[segment.layer] == segment.label
    return cells
