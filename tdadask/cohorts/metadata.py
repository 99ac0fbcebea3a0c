"""Alignment of labels, outcomes and units given in Python with the order of the samples."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from tdadask.core.errors import InputError
from tdadask.core.formatting import format_names
from tdadask.core.typing import Bools, Ints
from tdadask.core.validation import validate_spellings

# One value per sample, in order or by name.
SampleValues: TypeAlias = ArrayLike | Mapping[Any, Any] | pd.Series

_MAX_LISTED_NAMES = 5


def align_to_samples(
    option: str, values: Any, sample_count: int, names: Sequence[str] | None
) -> NDArray[Any]:
    """Return one non-missing value per sample. `option` names `values` in error messages.

    If the samples have `names`, then a mapping, a Series indexed by name or a DataArray with a
    sample coordinate is joined by name. Other values are taken in order.
    """
    series = to_named_series(values, names)
    if names is not None and series is not None:
        check_distinct(f"the names in {option}", list(series.index))
        if absent := [name for name in names if name not in series.index]:
            raise InputError(
                f"{option} has no entry for {_format_first(absent)}; add or drop those samples"
            )
        values = series.loc[list(names)]
    elif isinstance(values, Mapping):
        raise InputError(
            f"{option} is keyed by name but the samples have no names; pass a sequence"
        )
    if isinstance(values, list | tuple) and np.ndim(values) == 1:
        values = pd.Series(values)  # NumPy would convert a NaN among strings to "nan".
    array = np.asarray(values)
    if array.shape != (sample_count,):
        raise InputError(
            f"{option} has shape {array.shape}; "
            f"pass one value for each of the {sample_count} samples"
        )
    if (missing := pd.isna(array)).any():
        raise InputError(
            f"{option} has no value for {format_samples(missing, names)}; "
            "add the values or drop those samples"
        )
    return array


def encode_labels(values: NDArray[Any]) -> tuple[Ints, list[str]]:
    """Return a code for each value, and the distinct values as strings in sorted order."""
    codes, distinct = pd.factorize(values, sort=True)
    return codes, [str(value) for value in distinct]


def encode_units(units: Any, sample_count: int, names: Sequence[str] | None) -> Ints:
    """Return each sample's unit as a code from 0. Without `units`, each sample is one unit."""
    if units is None:
        return np.arange(sample_count)
    codes, unit_names = encode_labels(align_to_samples("units", units, sample_count, names))
    validate_spellings("units", unit_names)
    return codes


def check_distinct(subject: str, names: Sequence[str]) -> None:
    """Raise InputError if `names` has duplicates."""
    if duplicates := [name for name, count in Counter(names).items() if count > 1]:
        raise InputError(f"{subject} repeat {_format_first(duplicates)}; names must be unique")


def format_samples(mask: Bools, names: Sequence[str] | None) -> str:
    """Format the first samples in `mask` for a message, by name or else by index."""
    indices = np.flatnonzero(mask).tolist()
    return _format_first([names[index] if names else f"sample {index}" for index in indices])


def is_indexed_by_name(table: pd.Series | pd.DataFrame) -> bool:
    """Return False for an unnamed integer index, which only numbers the rows."""
    return table.index.name is not None or not pd.api.types.is_integer_dtype(table.index)


def to_named_series(values: Any, names: Sequence[str] | None = None) -> pd.Series | None:
    """Return `values` as a Series indexed by sample name, or None if they have no names."""
    if isinstance(values, Mapping):
        values = pd.Series(dict(values))
    elif "sample" in getattr(values, "indexes", ()) and values.ndim == 1:
        values = values.to_series()
    elif not isinstance(values, pd.Series) or not (
        is_indexed_by_name(values) or _has_integer_names(values, names or ())
    ):
        return None
    return values.set_axis([str(name) for name in values.index])


def _has_integer_names(values: pd.Series, names: Sequence[str]) -> bool:
    """Return whether an integer index contains `names`, and those are not 0, 1, 2 and so on."""
    return {*map(str, range(len(names)))} != {*names} <= {*map(str, values.index)}


def _format_first(names: Sequence[str]) -> str:
    return format_names(names, _MAX_LISTED_NAMES, quote=False)
