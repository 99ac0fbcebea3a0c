"""`tdadask regress`: predict an outcome from shapes or point clouds, on held-out samples."""

import sys
from dataclasses import asdict
from typing import TYPE_CHECKING, Annotated, Any, Literal

from cyclopts import Parameter

from tdadask.cli.cloud_options import CloudOptions
from tdadask.cli.cluster_options import Cluster, use_cluster
from tdadask.cli.output import Format, print_results, print_text
from tdadask.cli.paint_options import PaintOptions
from tdadask.core.defaults import DEFAULT_RESAMPLE_COUNT
from tdadask.core.errors import InputError, OptionError
from tdadask.core.schema import CLOUD_FEATURES, CURVE_KINDS

if TYPE_CHECKING:
    import pandas as pd
    import xarray as xr

    from tdadask.io.tables.table import SampleTable

_COMBINED = "combined"


def regress(
    inputs: list[str],
    /,
    *,
    outcome: Annotated[str | None, Parameter(alias="--column")] = None,
    event: str | None = None,
    classes: bool = False,
    covariates: str | None = None,
    unit: str | None = None,
    versus: Annotated[list[str] | None, Parameter(consume_multiple=False)] = None,
    combine: bool = False,
    kernel: Literal["gaussian", "cauchy", "log", "linear"] = "gaussian",
    bandwidth: Literal["median", "evidence"] | float = "median",
    splits: Annotated[int, Parameter(alias="--resamples")] = 100,
    test_size: float = 0.2,
    permutations: int = DEFAULT_RESAMPLE_COUNT,
    draws: int = 1000,
    seed: int | None = None,
    reading: CloudOptions = CloudOptions(),
    painting: PaintOptions = PaintOptions(),
    output: Annotated[str | None, Parameter(alias="-o")] = None,
    save_model: str | None = None,
    overwrite: bool = False,
    format: Format = "table",
    cluster: Cluster = None,
) -> None:
    """Test how well shape predicts an outcome, on held-out samples.

    Parameters
    ----------
    inputs
        Stores from `minkowski`, `sect` or `ect` on one grid, or point files; then a table of
        sample names and outcomes.
    outcome
        The table's column to predict, if it has several.
    event
        Makes the outcome a survival time: the column with 1, true or yes if it was observed, and
        0, false or no if it is censored.
    classes
        The outcome is a class, and not a number.
    covariates
        Columns to adjust for, as in `age,sex`. The p-value then tests what shape adds to them.
    unit
        The column with each sample's unit, such as its animal. A unit is held out as a whole.
    versus
        Another predictor: a table of sample names and numbers, or a store. Repeat it for several.
    combine
        Also score one model of all the predictors, with a kernel and a weight for each.
    kernel
        The covariance between samples.
    bandwidth
        `median` or `evidence` to choose it from the training samples, or a number.
    splits
        The number of random splits into training and test samples.
    test_size
        The fraction that each split holds out.
    permutations
        The number of resamples for the p-values.
    draws
        Posterior draws in each of four chains.
    seed
        Makes the run repeatable. Without it, one is drawn and printed.
    output
        A Zarr store for the results, which `tdadask report` draws.
    save_model
        A Zarr store for the fit to all samples, which `tdadask predict` applies to new files.
    overwrite
        Replace those stores, and the painted file, if they exist.
    """
    import tdadask as td
    from tdadask.cli import metadata
    from tdadask.core.random import resolve_seed
    from tdadask.io.tables.columns import read_strings, require_column
    from tdadask.store.writer import save_dataset

    if len(inputs) < 2:
        raise InputError("give a store or point files, and then a table of outcomes")
    if classes and (event or painting.paint):
        raise InputError("--event and --paint need an outcome that is a number, not --classes")
    if combine and not versus:
        raise OptionError("combine", "needs a second predictor; add --versus")
    _check_outputs(output, save_model, [*inputs, *(versus or [])], overwrite)
    seed = resolve_seed(seed)
    estimator_class = td.KernelClassifier if classes else td.KernelRegressor
    estimator = estimator_class(kernel, bandwidth=bandwidth, n_draws=draws, n_warmup=draws // 4)
    estimator.validate_options()

    with use_cluster(cluster):
        name, features = _read_features(inputs[:-1], reading)
        if painting.paint and features.attrs["kind"] == CLOUD_FEATURES:
            raise OptionError("paint", "needs a store of curves, not point files")
        shape = painting.prepare(features, overwrite=overwrite)
        names = [str(name) for name in features["sample"].values]
        table = metadata.join_table(inputs[-1], names, encoding=reading.encoding)
        event, unit = (column and require_column(table, column) for column in (event, unit))
        table, outcome = _select_outcome_rows(table, outcome, event, unit, covariates, classes)
        frame = None
        if covariates:
            table, frame = metadata.read_covariates(table, covariates)
        reserved = ["mean", "covariates", _COMBINED, name]
        rivals, table = _read_rivals(versus or [], table, reserved, reading.encoding)
        predictors = {name: features.sel(sample=table.names), **rivals}
        result = td.regress(
            predictors | ({_COMBINED: dict(predictors)} if combine else {}),
            _read_outcome(table, outcome, classes),
            event=_read_column(table, event) if event else None,
            covariates=frame,
            units=read_strings(table, unit) if unit else None,
            estimator=estimator,
            n_splits=splits,
            test_size=test_size,
            n_permutations=permutations,
            rng=seed,
        )
        if output:
            save_dataset(result.to_dataset(), output, overwrite=overwrite)
        if save_model and result.model:
            result.model.save(save_model, overwrite=overwrite)
    if shape is not None and result.is_predictive():
        painting.write(shape, result.to_dataset()["effect"], like=features)
    elif shape is not None:
        print_text(f"Nothing is painted, because {name} predicts nothing.", file=sys.stderr)
    print_results(result.to_dataframe().reset_index(), f"{result.summary()}\nSeed: {seed}.", format)


def read_cloud_features(inputs: list[str], reading: CloudOptions) -> "xr.DataArray":
    """Return the persistence features of point files, with `reading` in their attributes."""
    import xarray as xr

    from tdadask.diagrams.features import compute_cloud_features

    if reading.window and not reading.crop:
        raise OptionError("window", "does not affect these features; add --crop, or omit it")
    selection = reading.read(inputs)
    table = compute_cloud_features(selection.clouds)
    print_text(selection.description, file=sys.stderr)
    parameters = asdict(reading) | {"window": None}  # The windows belong to these samples only.
    attrs = {"kind": CLOUD_FEATURES, "parameters": parameters}
    return xr.DataArray(table.rename_axis(index="sample", columns="feature"), attrs=attrs)


def _check_outputs(
    output: str | None, model_path: str | None, inputs: list[str], overwrite: bool
) -> None:
    """Raise before any work if a store cannot be written, or would replace an input."""
    from tdadask.store.location import check_not_input
    from tdadask.store.writer import check_writable

    for path in filter(None, (output, model_path)):
        check_writable(path, overwrite=overwrite, inputs=inputs)
    if output and model_path:
        try:
            check_not_input(model_path, [output])
        except InputError as error:
            raise OptionError("save_model", "must be a store apart from --output") from error


def _read_features(inputs: list[str], reading: CloudOptions) -> tuple[str, "xr.DataArray"]:
    """Return the name and the features of the main predictor."""
    from tdadask.cli.metadata import open_stores
    from tdadask.cohorts.features import to_data_array
    from tdadask.io.clouds.reader import is_cloud_source

    if all(map(is_cloud_source, inputs)):
        return "persistence", read_cloud_features(inputs, reading)
    if reading.is_set:
        raise InputError("the options under 'Reading points' need point files, not stores")
    curves = to_data_array(open_stores(inputs, CURVE_KINDS))
    return curves.attrs["kind"], curves


def _select_outcome_rows(
    table: "SampleTable",
    outcome: str | None,
    event: str | None,
    unit: str | None,
    covariates: str | None,
    classes: bool,
) -> tuple["SampleTable", str]:
    """Return the rows with an outcome, an event and a unit, and the outcome's column."""
    import numpy as np

    from tdadask.cli import metadata
    from tdadask.cohorts.sample_tables import choose_column
    from tdadask.io.tables.cells import is_missing
    from tdadask.io.tables.columns import read_strings
    from tdadask.regression.targets import reject_censored_without_time

    other_columns = [event, unit, *map(str.strip, (covariates or "").split(","))]
    candidates = table if outcome else table.drop_columns(list(filter(None, other_columns)))
    outcome = choose_column(candidates, outcome, "outcome")
    if event:
        table = metadata.drop_missing_values(table, event)
        has_no_time = np.array(list(map(is_missing, read_strings(table, outcome))))
        reject_censored_without_time(
            has_no_time, _read_column(table, event).to_numpy(), table.names
        )
    drop_missing = metadata.drop_missing_labels if classes else metadata.drop_missing_values
    table = drop_missing(table, outcome)
    return metadata.drop_missing_labels(table, unit) if unit else table, outcome


def _read_outcome(table: "SampleTable", column: str, classes: bool) -> "pd.Series":
    import pandas as pd

    from tdadask.cli.metadata import validate_group_column
    from tdadask.io.tables.columns import read_strings

    if not classes:
        return _read_column(table, column)
    validate_group_column(table, column, "omit --classes")
    return pd.Series(read_strings(table, column), table.index, name=column)


def _read_column(table: "SampleTable", column: str) -> "pd.Series":
    """Return a column as numbers if it is numeric, and otherwise as strings."""
    import pandas as pd

    from tdadask.io.tables.columns import is_numeric, read_numbers, read_strings

    read = read_numbers if is_numeric(table, column) else read_strings
    return pd.Series(read(table, column), table.index, name=column)


def _read_rivals(
    paths: list[str], table: "SampleTable", reserved_names: list[str], encoding: str
) -> tuple[dict[str, Any], "SampleTable"]:
    """Return the features in each of `paths`, and the rows of `table` that they all have."""
    import pandas as pd

    from tdadask.cli import metadata
    from tdadask.cohorts.sample_tables import read_samples
    from tdadask.io.paths import is_directory
    from tdadask.io.tables.columns import read_numbers
    from tdadask.io.tables.table import SampleTable

    rivals: dict[str, Any] = {}
    for name, path in zip(metadata.get_store_names(paths, reserved_names), paths, strict=True):
        if is_directory(path):
            (rivals[name],) = metadata.open_stores([path], CURVE_KINDS)
            names = metadata.get_sample_names(rivals[name])
        else:
            rivals[name] = read_samples(path, table.names, partial=True, encoding=encoding)
            if not rivals[name].columns:
                raise InputError(f"--versus {name} holds names only; add columns of numbers")
            names = rivals[name].names
        table = metadata.filter_samples(table, table.index.isin(names), f"not in {name}")
    for name, rival in rivals.items():
        if isinstance(rival, SampleTable):
            rows = rival.select_samples(table.names)
            columns = {column: read_numbers(rows, column) for column in rows.columns}
            rivals[name] = pd.DataFrame(columns, rows.index)
        else:
            rivals[name] = rival.sel(sample=table.names)
    return rivals, table
