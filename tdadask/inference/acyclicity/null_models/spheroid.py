"""The ball in which noise is drawn when a cloud has no window."""

import math
from typing import NamedTuple

import numpy as np

from tdadask.core.typing import Floats
from tdadask.inference.acyclicity.null_models.base import Cloud
from tdadask.inference.acyclicity.null_models.sheet import bend_disc, estimate_sheet_area

_OUTER_QUANTILE = 0.9
_MIN_THICKNESS = 0.5  # In mean spacings. A thinner cloud is planar at every scale.
_MAX_SLAB_RATIO = 0.5  # Of the thickness to the diameter.
_DIRECTION_COUNT = 32


class Spheroid(NamedTuple):
    """A ball, flattened along one axis if the cloud is a slab in 3D.

    The DTM is noisier in a plane than in space, so a round ball would be too lenient for a slab.
    """

    centre: Floats
    frame: Floats  # (rank, d) orthonormal axes
    radii: Floats  # (rank,) The ball holds 90% of the points at its density, for sparse outskirts.
    spacing: float  # The mean spacing of the half of the points that is nearest to the centre.
    is_curved: bool = False  # Whether the cloud is a curved sheet, and the ball a disc to be bent.

    @classmethod
    def fit(cls, cloud: Cloud) -> "Spheroid":
        """Match the location, size and flatness of two or more distinct points."""
        points = cloud.points
        point_count, dimension = points.shape
        centre = np.median(points, axis=0)
        if dimension == 3 and cloud.window is None and (area := estimate_sheet_area(points)):
            radii = np.full(2, math.sqrt(area / math.pi))
            return cls(centre, np.eye(2, 3), radii, math.sqrt(area / point_count), is_curved=True)
        offsets = points - centre
        frame, shape = np.eye(dimension), np.ones(dimension)
        if dimension == 3 and point_count > 3:
            distances = np.linalg.norm(offsets, axis=1)
            inner = offsets[distances <= np.quantile(distances, _OUTER_QUANTILE)]
            _, stds, frame = np.linalg.svd(inner - inner.mean(axis=0), full_matrices=False)
            # Rounding hides the differences between linear algebra libraries.
            frame = np.round(frame * np.sign(frame @ [1, math.e, math.pi**2])[:, None], 9)
            shape[2] = round(stds[2] / stds[1], 6) if stds[1] > 1e-9 * stds[0] else 1.0
            if shape[2] < _MIN_THICKNESS / math.sqrt(point_count):
                frame, shape = frame[:2], shape[:2]
        rank = len(shape)
        distances = np.linalg.norm((offsets[:, None] * frame).sum(axis=2) / shape, axis=1)
        fractions = np.array([0.5, _OUTER_QUANTILE])
        inner_radius, radius = np.quantile(distances, fractions) / fractions ** (1 / rank)
        volume_per_point = get_ball_volume(rank) * shape.prod() / point_count
        return cls(centre, frame, radius * shape, inner_radius * volume_per_point ** (1 / rank))

    @property
    def rank(self) -> int:
        """The dimension of the ball."""
        return len(self.radii)

    def compute_spacing(self, point_count: int) -> float:
        """Return the mean spacing of `point_count` uniform points."""
        volume = get_ball_volume(self.rank) * (self.radii / self.radii[0]).prod()
        return float(self.radii[0] * (volume / point_count) ** (1 / self.rank))

    def sample(self, rng: np.random.Generator, count: int) -> Floats:
        """Return uniform points. A smaller `count` gives a prefix.

        In 3D a ball fills only half of the grid, and so has too few loops. A cube of the same
        volume replaces it, or for a slab a cylinder with the same variances.
        """
        normals = rng.standard_normal((count, self.rank + 2))
        if self.rank != 3:
            return self.centre + self.embed(_project_into_ball(normals) * self.radii)
        from scipy.special import erf

        uniforms = erf(normals / math.sqrt(2))
        if self.radii[2] >= _MAX_SLAB_RATIO * self.radii[0]:
            return np.asarray(self.centre + uniforms[:, :3] * self.compute_spacing(1) / 2)
        cylinder = np.column_stack([_project_into_ball(normals[:, :4]), uniforms[:, 4]])
        return self.centre + self.embed(cylinder * np.sqrt([0.8, 0.8, 0.6]) * self.radii)

    def embed(self, vectors: Floats) -> Floats:
        """Convert (m, rank) `vectors` in the ball's frame to the cloud's axes."""
        if len(self.centre) < 3:
            return vectors
        return np.asarray(sum(vectors[:, [axis]] * self.frame[axis] for axis in range(self.rank)))

    def bend(self, points: Floats) -> Floats:
        """Move points from the plane of the disc onto the sheet, if the cloud is curved."""
        if not self.is_curved:
            return points
        return self.centre + bend_disc((points - self.centre)[..., :2], self.radii[0])

    def compute_overlap(self, distances: Floats) -> Floats:
        """Return the probability that a step from a uniform point stays inside, for each length."""
        from scipy.special import betainc

        cosines = (np.arange(_DIRECTION_COUNT) + 0.5) / _DIRECTION_COUNT
        scale_factor = np.sqrt(1 + cosines**2 * ((self.radii[0] / self.radii[-1]) ** 2 - 1))
        half_steps = np.outer(distances / (2 * self.radii[0]), scale_factor).clip(max=1)
        return np.asarray(betainc((self.rank + 1) / 2, 0.5, 1 - half_steps**2).mean(axis=1))


def _project_into_ball(normals: Floats) -> Floats:
    """Map normal vectors onto the unit sphere, and drop two axes, which leaves a uniform ball."""
    return np.asarray(normals[:, :-2] / np.sqrt(np.einsum("ij,ij->i", normals, normals))[:, None])


def get_ball_volume(dimension: int) -> float:
    """Return the volume of the unit ball."""
    return float(math.pi ** (dimension / 2) / math.gamma(dimension / 2 + 1))
