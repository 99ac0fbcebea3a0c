"""`tdadask report`: a store as one HTML page."""

from pathlib import PurePath
from typing import Annotated

from cyclopts import Parameter

from tdadask.cli.cloud_options import Encoding
from tdadask.cli.cluster_options import use_threads
from tdadask.cli.output import print_text
from tdadask.cli.parsing import parse_numbers_or_text


def report(
    store: str,
    /,
    *,
    output: Annotated[str | None, Parameter(alias="-o")] = None,
    level: float = 0.05,
    figures: str | None = None,
    labels: str | None = None,
    group: Annotated[str | None, Parameter(alias="--column")] = None,
    paint: str | None = None,
    like: str | None = None,
    spacing: str | None = None,
    encoding: Encoding = "utf-8",
    overwrite: bool = False,
) -> None:
    """Write one HTML page with the summary, figures, a sortable table and a methods paragraph.

    Parameters
    ----------
    store
        A directory or URL that another command wrote with `-o`.
    output
        The page to write. By default it is named after the store, in the working directory.
    level
        The family-wise significance level.
    figures
        A directory in which to save each figure as PDF and as PNG too.
    labels
        For a store of curves: a table of each sample's group, to colour the figures by.
    group
        The column of `--labels` that holds the groups, if several could.
    paint
        For a store from `compare` or `regress`: a mesh or mask on which to show the result.
    like
        With `--paint`: the store of curves that was analysed.
    spacing
        With `--paint`: the `--spacing` with which those curves were made.
    overwrite
        Replace existing files, even if they are not an earlier report or its figures.
    """
    from tdadask.cohorts.sample_tables import read_labels
    from tdadask.core.schema import CURVE_KINDS, Kind
    from tdadask.results.api import write_report
    from tdadask.store.location import check_not_input, redact_secrets
    from tdadask.store.reader import open_store

    dataset = open_store(store)
    output = (
        output or f"{PurePath(redact_secrets(store)).name.removesuffix('.zarr') or 'report'}.html"
    )
    check_not_input(output, labels)
    groups = None
    if labels is not None:
        groups = []  # `write_report` rejects labels for any other kind.
        if dataset.attrs["kind"] in (*CURVE_KINDS, Kind.MORPHOSPACE):
            groups = read_labels(labels, list(dataset["sample"].values), group, encoding=encoding)
    with use_threads():
        write_report(
            dataset,
            output,
            level=level,
            labels=groups,
            paint=paint,
            like=like,
            spacing=parse_numbers_or_text(spacing),
            figures=figures,
            overwrite=overwrite,
        )
    print_text(f"Wrote {output}; open it in a browser.")
    if figures is not None:
        print_text(f"Saved the figures in {figures}.")
