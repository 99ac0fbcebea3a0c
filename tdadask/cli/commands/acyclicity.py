"""`tdadask acyclicity`: from point files to p-values and outlines of holes."""

import sys
from typing import TYPE_CHECKING, Annotated, Literal

from cyclopts import Parameter

from tdadask.cli.cloud_options import CloudOptions
from tdadask.cli.cluster_options import Cluster, use_cluster
from tdadask.cli.output import Format, print_results, print_text
from tdadask.cli.parsing import parse_numbers, parse_resolution, split_tokens
from tdadask.core.formatting import escape_formula
from tdadask.core.validation import validate_level
from tdadask.inference.acyclicity.options import DEFAULTS

if TYPE_CHECKING:
    from tdadask.inference.acyclicity.result import AcyclicityResult
    from tdadask.io.clouds.selection import CloudSelection

_MAX_PRINTED_ROWS = 60

ListOption = Annotated[list[str] | None, Parameter(consume_multiple=False)]


def acyclicity(
    inputs: list[str],
    /,
    *,
    output: Annotated[str | None, Parameter(alias="-o")] = None,
    holes: str | None = None,
    geojson: str | None = None,
    pixel_size: float = 1.0,
    filtration: str | None = DEFAULTS.filtration,
    null: str | None = None,
    degree: ListOption = None,
    statistic: ListOption = None,
    resamples: int = DEFAULTS.n_resamples,
    seed: int | None = None,
    level: float = 0.05,
    standardize: Literal["tail", "zscore", "rank", "none"] = "tail",
    cutoff: float | None = DEFAULTS.cutoff,
    power: float = DEFAULTS.power,
    resolution: str = str(DEFAULTS.resolution),
    corrections: bool = False,
    overwrite: bool = False,
    format: Format = "table",
    reading: CloudOptions = CloudOptions(),
    cluster: Cluster = None,
) -> None:
    """Test which point clouds have a hole that noise does not explain.

    Parameters
    ----------
    inputs
        A table with a row for each point, or files, directories or globs with a file for each
        cloud.
    output
        A Zarr store for the results. Run the same command again to resume.
    holes
        A CSV file for the table of all significant holes.
    geojson
        A .geojson file for their outlines, or a directory for one file for each cloud.
    pixel_size
        The size of a pixel in the points' units. The outlines are written in pixels, for QuPath.
    filtration
        `dtm` (the default) is robust to uneven density and outliers. `alpha` is the published
        test, and the default with --statistic, --cutoff or degree 0. `rips` takes any dimension.
    null
        The model of a cloud without a hole: `clustered` (the default for dtm), `ball`, `box` (the
        default otherwise), `hull`, `gaussian`, or `labels` for a random subset of all cells, with
        the type selected by --where.
    degree
        0 for gaps, 1 for loops (the default), 2 for cavities; or several, as in `1,2`.
    statistic
        One or several of `max_persistence` (the default), `total_persistence`, `max_ratio`,
        `max_death` and `entropy`.
    resamples
        The number of noise clouds for each cloud.
    seed
        Makes the run repeatable. Without it, a seed is drawn and printed.
    level
        The family-wise error rate.
    standardize
        The method that puts the clouds on a common scale.
    cutoff
        The value at which an alpha or Rips filtration stops.
    power
        The exponent of the bar lengths in `total_persistence`.
    resolution
        The step of the grid on which noise is drawn, or one for each axis as in `0.3,0.3,2`.
        0 is continuous.
    corrections
        Add Bonferroni, Holm and Hochberg p-values for comparison.
    overwrite
        Replace a store that was made from other inputs or options, and existing output files.
    """
    import tdadask as td
    from tdadask.inference.acyclicity.result import validate_pixel_size

    validate_level(level)
    validate_pixel_size(pixel_size)
    degrees = parse_numbers("degree", degree, int) if degree else DEFAULTS.degree
    steps = parse_resolution(resolution)
    with use_cluster(cluster):
        selection = reading.read(inputs, all_points=null == "labels").split_types()
        _check_exports(holes, geojson, selection, overwrite)
        result = td.acyclicity_test(
            selection.clouds,
            filtration=filtration,
            null=td.RandomLabeling(selection.all_points) if null == "labels" else null,
            window=selection.windows,
            degree=degrees,
            statistic=split_tokens(statistic) if statistic else None,
            n_resamples=resamples,
            rng=seed,
            cutoff=cutoff,
            power=power,
            resolution=steps,
            standardize=standardize,
            store=output,
            overwrite=overwrite,
        )
    if selection.description:
        print_text(selection.description, file=sys.stderr)
    print_result(result, format, level=level, corrections=corrections)
    if holes is not None:
        from tdadask.io.output import write_file

        table = result.holes(level).map(escape_formula)
        write_file(holes, table.to_csv(index=False, lineterminator="\n").encode())
    if geojson is not None:
        result.to_geojson(geojson, level=level, pixel_size=pixel_size)


def print_result(
    result: "AcyclicityResult", format: str, *, level: float = 0.05, corrections: bool = False
) -> None:
    """Print the table of hypotheses and the summary."""
    table = result.to_dataframe(corrections=corrections)
    printed = table
    if len(table) > _MAX_PRINTED_ROWS:
        order = {"pvalue_fwer": True, "pvalue": True, "score": False}
        printed = table.sort_values([*order], ascending=[*order.values()])[:_MAX_PRINTED_ROWS]
    constant = [name for name in ("degree", "statistic") if table[name].nunique() == 1]
    fitted = result.to_dataset().attrs.get("null_parameters", [])
    printed = printed.drop(columns=[*constant, "birth", "death", *fitted])
    print_results(table, result.summary(level), format, shown=printed)


def _check_exports(
    holes: str | None, geojson: str | None, selection: "CloudSelection", overwrite: bool
) -> None:
    """Raise InputError before the simulation if an export would fail or replace a file."""
    if holes is None and geojson is None:
        return
    from tdadask.inference.acyclicity.geojson import check_planar, plan_files
    from tdadask.io.output import validate_output_path
    from tdadask.store.location import check_not_input

    paths = [] if holes is None else [holes]
    if geojson is not None:
        paths += plan_files(geojson, list(selection.clouds))
        for points in selection.clouds.values():
            check_planar(points)
    check_not_input(paths, selection.files)
    for path in paths:
        validate_output_path(path, overwrite=overwrite)
