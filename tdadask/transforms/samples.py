"""One shape of a cohort, as a worker reads and frames it."""

import os
from typing import NamedTuple

from tdadask.cohorts.shapes import ShapeInput
from tdadask.core.errors import InputError, prefix_errors
from tdadask.geometry.shapes.image import Image
from tdadask.geometry.shapes.measures import ShapeOrImage, get_support
from tdadask.transforms.frames import Frame, FrameOptions, measure_moments
from tdadask.transforms.shape_cache import ShapeCache


class InputVersion(NamedTuple):
    """The fingerprint of an input, and the status of its files when that was computed."""

    fingerprint: str
    file_status: tuple[tuple[int, int, int], ...] | None


class Placement(NamedTuple):
    """The RMS radius of a prepared shape, and its frame."""

    rms_radius: float | None  # None if the frame was read from a store.
    frame: Frame


class Sample(NamedTuple):
    """Everything that a worker needs to put one shape into the cohort's frame."""

    source: ShapeInput
    framing: FrameOptions
    dimension: int
    is_grey: bool = False
    version: InputVersion | None = None  # Set for a store, whose values must match it.
    placement: Placement | None = None  # Set once the shape has been measured.
    exceeds_bounds: bool = False
    cache: ShapeCache = ShapeCache(0)

    def read_shape(self) -> ShapeOrImage:
        """Return the prepared shape, in its own position."""
        if (cached := self.cache.pop_shape(self.source.name)) is not None:
            return cached
        shape = self._read_verified()
        with prefix_errors(self.source.name):
            if shape.dimension != self.dimension:
                raise InputError(
                    f"it is {shape.dimension}D but the cohort is {self.dimension}D; transform 2D "
                    "and 3D shapes separately"
                )
            if isinstance(shape, Image) != self.is_grey:
                raise InputError(
                    "grey images and shapes cannot be mixed; transform them separately"
                )
            return self.framing.prepare_shape(shape)

    def compute_placement(self, shape: ShapeOrImage) -> Placement:
        """Return the placement of the prepared `shape`, measuring it only if necessary."""
        if self.placement is not None:
            return self.placement
        with prefix_errors(self.source.name):
            support = get_support(shape)
            moments = measure_moments(support)
            return Placement(moments.rms_radius, self.framing.compute_frame(support, moments))

    def load(self) -> ShapeOrImage:
        """Return the shape in the cohort's frame."""
        shape = self.read_shape()
        return self.compute_placement(shape).frame.apply(shape)

    def _read_verified(self) -> ShapeOrImage:
        """Read the input; raise InputError unless it is the version that was fingerprinted."""
        if self.version is None or not self.source.locations:
            return self.source.read()
        status = _get_file_status(self.source)
        shape = self.source.read()
        # A file that is remote, or was touched or copied, is hashed again.
        is_same = status is not None and status == self.version.file_status
        is_same = is_same or self.source.compute_fingerprint() == self.version.fingerprint
        if not is_same or status != _get_file_status(self.source):
            raise InputError(f"{self.source.name}: its file changed during the run; run again")
        return shape


def compute_version(sample: Sample) -> InputVersion:
    """Return the current version of a sample's input. If unreadable, its fingerprint is empty."""
    status = _get_file_status(sample.source)
    try:
        return InputVersion(sample.source.compute_fingerprint(), status)
    except InputError:
        return InputVersion("", None)


def _get_file_status(source: ShapeInput) -> tuple[tuple[int, int, int], ...] | None:
    """Return the size and the timestamps of each file, or None unless all are local."""
    try:
        statuses = [os.stat(location) for location in source.locations]  # noqa: PTH116
    except OSError:
        return None
    return tuple((status.st_size, status.st_mtime_ns, status.st_ctime_ns) for status in statuses)
