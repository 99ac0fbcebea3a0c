"""`tdadask predict`: apply a saved model to new files."""

from dataclasses import replace
from typing import TYPE_CHECKING, Any

from tdadask.cli.cloud_options import CloudOptions
from tdadask.cli.cluster_options import Cluster, use_cluster
from tdadask.cli.commands.regress import read_cloud_features
from tdadask.cli.output import Format, print_results
from tdadask.cli.parsing import parse_numbers_or_text
from tdadask.cli.shape_options import Slices
from tdadask.core.errors import InputError, OptionError
from tdadask.core.schema import CLOUD_FEATURES, CURVE_KINDS

if TYPE_CHECKING:
    import pandas as pd

    from tdadask.regression.base import KernelModel


def predict(
    model: str,
    inputs: list[str],
    /,
    *,
    covariates: str | None = None,
    level: float = 0.95,
    spacing: str | None = None,
    slices: Slices = None,
    mask: str | None = None,
    reading: CloudOptions = CloudOptions(),
    format: Format = "table",
    cluster: Cluster = None,
) -> None:
    """Predict the outcome of new shapes or point clouds, with intervals.

    Parameters
    ----------
    model
        The store that `tdadask regress --save-model` or `model.save` wrote.
    inputs
        Mesh or mask files, directories, globs or URLs; stores on the model's grid; or point files.
        They are read and transformed with the options that the model holds.
    covariates
        A table of sample names and the model's covariates.
    level
        The probability that an interval contains the outcome.
    spacing
        The masks' cell size, as `0.5,0.5,3`, or a table with a row for each sample.
    slices
        Whether the images in each directory are the slices of one mask; by default, if the model
        is 3D.
    mask
        The masks of grey images, as for `sect`.
    """
    import tdadask as td
    from tdadask.core.formatting import join_with_and
    from tdadask.core.validation import validate_level

    level, estimator = validate_level(level), td.load_model(model)
    if (names := estimator.covariate_levels_) and not covariates:
        raise OptionError("covariates", f"must name a table with {join_with_and(names)}")
    if covariates and not names:
        raise OptionError("covariates", "is not used by this model; omit it")
    cell_size = parse_numbers_or_text(spacing)
    with use_cluster(cluster):
        features = _read_features(
            estimator, inputs, reading, spacing=cell_size, slices=slices, mask=mask
        )
        frame = None
        if covariates:
            frame = _read_covariates(covariates, estimator, features, reading.encoding)
        table = td.predict(estimator, features, covariates=frame, level=level)
    note = (
        f"Each interval from lower to upper contains the outcome with probability {level:g}."
        if "lower" in table
        else "The prediction is the most probable class."
    )
    print_results(table.reset_index(), note, format)


def _read_features(
    model: "KernelModel",
    inputs: list[str],
    reading: CloudOptions,
    **shape_options: Any,
) -> Any:
    from tdadask.cli.metadata import open_stores
    from tdadask.io.paths import is_file
    from tdadask.regression.prediction import transform_shapes

    attrs = next((grid.attrs for grid in model.feature_grids_.values()), {})
    if attrs.get("kind") == CLOUD_FEATURES:
        defaults = vars(CloudOptions())
        changed = {name: value for name, value in vars(reading).items() if value != defaults[name]}
        reading = replace(CloudOptions(**attrs["parameters"]), **changed)
        if reading.crop and not reading.window:
            raise OptionError("window", "is required, since the model was fitted with --crop")
        return read_cloud_features(inputs, reading)
    if reading.is_set:
        raise InputError("the options under 'Reading points' need a model of point files")
    if all(is_file(f"{path}/zarr.json") for path in inputs):
        return open_stores(inputs, CURVE_KINDS)
    shapes = inputs[0] if len(inputs) == 1 else inputs
    return transform_shapes(model, shapes, encoding=reading.encoding, **shape_options)


def _read_covariates(
    path: str, model: "KernelModel", features: Any, encoding: str
) -> "pd.DataFrame":
    """Return each covariate of `model` as numbers or as labels, as it was in the fit."""
    import pandas as pd

    from tdadask.cohorts.sample_tables import read_samples
    from tdadask.io.tables.columns import read_numbers, read_strings, require_column

    table = read_samples(path, model.get_sample_names(features) or [], encoding=encoding)
    columns = {
        name: (read_strings if levels else read_numbers)(table, require_column(table, name))
        for name, levels in model.covariate_levels_.items()
    }
    return pd.DataFrame(columns, table.index)
