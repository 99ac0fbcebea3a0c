"""The figures, tables and methods paragraph of a regression."""

from collections.abc import Iterator
from functools import partial

import numpy as np
import pandas as pd
import xarray as xr

from tdadask.core.formatting import join_with_and
from tdadask.core.schema import CLOUD_FEATURES
from tdadask.plotting import regression as plots
from tdadask.plotting.grid_maps import draw_grid_map, has_spatial_directions
from tdadask.report.content import FigureSpec, ReportContent
from tdadask.transforms.methods import describe_recorded_transform

_MODEL_NAMES = {
    "regressor": "kernel regression",
    "survival": "kernel regression on right-censored log times",
    "classifier": "kernel classification with a probit link",
}
_COLUMN_NOTES = {
    "rmsep": "rmsep is the root mean squared error of prediction, averaged over the splits.",
    "pr_optimal": "pr_optimal is the fraction of splits in which a predictor had the lowest error.",
    "r2": "r2 is the fraction of the mean's squared error that a predictor removes.",
    "concordance": "concordance is the fraction of comparable pairs ranked correctly.",
    "auc": "auc is the area under the ROC curve, averaged over the classes.",
    "pvalue": "pvalue tests for an association with the outcome, given any covariates.",
}
_MEASURE_NAMES = {
    "regressor": "the root mean squared error and R²",
    "survival": "the root mean squared error and the concordance index (Harrell et al., 1982)",
    "classifier": "the Brier score, accuracy, balanced accuracy and area under the ROC curve",
}


def build_content(
    dataset: xr.Dataset, table: pd.DataFrame, summary: str, is_predictive: bool
) -> ReportContent:
    """Return the report of a regression. Effect sizes are drawn only if `is_predictive`."""
    name = str(table.index[0])
    baseline = "the covariates alone" if _get_covariates(dataset) else "the training mean"
    error_figure = FigureSpec(
        "predictors",
        "The error on held-out samples. A useful predictor lies to the left of the dashed line, "
        f"the error of {baseline}.",
        [partial(plots.predictors, table)],
        plots.get_predictors_size(len(table)),
    )
    figures = [error_figure, *_iterate_prediction_figures(dataset, name)]
    if is_predictive and "effect" in dataset and "threshold" in dataset["effect"].dims:
        figures += _iterate_effect_figures(dataset["effect"], name)
    if "sigma2" in dataset:
        figures.append(_build_trace_figure(dataset))
    return ReportContent(
        f"What predicts {dataset.attrs['outcome']}?",
        summary,
        figures,
        table.sort_values("rmsep").reset_index(),
        " ".join(note for column, note in _COLUMN_NOTES.items() if column in table),
        list(_iterate_model_tables(dataset)),
    )


def describe_methods(dataset: xr.Dataset) -> str:
    """Return the methods paragraph of a regression, after that of its transform."""
    parameters, model = dataset.attrs["parameters"], dataset.attrs["model"]
    covariates, sample_count = _get_covariates(dataset), dataset.sizes["sample"]
    baselines = ["mean", "covariates"] if covariates else ["mean"]
    features = [name for name in dataset["predictor"].values if name not in baselines]
    kernel = parameters["kernel"]
    kernel = kernel.capitalize() if kernel in ("gaussian", "cauchy") else kernel
    sentences = [
        *_describe_features(dataset),
        f"We predicted {dataset.attrs['outcome']} in {sample_count:,} samples from "
        f"{join_with_and(features)} by Bayesian {_MODEL_NAMES[model]} (Crawford et al., 2020), "
        f"with a {kernel} kernel.",
    ]
    if covariates:
        sentences.append(f"Every model had fixed effects for {join_with_and(covariates)}.")
    if "kernel_weight" in dataset:
        sentences.append(
            "Each feature block had its own kernel, weighted by restricted maximum likelihood."
        )
    has_test = "pvalue" in dataset
    sentences.append(
        f"We measured {_MEASURE_NAMES[model] if has_test else 'the error'} on "
        f"{parameters['n_splits']:,} random splits, each of which held out "
        f"{parameters['test_size']:.0%} of the {'units' if parameters['units'] else 'samples'}, "
        f"against the training mean{' and the covariates alone' if covariates else ''}. "
        "Scalings, bandwidths and weights were fitted to the training samples only."
    )
    if has_test:
        scheme = "sign flips of each unit's" if parameters["units"] else "permutations of the"
        sentences.append(
            f"The association{' beyond the covariates' if covariates else ''} was tested by the "
            f"kernels' Bayes factor, with {parameters['n_permutations']:,} {scheme} residuals "
            "(Freedman and Lane, 1983)."
        )
    return " ".join(sentences)


def _get_covariates(dataset: xr.Dataset) -> list[str]:
    return dataset.attrs["parameters"].get("covariates", [])


def _describe_features(dataset: xr.Dataset) -> Iterator[str]:
    transform = dataset.attrs.get("transform")
    if transform and transform["kind"] == CLOUD_FEATURES:
        selection = transform["parameters"].get("where")
        yield (
            f"Each point cloud{f' ({join_with_and(selection)})' if selection else ''} was "
            f"summarised by {transform['sizes']['feature']} features: Betti curves and "
            "persistence landscapes of its alpha filtration, its point count and its radius."
        )
    yield from describe_recorded_transform(dataset, dataset.sizes["sample"])


def _iterate_prediction_figures(dataset: xr.Dataset, name: str) -> Iterator[FigureSpec]:
    source = join_with_and([name, *_get_covariates(dataset)])
    if "risk" in dataset:
        values = dataset["observed"], dataset["event"], dataset["risk"]
        yield FigureSpec(
            "kaplan_meier",
            f"Kaplan-Meier curves of the samples, split at the median risk predicted from {source} "
            "by fits that held them out. Ticks mark censored times; bands are 95% intervals.",
            [partial(plots.kaplan_meier, *values, time_label=dataset.attrs["outcome"])],
        )
    if "held_out" in dataset:
        observed, predicted = dataset["observed"], dataset["held_out"]
        yield FigureSpec(
            "predictions",
            f"Each sample's {dataset.attrs['outcome']} as predicted from {source}, averaged over "
            "the fits that held it out.",
            [partial(plots.predictions, observed, predicted, event=dataset.get("event"))],
            (4.2, 4),
        )
    if "confusion" in dataset:
        yield FigureSpec(
            "confusion",
            f"The classes predicted from {source} for held-out samples, over all splits, as a "
            "percentage of each observed class.",
            [partial(plots.confusion_matrix, dataset)],
            plots.get_confusion_size(dataset.sizes["class"]),
        )


def _iterate_effect_figures(effect: xr.DataArray, name: str) -> Iterator[FigureSpec]:
    maps = {"": effect}
    if "functional" in effect.dims:
        maps = {f"_{key}": effect.sel(functional=key) for key in effect["functional"].values}
    remark = " Each direction shows its largest effect." if has_spatial_directions(effect) else ""
    for suffix, values in maps.items():
        if values.ndim == 2 and np.any(values):
            yield FigureSpec(
                f"effects{suffix}",
                f"Where larger values of {suffix[1:] or name} predict a higher (red) or lower "
                f"(blue) outcome, in a fit to all samples.{remark} This is not a test.",
                [partial(draw_grid_map, values, "Effect size")],
            )


def _build_trace_figure(dataset: xr.Dataset) -> FigureSpec:
    return FigureSpec(
        "traces",
        "The sampler's chains in the fit to all samples, which should overlap. The largest R-hat "
        f"is {float(dataset['rhat'].max()):.2f} and the smallest effective sample size "
        f"{float(dataset['ess'].min()):,.0f}.",
        [partial(plots.traces, dataset, name) for name in ("mu", "sigma2", "tau2")],
        (3.4, 2.4),
    )


def _iterate_model_tables(dataset: xr.Dataset) -> Iterator[tuple[str, pd.DataFrame]]:
    if "covariate_effect" in dataset:
        table = dataset[["covariate_effect", "covariate_sd"]].to_dataframe()
        table = table.set_axis(["coefficient", "posterior_sd"], axis=1)
        yield "Covariates, in the fit to all samples", table.reset_index()
    if "kernel_weight" in dataset:
        table = dataset["kernel_weight"].to_dataframe()
        yield "Kernel weights, in the fit to all samples", table.reset_index()
