"""Predictions on random held-out samples, computed on Dask."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from dask.delayed import Delayed, delayed
from sklearn.base import clone
from sklearn.utils import get_tags
from threadpoolctl import threadpool_limits

from tdadask.cohorts.features import Features, broadcast_value
from tdadask.core.errors import InputError, OptionError, prefix_errors
from tdadask.core.typing import Bools, Floats, Ints, Seed
from tdadask.core.validation import validate_count
from tdadask.execution.compute import compute
from tdadask.execution.dask_compat import get_active_client
from tdadask.execution.partition import split_by_cost
from tdadask.execution.progress import show_status
from tdadask.regression.base import KernelModel
from tdadask.regression.covariance.blocks import list_block_keys, validate_sample_count
from tdadask.regression.covariance.embedding import embed_wide_inputs
from tdadask.regression.errors import ConstantDataError
from tdadask.regression.metrics import compute_measures, compute_rmsep
from tdadask.regression.study import COVARIATES, MEAN, Study
from tdadask.regression.targets import Target

MAX_SPLITS = 100_000
MAX_TASK_BYTES = 2**29  # For each thread of one machine. A cluster worker may use four times that.


class Split(NamedTuple):
    """The mask of the test samples, and the seed of the fit to the others."""

    test: Bools
    seed: int


@dataclass(frozen=True)
class HeldOutPredictions:
    """Each predictor's (sample, column) predictions for the test samples of each split."""

    target: Target
    splits: list[Split]
    predictions: dict[str, list[Floats]]

    def get_test_targets(self) -> list[Target]:
        """Return the outcomes of each split's test samples."""
        return [self.target.take(split.test) for split in self.splits]

    def compute_errors(self) -> pd.DataFrame:
        """Return the RMSEP of each predictor in each split."""
        targets = self.get_test_targets()
        errors = {
            name: list(map(compute_rmsep, targets, predictions))
            for name, predictions in self.predictions.items()
        }
        return pd.DataFrame(errors).rename_axis(index="split", columns="predictor")

    def summarize(self) -> pd.DataFrame:
        """Return a row of measures for each predictor."""
        errors, targets = self.compute_errors(), self.get_test_targets()
        is_best = errors.le(errors.min(axis=1) * (1 + 1e-12), axis=0)
        pr_optimal = is_best.div(is_best.sum(axis=1), axis=0).mean()  # Ties divide the split.
        measures = [
            compute_measures(targets, predictions, self.predictions[MEAN])
            for predictions in self.predictions.values()
        ]
        return pd.DataFrame(
            {"rmsep": errors.mean(), "standard_error": errors.sem(), "pr_optimal": pr_optimal}
        ).join(pd.DataFrame(measures, errors.columns))

    def average_by_sample(self, name: str) -> Floats:
        """Return each sample's mean prediction over the splits that tested it, or NaN."""
        totals, counts = np.zeros_like(self.target.values), np.zeros_like(self.target.values)
        for split, predicted in zip(self.splits, self.predictions[name], strict=True):
            totals[split.test] += predicted
            counts[split.test] += 1
        return totals / np.where(counts, counts, np.nan)


def draw_splits(units: Ints, n_splits: int, test_size: float, rng: Seed) -> list[Split]:
    """Draw `n_splits` test sets, each of the fraction `test_size` of the units."""
    n_splits = validate_count("n_splits", n_splits, minimum=2, maximum=MAX_SPLITS)
    if not (isinstance(test_size, float) and 0 < test_size < 1):
        raise OptionError("test_size", f"must be a fraction between 0 and 1, not {test_size!r}")
    unit_count = units.max() + 1
    test_count = int(np.ceil(round(test_size * unit_count, 9)))
    if unit_count - test_count < 2:
        raise InputError(
            f"holding out {test_count} of {unit_count} leaves fewer than 2 to train on; "
            "lower test_size"
        )
    if not (rng is None or isinstance(rng, np.random.Generator)):
        validate_count("rng", rng, minimum=0)
    rng = np.random.default_rng(rng)
    return [
        Split((rng.permutation(unit_count) < test_count)[units], int(rng.integers(2**31)))
        for _ in range(n_splits)
    ]


def load_predictors(study: Study, splits: list[Split]) -> tuple[Study, Study]:
    """Load the predictors that fit in a task, and validate all features before any fit.

    Return the study with them, and the same with its wide inputs embedded in fewer columns.
    """
    is_kernel_model = isinstance(study.estimator, KernelModel)
    if is_kernel_model:
        validate_sample_count(max(int((~split.test).sum()) for split in splits))
    loaded, embedded = {}, {}
    for name, blocks in study.predictors.items():
        with prefix_errors(name):
            if _fits_in_task(blocks):
                blocks = {key: features.load() for key, features in blocks.items()}
            loaded[name] = embedded[name] = blocks
            if is_kernel_model:
                embedded[name] = embed_wide_inputs(blocks, study.estimator.get_kernel_options())
    return replace(study, predictors=loaded), replace(study, predictors=embedded)


def cross_validate(study: Study, splits: list[Split]) -> HeldOutPredictions:
    """Fit each predictor and baseline to each training set, and predict its test set."""
    predictors = dict(study.predictors)
    if study.covariates is not None:
        predictors[COVARIATES] = {}
    fits = {
        name: _SplitPredictor(name, study.estimator, blocks, study.target, study.design)
        for name, blocks in predictors.items()
    }
    tasks = {
        name: fit.create_tasks(splits) for name, fit in fits.items() if _fits_in_task(fit.blocks)
    }
    with threadpool_limits(1, "blas"):
        (batches,) = compute(tasks, description="Fitting and testing")
    predictions: dict[str, list[Floats]] = {name: [] for name in fits}
    for name, fit in fits.items():
        if name in batches:
            predictions[name] = [predicted for batch in batches[name] for predicted in batch]
            continue
        # One fit at a time, each of which builds its kernel matrix on Dask.
        with show_status(f"Fitting and testing {name}") as advance:
            for number, split in enumerate(splits, 1):
                predictions[name] += fit.predict_splits([split])
                advance(number, len(splits))
    predictions[MEAN] = [_predict_mean(study.target, split) for split in splits]
    return HeldOutPredictions(study.target, splits, predictions)


@dataclass(frozen=True)
class _SplitPredictor:
    """The data of one predictor, which tasks fit to their splits."""

    name: str
    estimator: Any
    blocks: Mapping[str, Features]
    target: Target
    design: Floats

    def create_tasks(self, splits: list[Split]) -> list[Delayed]:
        n, p = len(self.design), sum(block.values.shape[1] for block in self.blocks.values())
        seconds = 0.005 + 3e-5 * n + 1e-8 * n * p + 2e-11 * n**2 * p + 1e-10 * n**3
        argument = broadcast_value(self)
        return [
            delayed(_SplitPredictor.predict_splits)(
                argument, delayed(splits[batch], traverse=False)
            )
            for batch in split_by_cost(np.full(len(splits), seconds))
        ]

    def predict_splits(self, splits: list[Split]) -> list[Floats]:
        with prefix_errors(self.name):
            return [self._predict_split(split) for split in splits]

    def _predict_split(self, split: Split) -> Floats:
        model, target = clone(self.estimator), self.target
        seeds = [option for option in model.get_params() if option.endswith("random_state")]
        model.set_params(**dict.fromkeys(seeds, split.seed))
        train, test = np.flatnonzero(~split.test), np.flatnonzero(split.test)
        fit_options: dict[str, Any] = {"covariates": self.design[train]} if self.design.size else {}
        predict_options = {"covariates": self.design[test]} if self.design.size else {}
        if target.kind == "survival":
            fit_options["event"] = ~target.censored[train]
        try:
            model.fit(self._select_rows(train, train), target.y[train], **fit_options)
        except ConstantDataError:  # Only the test samples vary.
            if self.blocks and self.design.size:
                return replace(self, blocks={})._predict_split(split)
            return _predict_mean(target, split)
        test_features = self._select_rows(test, train)
        if target.kind == "classifier":
            probabilities = np.zeros_like(target.values[test])
            probabilities[:, model.classes_] = model.predict_proba(test_features, **predict_options)
            return probabilities
        predicted = model.predict(test_features, **predict_options).reshape(-1, 1)
        return np.log(predicted) if target.kind == "survival" else predicted

    def _select_rows(self, rows: Ints, train: Ints) -> Any:
        """Return `X` for the samples `rows`, in the form that the estimator takes."""
        blocks = {name: features.take(rows) for name, features in self.blocks.items()}
        if blocks and get_tags(self.estimator).input_tags.pairwise:
            return next(iter(blocks.values())).values[:, train]
        if isinstance(self.estimator, KernelModel):
            return blocks
        return next(iter(blocks.values())).load().values


def _predict_mean(target: Target, split: Split) -> Floats:
    return np.tile(target.take(~split.test).compute_mean(), (split.test.sum(), 1))


def _fits_in_task(blocks: Mapping[str, Features]) -> bool:
    sample_count = max(map(len, blocks.values()), default=0)
    byte_count = sum(features.values.nbytes for features in blocks.values())
    byte_count += (32 + 8 * len(list_block_keys(blocks))) * sample_count**2
    return byte_count <= MAX_TASK_BYTES * (4 if get_active_client() else 1)
