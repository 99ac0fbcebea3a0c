"""The labels, units and covariates of a study, validated and aligned to its samples."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from tdadask.cohorts.covariates import CovariateEncoding, Covariates, align_covariates
from tdadask.cohorts.features import get_row_names
from tdadask.cohorts.labels import validate_group_labels
from tdadask.cohorts.metadata import (
    SampleValues,
    align_to_samples,
    encode_labels,
    encode_units,
    format_samples,
)
from tdadask.core.defaults import DEFAULT_RESAMPLE_COUNT
from tdadask.core.errors import InputError
from tdadask.core.random import resolve_seed
from tdadask.core.typing import Floats, Ints, Seed
from tdadask.core.validation import validate_count
from tdadask.inference.groups.permutations import MAX_RESAMPLES, Permutations

MAX_VARIANCE_RATIO = 1.5


@dataclass(frozen=True, eq=False)
class Study:
    """The metadata of the samples, without their curves or diagrams."""

    names: list[str] | None
    codes: Ints  # Each sample's index among the distinct labels, or values of the variable.
    groups: list[str] | None  # None if the study tests a continuous variable.
    variable: Floats | None
    units: Ints
    covariates: Floats  # (sample, column), encoded.
    covariate_names: list[str]
    permutations: Permutations
    omitted_count: int = 0  # The samples that `balance_units` left out.

    @classmethod
    def create(
        cls,
        values: SampleValues,
        sample_count: int,
        *,
        names: Sequence[str] | None = None,
        is_continuous: bool = False,
        covariates: Covariates | None = None,
        units: SampleValues | None = None,
        n_resamples: int = DEFAULT_RESAMPLE_COUNT,
        rng: Seed = None,
    ) -> "Study":
        """Validate the options, and join by name the inputs that carry sample names.

        `values` are group labels or, with `is_continuous`, the values of a variable.
        """
        n_resamples = validate_count("n_resamples", n_resamples, maximum=MAX_RESAMPLES)
        names = list(names) if names else get_row_names(values)
        groups, variable = None, None
        codes: Ints
        matrix: Floats
        if is_continuous:
            variable = _align_variable(values, sample_count, names)
            codes = np.unique(variable, return_inverse=True)[1]
        else:
            codes, groups = _align_groups(values, sample_count, names)
        codes = codes.astype(np.min_scalar_type(-int(codes.max()) - 1))
        unit_indices = encode_units(units, sample_count, names)
        matrix, covariate_names = np.empty((sample_count, 0)), []
        if covariates is not None:
            frame = align_covariates(covariates, sample_count, names)
            encoding = CovariateEncoding.fit(frame)
            matrix, covariate_names = encoding.encode(frame), encoding.names
        permutations = Permutations.create(codes, unit_indices, n_resamples, resolve_seed(rng))
        if groups:
            permutations.validate_replication()
        return cls(
            names, codes, groups, variable, unit_indices, matrix, covariate_names, permutations
        )

    def select_samples(self, rows: Ints) -> "Study":
        """Return the study of the samples at `rows`, whose codes and groups stay as they are."""
        codes, units = self.codes[rows], self.units[rows]
        n_resamples, seed = self.permutations.n_resamples, self.permutations.seed
        return replace(
            self,
            names=self.names and [self.names[row] for row in rows],
            codes=codes,
            variable=None if self.variable is None else self.variable[rows],
            units=units,
            covariates=self.covariates[rows],
            permutations=Permutations.create(codes, units, n_resamples, seed),
        )

    def balance_units(self, *, includes_paired: bool = False) -> tuple["Study", Ints]:
        """Return the study with subsampled units, and its rows, if some group's units are larger.

        The means of small units are noisier, so they cannot be exchanged with those of large ones.
        Nothing is left out if that noise differs by at most `MAX_VARIANCE_RATIO` between groups,
        nor by default if units span groups, since a difference within a unit has a random sign.
        """
        permutations = self.permutations
        is_exempt = self.groups is None or (permutations.has_strata and not includes_paired)
        variances = pd.Series(1 / permutations.block_sizes).groupby(permutations.block_codes).mean()
        if is_exempt or variances.max() <= MAX_VARIANCE_RATIO * variances.min():
            return self, np.arange(len(self.codes))
        rows = permutations.select_balanced_samples()
        return replace(self.select_samples(rows), omitted_count=len(self.codes) - len(rows)), rows

    def to_dataset(self) -> xr.Dataset:
        """Return the variables and attributes that every result records about its study."""
        permutations, parameters = self.permutations, dict[str, Any]()
        parameters.update(permutations.get_parameters())
        if self.covariate_names:
            parameters["covariates"] = self.covariate_names
        min_pvalue = permutations.estimate_min_pvalue(is_categorical=self.groups is not None)
        coords = {"sample": np.array(self.names, object)} if self.names else {}
        if self.groups is None:
            variables: dict[str, Any] = {"variable": ("sample", self.variable)}
        else:
            coords["group"] = np.array(self.groups, object)
            variables = {
                "label": ("sample", coords["group"][self.codes]),
                "group_size": ("group", np.bincount(self.codes)),
            }
            if parameters["units"]:
                variables["unit_count"] = ("group", np.bincount(permutations.block_codes))
        attrs = {"least_pvalue": min_pvalue, "parameters": parameters}
        if self.omitted_count:
            attrs["omitted_count"] = self.omitted_count
        return xr.Dataset(variables, coords, attrs)


def _align_groups(
    labels: SampleValues, sample_count: int, names: list[str] | None
) -> tuple[Ints, list[str]]:
    aligned = align_to_samples("labels", labels, sample_count, names)
    is_categorical = isinstance(getattr(labels, "dtype", None), pd.CategoricalDtype)
    validate_group_labels(
        "labels",
        aligned.astype(str) if is_categorical else aligned,
        "to test a continuous variable, use correlate_curves",
    )
    codes, groups = encode_labels(aligned)
    if len(groups) < 2:
        raise InputError(f"labels name only one group ({''.join(groups)}); give two or more")
    if len(groups) == sample_count:
        raise InputError("every sample has a unique label; pass labels that form groups")
    return codes, groups


def _align_variable(values: SampleValues, sample_count: int, names: list[str] | None) -> Floats:
    aligned = pd.Series(align_to_samples("variable", values, sample_count, names)).infer_objects()
    if aligned.dtype.kind not in "biuf":
        raise InputError("variable is not numeric; pass numbers, or use compare_groups for labels")
    variable = aligned.to_numpy(float)
    if (is_infinite := np.isinf(variable)).any():
        raise InputError(
            f"variable is infinite for {format_samples(is_infinite, names)}; drop those samples"
        )
    if np.ptp(variable) == 0:
        raise InputError(f"variable is {variable[0]:g} for every sample; pass one that varies")
    return variable
