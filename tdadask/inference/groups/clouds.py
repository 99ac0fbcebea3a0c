"""The test of whether groups of point clouds differ in their pattern."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import xarray as xr

from tdadask.cohorts.clouds import CloudsLike, load_clouds
from tdadask.cohorts.covariates import Covariates
from tdadask.cohorts.features import Features
from tdadask.cohorts.metadata import SampleValues
from tdadask.core.defaults import DEFAULT_RESAMPLE_COUNT
from tdadask.core.errors import InputError, OptionError, prefix_errors
from tdadask.core.random import create_stream, resolve_seed
from tdadask.core.schema import Kind
from tdadask.core.typing import Bools, Floats, Seed
from tdadask.core.validation import validate_count
from tdadask.inference.acyclicity.clouds import prepare_clouds
from tdadask.inference.acyclicity.null_models.base import Cloud, NullModel
from tdadask.inference.acyclicity.options import NullOption, Resolution, WindowOption
from tdadask.inference.groups.analysis import analyse_features
from tdadask.inference.groups.bands import compute_band_half_widths
from tdadask.inference.groups.betti import FILTRATION, RADII, compute_excess_curves
from tdadask.inference.groups.design import Design
from tdadask.inference.groups.result import CloudGroupResult
from tdadask.inference.groups.study import Study
from tdadask.inference.groups.summary import FEATURE_NAMES

MAX_SIMULATIONS = 10_000
_BAND_STREAM = 2


def compare_clouds(
    clouds: CloudsLike,
    labels: SampleValues,
    *,
    units: SampleValues | None = None,
    covariates: Covariates | None = None,
    null: NullOption = None,
    window: WindowOption = None,
    degree: int | Sequence[int] | None = None,
    resolution: Resolution = "auto",
    n_simulations: int = 20,
    n_resamples: int = DEFAULT_RESAMPLE_COUNT,
    rng: Seed = None,
) -> CloudGroupResult:
    """Test whether two or more groups of point clouds differ in their pattern, and at which radii.

    Each cloud becomes its Betti curves per point, with the radius in units of its mean spacing,
    less their mean under its own null. The curves then go through the test of `compare_groups`.

    Parameters
    ----------
    clouds
        Arrays of points in 1 to 3 dimensions, in a sequence or a mapping by name, or any source
        that `read_clouds` accepts. A cloud with too few points is left out, and listed.
    labels
        Each cloud's group. A mapping or a Series that carries cloud names is joined by name.
    units
        What each cloud belongs to, such as a patient, as in `compare_groups`.
    covariates
        Numeric or categorical variables to adjust for, as in `compare_groups`.
    null
        What a cloud without any pattern looks like, as in `acyclicity_test`. The default is
        uniform in `window`, or else in the cloud's convex hull. With `RandomLabeling`, the test
        compares how a cell type lies among the other cells.
    window
        The region in which the points were observed: one for all clouds, or one for each.
    degree
        0 for components, 1 for loops, 2 for cavities, or several. The default is all.
    resolution
        The step of the grid on which null clouds are drawn, as in `acyclicity_test`.
    n_simulations
        The number of null clouds whose mean curves are subtracted from each cloud's.
    n_resamples
        The number of permutations. The smallest p-value is 1 / (n_resamples + 1).
    rng
        A seed or a Generator. The result records the seed.

    Returns
    -------
    CloudGroupResult
        `radii()` lists where the groups differ, and in which direction.

    Examples
    --------
    >>> import numpy as np, tdadask as td
    >>> uniform = list(np.random.default_rng(0).random((20, 300, 2)))
    >>> voids = [points[np.linalg.norm(points - 0.5, axis=1) > 0.25] for points in uniform[10:]]
    >>> result = td.compare_clouds(uniform[:10] + voids, ["plain"] * 10 + ["void"] * 10, rng=0)
    >>> result.radii().loc[0, ["higher", "degree"]].tolist()
    ['void', np.int64(1)]
    """
    simulation_count = validate_count("n_simulations", n_simulations, maximum=MAX_SIMULATIONS)
    named_points, seed = load_clouds(clouds), resolve_seed(rng)
    names = list(named_points)
    is_positional = isinstance(clouds, list | tuple | np.ndarray) and names[0] == "0"
    study = Study.create(
        labels,
        len(names),
        names=None if is_positional else names,
        covariates=covariates,
        units=units,
        n_resamples=n_resamples,
        rng=seed,
    )
    if null is None:
        null = "hull" if window is None else "window"
    prepared = prepare_clouds(named_points, null=null, window=window, resolution=resolution)
    degrees = _validate_degrees(degree, prepared)
    curves, spacings = compute_excess_curves(prepared, degrees, simulation_count, seed)

    is_included = np.isfinite(spacings)
    excluded = np.array(names, object)[~is_included].tolist()
    if excluded:
        study = _exclude_clouds(study, is_included)
    study, rows = study.balance_units()
    rows = np.flatnonzero(is_included)[rows]
    coords = {
        "degree": degrees,
        "radius": RADII,
        "feature": ("degree", np.array(FEATURE_NAMES, object)[degrees]),
    }
    array = xr.DataArray(curves[rows], coords, ("sample", "degree", "radius"))
    # The curves of a cloud with fewer points are noisier, which must not count as a difference.
    dataset, design = analyse_features(Features.from_curves(array), study, equal_precision=False)
    dataset = dataset.assign(
        curve=array,
        spacing=("sample", spacings[rows]),
        point_count=("sample", np.array([len(cloud.points) for cloud in prepared])[rows]),
        **_describe_blocks(array.values, dataset["group_mean"].values, study, design),
    )
    model = prepared[0].null
    dataset.attrs |= {
        "kind": Kind.COMPARE_CLOUDS.value,
        "excluded": excluded,
        "null_description": getattr(
            null if isinstance(null, NullModel) else model,
            "description",
            f"noise from {model.name}",
        ),
    }
    dataset.attrs["parameters"] |= {"null": model.name, "n_simulations": simulation_count}
    dataset.attrs["summary"] = CloudGroupResult(dataset).summary()
    return CloudGroupResult(dataset)


def _validate_degrees(degree: int | Sequence[int] | None, clouds: list[Cloud]) -> list[int]:
    """Return the sorted degrees, after checking that the clouds share a supported dimension."""
    reference = max(clouds, key=lambda cloud: len(cloud.points))
    dimension = reference.points.shape[1]
    if dimension > len(FEATURE_NAMES):
        raise InputError(f"the points have {dimension} coordinates; give 1 to 3")
    for cloud in clouds:
        if len(cloud.points) and cloud.points.shape[1] != dimension:
            raise InputError(
                f"cloud {cloud.name!r} has {cloud.points.shape[1]} coordinates, but cloud "
                f"{reference.name!r} has {dimension}; give all clouds the same coordinates"
            )
    with prefix_errors(f"cloud {reference.name!r}"):
        FILTRATION.check_feasible(reference.points, dimension - 1)
    if degree is None:
        return list(range(dimension))
    degrees = list(degree) if isinstance(degree, Sequence | np.ndarray) else [degree]
    if not degrees:
        raise OptionError("degree", "must list at least one degree")
    return sorted({validate_count("degree", d, minimum=0, maximum=dimension - 1) for d in degrees})


def _exclude_clouds(study: Study, is_included: Bools) -> Study:
    counts = np.bincount(study.codes, is_included)
    if not counts.all():
        raise InputError(
            f"no cloud of the group {(study.groups or [])[counts.argmin()]!r} has enough points "
            "that span all coordinates; exclude that group, or a constant coordinate"
        )
    return study.select_samples(np.flatnonzero(is_included))


def _describe_blocks(
    curves: Floats, group_means: Floats, study: Study, design: Design
) -> dict[str, Any]:
    """Return each block's curves, adjusted for the covariates, and the groups' bands."""
    permutations, grid_shape = study.permutations, curves.shape[1:]
    groups = permutations.block_codes.astype(np.int64)
    values = design.average_blocks(curves.reshape(len(curves), -1))
    if study.covariate_names:
        covariates = design.average_blocks(study.covariates)
        covariates = covariates - covariates.mean(axis=0)
        unexplained = values - group_means.reshape(len(group_means), -1)[groups]
        centred = design.strata.center(covariates.copy())
        # A covariate that is constant within units is left with only rounding error.
        centred *= np.linalg.norm(centred, axis=0) > 1e-7 * np.linalg.norm(covariates, axis=0)
        values = values - covariates @ np.linalg.lstsq(centred, unexplained)[0]
    half_widths = [
        compute_band_half_widths(
            values[groups == group], create_stream(permutations.seed, _BAND_STREAM, group)
        )
        for group in range(len(group_means))
    ]
    units = np.empty(len(groups), np.int64)
    units[permutations.sample_blocks] = study.units
    return {
        "block_curve": (("block", "degree", "radius"), values.reshape(-1, *grid_shape)),
        "block_group": ("block", groups),
        "block_unit": ("block", units),
        "band_half_width": (
            ("group", "degree", "radius"),
            np.reshape(half_widths, (-1, *grid_shape)),
        ),
    }
