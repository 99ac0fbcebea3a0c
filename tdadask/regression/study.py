"""The validated inputs of a comparison of predictors."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, is_classifier
from sklearn.utils import get_tags
from sklearn.utils.validation import has_fit_parameter

from tdadask.cohorts.covariates import CovariateEncoding, Covariates, align_covariates
from tdadask.cohorts.features import Features, get_row_names
from tdadask.cohorts.labels import validate_group_labels
from tdadask.cohorts.metadata import align_to_samples, encode_units
from tdadask.core.errors import InputError, prefix_errors
from tdadask.core.typing import Floats, Ints
from tdadask.io.tables.cells import normalize_column_name
from tdadask.regression.base import KernelModel
from tdadask.regression.covariance.basis import validate_square
from tdadask.regression.inputs import (
    DEFAULT_INPUT,
    FeatureBlocks,
    align_features,
    is_block_mapping,
    squeeze_column,
    to_feature_blocks,
)
from tdadask.regression.targets import Target, split_survival_array

# The names of the two baselines among the predictors.
MEAN, COVARIATES = "mean", "covariates"


@dataclass(frozen=True)
class Study:
    """Predictors, outcome, covariates and units, all in one order of samples."""

    predictors: dict[str, dict[str, Features]]  # Predictor name -> block name -> features.
    target: Target
    names: list[str] | None
    covariates: pd.DataFrame | None
    design: Floats  # The encoded covariates; no columns if there are none.
    units: Ints
    estimator: Any

    @classmethod
    def validate(
        cls,
        features: Mapping[str, FeatureBlocks],
        y: Any,
        *,
        event: Any,
        covariates: Covariates | None,
        units: Any,
        estimator: Any,
    ) -> "Study":
        """Validate and align the arguments of `compare_predictors`."""
        y, event = split_survival_array(squeeze_column(y), event)
        _validate_estimator(estimator, event is not None, covariates is not None)
        reserved = [MEAN] if covariates is None else [MEAN, COVARIATES]
        predictors, names = _align_predictors(features, estimator, reserved)
        sample_count = len(next(iter(next(iter(predictors.values())).values())))
        names = names or get_row_names(y)
        values = align_to_samples("y", y, sample_count, names)
        if is_classifier(estimator):
            validate_group_labels("y", values, "use a regressor")
            target = Target.from_classes(values)
        else:
            target = Target.from_numbers(values, event, names)
        frame = None
        design: Floats = np.zeros((sample_count, 0))
        column_names = [getattr(column, "name", None) for column in (y, event)]
        if covariates is not None:
            frame = align_covariates(covariates, sample_count, names)
            design = CovariateEncoding.fit(frame).encode(frame)
            _reject_leaked_outcome(COVARIATES, frame, values, column_names)
        for name, blocks in predictors.items():
            for block in blocks.values():
                is_table = list(block.grid.coords) == list(block.grid.sizes) == ["feature"]
                if is_table and not block.lazy:
                    table = pd.DataFrame(block.values, columns=block.grid.coords["feature"].values)
                    _reject_leaked_outcome(name, table, values, column_names)
        unit_indices = encode_units(units, sample_count, names)
        return cls(predictors, target, names, frame, design, unit_indices, estimator)


def _validate_estimator(estimator: Any, has_events: bool, has_covariates: bool) -> None:
    if not isinstance(estimator, BaseEstimator):
        raise InputError(f"estimator is {estimator!r}; pass an instance, such as KernelRegressor()")
    name = type(estimator).__name__
    if has_events and not has_fit_parameter(estimator, "event"):
        raise InputError(f"{name} takes no censored times; use KernelRegressor")
    if is_classifier(estimator) and not hasattr(estimator, "predict_proba"):
        raise InputError(f"{name} gives no probabilities to score; use a classifier that does")
    if isinstance(estimator, KernelModel):
        estimator.validate_options()
    elif has_covariates:
        raise InputError(f"{name} takes no covariates; use KernelRegressor or KernelClassifier")


def _align_predictors(
    features: Mapping[str, FeatureBlocks], estimator: Any, reserved_names: list[str]
) -> tuple[dict[str, dict[str, Features]], list[str] | None]:
    """Return the blocks of each predictor in one order of samples, and the sample names."""
    if not is_block_mapping(features) or not features:
        raise InputError("features must map names to sets of features, such as {'sect': curves}")
    is_pairwise = get_tags(estimator).input_tags.pairwise
    predictors = {}
    for name, values in features.items():
        if name in reserved_names:
            raise InputError(f"the name {name!r} is reserved for a baseline; choose another")
        with prefix_errors(name):
            predictors[name] = blocks = to_feature_blocks(values)
            if not blocks:
                raise InputError("the mapping has no feature blocks; pass at least one")
            if len(blocks) > 1 and not isinstance(estimator, KernelModel):
                raise InputError("several feature blocks need KernelRegressor or KernelClassifier")
            if is_pairwise:
                validate_square(blocks)
    labels = {
        (name, block): str(name) if block == DEFAULT_INPUT else f"{name}[{block}]"
        for name, blocks in predictors.items()
        for block in blocks
    }
    aligned, names = align_features(
        {label: predictors[name][block] for (name, block), label in labels.items()},
        allow_reordering=not is_pairwise,
    )
    for (name, block), label in labels.items():
        predictors[name][block] = aligned[label]
    return predictors, names


def _reject_leaked_outcome(
    subject: str, table: pd.DataFrame, outcome: np.ndarray, outcome_names: list[Any]
) -> None:
    """Raise InputError if a column has the outcome's values, or its name or the event's."""
    keys = {
        normalize_column_name(name)
        for name in outcome_names
        if isinstance(name, str) and not name.isdecimal()
    }
    is_equal = (
        table.to_numpy(object if outcome.dtype.kind in "UT" else None) == outcome[:, None]
    ).all(axis=0)
    for name, has_outcome_values in zip(table.columns, is_equal, strict=True):
        if has_outcome_values or (keys and normalize_column_name(str(name)) in keys):
            raise InputError(f"{subject} holds the outcome in {str(name)!r}; remove that column")
