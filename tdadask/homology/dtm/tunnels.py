"""The outline of a loop in 3D."""

import numpy as np
from scipy import ndimage

from tdadask.core.typing import Bools, Floats
from tdadask.geometry.shapes.directions import build_direction_vectors
from tdadask.homology.dtm.contours import Outline, compute_edge_level, create_cycle, trace_contour
from tdadask.homology.dtm.fields import Grid

_SECTION_COUNT = 48  # Planes through the centre of a loop in 3D.
_SECTION_SIDE = 41
_FALLBACK_FRACTIONS = (0.6, 0.9)  # Of a loop's bar, where its contour is not closed halfway.


def outline_tunnel(grid: Grid, centre: Floats, birth: float, death: float) -> Outline:
    """Outline a loop in 3D by the smallest closed contour in any plane through `centre`.

    A loop that is far from planar has such a contour only later in its bar. If it has none, the
    outline is that of the smallest section, cut off at the distance of the nearest points.
    """
    # Interpolation needs increasing ticks and finite values.
    ticks, indices = zip(*(np.unique(row, return_index=True) for row in grid.ticks), strict=True)
    values = np.minimum(grid.values[np.ix_(*indices)], 2 * death - birth)
    frames = np.linalg.svd(build_direction_vectors(_SECTION_COUNT, 3)[:, None])[2][:, 1:]
    unit_ticks = np.linspace(-1, 1, _SECTION_SIDE)
    plane = np.stack(np.meshgrid(unit_ticks, unit_ticks, indexing="ij"), axis=-1)
    offsets = plane @ frames[:, None]
    middle = np.full(2, _SECTION_SIDE // 2)

    def list_sections(half_width: float, level: float) -> list[tuple[Bools, Floats, Floats]]:
        nodes = centre + half_width * offsets
        positions = [np.interp(nodes[..., i], t, np.arange(len(t))) for i, t in enumerate(ticks)]
        heights = ndimage.map_coordinates(values, positions, order=1, mode="nearest") - level
        heights[:, middle[0], middle[1]] = np.maximum(heights[:, middle[0], middle[1]], 1e-9)
        labels = [ndimage.label(section > 0)[0] for section in heights]
        components = [label == label[tuple(middle)] for label in labels]
        return sorted(zip(components, heights, frames, strict=True), key=lambda s: s[0].sum())

    def create_outline(half_width: float, mask: Bools, heights: Floats, frame: Floats) -> Outline:
        ring = trace_contour([half_width * unit_ticks] * 2, heights, mask)
        return Outline(centre, create_cycle(len(ring)), centre + ring @ frame)

    radius = np.exp(death / 2)
    levels = [birth + fraction * (death - birth) for fraction in _FALLBACK_FRACTIONS]
    for level in (compute_edge_level(birth, death, 3), *levels):
        for half_width in (2 * radius, 6 * radius):
            for section in list_sections(half_width, level):
                if not _touches_border(section[0]):
                    return create_outline(half_width, *section)
    mask, heights, frame = list_sections(radius, levels[-1])[0]
    return create_outline(radius, mask & (np.linalg.norm(plane, axis=-1) < 0.99), heights, frame)


def _touches_border(mask: Bools) -> bool:
    return bool(mask.sum() > mask[(slice(1, -1),) * mask.ndim].sum())
