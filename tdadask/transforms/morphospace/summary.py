"""The text and the table that describe a morphospace."""

import pandas as pd
import xarray as xr

from tdadask.core.formatting import format_count, join_with_and
from tdadask.core.schema import Dim
from tdadask.transforms.methods import describe_recorded_transform


def build_score_table(dataset: xr.Dataset) -> pd.DataFrame:
    """Return the scores, indexed by sample."""
    index = pd.Index(dataset[Dim.SAMPLE].values, name=Dim.SAMPLE)
    columns = [f"component_{number}" for number in dataset[Dim.COMPONENT].values]
    return pd.DataFrame(dataset["scores"].values, index, columns)


def summarize_components(dataset: xr.Dataset) -> str:
    """Return the explained variance, and the functionals that were left out."""
    fractions = dataset["variance_fraction"].values
    leading = join_with_and(f"{fraction:.1%}" for fraction in fractions[:3])
    lines = [
        f"{format_count(len(fractions), 'principal component')} of "
        f"{format_count(dataset.sizes[Dim.SAMPLE], 'sample')}: {fractions.sum():.1%} of the "
        "variance."
    ]
    if len(fractions) > 1:
        lines.append(f"The leading components hold {leading}.")
    if excluded := _list_excluded_functionals(dataset):
        lines.append(f"Left out as constant, incomplete or dominated by outliers: {excluded}.")
    return "\n".join(lines)


def describe_methods(dataset: xr.Dataset) -> str:
    """Return the methods paragraph."""
    sentences = describe_recorded_transform(dataset, dataset.sizes[Dim.SAMPLE])
    if "functional_weight" in dataset:
        sentences.append("Each functional was divided by a robust estimate of its scale.")
    if excluded := _list_excluded_functionals(dataset):
        sentences.append(f"The {excluded} curves were left out.")
    components = format_count(dataset.sizes[Dim.COMPONENT], "principal component")
    sentences.append(f"We computed {components} of the centred curves.")
    return " ".join(sentences)


def _list_excluded_functionals(dataset: xr.Dataset) -> str:
    if "functional_weight" not in dataset:
        return ""
    return join_with_and(dataset[Dim.FUNCTIONAL].values[dataset["functional_weight"].values == 0])
