"""The scalar descriptors that a store records for each shape."""

import numpy as np

from tdadask.core.typing import Floats
from tdadask.geometry.shapes.boundary import measure_mesh
from tdadask.geometry.shapes.components import count_components
from tdadask.geometry.shapes.measures import Shape, compute_moments
from tdadask.geometry.shapes.mesh import Mesh
from tdadask.transforms.euler.mask import compute_mask_euler_characteristic

DESCRIPTORS = "descriptors"
DESCRIPTOR_NAMES = ("euler_characteristic", "component_count", "volume", "size")


def compute_descriptors(shape: Shape, rms_radius: float | None) -> Floats:
    """Return the values of `DESCRIPTOR_NAMES`. The volume of an open mesh is NaN."""
    if isinstance(shape, Mesh):
        volume, component_count = measure_mesh(shape)
        volume = volume or np.nan
    else:
        volume = np.count_nonzero(shape.array) * abs(np.linalg.det(shape.affine))
        component_count = count_components(shape)
    if rms_radius is None:
        rms_radius = compute_moments(shape).rms_radius
    euler = compute_euler_characteristic(shape)
    return np.array([euler, component_count, volume, rms_radius])


def compute_euler_characteristic(shape: Shape) -> int:
    """Return the Euler characteristic, without listing the edges of a surface."""
    if not isinstance(shape, Mesh):
        return compute_mask_euler_characteristic(shape)
    if shape.cells.shape[1] != 3:
        return shape.euler_characteristic
    triangles, _, triangle_counts = shape.incidence
    edge_count = (3 * len(triangles) + int(np.sum(2 - triangle_counts))) // 2
    return len(shape.vertices) - edge_count + len(triangles)
