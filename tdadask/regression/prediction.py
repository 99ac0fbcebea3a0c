"""Loading a saved model, and predicting from new shapes."""

from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from tdadask.cohorts.covariates import Covariates
from tdadask.cohorts.feature_grid import FeatureGrid
from tdadask.cohorts.features import is_curves
from tdadask.cohorts.shapes import Masks, ReadOptions, Shapes, find_shapes
from tdadask.cohorts.spacing import Spacing
from tdadask.core.errors import InputError, OptionError, StoreError
from tdadask.core.schema import CURVE_KINDS, DIRECTION_COORDINATES, Dim, Kind
from tdadask.core.validation import validate_level
from tdadask.regression.base import KernelModel
from tdadask.regression.classifier import KernelClassifier
from tdadask.regression.inputs import DEFAULT_INPUT, FeatureBlocks, is_block_mapping
from tdadask.regression.regressors import FunctionalLinearRegressor, KernelRegressor
from tdadask.regression.serialization import deserialize_state
from tdadask.store.location import StorePath, redact_secrets
from tdadask.store.reader import open_store
from tdadask.transforms.api import compute_curves
from tdadask.transforms.options import check_spacing

Estimator = KernelRegressor | KernelClassifier | FunctionalLinearRegressor

_ESTIMATORS: dict[str, type[Estimator]] = {
    estimator.__name__: estimator
    for estimator in (KernelRegressor, KernelClassifier, FunctionalLinearRegressor)
}
# The recorded parameters of a transform that `like` does not apply by itself.
_READING_OPTIONS = ("spacing", "label", "threshold", "instances", "grey")


def load_model(path: StorePath) -> Estimator:
    """Load an estimator that `model.save` or `tdadask regress --save-model` wrote.

    Parameters
    ----------
    path : path or URL
        The model's store. It holds only arrays and JSON, so loading it runs no code.

    Returns
    -------
    KernelRegressor, KernelClassifier or FunctionalLinearRegressor
        The fitted estimator, which predicts the same values as the one that was saved.

    Examples
    --------
    >>> x = np.linspace(0, 3, 50)[:, None]
    >>> KernelRegressor(random_state=0).fit(x, np.sin(x[:, 0])).save("sine.zarr")
    >>> load_model("sine.zarr").predict([[np.pi / 2]]).round(1)
    array([1.])
    """
    dataset = open_store(path)
    if (kind := dataset.attrs["kind"]) != Kind.MODEL:
        raise StoreError(
            f"{redact_secrets(str(path))} is a store of {kind}, not a model; "
            "write one with model.save or regress --save-model"
        )
    state = deserialize_state(dataset)
    estimator = _ESTIMATORS[dataset.attrs["estimator"]](**dataset.attrs["parameters"])
    estimator.restore_state(state, dataset.attrs["feature_names"])
    return estimator


def predict(
    model: Estimator | StorePath,
    shapes: Shapes | FeatureBlocks,
    *,
    covariates: Covariates | None = None,
    level: float = 0.95,
    spacing: Spacing = None,
    slices: bool | None = None,
    mask: Masks = None,
    encoding: str = "utf-8",
) -> pd.DataFrame:
    """Transform new shapes as the model's training shapes were transformed, and predict.

    Parameters
    ----------
    model : fitted estimator, or the path of a saved one
        Its grid, frame and reading options apply to `shapes`.
    shapes : directory, glob, or sequence or mapping of paths, meshes and masks
        As for `sect`. Curves, a DataFrame of features or a mapping of blocks are used as they are.
    covariates : DataFrame, Series or mapping of columns, optional
        The covariates of the fit, joined by sample name.
    level : float
        The probability that an interval contains the outcome.
    spacing : numbers, mapping or table, optional
        The cell size of the new masks. By default that of the training masks, if they shared one.
    slices : bool, optional
        Whether a directory's images are the slices of one mask; by default, if the model is 3D.
    mask, encoding
        As for `sect`. `mask` is required if the training images had masks.

    Returns
    -------
    DataFrame
        For each sample, the `prediction` (for survival, the median time) and its `lower` and
        `upper` bounds; or the predicted class and a `probability_<class>` for each class.

    Examples
    --------
    >>> import tdadask as td
    >>> bars = {f"bar{n}": td.Mask(np.ones((2, n), bool)) for n in range(2, 12)}
    >>> model = KernelRegressor(random_state=0).fit(td.sect(bars, directions=8), range(2, 12))
    >>> predict(model, {"new": td.Mask(np.ones((2, 6), bool))})["prediction"].round().tolist()
    [6.0]
    """
    level = validate_level(level)
    estimator: Any = model if isinstance(model, KernelModel) else load_model(model)
    estimator.validate_covariate_presence(covariates)
    features = shapes
    if not _are_features(shapes, estimator.feature_grids_):
        options = {"spacing": spacing, "slices": slices, "mask": mask, "encoding": encoding}
        features = transform_shapes(estimator, shapes, **options)
    if isinstance(estimator, KernelClassifier):
        probabilities = estimator.predict_proba(features, covariates=covariates)
        columns = {"prediction": estimator.classes_[probabilities.argmax(axis=1)]}
        for label, column in zip(estimator.classes_, probabilities.T, strict=True):
            columns[f"probability_{label}"] = column
    else:
        columns = {"prediction": estimator.predict(features, covariates=covariates)}
        bounds = estimator.predict_interval(features, level, covariates=covariates)
        columns |= dict(zip(("lower", "upper"), bounds, strict=True))
    names = estimator.get_sample_names(features, covariates)
    return pd.DataFrame(columns, names).rename_axis(Dim.SAMPLE)


def transform_shapes(model: KernelModel, shapes: Any, **overrides: Any) -> Any:
    """Return the curves of `shapes` for each input of `model`, in the form that it predicts from.

    Each of `overrides` that is not None replaces the recorded reading option of that name.
    """
    overrides = {name: value for name, value in overrides.items() if value is not None}
    curves = {
        name: _transform_like(grid, shapes, overrides)
        for name, grid in model.feature_grids_.items()
    }
    return curves[DEFAULT_INPUT] if list(curves) == [DEFAULT_INPUT] else curves


def _are_features(values: Any, grids: dict[str, FeatureGrid]) -> bool:
    if is_block_mapping(values):
        return values.keys() == grids.keys()
    # For a model of curves, an integer array is a stack of masks.
    kinds = "f" if any(grid.attrs.get("kind") in CURVE_KINDS for grid in grids.values()) else "biuf"
    is_matrix = isinstance(values, np.ndarray) and values.dtype.kind in kinds
    return is_matrix or is_curves(values) or isinstance(values, pd.DataFrame)


def _transform_like(grid: FeatureGrid, shapes: Any, overrides: dict[str, Any]) -> xr.DataArray:
    if grid.attrs.get("kind") not in CURVE_KINDS:
        raise InputError(
            "the model was fitted on features other than the curves of a transform; "
            "pass those features, as an array or a DataFrame, instead of shapes"
        )
    parameters = grid.attrs["parameters"]
    if parameters.get("masked") and "mask" not in overrides:
        raise OptionError("mask", "is required, because the model's training images had masks")
    options = {name: parameters[name] for name in _READING_OPTIONS if name in parameters}
    # One patient's directory of images is a mask for a 3D model, and a cohort for a 2D one.
    options |= {"slices": DIRECTION_COORDINATES[2] in grid.coords} | overrides
    like = grid.unflatten(np.zeros((0, np.prod(list(grid.sizes.values())))), Dim.SAMPLE)
    like.attrs.update(grid.attrs)
    if isinstance(parameters.get("spacing"), str) and "spacing" not in overrides:
        del options["spacing"]  # Each training mask had its own.
        check_spacing(find_shapes(shapes, ReadOptions(**options)), like, "the model")
    return compute_curves(grid.attrs["kind"], shapes, like=like, **options).compute()
