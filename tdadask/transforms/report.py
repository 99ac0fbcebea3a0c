"""The report content of a cohort's curves."""

from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from tdadask.cohorts.functional_scaling import scale_functionals
from tdadask.core.formatting import format_count
from tdadask.core.schema import Dim
from tdadask.plotting import components
from tdadask.plotting import curves as plots
from tdadask.report.content import FigureSpec, ReportContent
from tdadask.transforms.registry import TRANSFORMS
from tdadask.transforms.summary import (
    DESCRIPTOR_NOTES,
    describe_cohort,
    describe_variance,
    get_descriptor_columns,
)


def build_curves_content(dataset: xr.Dataset, labels: Any) -> ReportContent:
    """Return the curves by group, the principal components, and the least typical shapes."""
    curves = dataset[dataset.attrs["kind"]]
    overview = components.subsample_grid(curves).compute()
    scores, _ = components.compute_principal_components(overview)
    rows = scale_functionals(overview).values.reshape(len(curves), -1)
    descriptors = get_descriptor_columns(dataset)
    table = pd.DataFrame(
        {
            Dim.SAMPLE: curves[Dim.SAMPLE].values,
            **({} if labels is None else {"group": labels}),
            "deviation": np.sqrt(np.square(rows - rows.mean(axis=0)).mean(axis=1)),
            "component_1": scores[:, 0],
            "component_2": scores[:, 1],
            **descriptors,
        }
    ).sort_values("deviation", ascending=False)
    summary = [
        f"Curves of {format_count(len(curves), 'shape')}, in "
        f"{format_count(curves.sizes[Dim.DIRECTION], 'direction')} at "
        f"{curves.sizes[Dim.THRESHOLD]:,} heights.",
        *describe_cohort(dataset),
        *describe_variance(dataset),
        f"The least typical shape is {table[Dim.SAMPLE].iloc[0]}. Nothing is tested here: "
        "tdadask compare and tdadask regress take this store.",
    ]
    notes = (
        "deviation is the root mean square distance from the cohort's mean curves; check the "
        "files at the top for faults. The components are those of the figure. All three use at "
        "most 32 directions and 32 heights."
    ) + f" {DESCRIPTOR_NOTES}" * bool(descriptors)
    figures = [
        _build_curves_figure(curves, labels),
        FigureSpec(
            "cohort",
            "Each sample as a point. Samples that lie close together have similar curves.",
            [partial(components.cohort, overview, labels)],
        ),
    ]
    title = TRANSFORMS[dataset.attrs["kind"]].title
    return ReportContent(title[0].upper() + title[1:], "\n".join(summary), figures, table, notes)


def _build_curves_figure(curves: xr.DataArray, labels: Any) -> FigureSpec:
    caption = "The curves in one direction. Bold lines are means"
    has_bands = len(curves) > plots.MAX_INDIVIDUAL_CURVES
    caption += "; bands hold the middle 80% of samples." if has_bands else "."
    if Dim.FUNCTIONAL not in curves.dims:
        return FigureSpec("curves", caption, [partial(plots.curves, curves, labels)])
    names = curves[Dim.FUNCTIONAL].values[::-1]
    if "total" in curves.coords:  # Open meshes have no volume.
        has_curves = (curves["total"] != 0).any(Dim.SAMPLE).values[::-1]
        names = names[has_curves | (names == "euler")]
    panels = [partial(plots.curves, curves, labels, functional=name) for name in names]
    return FigureSpec("curves", caption, panels, (3.6, 3))
