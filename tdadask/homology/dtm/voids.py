"""The outline of a void: a loop in 2D, or a cavity in 3D."""

from typing import NamedTuple

import numpy as np
import shapely
from scipy import ndimage

from tdadask.core.typing import Bools, Floats, Ints
from tdadask.geometry.windows.base import Window
from tdadask.homology.dtm.contours import (
    Outline,
    compute_edge_level,
    create_cycle,
    trace_contour,
    trace_surface,
)
from tdadask.homology.dtm.fields import Grid, compute_grid
from tdadask.homology.dtm.kdtree import KdTree
from tdadask.homology.dtm.persistence import take_logarithm

_FINE_SIDES = {2: 40, 3: 14}  # Nodes along each axis of the grid on which a void is outlined.


class _Patch(NamedTuple):
    """A part of a grid, around one component of the nodes above a level."""

    ticks: list[Floats]
    heights: Floats  # Relative to the level.
    component: Bools


def outline_void(
    tree: KdTree, grid: Grid, node: Ints, birth: float, window: Window | None
) -> Outline:
    """Outline the bar that dies at `node`: a loop in 2D, or a cavity in 3D."""
    patch, level = _extract_patch(grid, node, birth)
    patch = _refine_patch(tree, patch, grid.neighbor_count, level)
    peak = grid.ticks[np.arange(len(node)), node]
    if window is not None and not window.contains(peak[None])[0]:
        peak = _find_observed_peak(patch, window, peak)
    if len(node) == 2:
        vertices = _remove_protrusions(trace_contour(*patch), peak, np.exp(level / 2))
        outline = Outline(peak, create_cycle(len(vertices)), vertices)
        centroid = shapely.get_coordinates(shapely.Polygon(vertices).centroid)
    else:
        outline = Outline(peak, *trace_surface(*patch))
        centroid = outline.vertices.mean(axis=0, keepdims=True)
    if outline.contains(centroid).any() and (window is None or window.contains(centroid).all()):
        return outline._replace(centre=centroid[0])
    return outline


def _find_observed_peak(patch: _Patch, window: Window, default: Floats) -> Floats:
    """Return the highest node of the component in `window`, whose raster is only approximate."""
    nodes = np.transpose([*map(np.take, patch.ticks, np.nonzero(patch.component))])
    heights = np.where(window.contains(nodes), patch.heights[patch.component], -np.inf)
    return nodes[heights.argmax()] if heights.max() > -np.inf else default


def _extract_patch(grid: Grid, node: Ints, birth: float) -> tuple[_Patch, float]:
    """Return the nodes of the void around `node`, and the level of its edge.

    The birth is the level of the rim's sparsest point. The void therefore grows by up to one node,
    to the edge that the median level of the rim gives.
    """
    death = grid.values[tuple(node)]
    level = min(compute_edge_level(birth, death, len(node)), np.nextafter(death, -np.inf))
    box, core = _find_component(grid.values, node, level)
    values = grid.values[box]
    is_near = ndimage.binary_dilation(core)
    rim = values[ndimage.binary_dilation(is_near) & ~is_near]
    if len(rim):
        level = min(level, compute_edge_level(float(np.median(rim)), death, len(node)))
    is_interior = ndimage.binary_erosion(values < np.inf, np.ones([3] * len(node)))
    component = core | (is_near & is_interior & (values > level))
    ticks = [axis_ticks[span] for axis_ticks, span in zip(grid.ticks, box, strict=True)]
    return _Patch(ticks, values - level, component), level


def _refine_patch(tree: KdTree, patch: _Patch, neighbor_count: int, level: float) -> _Patch:
    """Evaluate a component of few nodes again on a fine grid, within the cells that it touches."""
    nodes, side = np.argwhere(patch.component), _FINE_SIDES[len(patch.ticks)]
    if np.ptp(nodes, axis=0).max() > side // 2:
        return patch
    positions = np.linspace(nodes.min(axis=0) - 1, nodes.max(axis=0) + 1, side).T
    ticks = np.array(
        [np.interp(p, np.arange(len(t)), t) for p, t in zip(positions, patch.ticks, strict=True)]
    )
    heights = take_logarithm(compute_grid(tree, ticks, neighbor_count).values) - level
    coordinates = np.meshgrid(*positions, indexing="ij")
    is_near = ndimage.map_coordinates(patch.component.astype(float), coordinates, order=1) > 1e-9
    labels, label_count = ndimage.label(is_near & (heights > 0))
    if not label_count:
        return patch
    return _Patch(list(ticks), heights, labels == 1 + np.bincount(labels.ravel())[1:].argmax())


def _find_component(values: Floats, node: Ints, level: float) -> tuple[tuple[slice, ...], Bools]:
    """Return a box around the component of `node` above `level`, and its mask within that box.

    The box doubles until the component is three nodes from its sides.
    """
    radius = 8
    while True:
        start = np.maximum(node - radius, 0)
        box = tuple(map(slice, start, node + radius + 1))
        labels, _ = ndimage.label(values[box] > level)
        component = labels == labels[tuple(node - start)]
        if np.abs(np.argwhere(component) + start - node).max() + 3 <= radius:
            return box, component
        radius *= 2


def _remove_protrusions(vertices: Floats, peak: Floats, max_radius: float) -> Floats:
    """Return the morphological opening of a polygon, which ends it at the gaps in its rim."""
    polygon = shapely.Polygon(vertices).buffer(0)
    if polygon.is_empty:
        return vertices
    # The largest inscribed circle of a simple polygon has at least this radius.
    radius = min(max_radius, 0.95 * polygon.area / polygon.length)
    for part in shapely.get_parts(polygon.buffer(-radius, quad_segs=4).buffer(radius, quad_segs=4)):
        if shapely.contains_xy(part, *peak):
            return np.asarray(shapely.get_coordinates(part.exterior)[:-1])
    return vertices
