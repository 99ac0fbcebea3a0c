"""`tdadask compare`: test whether shapes or point clouds differ between groups."""

import sys
from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated, Any, Literal

from cyclopts import Parameter

from tdadask.cli.cloud_options import CloudOptions
from tdadask.cli.cluster_options import Cluster, use_cluster
from tdadask.cli.output import Format, print_results, print_text
from tdadask.cli.paint_options import PaintOptions
from tdadask.cli.parsing import parse_numbers, parse_resolution
from tdadask.cli.study_options import StudyOptions
from tdadask.core.defaults import DEFAULT_RESAMPLE_COUNT
from tdadask.core.errors import InputError

if TYPE_CHECKING:
    import xarray as xr

    from tdadask.inference.groups.result import CloudGroupResult, DiagramGroupResult, GroupResult
    from tdadask.io.clouds.selection import CloudSelection
    from tdadask.io.tables.table import SampleTable

_MAX_PRINTED_ROWS = 10


@Parameter(name="*", group="Comparing points")
@dataclass(frozen=True, kw_only=True)
class BettiOptions:
    """The Betti curves of point clouds.

    Parameters
    ----------
    null
        What a cloud without any pattern looks like. The default is uniform in --window, or else in
        the cloud's `hull`. With `labels`, it is a random subset of the cells of all types.
    simulations
        The number of null clouds whose mean curves are subtracted from each cloud's.
    resolution
        The step of the grid on which null clouds are drawn. 0 is continuous. The default is that
        of the coordinates.
    """

    null: Literal["hull", "box", "labels"] | None = None
    simulations: int = 20
    resolution: str = "auto"


def compare(
    inputs: list[str],
    /,
    *,
    study: StudyOptions = StudyOptions(),
    resamples: int = DEFAULT_RESAMPLE_COUNT,
    seed: int | None = None,
    level: float = 0.05,
    degree: str | None = None,
    metric: Literal["wasserstein", "bottleneck", "sliced_wasserstein"] = "wasserstein",
    painting: PaintOptions = PaintOptions(),
    reading: CloudOptions = CloudOptions(),
    betti: BettiOptions = BettiOptions(),
    output: Annotated[str | None, Parameter(alias="-o")] = None,
    overwrite: bool = False,
    format: Format = "table",
    cluster: Cluster = None,
) -> None:
    """Test whether groups of shapes or of point clouds differ, and where.

    Parameters
    ----------
    inputs
        Stores from `ect`, `sect`, `minkowski` or `pht`, or files of points; then a table of sample
        names and groups. Without that table, each store is a group, and a table of points must
        have the column that --group names.
    resamples
        The number of permutations.
    seed
        Makes the run repeatable. Without it, one is drawn and printed.
    level
        The significance level of the conclusion.
    degree
        For points or a store from `pht`: 0 for components, 1 for loops, 2 for cavities; or
        several, as in `0,1`. The default is all.
    metric
        The distance between diagrams, for a store from `pht`.
    output
        A Zarr store for the results, which `tdadask report` draws.
    overwrite
        Replace that store, and the painted file, if they exist.
    """
    from tdadask.core.validation import validate_level
    from tdadask.io.clouds.reader import is_cloud_source
    from tdadask.store.writer import check_writable, save_dataset

    validate_level(level)
    sources = [*inputs, reading.window, painting.paint]
    if output:
        check_writable(output, overwrite=overwrite, inputs=sources)
    options: dict[str, Any] = {"n_resamples": resamples, "rng": seed}
    if degree is not None:
        options["degree"] = parse_numbers("degree", [degree], int)
    result: GroupResult | DiagramGroupResult
    shape = None
    stores: list[xr.Dataset] = []
    if is_cloud_source(inputs[0]):
        if painting != PaintOptions() or study.variable or metric != "wasserstein":
            raise InputError("--paint, --variable and --metric apply to stores, not to points")
        with use_cluster(cluster):
            result = _compare_clouds(inputs, study, reading, betti, options)
    else:
        if reading.is_set or betti != BettiOptions():
            raise InputError("the input is a store; omit the options for points")
        stores, cohort, arguments = _open_cohort(inputs, study, reading.encoding)
        shape = painting.prepare(stores[0], overwrite=overwrite)
        with use_cluster(cluster):
            result = _compare_shapes(cohort, study, metric, arguments | options)

    dataset = result.to_dataset().assign_attrs(summary=result.summary(level))
    if output:
        save_dataset(dataset, output, overwrite=overwrite, inputs=sources)
    if shape is not None:
        painting.write(shape, dataset, like=stores[0], level=level)
    table = shown = result.to_dataframe()
    if "score" in dataset and len(table) > _MAX_PRINTED_ROWS:
        order = (-dataset["score"].values.ravel()).argsort(kind="stable")
        shown = table.iloc[order[:_MAX_PRINTED_ROWS]]
    summary = f"{dataset.attrs['summary']}\nSeed: {dataset.attrs['parameters']['seed']}."
    print_results(table, summary, format, shown=shown)


def _open_cohort(
    inputs: list[str], study: StudyOptions, encoding: str
) -> tuple[list["xr.Dataset"], "xr.Dataset", dict[str, Any]]:
    """Return the stores, the samples that take part, and their labels, units and covariates."""
    from tdadask.cli import metadata
    from tdadask.core.schema import TRANSFORM_KINDS
    from tdadask.io.paths import is_directory
    from tdadask.store.concatenation import concatenate_samples

    has_table = len(inputs) > 1 and not is_directory(inputs[-1])
    if not has_table and (len(inputs) == 1 or study != StudyOptions()):
        raise InputError("give a store and then a table of groups, or a store for each group")
    stores = metadata.open_stores(inputs[:-1] if has_table else inputs, TRANSFORM_KINDS)
    cohort = concatenate_samples(stores)
    if not has_table:
        groups = zip(metadata.get_store_names(inputs), stores, strict=True)
        labels = {name: g for g, store in groups for name in metadata.get_sample_names(store)}
        return stores, cohort, {"labels": labels}
    table = metadata.join_table(inputs[-1], metadata.get_sample_names(cohort), encoding=encoding)
    names, arguments = study.read(table)
    return stores, cohort.sel(sample=names), arguments


def _compare_shapes(
    cohort: "xr.Dataset", study: StudyOptions, metric: str, options: dict[str, Any]
) -> "GroupResult | DiagramGroupResult":
    import tdadask as td
    from tdadask.core.schema import Kind

    if cohort.attrs["kind"] == Kind.PHT:
        if study.variable or study.covariates:
            raise InputError("--variable and --covariates need curves; use a store from sect")
        return td.compare_diagrams(cohort, metric=metric, **options)
    if "degree" in options or metric != "wasserstein":
        raise InputError("--degree and --metric do not apply to curves; omit them")
    if study.variable:
        return td.correlate_curves(cohort, **options)
    return td.compare_groups(cohort, **options)


def _compare_clouds(
    inputs: list[str],
    study: StudyOptions,
    reading: CloudOptions,
    betti: BettiOptions,
    options: dict[str, Any],
) -> "CloudGroupResult":
    import tdadask as td

    if len(inputs) == 1 and not study.group:
        raise InputError(
            "give a table of groups after the points, or name their column with --group"
        )
    selection = reading.read(inputs[:-1] or inputs, all_points=betti.null == "labels")
    if selection.description:
        print_text(selection.description, file=sys.stderr)
    names, arguments = study.read(_read_cloud_table(inputs, selection, study, reading))
    result = td.compare_clouds(
        {name: selection.clouds[name] for name in names},
        null=td.RandomLabeling(selection.all_points) if betti.null == "labels" else betti.null,
        window=selection.windows,
        resolution=parse_resolution(betti.resolution),
        n_simulations=betti.simulations,
        **arguments,
        **options,
    )
    if reading.where:
        result.dataset.attrs["selection"] = ", ".join(reading.where)
    return result


def _read_cloud_table(
    inputs: list[str], selection: "CloudSelection", study: StudyOptions, reading: CloudOptions
) -> "SampleTable":
    """Return a row for each cloud, from the last input, which may be the table of points."""
    from tdadask.cli.metadata import join_table
    from tdadask.cohorts.cloud_metadata import extract_cloud_metadata
    from tdadask.io.clouds.reader import CloudReader

    names, cloud_columns = list(selection.clouds), selection.notes["Clouds are named by"]
    if len(inputs) > 1:
        return join_table(inputs[-1], names, encoding=reading.encoding)
    reader = CloudReader(reading.columns, reading.cloud_column, encoding=reading.encoding)
    table = reader.read_table(inputs)
    if table is None or not cloud_columns:
        raise InputError("the points are not one table of several clouds; add a table of groups")
    return extract_cloud_metadata(table, cloud_columns, study.list_columns()).select_samples(names)
