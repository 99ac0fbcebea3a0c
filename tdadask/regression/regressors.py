"""Bayesian kernel regression of numbers and survival times, as scikit-learn estimators."""

from typing import Self

import numpy as np
import xarray as xr
from sklearn.base import RegressorMixin
from sklearn.metrics import r2_score

from tdadask.cohorts.covariates import Covariates
from tdadask.cohorts.metadata import SampleValues
from tdadask.core.errors import InputError, OptionError
from tdadask.core.typing import Floats
from tdadask.core.validation import validate_choice, validate_level
from tdadask.regression.base import KernelModel, RandomState
from tdadask.regression.covariance import products
from tdadask.regression.covariance.basis import FeatureBasis
from tdadask.regression.covariance.blocks import KernelOptions
from tdadask.regression.covariance.spectrum import Spectrum
from tdadask.regression.inputs import FeatureBlocks, squeeze_column
from tdadask.regression.mcmc.posterior import Posterior
from tdadask.regression.metrics import compute_concordance
from tdadask.regression.state import FittedState, OutcomeScale
from tdadask.regression.targets import Target, find_censored, split_survival_array


class _Regressor(RegressorMixin, KernelModel):
    def fit(
        self,
        X: FeatureBlocks,
        y: SampleValues,
        event: SampleValues | None = None,
        *,
        covariates: Covariates | None = None,
    ) -> Self:
        """Sample the posterior.

        Parameters
        ----------
        X : array, DataFrame, curves, or a mapping of names to these
            A row for each sample. Each block of a mapping, and each Minkowski functional, has
            its own kernel and weight. Large Dask-backed curves are streamed, here and in `predict`.
        y : sequence, mapping, Series, or scikit-survival structured array
            Joined by name if both it and `X` have sample names.
        event : sequence, mapping or Series, optional
            Makes `y` a survival time, whose logarithm is modelled: 1 where the event was
            observed, 0 where the time is right-censored.
        covariates : DataFrame, Series, mapping of columns or array, optional
            Numeric or categorical fixed effects, joined like `y`.
        """
        return self._fit(X, y, event, covariates)

    def predict(
        self, X: FeatureBlocks, return_std: bool = False, *, covariates: Covariates | None = None
    ) -> Floats | tuple[Floats, Floats]:
        """Return the posterior mean; for survival, exp(the mean log time), which is a median.

        Parameters
        ----------
        X, covariates
            As in `fit`.
        return_std : bool
            Also return the SD of a new outcome (or log time), noise included.
        """
        state, means, deviations = self._get_state(), [], []
        for covariances in self._iterate_covariances(X, covariates):
            means.append(state.posteriors[0].predict_mean(covariances))
            if return_std:
                mixture = state.posteriors[0].predict_distribution(covariances)
                deviations.append(state.outcome_scale.std * mixture.compute_std())
        mean = state.outcome_scale.to_outcome_units(np.concatenate(means))
        return (mean, np.concatenate(deviations)) if return_std else mean

    def predict_interval(
        self, X: FeatureBlocks, level: float = 0.95, *, covariates: Covariates | None = None
    ) -> tuple[Floats, Floats]:
        """Return the lower and upper bounds of the central prediction interval.

        Parameters
        ----------
        X, covariates
            As in `fit`.
        level : float
            The probability that the interval contains a new outcome.
        """
        level, state, bounds = validate_level(level), self._get_state(), []
        for covariances in self._iterate_covariances(X, covariates):
            mixture = state.posteriors[0].predict_distribution(covariances)
            bounds.append([mixture.compute_quantile((1 + sign * level) / 2) for sign in (-1, 1)])
        lower, upper = state.outcome_scale.to_outcome_units(np.concatenate(bounds, axis=1))
        return lower, upper

    def score(
        self,
        X: FeatureBlocks,
        y: SampleValues,
        sample_weight: SampleValues | None = None,
        *,
        event: SampleValues | None = None,
        covariates: Covariates | None = None,
    ) -> float:
        """Return R^2, or Harrell's concordance index if `event` or a structured `y` is passed.

        Parameters
        ----------
        X, y, event, covariates
            As in `fit`.
        sample_weight : sequence, mapping or Series, optional
            For R^2 only.
        """
        y, event = split_survival_array(squeeze_column(y), event)
        y, event, weights = self._align_for_scoring(
            X, covariates, y=y, event=event, sample_weight=sample_weight
        )
        predicted = np.asarray(self.predict(X, covariates=covariates))
        if event is None:
            return float(r2_score(y, predicted, sample_weight=weights))
        if weights is not None:
            raise OptionError("sample_weight", "does not apply to the concordance index; omit it")
        if not np.shape(y) == np.shape(event) == predicted.shape:
            raise InputError(f"y and event must each have {len(predicted):,} values, like X")
        censored = find_censored(np.asarray(event), None)
        return compute_concordance(np.asarray(y, float), censored, predicted)

    def fitted_draws(self) -> Floats:
        """Return draws of the noise-free outcome of each training sample, as (draw, sample)."""
        state = self._get_state()
        return state.outcome_scale.to_outcome_units(state.posteriors[0].get_fitted_draws())

    def effect_sizes(self, block: str | None = None) -> xr.DataArray:
        """Return the change in the prediction (or log time) for one SD of each feature.

        This is the slope of the posterior mean, averaged over the training samples.

        Parameters
        ----------
        block : str, optional
            The key of `X` to describe, if `X` was a mapping with several.
        """
        grids = self._get_state().grids
        name = next(iter(grids)) if block is None and len(grids) == 1 else block
        name = validate_choice("block", name, grids)
        slopes, deviations = self._compute_slopes(name)
        return grids[name].unflatten(slopes * deviations).rename("effect")

    def _compute_slopes(self, input_name: str) -> tuple[Floats, Floats]:
        """Return the mean slope and the SD of each feature of one input."""
        state = self._state
        if not isinstance(state.basis, FeatureBasis):
            raise InputError("a precomputed kernel has no features; fit on the curves themselves")
        slopes, deviations = state.basis.compute_mean_gradient(input_name, state.posteriors[0].dual)
        return state.outcome_scale.std * slopes, deviations

    def _sample_posteriors(
        self, spectrum: Spectrum, target: Target
    ) -> tuple[list[Posterior], OutcomeScale]:
        values = target.values[:, 0]
        scale = OutcomeScale(float(values.mean()), float(values.std()), target.kind == "survival")
        values, options = (values - scale.centre) / scale.std, self._get_sampler_options()
        return [Posterior.sample_values(spectrum, values, target.censored, options)], scale

    def _build_posterior_dataset(self, state: FittedState) -> xr.Dataset:
        centre, std, _ = state.outcome_scale
        mu, sigma2, tau2 = np.moveaxis(state.posteriors[0].scalars, 2, 0)
        draws = {"mu": centre + std * mu, "sigma2": std**2 * sigma2, "tau2": std**2 * tau2}
        return xr.Dataset({name: (("chain", "draw"), draws[name]) for name in draws})


class KernelRegressor(_Regressor):
    """Bayesian kernel regression: y = mu + covariates + eta + noise, eta ~ N(0, sigma^2 K).

    Parameters
    ----------
    kernel : {"gaussian", "cauchy", "log", "linear", "precomputed"}
        The covariance function of each feature block.
    bandwidth : "median", "evidence" or float
        The h in exp(-h d^2), 1 / (1 + h d^2) or -log(1 + d^h). "median" takes h = 1 (2 for
        "log") with d^2 in units of twice its median over the training samples. "evidence" tries
        several h in those units, and keeps the one with the largest marginal likelihood.
    standardize : bool
        Scale each feature to an SD of 1 over the training samples. Minkowski functionals are
        scaled as a whole.
    n_chains, n_draws, n_warmup : int
        Each chain runs `n_warmup` sweeps that are dropped, then `n_draws` that are kept.
    prior_shape, prior_rate : float
        Of the gamma priors on 1 / sigma^2 and 1 / tau^2, for the standardised outcome.
    random_state : int, RandomState or Generator, optional
        The seed of the sampler.

    Attributes
    ----------
    posterior_ : Dataset
        Draws of `mu`, `sigma2` and the noise variance `tau2`, on (chain, draw).
    diagnostics_ : DataFrame
        Their mean, SD, R-hat and effective sample size.
    kernel_weights_ : Series
        Each block's fraction of the variance of eta.
    covariate_effects_ : DataFrame
        The posterior mean and SD of each covariate's coefficient.
    bandwidth_ : float
        The h in use, for a Gaussian or Cauchy kernel on one block.

    Examples
    --------
    >>> x = np.linspace(0, 3, 50)[:, None]
    >>> model = KernelRegressor(random_state=0).fit(x, np.sin(x[:, 0]))
    >>> model.predict([[np.pi / 2]]).round(1)
    array([1.])
    """

    def __init__(
        self,
        kernel: str = "gaussian",
        *,
        bandwidth: float | str = "median",
        standardize: bool = True,
        n_chains: int = 4,
        n_draws: int = 1000,
        n_warmup: int = 250,
        prior_shape: float = 0.1,
        prior_rate: float = 0.01,
        random_state: RandomState = None,
    ) -> None:
        self.kernel = kernel
        self.bandwidth = bandwidth
        self.standardize = standardize
        self.n_chains = n_chains
        self.n_draws = n_draws
        self.n_warmup = n_warmup
        self.prior_shape = prior_shape
        self.prior_rate = prior_rate
        self.random_state = random_state


class FunctionalLinearRegressor(_Regressor):
    """y = intercept + the mean over directions of the integral of beta(t) curve(t) dt + noise.

    This is the linear kernel under the L2 inner product. The integral follows the trapezoid rule
    over the `threshold` coordinate; without one it is the mean. The attributes of
    `KernelRegressor` apply too; those below need `X` to be one set of curves.

    Parameters
    ----------
    n_chains, n_draws, n_warmup, prior_shape, prior_rate, random_state
        As for `KernelRegressor`.

    Attributes
    ----------
    coefficient_curves_ : DataArray
        The posterior mean of beta, on the curves' grid.
    coef_, intercept_ : ndarray, float
        The prediction (or log time) is `flattened curves @ coef_ + intercept_`, plus the
        covariates times their effects.

    Examples
    --------
    >>> curves = np.random.default_rng(0).normal(size=(200, 2, 5))
    >>> model = FunctionalLinearRegressor(random_state=0).fit(curves, curves[:, 1, 3])
    >>> model.coefficient_curves_.values.round().astype(int)[1]
    array([ 0,  0,  0, 10,  0])
    """

    kernel, bandwidth, standardize = "linear", "median", False

    def __init__(
        self,
        *,
        n_chains: int = 4,
        n_draws: int = 1000,
        n_warmup: int = 250,
        prior_shape: float = 0.1,
        prior_rate: float = 0.01,
        random_state: RandomState = None,
    ) -> None:
        self.n_chains = n_chains
        self.n_draws = n_draws
        self.n_warmup = n_warmup
        self.prior_shape = prior_shape
        self.prior_rate = prior_rate
        self.random_state = random_state

    def get_kernel_options(self) -> KernelOptions:
        """Return the options of the linear kernel under the L2 inner product."""
        return KernelOptions("linear", scaling="quadrature")

    def _set_state(self, state: FittedState) -> None:
        super()._set_state(state)
        if len(state.grids) != 1 or not isinstance(state.basis, FeatureBasis):
            return
        ((name, features),) = state.basis.training.items()
        centre, std, _ = state.outcome_scale
        self.coef_, _ = self._compute_slopes(name)
        offset = products.compute_moments(features).mean @ self.coef_
        offset += state.fixed_effects.mean @ self.covariate_effects_["mean"]
        self.intercept_ = float(centre + std * state.posteriors[0].mu - offset)
        weights = features.grid.get_quadrature_weights()
        self.coefficient_curves_ = features.grid.unflatten(self.coef_ / weights)
