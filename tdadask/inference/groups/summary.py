"""The sentences of the summaries of all group tests."""

from typing import NamedTuple

import numpy as np
import xarray as xr

from tdadask.core.formatting import format_count, format_names, join_with_and

FEATURE_NAMES = ("components", "loops", "cavities")  # By homology degree.


class Summary(NamedTuple):
    """A conclusion with its details. It is printed last in a terminal and first in a report."""

    facts: list[str]
    conclusion: str

    def format_for_terminal(self) -> str:
        return "\n".join([*self.facts, self.conclusion])

    def format_for_report(self) -> str:
        return "\n".join([self.conclusion, *self.facts])


def build_summary(dataset: xr.Dataset, level: float, conclusion: str, *details: str) -> Summary:
    """Return the summary of a permutation test, or why it could not reach `level`."""
    replicate_count, attrs = dataset.sizes["replicate"], dataset.attrs
    subject = "an association" if "variable" in attrs else "a difference"
    if level * replicate_count < 1:
        conclusion = f"There are too few permutations to show {subject} at a level of {level:g}."
    elif min(attrs["pvalue"], attrs["least_pvalue"]) > level:
        cause = "There are too few samples" if "variable" in attrs else "The groups are too small"
        conclusion = f"{cause} to show {subject} at a level of {level:g}."
    facts = [
        _describe_study(dataset),
        *_describe_omissions(dataset),
        _describe_pvalue(dataset),
        *_describe_contrasts(dataset, level),
        *details,
    ]
    return Summary(facts, conclusion)


def format_groups(dataset: xr.Dataset, prefix: str = "") -> list[str]:
    """Return each group's name and size, as in "treated (20 in 4 units)"."""
    sizes = [f"{prefix}{size:,}" for size in dataset["group_size"].values]
    if "unit_count" in dataset:
        units = [format_count(count, "unit") for count in dataset["unit_count"].values]
        sizes = [f"{size} in {count}" for size, count in zip(sizes, units, strict=True)]
    return [f"{name} ({size})" for name, size in zip(dataset["group"].values, sizes, strict=True)]


def _describe_study(dataset: xr.Dataset) -> str:
    if "variable" in dataset.attrs:
        study = f"Tested: {dataset.attrs['variable']}, in {dataset.sizes['sample']:,} samples."
    else:
        study = f"Groups: {', '.join(format_groups(dataset))}."
    covariates = dataset.attrs["parameters"].get("covariates")
    return f"{study} Adjusted for {join_with_and(covariates)}." if covariates else study


def _describe_omissions(dataset: xr.Dataset) -> list[str]:
    count = dataset.attrs.get("omitted_count", 0)
    samples = format_count(count, "further sample")
    return [f"Left out at random, to balance the sizes of the units: {samples}."] if count else []


def _describe_pvalue(dataset: xr.Dataset) -> str:
    permutations = format_count(dataset.sizes["replicate"] - 1, "permutation")
    text = f"p = {dataset.attrs['pvalue']:.3g} ({permutations})"
    if "test_pvalue" not in dataset:
        return f"{text}."
    names = {
        "maximum": "the largest cell",
        "components": format_count(dataset.attrs["component_count"], "principal component"),
        "curvature": "curvature",
        "dispersion": "dispersion",
    }
    pvalues = dataset["test_pvalue"].to_series().items()
    return f"{text}, from {join_with_and(f'{names[key]} (p = {p:.3g})' for key, p in pvalues)}."


def _describe_contrasts(dataset: xr.Dataset, level: float) -> list[str]:
    if "contrast_pvalue" not in dataset or dataset.sizes["group"] == 2:
        return []
    first, second, pvalues = (
        dataset[f"contrast_{name}"].values for name in ("first", "second", "pvalue_fwer")
    )
    if len(pvalues) / dataset.sizes["replicate"] > level:  # Holm's smallest possible p-value.
        return [f"There are too few permutations to compare {len(pvalues)} pairs of groups."]
    pairs = [
        f"{first[index]} and {second[index]} (p = {pvalues[index]:.3g})"
        for index in np.argsort(pvalues, kind="stable")
        if pvalues[index] <= level
    ]
    listed = format_names(pairs, 6, quote=False) if pairs else "none"
    return [f"Pairs that differ, after Holm's adjustment: {listed}."]
