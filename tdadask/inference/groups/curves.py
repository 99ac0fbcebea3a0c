"""Tests of whether, and where, curves differ between groups or vary with a variable."""

from tdadask.cohorts.covariates import Covariates
from tdadask.cohorts.features import Curves, Features
from tdadask.cohorts.metadata import SampleValues
from tdadask.core.defaults import DEFAULT_RESAMPLE_COUNT
from tdadask.core.schema import Kind
from tdadask.core.typing import Seed
from tdadask.inference.groups.analysis import analyse_features
from tdadask.inference.groups.result import GroupResult
from tdadask.inference.groups.study import Study
from tdadask.transforms.methods import record_transform


def compare_groups(
    curves: Curves,
    labels: SampleValues,
    *,
    covariates: Covariates | None = None,
    units: SampleValues | None = None,
    n_resamples: int = DEFAULT_RESAMPLE_COUNT,
    rng: Seed = None,
) -> GroupResult:
    """Test whether two or more groups of curves differ, and in which cells.

    Parameters
    ----------
    curves
        The result of `sect`, `ect` or `minkowski`, an opened store, or any array with a row for
        each sample. Curves backed by Dask need not fit in memory.
    labels
        Each sample's group. A mapping or a Series that carries sample names is joined by name.
    covariates
        Numeric or categorical variables to adjust for, such as age and sex: a DataFrame, a mapping
        of names to columns, or an array.
    units
        What each sample belongs to, such as a patient. Samples that share a unit and a label are
        averaged. A unit with one label changes group as a whole, and a unit with several has its
        labels permuted within it. If a group has larger units than another, a random part of
        their samples is left out.
    n_resamples
        The number of permutations. The smallest p-value is 1 / (n_resamples + 1).
    rng
        A seed or a Generator. The result records the seed.

    Returns
    -------
    GroupResult
        Its statistic is Welch's t (the second group in sorted order minus the first) or, for more
        than two groups, Welch's F.

    Examples
    --------
    >>> import numpy as np, tdadask as td
    >>> curves = np.random.default_rng(0).normal(size=(20, 4, 16))
    >>> curves[10:, 2, 5] += 4
    >>> result = td.compare_groups(curves, ["a"] * 10 + ["b"] * 10, rng=0)
    >>> np.argwhere(result.to_dataset()["pvalue_fwer"].values < 0.01).tolist()
    [[2, 5]]
    """
    features = Features.from_curves(curves)
    study = Study.create(
        labels,
        len(features),
        names=features.names,
        covariates=covariates,
        units=units,
        n_resamples=n_resamples,
        rng=rng,
    )
    return _test_curves(features, study)


def correlate_curves(
    curves: Curves,
    variable: SampleValues,
    *,
    covariates: Covariates | None = None,
    units: SampleValues | None = None,
    n_resamples: int = DEFAULT_RESAMPLE_COUNT,
    rng: Seed = None,
) -> GroupResult:
    """Test whether curves vary with a continuous variable, such as size, and in which cells.

    Parameters
    ----------
    curves
        As in `compare_groups`.
    variable
        A number for each sample. The name of a Series is used in the summary and the report.
    covariates
        Numeric or categorical variables to adjust for, as in `compare_groups`.
    units
        What each sample belongs to. If `variable` differs within a unit, it is permuted within
        that unit, so the test is of the trend within units.
    n_resamples
        The number of permutations. The smallest p-value is 1 / (n_resamples + 1).
    rng
        A seed or a Generator. The result records the seed.

    Returns
    -------
    GroupResult
        Its statistic is the t of each cell's slope, and its effect size the partial correlation.
        `group_mean` holds the fitted curves at one SD below and above the variable's mean.

    Examples
    --------
    >>> import numpy as np, tdadask as td
    >>> age = np.arange(30.0)
    >>> curves = np.random.default_rng(0).normal(size=(30, 4, 16))
    >>> curves[:, 2, 5] += age
    >>> td.correlate_curves(curves, age, n_resamples=99, rng=0).pvalue
    0.01
    """
    features = Features.from_curves(curves)
    study = Study.create(
        variable,
        len(features),
        names=features.names,
        is_continuous=True,
        covariates=covariates,
        units=units,
        n_resamples=n_resamples,
        rng=rng,
    )
    name = getattr(variable, "name", None)
    return _test_curves(
        features, study, variable="the variable" if name in (None, "") else str(name)
    )


def _test_curves(features: Features, study: Study, **attrs: str) -> GroupResult:
    study, rows = study.balance_units()
    dataset, _ = analyse_features(features.take(rows) if study.omitted_count else features, study)
    dataset.attrs |= {"kind": Kind.COMPARE.value, **attrs}
    dataset.attrs |= record_transform(features.grid.attrs, features.grid.sizes)
    dataset.attrs["summary"] = GroupResult(dataset).summary()
    return GroupResult(dataset)
