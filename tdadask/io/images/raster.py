"""The contents of an image or volume file, and the checks that all formats share."""

import re
from collections.abc import Sequence
from enum import Enum, auto
from pathlib import PurePosixPath
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from tdadask.core.errors import InputError
from tdadask.core.typing import Floats
from tdadask.geometry.shapes.units import get_unit_ratio, parse_unit
from tdadask.io.paths import get_sibling

MAX_CELLS = 2**32
TRUNCATED_MESSAGE = "it is truncated; copy or export it again"

# A list of data files, or a printf format for their names.
_FILE_SERIES = re.compile(r"^LIST(\s|$)|%\d*d")
# Unlike the mean of the channels, these weights distinguish red, green and blue.
_LUMA_WEIGHTS = np.array([0.30, 0.59, 0.11], np.float32)


class Interpretation(Enum):
    """What the values of a file are read as, which decides how colours become numbers."""

    MASK = auto()
    LABELS = auto()
    INSTANCES = auto()
    GREY = auto()


class Segment(NamedTuple):
    """The cells with `label` in one `layer` of a 3D Slicer segmentation."""

    name: str
    layer: int
    label: int


class Raster(NamedTuple):
    """Values, and the affine and unit that the file states."""

    values: NDArray[Any]
    affine: Floats | None = None
    unit: str | None = None
    # False if the file states a pixel size but no distance between slices.
    has_slice_spacing: bool = True
    # If there are segments, `values` has a leading axis of layers.
    segments: tuple[Segment, ...] = ()
    # Whether the larger of two values is certainly the shape, as in an array of zeros and ones.
    has_fixed_polarity: bool = False
    # The values of `label` that select the darkest and the brightest cells, if not those values.
    extreme_labels: tuple[int, int] | None = None


def build_affine(axes: Floats, origin: ArrayLike) -> Floats:
    """Return the affine with the world vectors `axes` as columns. A 2D array stays in the plane."""
    dimension = axes.shape[1]
    if dimension == 2 and axes[2:].any():
        axes = np.diag(np.linalg.norm(axes, axis=0))
    affine = np.eye(dimension + 1)
    affine[:-1] = np.column_stack([axes[:dimension], np.asarray(origin)[:dimension]])
    return affine


def unify_units(unit_names: Sequence[str]) -> tuple[Floats, str | None]:
    """Return the factor that converts each axis to the first axis's unit, and that unit."""
    units = [parse_unit(name) for name in unit_names]
    if not units or units[0] is None or None in units:
        if len({name.strip() for name in unit_names}) > 1:
            raise InputError(
                f"its axes have the units {list(unit_names)}, which cannot be converted; "
                "calibrate every axis in a unit of length"
            )
        return np.ones(len(units)), None
    return np.array([get_unit_ratio(str(unit), units[0]) for unit in units]), units[0]


def convert_colours(channels: NDArray[Any], interpretation: Interpretation) -> NDArray[Any]:
    """Return one value for each cell of (..., channel) grey or RGB values with optional opacity."""
    colour_count = 3 if channels.shape[-1] >= 3 else 1
    values = channels[..., 0]
    if any((channels[..., index] != values).any() for index in range(1, colour_count)):
        if interpretation is Interpretation.INSTANCES and channels.dtype.kind == "u":
            # Distinct colours may have the same brightness.
            values = channels[..., :3] @ (256**channels.itemsize) ** np.arange(2, -1, -1)
        else:
            terms = (channels[..., index] * weight for index, weight in enumerate(_LUMA_WEIGHTS))
            values = np.round(sum(terms), 2)
    if channels.shape[-1] == colour_count:
        return values
    opacity = channels[..., -1]
    if opacity.min() == opacity.max() > 0:
        return values
    if interpretation is Interpretation.INSTANCES:
        return values * (opacity > 0)
    visible = values[opacity > 0]
    if (visible == visible[:1]).all():  # With one colour, opacity draws the shape.
        return opacity
    return values * (opacity.astype(np.float32) / opacity.max())


def check_cell_count(shape: Sequence[int]) -> None:
    """Raise InputError if a header declares more than MAX_CELLS cells."""
    if np.prod(shape, dtype=float) > MAX_CELLS:
        raise InputError(
            f"it has {' x '.join(map(str, shape))} cells, over the limit of {MAX_CELLS:,}; "
            "crop or downsample it"
        )


def create_axis_error(axis_name: str, length: int) -> InputError:
    """Return the error for an axis that is not spatial."""
    return InputError(
        f"it has a {axis_name} axis of length {length}, which is not spatial; save each 2D or 3D "
        "image in its own file"
    )


def resolve_data_file(header_location: str, name: str) -> str:
    """Return the location of the data file `name` that a detached header refers to."""
    path = PurePosixPath(name.replace("\\", "/"))
    if _FILE_SERIES.search(name):
        raise InputError("its data is split over several files; save it as one file")
    if path.is_absolute() or ".." in path.parts:
        raise InputError(f"its data file {name!r} is outside its directory; move it there")
    return get_sibling(header_location, str(path))
