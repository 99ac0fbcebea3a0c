"""Comparisons of predictors on held-out samples."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from sklearn.base import BaseEstimator, clone

from tdadask.cohorts.covariates import Covariates
from tdadask.cohorts.features import Features
from tdadask.cohorts.metadata import SampleValues
from tdadask.core.defaults import DEFAULT_RESAMPLE_COUNT
from tdadask.core.errors import OptionError
from tdadask.core.random import resolve_seed
from tdadask.core.schema import Kind
from tdadask.core.typing import Seed
from tdadask.core.validation import validate_count
from tdadask.execution.progress import show_status
from tdadask.regression.association import MAX_PERMUTATIONS, compute_association_pvalue
from tdadask.regression.base import KernelModel
from tdadask.regression.covariance.blocks import MAX_SAMPLES, list_block_keys, validate_sample_count
from tdadask.regression.cross_validation import (
    HeldOutPredictions,
    cross_validate,
    draw_splits,
    load_predictors,
)
from tdadask.regression.inputs import FeatureBlocks
from tdadask.regression.metrics import count_confusions
from tdadask.regression.regressors import KernelRegressor
from tdadask.regression.result import RegressionResult
from tdadask.regression.study import MEAN, Study
from tdadask.transforms.methods import record_transform


def compare_predictors(
    features: Mapping[str, FeatureBlocks],
    y: SampleValues,
    *,
    event: SampleValues | None = None,
    covariates: Covariates | None = None,
    units: SampleValues | None = None,
    estimator: BaseEstimator | None = None,
    n_splits: int = 100,
    test_size: float = 0.2,
    n_permutations: int = DEFAULT_RESAMPLE_COUNT,
    rng: Seed = None,
) -> pd.DataFrame:
    """Score sets of features and the baselines on the same random held-out samples.

    Parameters
    ----------
    features : mapping of name to curves, DataFrame, array, or mapping of such blocks
        The predictors. Those with sample names are joined by name, and the others by position.
    y, event : sequence, mapping or Series
        As in `KernelRegressor.fit`. With `event`, errors are those of log times, and a censored
        time counts only against a shorter prediction.
    covariates : DataFrame, Series, mapping of columns or array, optional
        Fixed effects in every predictor's model. They are also scored alone, as "covariates".
    units : sequence, mapping or Series, optional
        The unit of each sample, such as its patient. A unit is held out and resampled as a whole.
    estimator : scikit-learn estimator, optional
        `KernelRegressor()` by default. A clone is fitted to each training set.
    n_splits : int
        The number of random splits into training and test samples.
    test_size : float
        The fraction of samples (or units) that each split holds out, rounded up.
    n_permutations : int
        The number of resamples for `pvalue`.
    rng : int or Generator, optional
        The seed of the splits, the fits and the permutations.

    Returns
    -------
    DataFrame
        A row for each predictor, for "covariates" and for the training "mean". `rmsep` is the
        root mean squared error (for classes, the root Brier score), `standard_error` its error
        from random splitting, and `pr_optimal` the fraction of splits won. Then come `r2`, or
        `concordance`, or `accuracy`, `balanced_accuracy` and `auc`. `pvalue` tests whether the
        features are associated with `y` beyond the covariates; it needs a tdadask estimator.

    Examples
    --------
    >>> size, noise = np.random.default_rng(0).normal(size=(2, 40, 1))
    >>> table = compare_predictors({"size": size, "noise": noise}, size[:, 0], n_splits=5, rng=0)
    >>> table["pr_optimal"].to_dict()
    {'size': 1.0, 'noise': 0.0, 'mean': 0.0}
    """
    estimator = KernelRegressor() if estimator is None else estimator
    study = Study.validate(
        features, y, event=event, covariates=covariates, units=units, estimator=estimator
    )
    return _evaluate_predictors(study, n_splits, test_size, n_permutations, rng)[2]


def regress(
    features: Mapping[str, FeatureBlocks],
    y: SampleValues,
    *,
    event: SampleValues | None = None,
    covariates: Covariates | None = None,
    units: SampleValues | None = None,
    estimator: KernelModel | None = None,
    n_splits: int = 100,
    test_size: float = 0.2,
    n_permutations: int = DEFAULT_RESAMPLE_COUNT,
    rng: Seed = None,
) -> RegressionResult:
    """Compare predictors, then fit the first one to all samples, as `tdadask regress` does.

    Parameters
    ----------
    features, y, event, covariates, units, n_splits, test_size, n_permutations, rng
        As for `compare_predictors`. The summary and the figures describe the first predictor.
    estimator : KernelRegressor, KernelClassifier or FunctionalLinearRegressor, optional
        `KernelRegressor()` by default.

    Returns
    -------
    RegressionResult
        With `summary()`, `to_dataframe()`, `plot()` and the fitted `model`. `write_report`
        draws all its figures.

    Examples
    --------
    >>> size, age = np.random.default_rng(0).normal(size=(2, 40))
    >>> result = regress({"size": size}, size + age, covariates={"age": age}, n_splits=5, rng=0)
    >>> result.is_predictive()
    True
    """
    estimator = KernelRegressor() if estimator is None else estimator
    if not isinstance(estimator, KernelModel):
        raise OptionError("estimator", "must be a tdadask estimator; use compare_predictors")
    study = Study.validate(
        features, y, event=event, covariates=covariates, units=units, estimator=estimator
    )
    validate_sample_count(len(study.units))
    seed = resolve_seed(rng)
    study, held_out, table = _evaluate_predictors(study, n_splits, test_size, n_permutations, seed)
    with show_status("Fitting all samples"):
        models = {
            name: _fit_all_samples(study, blocks, seed)
            for index, (name, blocks) in enumerate(study.predictors.items())
            if index == 0 or len(list_block_keys(blocks)) > 1
        }
        dataset = _describe_predictions(study, held_out, table)
        dataset.update(_describe_models(study, models))
    parameters = estimator.get_params() | {
        "kernel": estimator.kernel,
        "n_splits": n_splits,
        "test_size": test_size,
        "n_permutations": n_permutations,
        "seed": seed,
        "units": units is not None,
        "covariates": [] if study.covariates is None else list(study.covariates),
    }
    del parameters["random_state"]
    dataset.attrs.update(
        kind=Kind.REGRESS.value,
        outcome=str(getattr(y, "name", None) or "the outcome"),
        model=study.target.kind,
        parameters={name: np.asarray(value).tolist() for name, value in parameters.items()},
    )
    first_name, first_blocks = next(iter(study.predictors.items()))
    for block in reversed(first_blocks.values()):  # The first known transform is recorded.
        dataset.attrs |= record_transform(block.grid.attrs, block.grid.sizes)
    dataset.attrs["summary"] = RegressionResult(dataset).summary()
    return RegressionResult(dataset, models[first_name])


def _evaluate_predictors(
    study: Study, n_splits: int, test_size: float, n_permutations: int, rng: Seed
) -> tuple[Study, HeldOutPredictions, pd.DataFrame]:
    """Return the study with its small predictors loaded, the predictions, and their table."""
    n_permutations = validate_count("n_permutations", n_permutations, maximum=MAX_PERMUTATIONS)
    splits = draw_splits(study.units, n_splits, test_size, rng)
    study, embedded = load_predictors(study, splits)
    held_out, seed = cross_validate(embedded, splits), splits[0].seed
    table = held_out.summarize().assign(pvalue=np.nan)
    if isinstance(study.estimator, KernelModel) and len(study.units) <= MAX_SAMPLES:
        with show_status("Permuting"):
            for name in study.predictors:
                pvalue = compute_association_pvalue(embedded, name, n_permutations, seed)
                table.loc[name, "pvalue"] = pvalue
    return study, held_out, table


def _fit_all_samples(study: Study, blocks: dict[str, Features], seed: int) -> Any:
    target = study.target
    model = clone(study.estimator).set_params(random_state=np.random.default_rng(seed))
    y = target.y if target.classes is None else target.classes[target.y]
    events = {"event": ~target.censored} if target.kind == "survival" else {}
    covariates = None if study.covariates is None else study.covariates.reset_index(drop=True)
    return model.fit(blocks, y, covariates=covariates, **events)


def _describe_predictions(
    study: Study, held_out: HeldOutPredictions, table: pd.DataFrame
) -> xr.Dataset:
    """Return the measures of all predictors, and the held-out predictions of the first."""
    target, first_name = study.target, next(iter(study.predictors))
    names = study.names or [str(index) for index in range(len(target.y))]
    dataset = xr.Dataset(
        {column: ("predictor", table[column].to_numpy()) for column in table},
        {"predictor": table.index.to_numpy(object), "sample": np.array(names, object)},
    )
    dataset["split_rmsep"] = ("split", "predictor"), held_out.compute_errors().to_numpy()
    predicted = held_out.average_by_sample(first_name)
    if target.classes is not None:
        labels = np.array([str(label) for label in target.classes], object)
        dataset = dataset.assign_coords({"class": labels, "predicted_class": labels})
        counts = count_confusions(held_out.get_test_targets(), held_out.predictions[first_name])
        dataset["confusion"] = ("class", "predicted_class"), counts
        dataset["observed_class"] = "sample", labels[target.y]
        dataset["probability"] = ("sample", "class"), predicted
        return dataset
    dataset["observed"] = "sample", target.y
    dataset["held_out"] = "sample", predicted[:, 0]
    if target.kind == "survival":
        dataset["held_out"] = np.exp(dataset["held_out"])
        dataset["event"] = "sample", (~target.censored).astype(np.int8)
        # Relative to the training means, which would otherwise rank the samples in reverse.
        dataset["risk"] = "sample", (held_out.average_by_sample(MEAN) - predicted)[:, 0]
    return dataset


def _describe_models(study: Study, models: dict[str, Any]) -> xr.Dataset:
    """Return the diagnostics and effects of the first model, and the kernel weights of all."""
    (first_name, model), *_ = models.items()
    diagnostics = model.diagnostics_
    dataset = xr.Dataset(
        {column: ("parameter", diagnostics[column].to_numpy()) for column in ("rhat", "ess")},
        {"parameter": diagnostics.index.to_numpy(object)},
    )
    if study.target.classes is None:
        dataset.update(model.posterior_)
        if len(study.predictors[first_name]) == 1 and model.kernel != "precomputed":
            dataset["effect"] = model.effect_sizes()
    if len(effects := model.covariate_effects_):
        labels = [": ".join(map(str, np.atleast_1d(key))) for key in effects.index]
        dataset["covariate"] = np.array(labels, object)
        dataset["covariate_effect"] = "covariate", effects["mean"].to_numpy()
        dataset["covariate_sd"] = "covariate", effects["sd"].to_numpy()
    weights = {
        f"{name}: {block}": weight
        for name, fitted in models.items()
        for block, weight in fitted.kernel_weights_.items()
        if len(fitted.kernel_weights_) > 1
    }
    if weights:
        dataset["block"] = np.array(list(weights), object)
        dataset["kernel_weight"] = "block", list(weights.values())
    return dataset
