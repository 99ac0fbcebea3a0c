"""Alpha persistence of clouds in space, in degrees 0 to 2, and where a hole lies.

The cloud is triangulated and filtered (see `cech`). Components are union-find on the edges,
and voids are union-find on the dual graph. The triangles that enclose no void each fill a loop,
so the one matrix that is reduced has no column that reduces to zero.
"""

from typing import NamedTuple

import numpy as np

from tdadask.core.jit.decorators import kernel
from tdadask.core.typing import Floats, Ints
from tdadask.geometry.delaunay.spatial import FRAME, triangulate
from tdadask.geometry.predicates.enclosing_balls import compute_ball_centre
from tdadask.geometry.predicates.exact import normalise_points
from tdadask.homology.alpha.boundaries import find_boundaries, interpolate_level
from tdadask.homology.alpha.cech import (
    build_loop_complex,
    build_void_complex,
    list_edges,
)
from tdadask.homology.barcodes import (
    ROUNDING_TOLERANCE,
    Barcodes,
    BarSelector,
    LocatedBar,
    select_longest_bar,
)
from tdadask.homology.pairing.pairs import (
    ANY_ORDER,
    Cells,
    create_cells,
    pair_components,
    pair_voids,
)
from tdadask.homology.pairing.reduction import get_cycle, pair_boundaries


class _Bars(NamedTuple):
    bars: Floats
    pairs: Ints  # the cells that begin and end each bar


def compute_barcodes(clouds: Floats, degrees: tuple[int, ...]) -> list[Barcodes]:
    """Return the diagrams of (r, n, 3) clouds in each degree, which is 0, 1 or 2."""
    result = _compute_barcodes(
        np.ascontiguousarray(clouds), 0 in degrees or None, 1 in degrees, 2 in degrees
    )
    if clouds.shape[1]:
        result[0][:] = [np.concatenate([[[0, np.inf]], components]) for components in result[0]]
    return [Barcodes.join(result[degree]) for degree in degrees]


def locate_bars(
    points: Floats, degree: int, select: BarSelector = select_longest_bar, level: float = 0.0
) -> list[LocatedBar]:
    """Return the selected bars with their gaps (degree 0), loops (1) or cavities (2).

    A cavity is outlined at the fraction `level` of its bar, and a loop at its birth.
    """
    scaled, unit, extent = normalise_points(np.ascontiguousarray(points))
    mesh = triangulate(scaled)
    if degree == 0:
        edges, ends = list_edges(mesh)
        vertices = create_cells(np.zeros(len(mesh.vertices)))
        pairs = pair_components(vertices, edges, ends, ANY_ORDER)
        result = _collect_bars(vertices, edges, pairs, unit, extent)
    else:
        void_complex = build_void_complex(mesh)
        pairs = pair_voids(
            void_complex.triangles, void_complex.tetrahedra, void_complex.sides, ANY_ORDER
        )
        result = _collect_bars(void_complex.triangles, void_complex.tetrahedra, pairs, unit, extent)
    if degree == 1:
        loop_complex = build_loop_complex(mesh, void_complex)
        pairs, columns = pair_boundaries(
            loop_complex.edges, loop_complex.triangles, loop_complex.boundary
        )
        result = _collect_bars(loop_complex.edges, loop_complex.triangles, pairs, unit, extent)
    if len(result.bars) == 0:
        return []

    selected = select(result.bars)
    bars, (creators, destroyers) = result.bars[selected], result.pairs[selected].T.copy()
    if degree == 0:
        cells, boundaries = list(ends[destroyers]), list(ends[destroyers][:, :, None])
    elif degree == 1:
        cells = [np.unique(loop_complex.ends[loop_complex.boundary[cell]]) for cell in destroyers]
        boundaries = [loop_complex.ends[get_cycle(columns, edge)] for edge in creators.tolist()]
    else:
        cells = list(mesh.corners.reshape(-1, 4)[void_complex.rows[destroyers]])
        values = void_complex.triangles.values
        thresholds = interpolate_level(values[creators] * (1 + ROUNDING_TOLERANCE), bars, level)
        sides = find_boundaries(void_complex.sides.ravel(), values, destroyers, thresholds)
        boundaries = [void_complex.corners[np.sort(indices) >> 1] for indices in sides]
    return [
        LocatedBar(
            birth,
            death,
            compute_ball_centre(points[mesh.source[corners - FRAME]] / unit) * unit,
            mesh.source[boundary - FRAME].astype(int),
        )
        for (birth, death), corners, boundary in zip(bars.tolist(), cells, boundaries, strict=True)
    ]


@kernel
def _compute_barcodes(
    clouds: Floats, with_components: bool | None, with_loops: bool, with_voids: bool
) -> tuple[list[Floats], list[Floats], list[Floats]]:
    components: list[Floats] = [np.empty((0, 2)) for _ in range(0)]  # Gives numba the item type.
    loops, voids = [], []
    for i in range(len(clouds)):
        scaled, unit, extent = normalise_points(clouds[i])
        mesh = triangulate(scaled)
        if with_components is not None:  # For None, numba does not compile this branch.
            edges, ends = list_edges(mesh)
            vertices = create_cells(np.zeros(len(mesh.vertices)))
            pairs = pair_components(vertices, edges, ends, ANY_ORDER)
            components.append(_collect_bars(vertices, edges, pairs, unit, extent).bars)
        if not (with_loops or with_voids):
            continue
        void_complex = build_void_complex(mesh)
        pairs = pair_voids(
            void_complex.triangles, void_complex.tetrahedra, void_complex.sides, ANY_ORDER
        )
        if with_voids:
            voids.append(
                _collect_bars(
                    void_complex.triangles, void_complex.tetrahedra, pairs, unit, extent
                ).bars
            )
        if with_loops:
            loop_complex = build_loop_complex(mesh, void_complex)
            pairs, _ = pair_boundaries(
                loop_complex.edges, loop_complex.triangles, loop_complex.boundary
            )
            loops.append(
                _collect_bars(loop_complex.edges, loop_complex.triangles, pairs, unit, extent).bars
            )
    return components, loops, voids


@kernel
def _collect_bars(
    creators: Cells, destroyers: Cells, pairs: Ints, unit: float, extent: float
) -> _Bars:
    """Convert pairs to radii, and keep the bars above the rounding tolerance."""
    bars = np.empty((len(pairs), 2))
    count = 0
    for i in range(len(pairs)):
        creator, destroyer = pairs[i, 0], pairs[i, 1]
        birth = np.sqrt(creators.values[creator]) / 2
        death = np.sqrt(destroyers.values[destroyer]) / 2
        bars[count, 0], bars[count, 1] = birth * unit, death * unit
        pairs[count, 0], pairs[count, 1] = creator, destroyer
        count += death - birth > ROUNDING_TOLERANCE * extent
    return _Bars(bars[:count], pairs[:count])
