"""Preparation of one shape: its unit, smoothing and cleaning, then the cohort's common frame."""

import hashlib
from dataclasses import dataclass
from numbers import Real
from typing import Any, NamedTuple

import numpy as np
import xarray as xr

from tdadask.core.errors import InputError, OptionError
from tdadask.core.schema import Dim, Var
from tdadask.core.typing import Floats
from tdadask.geometry.shapes.alignment import find_best_rotation, sample_alignment_points
from tdadask.geometry.shapes.image import Image
from tdadask.geometry.shapes.measures import Moments, Shape, ShapeOrImage, compute_moments
from tdadask.geometry.shapes.units import ShapeT, convert_shape
from tdadask.transforms.planar_alignment import find_planar_rotation

_TEMPLATE_DIMENSIONS = {
    2: (Dim.POINT, Dim.AXIS),
    3: ("prototype", "prototype_direction", "prototype_value"),
}


class Frame(NamedTuple):
    """The map of each point x to ``rotation @ (x - origin) / size``."""

    origin: Floats
    size: float
    rotation: Floats

    def apply(self, shape: ShapeT) -> ShapeT:
        return shape.transformed(self.rotation / self.size, self.origin)

    def __reduce__(self) -> tuple[Any, ...]:
        """Use bytes, which a cluster's client pickles several times faster than small arrays."""
        return _create_frame, (self.origin.tobytes(), float(self.size), self.rotation.tobytes())


def _create_frame(origin: bytes, size: float, rotation: bytes) -> Frame:
    vector = np.frombuffer(origin).copy()
    return Frame(vector, size, np.frombuffer(rotation).reshape(len(vector), -1).copy())


@dataclass(frozen=True)
class FrameOptions:
    """The options that determine how each shape is prepared and framed."""

    center: bool = True
    scale: bool = False
    align: bool = False
    mirror: bool = False
    clean: bool = False
    smoothing: float | None = None
    # For alignment: (point, axis) points, or the curves of `planar_alignment.build_template`.
    template: Floats | None = None
    length_unit: str | None = None

    def __post_init__(self) -> None:
        for option in ("center", "scale", "align", "mirror", "clean"):
            validate_flag(option, getattr(self, option))
        if self.align and not self.center:
            raise InputError("shapes are aligned about their centroids, so align needs center")
        if self.mirror and not self.align:
            raise InputError("mirror lets the alignment reflect shapes, so it needs align")
        length = self.smoothing
        is_number = isinstance(length, Real) and not isinstance(length, bool)
        if length is not None and not (is_number and 0 <= length < np.inf):
            raise OptionError("smoothing", f"must be a non-negative length, not {length!r}")

    @classmethod
    def from_result(cls, result: xr.Dataset | xr.DataArray) -> "FrameOptions":
        """Return the options that a transform's result or store records."""
        parameters = result.attrs["parameters"]
        template = (result if isinstance(result, xr.Dataset) else result.attrs).get(Var.TEMPLATE)
        return cls(
            **{name: parameters[name] for name in cls().parameters if name in parameters},
            template=None if template is None else np.asarray(template),
            length_unit=parameters.get("length_unit"),
        )

    @property
    def parameters(self) -> dict[str, Any]:
        """The options as JSON values. Those that a store may omit are None by default."""
        flags = {name: bool(getattr(self, name)) for name in ("center", "scale", "align", "mirror")}
        smoothing = float(self.smoothing) if self.smoothing else None
        return flags | {"clean": bool(self.clean) or None, "smoothing": smoothing}

    @property
    def template_digest(self) -> str | None:
        if self.template is None:
            return None
        return hashlib.sha256(self.template.tobytes()).hexdigest()[:16]

    def build_variables(self) -> dict[str, xr.Variable]:
        """Return the variables with which later shapes are put into the same frame."""
        if self.template is None:
            return {}
        return {Var.TEMPLATE: xr.Variable(_TEMPLATE_DIMENSIONS[self.template.ndim], self.template)}

    def prepare_shape(self, shape: ShapeOrImage) -> ShapeOrImage:
        """Convert the shape to the cohort's unit, then smooth and clean it."""
        try:
            shape = convert_shape(shape, self.length_unit)
        except InputError:
            if self.smoothing or not self.scale:  # Otherwise the unit cancels.
                raise
        if not (self.smoothing or self.clean):
            return shape
        if isinstance(shape, Image):
            raise InputError("clean and smoothing apply to shapes, not to grey images; omit them")
        from tdadask.geometry.shapes.cleaning import clean_shape, smooth_shape

        if self.smoothing:
            shape = smooth_shape(shape, self.smoothing)
        return clean_shape(shape) if self.clean else shape

    def compute_frame(self, shape: Shape, moments: Moments) -> Frame:
        """Return the frame of a prepared shape."""
        origin = moments.centroid if self.center else np.zeros(shape.dimension)
        size = (moments.rms_radius or 1.0) if self.scale else 1.0
        if self.template is None:
            rotation: Floats = np.eye(shape.dimension)
        elif self.template.ndim == 3:
            rotation = find_planar_rotation(shape, moments, self.template, mirror=self.mirror)
        else:
            points = sample_alignment_points(shape, moments)
            rotation = find_best_rotation(points, self.template, mirror=self.mirror)
        return Frame(origin, size, rotation)


def validate_flag(option: str, value: object) -> None:
    """Raise OptionError unless `value` is a bool."""
    if not isinstance(value, bool | np.bool_):
        raise OptionError(option, f"must be True or False, not {value!r}")


def measure_moments(shape: Shape) -> Moments:
    """Return the centroid and the RMS radius; raise InputError if they overflow."""
    moments = compute_moments(shape)
    if not np.isfinite(moments.rms_radius):
        raise InputError("its coordinates are too large to measure; check its units")
    return moments
