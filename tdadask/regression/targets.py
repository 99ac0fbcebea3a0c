"""Validated outcomes: continuous values, right-censored times, or classes."""

from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np
from scipy.optimize import minimize
from scipy.special import erfcx, log_ndtr
from sklearn.linear_model import LogisticRegression

from tdadask.cohorts.metadata import align_to_samples, format_samples
from tdadask.core.errors import InputError
from tdadask.core.typing import Bools, Floats
from tdadask.regression.errors import ConstantDataError

_EVENT_CODES = {"true": 1, "yes": 1, "1": 1, "false": 0, "no": 0, "0": 0}
_COEFFICIENT_PRIOR_VARIANCE = 4.0  # Keeps the fits on the covariates finite under separation.


@dataclass(frozen=True)
class Target:
    """An outcome for each sample."""

    kind: Literal["regressor", "survival", "classifier"]
    y: np.ndarray  # As an estimator takes it; classes are indices into `classes`.
    values: Floats  # (sample, column): the values, the log times, or an indicator for each class.
    censored: Bools
    classes: np.ndarray | None = None

    @classmethod
    def from_numbers(cls, y: np.ndarray, event: Any, names: list[str] | None) -> "Target":
        """Validate continuous outcomes, or survival times if `event` is not None."""
        if y.dtype.kind in "mM":
            raise InputError(
                f"the outcome holds {y.dtype} values; convert them to a number of days"
            )
        try:
            y = values = np.asarray(y, np.float64)
        except (TypeError, ValueError) as error:
            message = "the outcome is not numeric; for classes use KernelClassifier (--classes)"
            raise InputError(message) from error
        _reject_samples(~np.isfinite(y), "the outcome is not finite", "drop those samples", names)
        censored = np.zeros(len(y), bool)
        if event is not None:
            censored = find_censored(align_to_samples("event", event, len(y), names), names)
            _reject_samples(y <= 0, "the time is not positive", "use half a time step", names)
            if censored.all():
                raise ConstantDataError("every time is censored; set event = 1 where observed")
            values = np.log(y)
        if np.ptp(values) <= 4 * np.finfo(float).eps * np.abs(values).max():
            raise ConstantDataError("the outcome is constant, so there is nothing to predict")
        return cls("regressor" if event is None else "survival", y, values[:, None], censored)

    @classmethod
    def from_classes(cls, y: np.ndarray) -> "Target":
        """Encode class labels."""
        classes, codes = np.unique(y, return_inverse=True)
        if len(classes) < 2:
            raise ConstantDataError(
                f"the outcome has only one class ({classes[0]}); pass two or more"
            )
        indicators = np.equal.outer(codes, range(len(classes))) * 1.0
        return cls("classifier", codes, indicators, np.zeros(len(codes), bool), classes)

    @property
    def modelled_values(self) -> Floats:
        """The columns of `values` as rows. Of two classes, only the second is modelled."""
        return self.values.T[1:] if self.values.shape[1] == 2 else self.values.T

    def take(self, rows: Bools) -> "Target":
        """Return the outcomes of the samples in the mask `rows`."""
        return replace(self, y=self.y[rows], values=self.values[rows], censored=self.censored[rows])

    def compute_mean(self) -> Floats:
        """Return the mean of `values`; with censoring, its normal maximum likelihood estimate."""
        mean, std = self.values.mean(axis=0), self.values.std()
        if self.censored.any() and not self.censored.all() and std:
            values = (self.values - mean)[:, 0] / std
            mean += (
                std * _fit_censored_normal(values, self.censored, np.zeros((len(values), 0)))[0][0]
            )
        return mean

    def compute_residuals(self, fixed_basis: Floats) -> Floats:
        """Return the (column, sample) residuals of a fit on the orthonormal covariates alone.

        A censored time gives its expected residual, and a class its Pearson residual. The linear
        part of the covariates may remain.
        """
        design = fixed_basis * np.sqrt(len(fixed_basis))
        if self.kind == "classifier" and design.size:
            model = LogisticRegression(C=_COEFFICIENT_PRIOR_VARIANCE, max_iter=1000)
            probabilities = model.fit(design, self.y).predict_proba(design).clip(1e-6, 1 - 1e-6)
            residuals = (self.values - probabilities) / np.sqrt(probabilities * (1 - probabilities))
            return replace(self, values=residuals).modelled_values
        if not self.censored.any():
            return self.modelled_values
        values = (self.values[:, 0] - self.values.mean()) / self.values.std()
        means, std = _fit_censored_normal(values, self.censored, design)
        z = (values - means) / std
        inverse_mills_ratios = np.sqrt(2 / np.pi) / erfcx(z / np.sqrt(2))
        return np.where(self.censored, inverse_mills_ratios, z)[None]


def split_survival_array(y: Any, event: Any) -> tuple[Any, Any]:
    """Return the times and events of a scikit-survival structured array, or the arguments."""
    fields = getattr(getattr(y, "dtype", None), "names", None)
    if not fields:
        return y, event
    if len(fields) != 2 or y.dtype[0].kind != "b":
        raise InputError("a structured y must have two fields: a boolean event, then the time")
    if event is not None:
        raise InputError("the structured y already holds the events; omit event")
    return y[fields[1]], y[fields[0]]


def find_censored(event: np.ndarray, names: list[str] | None) -> Bools:
    """Return where `event` is 0, false or no. Every other value must be 1, true or yes."""
    if event.dtype.kind in "OUT":
        event = np.array([_EVENT_CODES.get(str(value).lower(), value) for value in event], object)
    censored = event == 0
    remedy = "use 1 where the event was observed and 0 where the time is censored"
    _reject_samples(~censored & (event != 1), "event is neither 1 nor 0", remedy, names)
    return censored


def reject_censored_without_time(
    has_no_time: Bools, event: np.ndarray, names: list[str] | None
) -> None:
    """Raise InputError if a censored sample has no time, because dropping it biases the fit."""
    remedy = "enter the time of last follow-up, because dropping censored samples biases the fit"
    is_invalid = has_no_time & find_censored(event, names)
    _reject_samples(is_invalid, "the censored time is missing", remedy, names)


def _fit_censored_normal(values: Floats, censored: Bools, design: Floats) -> tuple[Floats, float]:
    """Return the fitted means and the SD of a regression of standardised, censored `values`."""

    def compute_loss(parameters: Floats) -> float:
        intercept, log_std, coefficients = parameters[0], parameters[1], parameters[2:]
        z = (values - intercept - design @ coefficients) / np.exp(log_std)
        penalty = coefficients @ coefficients / (2 * _COEFFICIENT_PRIOR_VARIANCE * len(values))
        return np.where(censored, -log_ndtr(-z), z**2 / 2 + log_std).mean() + penalty

    bounds = [(None, None), (-7, 7), *[(None, None)] * design.shape[1]]
    parameters = minimize(compute_loss, np.zeros(len(bounds)), bounds=bounds).x
    return parameters[0] + design @ parameters[2:], np.exp(parameters[1])


def _reject_samples(is_invalid: Bools, cause: str, remedy: str, names: list[str] | None) -> None:
    if is_invalid.any():
        raise InputError(f"{cause} for {format_samples(is_invalid, names)}; {remedy}")
