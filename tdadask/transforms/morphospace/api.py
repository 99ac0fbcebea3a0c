"""`morphospace`: the principal components of a whole cohort."""

import numpy as np
import xarray as xr

from tdadask.cohorts.features import Curves, Features
from tdadask.cohorts.functional_scaling import compute_functional_weights
from tdadask.core.errors import InputError
from tdadask.core.schema import Dim, Kind, Var
from tdadask.core.validation import validate_count
from tdadask.transforms.cell_weights import LOADINGS
from tdadask.transforms.methods import record_transform
from tdadask.transforms.morphospace.decomposition import (
    MAX_IN_MEMORY_BYTES,
    decompose_features,
    project_features,
)
from tdadask.transforms.morphospace.result import MorphospaceResult

MAX_COMPONENTS = 100


def morphospace(curves: Curves, *, n_components: int = 10) -> MorphospaceResult:
    """Compute the principal components of a cohort's curves, which need not fit in memory.

    Every direction and threshold is used. The functionals of Minkowski curves are first divided by
    a robust scale estimate, and one that outliers dominate is left out.

    Parameters
    ----------
    curves : result of `sect`, `ect` or `minkowski`, opened store, list of these, or array
        One row for each sample. Curves over 256 MB are read several times, so store them first.
    n_components : int
        The number of components, at most 100. Fewer are returned if the curves have a lower rank.

    Returns
    -------
    MorphospaceResult
        With `scores`, `variance_fractions` and `loadings`. `vertex_scores` paints a loading.

    Examples
    --------
    >>> import numpy as np, tdadask as td
    >>> boxes = [td.Mask(np.ones((4, length), bool)) for length in (4, 5, 8, 9)]
    >>> td.morphospace(td.sect(boxes), n_components=2).scores.shape
    (4, 2)
    """
    component_count = validate_count("n_components", n_components, maximum=MAX_COMPONENTS)
    features = Features.from_curves(curves).load(MAX_IN_MEMORY_BYTES)
    if len(features) < 2:
        raise InputError("a morphospace needs at least 2 samples; pass the whole cohort")
    grid, variables = features.grid, {}
    scale = np.ones(features.values.shape[1])
    if functionals := features.split_functionals():
        weights = compute_functional_weights(
            features.values.reshape(len(features), *grid.sizes.values())
        )
        scale = np.repeat(weights, len(scale) // len(functionals))
        variables["functional_weight"] = xr.DataArray(weights, dims=Dim.FUNCTIONAL)
    result = decompose_features(features, scale, component_count)
    if len(result.variances) == 0:
        raise InputError("all samples have the same curves, so they have no principal components")
    scores = project_features(features, result.mean, scale, result.loadings)
    fractions = result.variances / result.total_variance
    variables |= {
        "scores": xr.DataArray(scores, dims=(Dim.SAMPLE, Dim.COMPONENT)),
        LOADINGS: grid.unflatten(result.loadings, Dim.COMPONENT),
        "mean_curves": grid.unflatten(result.mean),
        "variance": xr.DataArray(result.variances, dims=Dim.COMPONENT),
        "variance_fraction": xr.DataArray(fractions, dims=Dim.COMPONENT),
    }
    if Var.TEMPLATE in grid.attrs:
        template = grid.attrs[Var.TEMPLATE]
        dimensions = [f"template_axis{axis}" for axis in range(template.ndim)]
        variables[Var.TEMPLATE] = xr.DataArray(template, dims=dimensions)
    coordinates = {Dim.COMPONENT: np.arange(1, len(fractions) + 1)}
    if features.names:
        coordinates[Dim.SAMPLE] = np.array(features.names, object)
    attributes = {"kind": Kind.MORPHOSPACE.value, "parameters": {"n_components": component_count}}
    attributes |= record_transform(grid.attrs, grid.sizes)
    return MorphospaceResult(xr.Dataset(variables, coordinates, attributes))
