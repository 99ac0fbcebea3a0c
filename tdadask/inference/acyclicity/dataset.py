"""From the finished matrix to the Dataset of the result: p-values, points, fits and holes."""

from collections.abc import Sequence
from itertools import chain
from typing import Any

import numpy as np
import xarray as xr

from tdadask.core.schema import Dim, Kind, Var
from tdadask.core.typing import Floats
from tdadask.execution.compute import compute
from tdadask.inference.acyclicity.replicates import RowHoles
from tdadask.inference.acyclicity.simulation import Simulation
from tdadask.inference.acyclicity.summary import summarize
from tdadask.inference.max_test.adjustment import compute_single_step_pvalues
from tdadask.inference.max_test.api import max_test
from tdadask.inference.max_test.standardization import standardize_rows

_MAX_FURTHER_HOLE_PVALUE = 0.5  # Outlining every bar of noise would be slow, and of no use.

_Variables = dict[str, tuple[Any, np.ndarray]]


def build_result_dataset(simulation: Simulation, matrix: Floats, standardize: str) -> xr.Dataset:
    """Test the matrix of a fitted simulation, locate the holes, and return the result's Dataset."""
    labelled = simulation.label_matrix(matrix)
    tested = max_test(labelled, standardize=standardize).to_dataset()
    tasks = simulation.build_hole_tasks(_find_min_weights(matrix, tested, standardize))
    rows = list(chain(*compute(*tasks, description="Locating holes")))
    pvalues = [
        _compute_hole_pvalues(row.weights, values, tested, pvalue, standardize)
        for row, values, pvalue in zip(rows, matrix, tested["pvalue_fwer"].values, strict=True)
    ]
    fit_variables = _build_fit_variables(simulation)
    dataset = tested.assign(
        {Var.MATRIX: (labelled.dims, matrix)}
        | _build_cloud_variables(simulation)
        | _build_hole_variables(simulation, rows, pvalues)
        | fit_variables
    )
    parameters = simulation.parameters | {"standardize": standardize}
    dataset.attrs.update(
        kind=Kind.ACYCLICITY.value, parameters=parameters, null_parameters=list(fit_variables)
    )
    return dataset.assign_attrs(summary=summarize(dataset, 0.05))


def _get_score_curve(values: Floats, standardize: str) -> tuple[Floats, Floats]:
    """Return a row's sorted values and their scores, between which other bars are interpolated."""
    ascending = np.sort(values)
    return ascending, standardize_rows(ascending[None], standardize)[0]


def _find_min_weights(matrix: Floats, tested: xr.Dataset, standardize: str) -> Floats:
    """Return, for each row, a bar weight up to which no further hole is located."""
    min_score = np.quantile(tested["null_maximum"], 1 - _MAX_FURTHER_HOLE_PVALUE, method="lower")
    min_weights = np.full(len(matrix), np.inf)
    for row in np.flatnonzero(tested["pvalue_fwer"].values <= _MAX_FURTHER_HOLE_PVALUE):
        values, scores = _get_score_curve(matrix[row], standardize)
        min_weights[row] = values[max(np.searchsorted(scores, min_score, side="right") - 1, 0)]
    return min_weights


def _compute_hole_pvalues(
    weights: Floats, values: Floats, tested: xr.Dataset, row_pvalue: float, standardize: str
) -> Floats:
    """Return the family-wise p-values of one row's holes.

    The strongest hole has the row's step-down p-value. A cloud with one real hole can still have
    false ones, so the others are compared with the column maxima over all rows.
    """
    pvalues = np.full(len(weights), row_pvalue)
    if len(weights) > 1:
        scores = np.interp(weights[1:], *_get_score_curve(values, standardize))
        single_step = compute_single_step_pvalues(scores, tested["null_maximum"].values)
        pvalues[1:] = np.maximum(single_step, row_pvalue)
    return pvalues


def _count_axes(simulation: Simulation) -> int:
    return max(len(cloud.lattice.step) for cloud in simulation.clouds)


def _build_cloud_variables(simulation: Simulation) -> _Variables:
    """Return the concatenated distinct points of all clouds, and the steps of their lattices."""
    clouds, axes = simulation.clouds, (_count_axes(simulation),)
    points = [cloud.lattice.restore(cloud.points[:, : len(cloud.lattice.step)]) for cloud in clouds]
    sizes = np.array([len(cloud.points) for cloud in clouds])
    steps = _concatenate_padded([cloud.lattice.resolution[None] for cloud in clouds], axes)
    row_count = simulation.config.rows_per_cloud
    return {
        "points": ((Dim.POINT, Dim.AXIS), _concatenate_padded(points, axes)),
        "point_start": (Dim.HYPOTHESIS, (sizes.cumsum() - sizes).repeat(row_count)),
        "resolution": ((Dim.HYPOTHESIS, Dim.AXIS), steps.repeat(row_count, axis=0)),
    }


def _build_fit_variables(simulation: Simulation) -> _Variables:
    fits = [cloud.null_parameters for cloud in simulation.clouds]
    row_count = simulation.config.rows_per_cloud
    return {
        name: (Dim.HYPOTHESIS, np.array([fit.get(name, np.nan) for fit in fits]).repeat(row_count))
        for name in dict.fromkeys(chain(*fits))
    }


def _build_hole_variables(
    simulation: Simulation, rows: Sequence[RowHoles], pvalues: Sequence[Floats]
) -> _Variables:
    """Return the table of all located holes, and each row's strongest hole."""
    axis_count, corner_count = _count_axes(simulation), max(simulation.config.degrees) + 1
    counts = np.array([len(row.bars) for row in rows])
    bars = np.concatenate([row.bars for row in rows])
    centres = _concatenate_padded([row.centres for row in rows], (axis_count,))
    outlines = [outline for row in rows for outline in row.outlines]
    cycles = [row.birth_cycle for row in rows]
    cycle_sizes = np.array([len(cycle) for cycle in cycles])

    def get_strongest(values: Floats) -> Floats:
        strongest = np.full((len(rows), *values.shape[1:]), np.nan)
        strongest[counts > 0] = values[(counts.cumsum() - counts)[counts > 0]]
        return strongest

    return {
        "birth": (Dim.HYPOTHESIS, get_strongest(bars[:, 0])),
        "death": (Dim.HYPOTHESIS, get_strongest(bars[:, 1])),
        "centre": ((Dim.HYPOTHESIS, Dim.AXIS), get_strongest(centres)),
        "boundary": (("facet", "corner"), _concatenate_padded(cycles, (corner_count,), -1)),
        "boundary_start": (Dim.HYPOTHESIS, cycle_sizes.cumsum() - cycle_sizes),
        "boundary_size": (Dim.HYPOTHESIS, cycle_sizes),
        "hole_hypothesis": ("hole", np.arange(len(rows)).repeat(counts)),
        "hole_birth": ("hole", bars[:, 0]),
        "hole_death": ("hole", bars[:, 1]),
        "hole_pvalue_fwer": ("hole", np.concatenate(pvalues)),
        "hole_centre": (("hole", Dim.AXIS), centres),
        "hole_facet_count": ("hole", np.array([len(outline) for outline in outlines], int)),
        "outline": (
            ("outline_facet", "corner", Dim.AXIS),
            _concatenate_padded(outlines, (corner_count, axis_count)),
        ),
    }


def _concatenate_padded(
    arrays: Sequence[np.ndarray], shape: tuple[int, ...], fill_value: float = np.nan
) -> np.ndarray:
    """Concatenate arrays along axis 0, padding their other axes to `shape`."""
    result, start = np.full((sum(map(len, arrays)), *shape), fill_value), 0
    for array in arrays:
        result[start : start + len(array), *map(slice, array.shape[1:])] = array
        start += len(array)
    return result
