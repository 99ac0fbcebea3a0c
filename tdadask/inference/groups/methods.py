"""The methods paragraphs of the group tests."""

import numpy as np
import xarray as xr

from tdadask.core.formatting import format_count, format_number, join_with_and
from tdadask.inference.groups.summary import format_groups
from tdadask.transforms.methods import describe_recorded_transform


def describe_curve_test(dataset: xr.Dataset) -> str:
    """Return the methods paragraph of `compare_groups` or `correlate_curves`."""
    return _describe_source(dataset) + _describe_linear_model(dataset)


def describe_cloud_test(dataset: xr.Dataset) -> str:
    """Return the methods paragraph of `compare_clouds`."""
    parameters, radii = dataset.attrs["parameters"], dataset["radius"].values
    selection = f" ({dataset.attrs['selection']})" if "selection" in dataset.attrs else ""
    bootstrap = (
        "Since clouds with fewer points are noisier, a wild bootstrap replaced the permutation "
        "distribution where it was larger. "
    ) * bool(np.bincount(dataset["block_unit"].values).max() == 1)
    excluded = ""
    if count := len(dataset.attrs.get("excluded", ())):
        excluded = f" We left out {format_count(count, 'cloud')} with too few points."
    return (
        f"For each of {dataset.sizes['sample']:,} point clouds{selection} we computed the Betti "
        f"curves of the alpha filtration in degree {join_with_and(dataset['degree'].values)}, "
        f"divided by the number of points, at {len(radii)} radii from {radii[0]:.2g} to "
        f"{radii[-1]:.2g} times the cloud's mean spacing (median "
        f"{format_number(np.median(dataset['spacing']), 3)} in the units of the coordinates). We "
        f"subtracted the mean curves of {parameters['n_simulations']:,} simulated clouds of as "
        f"many points, drawn as {dataset.attrs['null_description']}.{excluded} "
        f"{_describe_linear_model(dataset)} {bootstrap}Simultaneous 95% confidence bands of the "
        "group means come from a studentised bootstrap with random signs."
    )


def describe_diagram_test(dataset: xr.Dataset) -> str:
    """Return the methods sentences of `compare_diagrams` that precede those of the max test."""
    parameters = dataset.attrs["parameters"]
    distance = {
        "bottleneck": "bottleneck",
        "sliced_wasserstein": "sliced Wasserstein",
    }.get(parameters["metric"], f"order-{parameters['order']:g} Wasserstein")
    distance = "squared " * (2 <= float(parameters["order"]) < np.inf) + distance
    return (
        f"{_describe_source(dataset)}We compared the persistence diagrams of the groups "
        f"{_list_groups(dataset)} by the mean {distance} distance within groups (Robinson and "
        f"Turner, 2017), over {_describe_permutations(dataset)}."
    )


def _describe_source(dataset: xr.Dataset) -> str:
    """Return the sentences on the transform, followed by a space, if the result records it."""
    count = dataset["group_size"].sum() if "group_size" in dataset else dataset.sizes["sample"]
    return "".join(f"{text} " for text in describe_recorded_transform(dataset, int(count)))


def _describe_linear_model(dataset: xr.Dataset) -> str:
    attrs, parameters = dataset.attrs, dataset.attrs["parameters"]
    if "variable" in attrs:
        subject = (
            f"regressed the curves of {dataset.sizes['sample']:,} samples on {attrs['variable']}"
        )
    else:
        subject = f"compared the curves of the groups {_list_groups(dataset)}"
    sentences = [
        f"We {subject} in each of {format_count(dataset['statistic'].size, 'cell')}, using "
        f"{_describe_statistic(dataset)}."
    ]
    if covariates := parameters.get("covariates"):
        sentences.append(
            f"The model adjusted for {join_with_and(covariates)}, and the residuals of these "
            "covariates were permuted (Freedman and Lane, 1983)."
        )
    if parameters["units"] and "test_pvalue" in dataset:
        shared = "value" if "variable" in attrs else "label"
        sentences.append(f"Samples that shared a unit and a {shared} were averaged.")
    sentences.append(
        "The family-wise error over cells was controlled by the single-step maximum procedure "
        f"(Westfall and Young, 1993) over {_describe_permutations(dataset)}."
    )
    if "test_pvalue" in dataset:
        components = format_count(attrs["component_count"], "leading principal component")
        names = {
            "maximum": "that maximum",
            "components": f"a test of the {components} of the standardised curves",
            "curvature": "the same test of the curves' normalised absolute second differences",
            "dispersion": "a test of the samples' distances from the overall mean",
        }
        tests = join_with_and(names[test] for test in dataset["test"].values)
        sentences.append(
            f"The overall p-value is the smallest of those of {tests}, calibrated by the same "
            "permutations."
        )
    if dataset.sizes.get("contrast", 0) > 1:
        sentences.append("Each pair of groups was tested likewise, with Holm's adjustment.")
    return " ".join(sentences)


def _describe_statistic(dataset: xr.Dataset) -> str:
    name = dataset.attrs["statistic"]
    if dataset.attrs.get("covariance") != "HC2":
        return "Student's t" if name == "t" else "the F of an analysis of variance"
    if "variable" in dataset.attrs:
        return "the t of the slope, with heteroscedasticity-consistent (HC2) standard errors"
    statistic = f"Welch's {name}"
    if "covariates" in dataset.attrs["parameters"]:
        statistic = f"the {name} of a linear model with heteroscedasticity-consistent (HC2) errors"
    return f"{statistic}, converted to a common scale by its Satterthwaite degrees of freedom"


def _describe_permutations(dataset: xr.Dataset) -> str:
    parameters = dataset.attrs["parameters"]
    units = ", which kept the samples of each unit together" * parameters["units"]
    if count := dataset.attrs.get("omitted_count"):
        units += (
            f" (we left out {format_count(count, 'further sample')} at random, so that the units' "
            "sizes had the same distribution in all groups)"
        )
    return f"{format_count(parameters['n_resamples'], 'permutation')}{units}"


def _list_groups(dataset: xr.Dataset) -> str:
    return join_with_and(format_groups(dataset, "n = "))
