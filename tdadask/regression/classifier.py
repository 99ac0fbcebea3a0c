"""Bayesian kernel classification, as a scikit-learn estimator."""

from typing import Self

import numpy as np
import xarray as xr
from sklearn.base import ClassifierMixin
from sklearn.metrics import accuracy_score

from tdadask.cohorts.covariates import Covariates
from tdadask.cohorts.metadata import SampleValues
from tdadask.core.typing import Floats
from tdadask.regression.base import KernelModel, RandomState
from tdadask.regression.covariance.spectrum import Spectrum
from tdadask.regression.inputs import FeatureBlocks, squeeze_column
from tdadask.regression.mcmc.posterior import Posterior
from tdadask.regression.state import FittedState, OutcomeScale
from tdadask.regression.targets import Target


class KernelClassifier(ClassifierMixin, KernelModel):
    """Bayesian kernel classification with a probit link; one against the rest beyond two classes.

    Parameters
    ----------
    kernel, bandwidth, standardize, n_chains, n_draws, n_warmup, random_state
        As for `KernelRegressor`.
    prior_shape, prior_rate : float
        Of the gamma prior on 1 / sigma^2. It is more informative than the regressor's, because
        separable classes put no upper bound on sigma^2.

    Attributes
    ----------
    classes_ : ndarray
    posterior_ : Dataset
        Draws of `mu` and `sigma2`, on (class, chain, draw). Of two classes, only the second.
    diagnostics_ : DataFrame
        Their mean, SD, R-hat and effective sample size.
    kernel_weights_, covariate_effects_
        As for `KernelRegressor`; the effects are on the probit scale.

    Examples
    --------
    >>> x = np.linspace(-1, 1, 20)[:, None]
    >>> model = KernelClassifier(random_state=0).fit(x, np.where(x[:, 0] > 0, "right", "left"))
    >>> model.predict([[-0.5], [0.7]]).tolist()
    ['left', 'right']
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
        prior_shape: float = 2.0,
        prior_rate: float = 2.0,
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

    def fit(
        self, X: FeatureBlocks, y: SampleValues, *, covariates: Covariates | None = None
    ) -> Self:
        """Sample the posterior for each class, on one decomposition of the kernel matrix.

        Parameters
        ----------
        X, covariates
            As in `KernelRegressor.fit`.
        y : sequence, mapping or Series
            The class labels, joined by name if both they and `X` have sample names.
        """
        return self._fit(X, y, None, covariates)

    def predict_proba(self, X: FeatureBlocks, *, covariates: Covariates | None = None) -> Floats:
        """Return the posterior probability of each of `classes_`, as (sample, class).

        Parameters
        ----------
        X, covariates
            As in `fit`.
        """
        posteriors, batches = self._get_state().posteriors, []
        for covariances in self._iterate_covariances(X, covariates):
            mixtures = (posterior.predict_distribution(covariances) for posterior in posteriors)
            batches.append([mixture.compute_positive_probability() for mixture in mixtures])
        probabilities = np.concatenate(batches, axis=1).T
        if len(self.classes_) == 2:
            return np.hstack([1 - probabilities, probabilities])
        probabilities = probabilities.clip(np.finfo(float).tiny)
        return probabilities / probabilities.sum(axis=1, keepdims=True)

    def predict(self, X: FeatureBlocks, *, covariates: Covariates | None = None) -> np.ndarray:
        """Return the most probable class of each sample.

        Parameters
        ----------
        X, covariates
            As in `fit`.
        """
        indices = self.predict_proba(X, covariates=covariates).argmax(axis=1)
        return self.classes_[indices]

    def score(
        self,
        X: FeatureBlocks,
        y: SampleValues,
        sample_weight: SampleValues | None = None,
        *,
        covariates: Covariates | None = None,
    ) -> float:
        """Return the accuracy.

        Parameters
        ----------
        X, y, covariates
            As in `fit`.
        sample_weight : sequence, mapping or Series, optional
            Joined like `y`.
        """
        y, weights = self._align_for_scoring(
            X, covariates, y=squeeze_column(y), sample_weight=sample_weight
        )
        predicted = self.predict(X, covariates=covariates)
        return float(accuracy_score(y, predicted, sample_weight=weights))

    def _sample_posteriors(
        self, spectrum: Spectrum, target: Target
    ) -> tuple[list[Posterior], OutcomeScale]:
        options, memberships = self._get_sampler_options(), target.modelled_values > 0
        posteriors = [Posterior.sample_class(spectrum, row, options) for row in memberships]
        return posteriors, OutcomeScale()

    def _set_state(self, state: FittedState) -> None:
        self.classes_ = np.asarray(state.classes)
        super()._set_state(state)

    def _build_posterior_dataset(self, state: FittedState) -> xr.Dataset:
        scalars = np.stack([posterior.scalars for posterior in state.posteriors])
        dims = ("class", "chain", "draw")
        draws = {"mu": (dims, scalars[..., 0]), "sigma2": (dims, scalars[..., 1])}
        return xr.Dataset(draws, {"class": self.classes_[-len(scalars) :]})
