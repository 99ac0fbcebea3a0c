"""The report content of a persistent homology transform."""

from collections.abc import Callable
from functools import partial

import numpy as np
import pandas as pd
import xarray as xr

from tdadask.core.formatting import format_count
from tdadask.core.schema import Dim, Var
from tdadask.core.typing import Floats
from tdadask.plotting.diagrams import barcode, diagram
from tdadask.report.content import FigureSpec, ReportContent
from tdadask.transforms.summary import DESCRIPTOR_NOTES, describe_cohort, get_descriptor_columns


def build_pht_content(
    dataset: xr.Dataset, get_diagram: Callable[[int, int, int], Floats]
) -> ReportContent:
    """Return the diagrams of a typical shape and each shape's bar counts."""
    counts = dataset[Var.BAR_COUNT].mean(Dim.DIRECTION).transpose(Dim.SAMPLE, Dim.DEGREE).values
    names, degrees = dataset[Dim.SAMPLE].values, dataset[Dim.DEGREE].values.tolist()
    descriptors = get_descriptor_columns(dataset)
    columns = {f"bars_in_degree_{degree}": counts[:, degree] for degree in degrees}
    table = pd.DataFrame({Dim.SAMPLE: names, **columns, **descriptors})
    order = np.argsort(-counts.sum(axis=1), kind="stable")
    typical = int(order[len(order) // 2])
    diagrams = [get_diagram(typical, 0, degree) for degree in degrees]
    figures = [
        FigureSpec(
            "diagram",
            f"The diagrams of {names[typical]}, which has the median number of bars, in direction "
            "0. Points far from the diagonal are prominent features.",
            [partial(diagram, diagrams)],
            (4, 4),
        ),
        FigureSpec("barcode", "The same diagrams as bars.", [partial(barcode, diagrams)]),
    ]
    summary = [
        f"Persistence diagrams of {format_count(len(names), 'shape')}, in "
        f"{format_count(dataset.sizes[Dim.DIRECTION], 'direction')}.",
        *describe_cohort(dataset),
        f"The shape with the most bars is {names[order[0]]}. Nothing is tested here.",
    ]
    notes = "The mean number of bars in a direction. Rough or broken surfaces have many."
    notes += f" {DESCRIPTOR_NOTES}" * bool(descriptors)
    title = "Persistent homology transform"
    return ReportContent(title, "\n".join(summary), figures, table.iloc[order], notes)
