"""The command behind `minkowski`, `sect` and `ect`, which differ only in name and summary."""

from collections.abc import Callable
from typing import Annotated

from cyclopts import Parameter

from tdadask.cli.cluster_options import Cluster, use_cluster, use_threads
from tdadask.cli.output import print_text
from tdadask.cli.parsing import parse_numbers_or_text
from tdadask.cli.shape_options import Inputs, ShapeOptions
from tdadask.core.formatting import format_count


def build_curve_command(kind: str, summary: str) -> Callable[..., None]:
    """Return the command that stores the transform `kind`, with `summary` as its help."""

    def run_command(
        inputs: Inputs,
        /,
        *,
        store: Annotated[
            str, Parameter(name=["--output", "-o"], help="The Zarr store to write, or to finish.")
        ],
        thresholds: Annotated[int, Parameter(help="The number of evenly spaced heights.")] = 128,
        bounds: Annotated[
            str | None,
            Parameter(
                allow_leading_hyphen=True,
                help="The range of heights, as `-1,1`, or `shape` for each shape's own. By "
                "default, the largest radius in the cohort.",
            ),
        ] = None,
        like: Annotated[str | None, Parameter(help="A store whose grid and frame to use.")] = None,
        grey: Annotated[
            bool, Parameter(help="Transform grey values, weighted by level (sect and ect only).")
        ] = False,
        mask: Annotated[
            str | None,
            Parameter(
                help="With --grey, the masks of the images: a file, or files named like them."
            ),
        ] = None,
        report: Annotated[str | None, Parameter(help="Also write the store's HTML report.")] = None,
        options: ShapeOptions = ShapeOptions(),
        cluster: Cluster = None,
    ) -> None:
        from tdadask.store.location import check_not_input

        check_not_input(report, [inputs, mask, options.spacing, options.directions])
        keywords = options.to_keywords(inputs)
        keywords["bounds"] = parse_numbers_or_text(bounds)
        keywords |= {"grey": grey, "mask": mask}
        with use_cluster(cluster):
            from tdadask.transforms.api import compute_curves

            compute_curves(kind, **keywords, thresholds=thresholds, like=like, store=store)
        with use_threads():
            print_text(_describe_store(store))
            if report is not None:
                from tdadask.results.api import write_report

                write_report(store, report, overwrite=options.overwrite)
                print_text(f"Wrote {report}; open it in a browser.")

    run_command.__doc__ = summary
    return run_command


def _describe_store(store: str) -> str:
    from tdadask.store.reader import open_store
    from tdadask.transforms.registry import TRANSFORMS
    from tdadask.transforms.summary import describe_cohort, describe_variance

    dataset = open_store(store)
    sizes, (first, last) = dataset.sizes, dataset["threshold"].values[[0, -1]]
    has_own_bounds = "lower" in dataset.coords
    span = "over each shape's own range" if has_own_bounds else f"from {first:.4g} to {last:.4g}"
    headline = (
        f"{store} holds the {TRANSFORMS[dataset.attrs['kind']].short_name} of "
        f"{format_count(sizes['sample'], 'shape')} in {dataset.attrs['derived']['dimension']}D: "
        f"{format_count(sizes['direction'], 'direction')}, {sizes['threshold']:,} thresholds "
        f"{span}."
    )
    return "\n".join([headline, *describe_cohort(dataset), *describe_variance(dataset)])
