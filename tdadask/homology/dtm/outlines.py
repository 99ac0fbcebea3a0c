"""The location and the outline of each DTM bar, with the bars of several scales merged."""

import numpy as np
from scipy.spatial import KDTree

from tdadask.core.typing import Floats
from tdadask.geometry.windows.base import Window
from tdadask.homology.barcodes import BarSelector, LocatedBar
from tdadask.homology.dtm.contours import Outline
from tdadask.homology.dtm.diagram import CloudDiagram
from tdadask.homology.dtm.persistence import MIN_POINT_COUNT, take_logarithm
from tdadask.homology.dtm.tunnels import outline_tunnel
from tdadask.homology.dtm.voids import outline_void

# A finer scale outlines a hole if it has these fractions of its bar's strength and of its size.
_MIN_STRENGTH, _MIN_COVERAGE = 0.8, 0.7


def locate_bars(
    points: Floats,
    degree: int,
    select: BarSelector,
    window: Window | None = None,
    *,
    corrects_ridges: bool = False,
) -> list[LocatedBar]:
    """Locate the bars that `select` returns, omitting each that repeats an earlier one's hole."""
    if len(points) < MIN_POINT_COUNT:
        return []
    diagram = CloudDiagram(points, degree, window)
    if corrects_ridges:
        diagram.correct_bars(select)
    if not (diagram.bars[:, 0] < diagram.bars[:, 1]).any():
        return []
    outliner = _Outliner(diagram)
    holes: list[LocatedBar] = []
    outlines: list[Outline] = []
    centres, radii = np.empty((0, points.shape[1])), np.empty(0)
    for index in select(diagram.bars):
        peak = diagram.peaks[index]
        nearby = np.flatnonzero(np.linalg.norm(centres - peak, axis=1) <= radii)
        if any(outlines[other].contains(peak[None])[0] for other in nearby):
            continue
        outline = outliner.find_sharpest_outline(index)
        distances = np.linalg.norm(centres - outline.centre, axis=1)
        nearby = np.flatnonzero(distances <= radii + outline.radii.max())
        if any(outline.overlaps(outlines[other]) for other in nearby):
            continue
        outlines.append(outline)
        birth, death = diagram.bars[index].tolist()
        holes.append(LocatedBar(birth, death, *outline))
        centres, radii = np.vstack([centres, outline.centre]), np.append(radii, outline.radii.max())
    return holes


class _Outliner:
    """Outlines the bars of one diagram."""

    def __init__(self, diagram: CloudDiagram) -> None:
        self._diagram = diagram
        self._log_grids = [g._replace(values=take_logarithm(g.values)) for g in diagram.grids]
        weights = np.sqrt([grid.neighbor_count for grid in diagram.grids])
        self._strengths = np.diff(diagram.log_bars).ravel() * weights[diagram.scales]
        self._peak_tree = KDTree(diagram.peaks)

    def find_sharpest_outline(self, index: int) -> Outline:
        """Outline a bar. A void takes the finest scale that shows it almost as strongly."""
        outline, scales = self._create_outline(index), self._diagram.scales
        if not self._diagram.is_void:
            return outline
        others = np.sort(self._peak_tree.query_ball_point(outline.centre, outline.radii.max()))
        others = others.astype(int)
        others = others[
            (scales[others] < scales[index])
            & (self._strengths[others] > _MIN_STRENGTH * self._strengths[index])
        ]
        others = others[outline.contains(self._diagram.peaks[others])]
        others = others[np.argsort(-self._strengths[others], kind="stable")]
        for first in np.unique(scales[others], return_index=True)[1]:
            sharper = self._create_outline(others[first])
            if sharper.compute_coverage(outline) > _MIN_COVERAGE:
                return sharper
        return outline

    def _create_outline(self, index: int) -> Outline:
        diagram = self._diagram
        grid, (birth, death) = self._log_grids[diagram.scales[index]], diagram.log_bars[index]
        if not diagram.is_void:
            return outline_tunnel(grid, diagram.peaks[index], birth, death)
        return outline_void(diagram.tree, grid, diagram.get_peak_node(index), birth, diagram.window)
