"""The base class of the estimators: validation, fitting, diagnostics and saving."""

import warnings
from collections.abc import Iterator, Mapping
from dataclasses import replace
from math import prod
from numbers import Real
from typing import Any, Self, TypeAlias

import numpy as np
import pandas as pd
import xarray as xr
from sklearn.base import BaseEstimator, is_classifier
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import Tags, check_array, check_random_state
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, column_or_1d, validate_data

from tdadask.cohorts.covariates import CovariateEncoding, Covariates, align_covariates
from tdadask.cohorts.feature_grid import FeatureGrid
from tdadask.cohorts.features import Features, get_row_names, is_curves
from tdadask.cohorts.metadata import align_to_samples, to_named_series
from tdadask.core.errors import InputError, OptionError
from tdadask.core.formatting import join_with_and
from tdadask.core.typing import Floats
from tdadask.core.validation import validate_choice, validate_count
from tdadask.regression.covariance import products
from tdadask.regression.covariance.basis import FeatureBasis, PrecomputedBasis
from tdadask.regression.covariance.blocks import BlockKey, KernelOptions, list_block_keys
from tdadask.regression.covariance.fixed_effects import FixedEffects
from tdadask.regression.covariance.kernels import KERNELS
from tdadask.regression.covariance.spectrum import Covariances, Spectrum
from tdadask.regression.inputs import (
    DEFAULT_INPUT,
    FeatureBlocks,
    align_features,
    is_block_mapping,
    squeeze_column,
    to_feature_blocks,
    validate_positional_pairing,
)
from tdadask.regression.mcmc.diagnostics import MAX_RHAT, compute_rhat, summarize_posterior
from tdadask.regression.mcmc.posterior import Posterior, SamplerOptions
from tdadask.regression.serialization import serialize_state
from tdadask.regression.state import FittedState, OutcomeScale
from tdadask.regression.targets import Target, split_survival_array
from tdadask.store.location import StorePath
from tdadask.store.writer import save_dataset

RandomState: TypeAlias = int | np.random.RandomState | np.random.Generator | None

MAX_SWEEPS = 10_000_000
MAX_CLASSES = 100


class KernelModel(BaseEstimator):
    """A Gaussian process on features or curves, fitted by Gibbs sampling."""

    kernel: str
    bandwidth: float | str
    standardize: bool
    n_chains: int
    n_draws: int
    n_warmup: int
    prior_shape: float
    prior_rate: float
    random_state: RandomState
    _state: FittedState

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.pairwise = self.kernel == "precomputed"
        tags.input_tags.three_d_array = self.kernel != "precomputed"
        return tags

    @property
    def diagnostics_(self) -> pd.DataFrame:
        """The mean, SD, R-hat and effective sample size of each parameter of `posterior_`."""
        return summarize_posterior(self.posterior_)

    @property
    def feature_grids_(self) -> dict[str, FeatureGrid]:
        """The grid, frame and reading options of each input of the fit."""
        return self._get_state().grids

    @property
    def covariate_levels_(self) -> dict[str, list[str] | None]:
        """The levels of each categorical covariate of the fit, and None for each numeric one."""
        encoding = self._get_state().encoding
        return encoding.levels if encoding else {}

    @property
    def covariate_effects_(self) -> pd.DataFrame:
        """The posterior mean and SD of the coefficient of each covariate column."""
        state, tables = self._get_state(), []
        columns = state.encoding.column_names if state.encoding else []
        contrasts = state.basis.spectrum.project_contrasts(state.fixed_effects.whitening)
        for posterior in state.posteriors:
            mixture = posterior.predict_distribution(contrasts, is_contrast=True)
            moments = {"mean": mixture.means.mean(axis=0), "sd": mixture.compute_std()}
            table = pd.DataFrame(moments, pd.Index(columns, name="covariate"))
            tables.append(state.outcome_scale.std * table)
        return (
            tables[0]
            if len(tables) == 1
            else pd.concat(tables, keys=state.classes, names=["class"])
        )

    def save(self, path: StorePath, *, overwrite: bool = False) -> None:
        """Write the fitted model to a Zarr store, which `load_model` reads.

        The store holds the training features and their grid, and no pickle.

        Parameters
        ----------
        path : path or URL
        overwrite : bool
            Replace an existing store.
        """
        state, parameters = self._get_state(), self.get_params()
        if not isinstance(parameters["random_state"], Real):
            parameters["random_state"] = None
        dataset = serialize_state(state).assign_attrs(
            estimator=type(self).__name__,
            parameters={name: np.asarray(value).item() for name, value in parameters.items()},
            feature_names=[str(name) for name in getattr(self, "feature_names_in_", ())],
        )
        save_dataset(dataset, path, overwrite=overwrite)

    def restore_state(self, state: FittedState, feature_names: list[str]) -> None:
        """Make this estimator fitted, from the contents of a saved model."""
        self._set_state(state)
        if DEFAULT_INPUT in state.grids:
            self.n_features_in_ = prod(state.grids[DEFAULT_INPUT].sizes.values())
        if feature_names:
            self.feature_names_in_ = np.array(feature_names, object)

    def get_sample_names(
        self, X: FeatureBlocks, covariates: Covariates | None = None
    ) -> list[str] | None:
        """Return the names of the samples, in the order of the predictions."""
        return self._read_new_samples(X, covariates)[2]

    def validate_covariate_presence(self, covariates: Covariates | None) -> None:
        """Raise InputError unless `covariates` is passed exactly when the fit had covariates."""
        levels = self.covariate_levels_
        if covariates is not None and not levels:
            raise OptionError("covariates", "is not used by this model; omit it")
        if covariates is None and levels:
            raise OptionError("covariates", f"must give {join_with_and(levels)}, as in the fit")

    def validate_options(self) -> None:
        """Raise InputError for any invalid constructor argument."""
        validate_choice("kernel", self.kernel, KERNELS)
        if isinstance(self.bandwidth, str):
            validate_choice("bandwidth", self.bandwidth, ("median", "evidence"))
        else:
            _validate_positive("bandwidth", self.bandwidth)
            if self.kernel == "log" and self.bandwidth > 2:
                raise OptionError("bandwidth", "must be at most 2 for the log kernel")
        _validate_positive("prior_shape", self.prior_shape)
        _validate_positive("prior_rate", self.prior_rate)
        maximum = MAX_SWEEPS // validate_count("n_chains", self.n_chains, maximum=1000)
        validate_count("n_draws", self.n_draws, minimum=10, maximum=maximum)
        validate_count("n_warmup", self.n_warmup, minimum=0, maximum=maximum)

    def get_kernel_options(self) -> KernelOptions:
        """Return the options that define the kernel matrices."""
        return KernelOptions(
            self.kernel, self.bandwidth, "standard" if self.standardize else "none"
        )

    def _fit(self, X: Any, y: Any, event: Any, covariates: Covariates | None) -> Self:
        self.validate_options()
        inputs, names = self._read_inputs(X, reset=True)
        target, names = self._read_target(y, event, inputs, names)
        for name, features in inputs.items():
            if not features.lazy and features.values.nbytes <= products.MAX_IN_MEMORY_BYTES:
                # The caller may modify its array after the fit.
                features = replace(features, values=features.values.copy())
            inputs[name] = replace(features, names=names)
        encoding = None
        design: Floats = np.zeros((len(target.y), 0))
        if covariates is not None:
            frame = align_covariates(covariates, len(design), names)
            encoding = CovariateEncoding.fit(frame)
            design = encoding.encode(frame)
        fixed = FixedEffects.fit(design)
        basis = (
            PrecomputedBasis.fit(inputs, fixed.basis)
            if self.kernel == "precomputed" and inputs
            else FeatureBasis.fit(inputs, target, fixed.basis, self.get_kernel_options())
        )
        grids = {name: features.grid for name, features in inputs.items()}
        posteriors, scale = self._sample_posteriors(basis.spectrum, target)
        self._set_state(
            FittedState(grids, encoding, fixed, basis, posteriors, scale, target.classes)
        )
        rhat = compute_rhat(self.posterior_)
        if rhat.max() > MAX_RHAT:
            message = f"R-hat is {rhat.max():.2f} for {rhat.idxmax()}; raise n_draws and n_warmup"
            warnings.warn(message, ConvergenceWarning, stacklevel=3)
        return self

    def _read_inputs(self, X: Any, *, reset: bool) -> tuple[dict[str, Features], list[str] | None]:
        """Convert `X`. Curves keep their names, grid and laziness; scikit-learn checks arrays."""
        if is_block_mapping(X):
            inputs = to_feature_blocks(X)
        elif is_curves(X):
            inputs = {DEFAULT_INPUT: Features.from_curves(X)}
        else:
            array = check_array(X, dtype=[np.float64, np.float32], allow_nd=True, input_name="X")
            inputs = {DEFAULT_INPUT: replace(Features.from_curves(array), names=get_row_names(X))}
        if not reset:
            inputs = self._match_training_inputs(
                inputs, has_grid=is_block_mapping(X) or is_curves(X)
            )
        if not is_block_mapping(X):
            table = X if isinstance(X, pd.DataFrame) else inputs[DEFAULT_INPUT].values
            validate_data(self, table, reset=reset, skip_check_array=True)
        return align_features(inputs)

    def _read_new_samples(
        self, X: Any, covariates: Any
    ) -> tuple[dict[str, Features], int, list[str] | None]:
        """Return the inputs, sample count and names. If `X` is empty, covariates define these."""
        inputs, names = self._read_inputs(X, reset=False)
        if inputs:
            return inputs, len(next(iter(inputs.values()))), names
        self.validate_covariate_presence(covariates)
        is_mapping = isinstance(covariates, Mapping) and len(covariates) > 0
        rows = next(iter(covariates.values())) if is_mapping else covariates
        return inputs, len(np.atleast_1d(rows)), get_row_names(rows)

    def _match_training_inputs(
        self, inputs: dict[str, Features], *, has_grid: bool
    ) -> dict[str, Features]:
        grids = self._get_state().grids
        if inputs.keys() != grids.keys():
            raise InputError(
                f"the model was fitted on the blocks {list(grids)}, but X has {list(inputs)}; "
                "pass a mapping with the same names"
            )
        for name, features in inputs.items():
            if has_grid or len(features.grid.sizes) > 1:
                grids[name].check_same(features.grid)
        return {name: replace(features, grid=grids[name]) for name, features in inputs.items()}

    def _read_target(
        self, y: Any, event: Any, inputs: dict[str, Features], names: list[str] | None
    ) -> tuple[Target, list[str] | None]:
        if y is None:
            raise InputError("fit requires y to be passed, but the target y is None")
        y, event = split_survival_array(squeeze_column(y), event)
        if to_named_series(y, names) is None:
            y = column_or_1d(y, warn=True)
        sample_count = len(next(iter(inputs.values()), y))
        if sample_count < 2:
            raise InputError("there is only 1 sample; a fit needs at least 2")
        validate_positional_pairing(y, names)
        names = names or get_row_names(y)
        y = align_to_samples("y", y, sample_count, names)
        if not is_classifier(self):
            return Target.from_numbers(y, event, names), names
        check_classification_targets(y)
        if (class_count := len(np.unique(y))) > MAX_CLASSES:
            raise InputError(f"y has {class_count:,} classes; pass at most {MAX_CLASSES}")
        return Target.from_classes(y), names

    def _sample_posteriors(
        self, spectrum: Spectrum, target: Target
    ) -> tuple[list[Posterior], OutcomeScale]:
        raise NotImplementedError

    def _get_sampler_options(self) -> SamplerOptions:
        rng = self.random_state
        if not isinstance(rng, np.random.Generator):
            rng = np.random.default_rng(check_random_state(rng).randint(2**31, size=4))
        counts = int(self.n_chains), int(self.n_draws), int(self.n_warmup)
        return SamplerOptions(*counts, float(self.prior_shape), float(self.prior_rate), rng)

    def _get_state(self) -> FittedState:
        check_is_fitted(self, "posterior_")
        return self._state

    def _set_state(self, state: FittedState) -> None:
        """Store `state`, and derive the public attributes from it."""
        self._state = state
        self.posterior_: xr.Dataset = self._build_posterior_dataset(state)
        if not state.basis.spectrum.rank:
            self.posterior_ = self.posterior_.drop_vars("sigma2")
        weights = {DEFAULT_INPUT: 1.0}
        if isinstance(state.basis, FeatureBasis):
            blocks = state.basis.blocks
            weights = dict.fromkeys(map(_format_key, list_block_keys(state.basis.training)), 0.0)
            for block, weight in zip(blocks, state.basis.block_weights, strict=True):
                weights[_format_key(block.key)] = weight
            if len(blocks) == 1 and self.kernel in ("gaussian", "cauchy"):
                kernel = blocks[0].terms[0].kernel
                self.bandwidth_ = kernel.bandwidth / kernel.unit
        self.kernel_weights_ = pd.Series(weights, dtype=float, name="weight").rename_axis("block")

    def _build_posterior_dataset(self, state: FittedState) -> xr.Dataset:
        raise NotImplementedError

    def _iterate_covariances(self, X: Any, covariates: Covariates | None) -> Iterator[Covariances]:
        state = self._get_state()
        inputs, sample_count, names = self._read_new_samples(X, covariates)
        design = self._encode_covariates(covariates, sample_count, names)
        return state.basis.iterate_covariances(inputs, state.fixed_effects.transform(design))

    def _encode_covariates(
        self, covariates: Covariates | None, sample_count: int, names: list[str] | None
    ) -> Floats:
        self.validate_covariate_presence(covariates)
        encoding = self._state.encoding
        if encoding is None or covariates is None:
            return np.zeros((sample_count, 0))
        if isinstance(covariates, pd.DataFrame):  # Other columns may have missing values.
            is_used = covariates.columns.map(str).isin(encoding.names)
            covariates = covariates.loc[:, is_used] if is_used.any() else covariates
        return encoding.encode(align_covariates(covariates, sample_count, names))

    def _align_for_scoring(self, X: Any, covariates: Any, **columns: Any) -> list[Any]:
        """Return the `columns` that have sample names in the order of `X`, as `fit` joins them."""
        names = self.get_sample_names(X, covariates)
        return [
            values
            if names is None or to_named_series(values, names) is None
            else align_to_samples(name, values, len(names), names)
            for name, values in columns.items()
        ]


def _format_key(key: BlockKey) -> str:
    if key.functional is None:
        return key.input_name
    return key.functional if key.input_name == DEFAULT_INPUT else "/".join(map(str, key))


def _validate_positive(option: str, value: object) -> None:
    if not (isinstance(value, Real) and 0 < float(value) < np.inf):
        raise OptionError(option, f"must be a positive number, not {value!r}")
