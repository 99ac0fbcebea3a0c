"""Closed level sets of a grid, as polygons and surfaces.

An outline is the level set halfway along the bar, in terms of the density that the DTM implies.
That is the edge of a sharp void. At the bar's birth it would extend far beyond the hole.
"""

from typing import NamedTuple

import numpy as np
import shapely
from contourpy import contour_generator
from scipy import ndimage

from tdadask.core.typing import Bools, Floats, Ints

_MAX_OVERLAP = 0.25  # Of the smaller area, for two outlines of different holes.


class Outline(NamedTuple):
    """A closed polygon or surface, and a point inside it."""

    centre: Floats
    boundary: Ints
    vertices: Floats

    @property
    def polygon(self) -> shapely.Geometry:
        """The valid polygon of a planar outline."""
        return shapely.Polygon(self.vertices).buffer(0)

    @property
    def radii(self) -> Floats:
        """The distance of each vertex from the centre."""
        return np.asarray(np.linalg.norm(self.vertices - self.centre, axis=1))

    def contains(self, points: Floats) -> Bools:
        """Return which points lie in the polygon, or in 3D within the outline's mean radius."""
        if len(self.centre) == 2:
            return np.asarray(shapely.contains_xy(shapely.Polygon(self.vertices), points))
        return np.asarray(np.linalg.norm(points - self.centre, axis=1) < self.radii.mean())

    def compute_coverage(self, other: "Outline") -> float:
        """Return the covered fraction of `other`, or in 3D the ratio of the volumes of balls."""
        if len(self.centre) == 3:
            return float(self.radii.mean() / other.radii.mean()) ** 3
        area = other.polygon.area
        return float((self.polygon & other.polygon).area / area) if area else 0.0

    def overlaps(self, other: "Outline") -> bool:
        """Return whether the outline contains the centre of `other`, or much of its area."""
        contains_centre = bool(self.contains(other.centre[None])[0])
        if contains_centre or len(self.centre) == 3:
            return contains_centre
        first, second = self.polygon, other.polygon
        return bool((first & second).area > _MAX_OVERLAP * min(first.area, second.area))


def compute_edge_level(birth: float, death: float, dimension: int) -> float:
    """Return the log squared distance at which the density is the mean of those at both ends."""
    exponent = -dimension / 2
    return float((np.logaddexp(exponent * birth, exponent * death) - np.log(2)) / exponent)


def trace_contour(ticks: list[Floats], heights: Floats, component: Bools) -> Floats:
    """Return the vertices of the outer contour of a planar component, in order."""
    heights = np.where(component | (heights < 0), heights, -1e-9)
    rings = contour_generator(ticks[0], ticks[1], heights.T).lines(0.0)
    return np.asarray(max(rings, key=lambda ring: np.ptp(ring, axis=0).sum()))[:-1]


def create_cycle(vertex_count: int) -> Ints:
    indices = np.arange(vertex_count)
    return np.column_stack([indices, np.roll(indices, -1)])


def trace_surface(ticks: list[Floats], heights: Floats, component: Bools) -> tuple[Ints, Floats]:
    """Return the outward triangles and the vertices of a component's surface, by surface nets.

    Each grid edge that leaves the component gives a quadrilateral through the four cubes around
    it. A cube's vertex is the mean of the points at which its edges cross height 0.
    """
    component = ndimage.binary_fill_holes(component)
    heights = np.where(component, heights, np.minimum(heights, -1e-9))
    quads, crossings = [], []
    for axis in range(3):
        along, second, third = np.roll(np.eye(3, dtype=int), -axis, axis=0)
        starts = np.argwhere(np.diff(component, axis=axis))
        ends = [tuple(nodes.T) for nodes in (starts, starts + along)]
        fractions = heights[ends[0]] / (heights[ends[0]] - heights[ends[1]])
        low, high = (np.transpose([*map(np.take, ticks, nodes)]) for nodes in ends)
        crossings.append(low + fractions[:, None] * (high - low))
        cubes = starts[:, None] - np.array([second + third, third, 0 * along, second])
        cubes = np.ravel_multi_index(tuple(cubes.T), component.shape).T
        quads.append(np.where(component[ends[0]][:, None], cubes, cubes[:, ::-1]))
    _, corners = np.unique(np.concatenate(quads), return_inverse=True)
    vertices = np.zeros((corners.max() + 1, 3))
    np.add.at(vertices, corners, np.concatenate(crossings)[:, None])
    vertices /= np.bincount(corners.ravel())[:, None]
    return np.concatenate([corners[:, [0, 1, 2]], corners[:, [0, 2, 3]]]), vertices
