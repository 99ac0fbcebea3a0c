"""A cohort of shapes: its samples, their estimated costs, and passes over them on the workers."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple, TypeVar, cast

import numpy as np

from tdadask.cohorts.shapes import ShapeInput
from tdadask.core.errors import prefix_errors
from tdadask.core.typing import Floats
from tdadask.execution.compute import compute
from tdadask.execution.partition import MIN_BLOCK_SECONDS, split_by_cost
from tdadask.execution.tasks import create_payload_task
from tdadask.geometry.shapes.alignment import sample_alignment_points
from tdadask.geometry.shapes.image import Image
from tdadask.geometry.shapes.mask import Mask
from tdadask.geometry.shapes.measures import get_support
from tdadask.geometry.shapes.mesh import Mesh
from tdadask.io.files import estimate_file_sizes
from tdadask.io.paths import COMPRESSION_SUFFIXES
from tdadask.store.failures import SampleFailure, compute_samples, raise_failures
from tdadask.transforms.frames import FrameOptions, measure_moments
from tdadask.transforms.planar_alignment import (
    MAX_TEMPLATE_SAMPLES,
    build_template,
    compute_signature,
)
from tdadask.transforms.samples import InputVersion, Sample, compute_version
from tdadask.transforms.shape_cache import MAX_CACHE_BYTES, ShapeCache

T = TypeVar("T")

_SECONDS_PER_SHAPE = 2e-4
_SECONDS_PER_BYTE_READ = 4e-9
_SECONDS_PER_BYTE_PREPARED = 5e-8
_SECONDS_PER_ALIGNMENT = 5e-3
# Masks compress about a hundredfold, so these files are much more work than their size suggests.
_COMPRESSED_SUFFIXES = (*COMPRESSION_SUFFIXES, ".png", ".gif", ".nrrd")
_BYTES_PER_GREY_CELL = 100  # Nearly every corner of a grey image is critical.
_TYPICAL_UNCOMPRESSED_BYTES = 30_000_000


@dataclass(frozen=True)
class Cohort:
    """Samples that share their options, with the approximate size of each in bytes."""

    samples: list[Sample]
    sizes: Floats

    @property
    def names(self) -> list[str]:
        return [sample.source.name for sample in self.samples]

    @property
    def dimension(self) -> int:
        return self.samples[0].dimension

    @property
    def is_grey(self) -> bool:
        return self.samples[0].is_grey

    @property
    def framing(self) -> FrameOptions:
        return self.samples[0].framing

    @property
    def fingerprints(self) -> list[str]:
        return [sample.version.fingerprint if sample.version else "" for sample in self.samples]

    def select(self, indices: Sequence[int]) -> "Cohort":
        """Return the cohort of the samples at `indices`."""
        return Cohort([self.samples[index] for index in indices], self.sizes[list(indices)])

    def estimate_costs(self, seconds_per_byte: float = 0.0) -> Floats:
        """Return the seconds to load each sample and then process it at `seconds_per_byte`."""
        if not self.samples:
            return np.zeros(0)
        is_file = np.array([bool(sample.source.locations) for sample in self.samples])
        is_unplaced = np.array([sample.placement is None for sample in self.samples])
        is_prepared = bool(self.framing.clean or self.framing.smoothing)
        seconds_per_byte += _SECONDS_PER_BYTE_PREPARED * is_prepared
        return (
            _SECONDS_PER_SHAPE
            + self.sizes * (seconds_per_byte + _SECONDS_PER_BYTE_READ * np.where(is_file, 1, 0.1))
            + _SECONDS_PER_ALIGNMENT * self.framing.align * is_unplaced
        )

    def map_samples(
        self, function: Callable[[Sample], T], *, costs: Floats | None = None, description: str
    ) -> list[T | SampleFailure]:
        """Call `function` on each sample on the workers."""
        costs = self.estimate_costs() if costs is None else costs
        if costs.sum() < MIN_BLOCK_SECONDS and not _has_files(self.samples):
            return compute_samples(function, self.samples)  # A task would cost more than it saves.
        blocks = split_by_cost(costs)
        process_block = partial(compute_samples, function)
        tasks = [create_payload_task(process_block, self.samples[block]) for block in blocks]
        return [result for block in compute(*tasks, description=description) for result in block]

    def add_versions(self) -> "Cohort":
        """Return the cohort with the fingerprint of each input, "" if it cannot be opened."""
        versions = self.map_samples(
            compute_version, costs=1e-4 + 1e-9 * self.sizes, description="Checking inputs"
        )
        samples = [
            sample._replace(version=cast(InputVersion, version))
            for sample, version in zip(self.samples, versions, strict=True)
        ]
        return replace(self, samples=samples)

    def add_template(self) -> "Cohort":
        """Return the cohort with a template, if it is to be aligned and has none."""
        if not self.framing.align or self.framing.template is not None:
            return self
        template = self._build_planar_template() if self.dimension == 2 else None
        if template is None:
            points = _find_first_result(_sample_template_points, self.samples)
            template = np.empty((0, self.dimension)) if points is None else points
        framing = replace(self.framing, template=template)
        return replace(self, samples=[sample._replace(framing=framing) for sample in self.samples])

    def _build_planar_template(self) -> Floats | None:
        count = min(len(self.samples), MAX_TEMPLATE_SAMPLES)
        subset = self.select(np.linspace(0, len(self.samples) - 1, count).astype(int).tolist())
        results = subset.map_samples(_compute_sample_signature, description="Building the template")
        signatures = [row for row in results if isinstance(row, np.ndarray) and row.any()]
        if not signatures:  # Bare points have neither boundary nor area.
            return None
        return build_template(np.array(signatures), mirror=self.framing.mirror)


class _Probe(NamedTuple):
    dimension: int
    is_grey: bool
    length_unit: str | None


def open_cohort(sources: list[ShapeInput], framing: FrameOptions) -> Cohort:
    """Return a cohort with the dimension, the type and the unit of its first readable shape."""
    probe = _find_first_result(_probe_sample, [Sample(source, framing, 0) for source in sources])
    assert probe is not None
    framing = replace(framing, length_unit=framing.length_unit or probe.length_unit)
    cache = ShapeCache(MAX_CACHE_BYTES)
    samples = [
        Sample(source, framing, probe.dimension, probe.is_grey, cache=cache) for source in sources
    ]
    return Cohort(samples, _estimate_sizes(sources))


def _probe_sample(sample: Sample) -> _Probe:
    shape = sample.source.read()
    return _Probe(shape.dimension, isinstance(shape, Image), shape.unit)


def _sample_template_points(sample: Sample) -> Floats | None:
    shape = get_support(sample.read_shape())
    with prefix_errors(sample.source.name):
        points = sample_alignment_points(shape, measure_moments(shape))
    return points if len(points) else None


def _compute_sample_signature(sample: Sample) -> Floats:
    shape = get_support(sample.read_shape())
    return compute_signature(shape, measure_moments(shape))


def _find_first_result(function: Callable[[Sample], T | None], samples: list[Sample]) -> T | None:
    """Return the first result that is not None, trying batches of doubling size.

    Raise InputError if every sample fails.
    """
    causes, start, process_batch = [], 0, partial(compute_samples, function)
    while batch := samples[start : 2 * start + 1]:
        if _has_files(batch):
            task = create_payload_task(process_batch, batch)
            (results,) = compute(task, description="Reading the first shape")
        else:
            results = process_batch(batch)
        for result in results:
            if isinstance(result, SampleFailure):
                causes.append(result.cause)
            elif result is not None:
                return result
        start += len(batch)
    if len(causes) == len(samples):
        raise_failures(causes, len(samples))
    return None


def _has_files(samples: list[Sample]) -> bool:
    return any(sample.source.locations for sample in samples)


def _estimate_sizes(sources: list[ShapeInput]) -> Floats:
    """Return sizes in bytes of binary mesh. A voxel is much less work than such a byte."""
    sizes_on_disk = iter(
        estimate_file_sizes([path for source in sources for path in source.locations])
    )
    sizes = np.zeros(len(sources))
    for index, source in enumerate(sources):
        if isinstance(source.content, Mesh):
            sizes[index] = 12 * len(source.content.vertices) + source.content.cells.nbytes
        elif isinstance(source.content, Mask):
            sizes[index] = source.content.array.size / 2
        elif isinstance(source.content, Image):
            sizes[index] = _BYTES_PER_GREY_CELL * source.content.array.size
        elif isinstance(source.content, np.ndarray):
            sizes[index] = source.content.size * (_BYTES_PER_GREY_CELL if source.is_grey else 1)
        for location in source.locations:
            size = next(sizes_on_disk)
            if location.lower().endswith(_COMPRESSED_SUFFIXES):
                size = max(size, min(100 * size, _TYPICAL_UNCOMPRESSED_BYTES))
            sizes[index] += size
    return sizes
