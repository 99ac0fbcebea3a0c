"""`write_report`: any result or store as one HTML page."""

import os

import xarray as xr

import tdadask
from tdadask.cohorts.metadata import SampleValues
from tdadask.cohorts.spacing import Spacing
from tdadask.core.errors import InputError
from tdadask.core.validation import validate_level
from tdadask.geometry.shapes.measures import Shape
from tdadask.io.output import validate_output_path, write_file
from tdadask.io.paths import Source, get_stem, is_file, open_file
from tdadask.plotting.style import get_dataset
from tdadask.report.content import ReportOptions
from tdadask.report.figures import FIGURE_SIGNATURE, render_figure
from tdadask.report.page import SIGNATURE, render_page
from tdadask.report.result import Result
from tdadask.results.registry import create_result
from tdadask.store.location import StorePath, check_not_input
from tdadask.store.reader import open_store

_FIGURE_FORMATS = ("pdf", "png")
_MAX_SIGNATURE_OFFSET = 2**25  # A PDF has its metadata at the end.


def write_report(
    result: Result | xr.Dataset | Source,
    path: Source,
    *,
    level: float = 0.05,
    labels: SampleValues | None = None,
    paint: Shape | Source | None = None,
    like: StorePath | xr.Dataset | xr.DataArray | None = None,
    spacing: Spacing = None,
    figures: Source | None = None,
    overwrite: bool = False,
) -> None:
    """Write one HTML page with the summary, figures, a sortable table and a methods paragraph.

    Parameters
    ----------
    result
        The path or URL of a store, an opened store, or the result of a test.
    path
        The page to write.
    level
        The family-wise significance level.
    labels
        For a store of curves, the groups to colour by: a sequence, or a mapping from names.
    paint
        For a comparison, regression or morphospace: a shape or its path, to paint with the result.
    like
        With `paint`: the curves that were analysed, or their store.
    spacing
        With `paint`: the `spacing` with which those curves were computed.
    figures
        A directory in which to save each figure as PDF and as PNG too, named after the page.
    overwrite
        Replace existing files. Without it, only earlier reports and their figures are replaced.

    Examples
    --------
    >>> import numpy as np, tdadask as td
    >>> clouds = np.random.default_rng(0).random((3, 50, 2))
    >>> td.write_report(td.acyclicity_test(list(clouds), n_resamples=99), "report.html")
    """
    options = ReportOptions(validate_level(level), labels)
    check_not_input(path, [paint, spacing])
    _validate_target(path, SIGNATURE, overwrite)
    if isinstance(result, str | os.PathLike):
        result = open_store(result)
    if not isinstance(result, Result):
        result = create_result(get_dataset(result))
    dataset = result.to_dataset()
    if labels is not None and not result.accepts_labels:
        kind = dataset.attrs["kind"]
        raise InputError(f"labels colour the curves of shapes, not a result of kind {kind}")
    content = result.build_content(options)
    if paint is not None:
        from tdadask.results.painting import add_painted_figure

        content = add_painted_figure(content, result, paint, like, spacing, level)

    formats = () if figures is None else _FIGURE_FORMATS
    svg_images, files = [], {}
    for spec in content.figures:
        images = render_figure(spec, ["svg", *formats])
        svg_images.append(images.pop("svg"))
        for suffix, image in images.items():
            figure_path = f"{figures}/{get_stem(path)}-{spec.name}.{suffix}"
            _validate_target(figure_path, FIGURE_SIGNATURE, overwrite)
            files[figure_path] = image
    versions = dataset.attrs.get("versions", {"tdadask": tdadask.__version__})
    parameters = dataset.attrs.get("parameters", {})
    seed = f", with the random seed {parameters['seed']}" if "seed" in parameters else ""
    methods = f"{result.describe_methods()} The analysis used tdadask {versions['tdadask']}{seed}."
    page = render_page(
        content, svg_images, methods=methods, parameters=parameters, versions=versions, level=level
    )
    for figure_path, image in files.items():
        write_file(figure_path, image)
    write_file(path, page.encode())


def _validate_target(path: Source, signature: bytes, overwrite: bool) -> None:
    """Raise InputError if writing `path` would replace a file without `signature`."""
    if is_file(path) and not overwrite:
        with open_file(path) as file:
            content = file.read(_MAX_SIGNATURE_OFFSET)
        if content and signature not in content:
            raise InputError(
                f"{path} exists and is not a report or one of its figures; choose another name, "
                "or overwrite it"
            )
    validate_output_path(path, overwrite=True)
