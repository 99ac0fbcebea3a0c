"""Stores and a table joined by sample name, for `compare` and `regress`."""

import sys
from collections.abc import Collection, Sequence
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from tdadask.cli.output import print_text
from tdadask.cohorts.features import Features
from tdadask.cohorts.labels import validate_group_labels
from tdadask.cohorts.sample_tables import find_missing_labels, read_samples
from tdadask.core.errors import InputError, prefix_errors
from tdadask.core.formatting import format_names
from tdadask.core.schema import Dim, Kind
from tdadask.core.typing import Bools
from tdadask.core.validation import validate_spellings
from tdadask.io.paths import get_stem
from tdadask.io.tables.cells import is_missing
from tdadask.io.tables.columns import is_numeric, read_numbers, read_strings, require_column
from tdadask.io.tables.table import SampleTable
from tdadask.store.location import redact_secrets
from tdadask.store.reader import open_store

_MAX_LISTED_NAMES = 50


def open_stores(paths: Sequence[str], kinds: Sequence[str]) -> list[xr.Dataset]:
    """Open stores, each of which must have one of `kinds`. Several must share a grid."""
    stores = [open_store(path) for path in paths]
    for path, store in zip(paths, stores, strict=True):
        with prefix_errors(path):
            if (kind := store.attrs["kind"]) not in kinds:
                raise InputError(f"this is a store of {kind}; give one of {' or '.join(kinds)}")
            if len(stores) > 1 and kind == Kind.PHT:
                raise InputError("stores of pht cannot be joined; put all shapes in one")
            if store is not stores[0]:
                Features.from_curves(stores[0]).grid.check_same(Features.from_curves(store).grid)
    return stores


def get_sample_names(store: xr.Dataset) -> list[str]:
    """Return the names of the store's samples."""
    return [str(name) for name in store[Dim.SAMPLE].values]


def get_store_names(paths: Sequence[str], reserved: Sequence[str] = ()) -> list[str]:
    """Return the stem of each path, or the whole path if the stem is repeated or `reserved`."""
    stems = [get_stem(path.rstrip("/")) for path in paths]
    return [
        stem if [*stems, *reserved].count(stem) == 1 else redact_secrets(path)
        for stem, path in zip(stems, paths, strict=True)
    ]


def join_table(source: str, names: Sequence[str], *, encoding: str = "utf-8") -> SampleTable:
    """Return the table's row for each of `names` that has one, and list what is unmatched."""
    table = read_samples(source, names, partial=True, encoding=encoding)
    _print_excluded(f"without a row in {table.source}", [n for n in names if n not in table.index])
    _print_excluded(f"in {table.source} but not among the samples", table.unmatched)
    return table


def drop_missing_values(table: SampleTable, column: str) -> SampleTable:
    """Return the rows with a value in a numeric or Boolean `column`, and list the others."""
    return _drop_missing(
        table, column, np.array(list(map(is_missing, read_strings(table, column))))
    )


def drop_missing_labels(table: SampleTable, column: str, keep: Collection[str] = ()) -> SampleTable:
    """Return the rows with a label in `column`, and list the others. Labels in `keep` are valid."""
    table = _drop_missing(table, column, find_missing_labels(read_strings(table, column), keep))
    validate_spellings(f"{table.source}: {column!r}", dict.fromkeys(read_strings(table, column)))
    return table


def validate_group_column(table: SampleTable, column: str, remedy: str) -> None:
    """Raise InputError if `column` holds measurements. `remedy` says how to analyse those."""
    labels: Any = read_strings(table, column)
    if is_numeric(table, column):
        labels = pd.factorize(np.array(labels, object))[0]
    validate_group_labels(f"{table.source}: {column!r}", labels, remedy)


def read_covariates(table: SampleTable, columns: str) -> tuple[SampleTable, pd.DataFrame]:
    """Return the rows with a value in all the comma-separated `columns`, and those values.

    The DataFrame is indexed by sample name. Numeric columns are floats, and others are strings.
    """
    names = [columns] if columns in table.columns else map(str.strip, columns.split(","))
    numeric = {(c := require_column(table, name)): is_numeric(table, c) for name in names}
    for column, is_number in numeric.items():
        table = (drop_missing_values if is_number else drop_missing_labels)(table, column)
    values = {
        column: (read_numbers if is_number else read_strings)(table, column)
        for column, is_number in numeric.items()
    }
    return table, pd.DataFrame(values, pd.Index(table.names, name=Dim.SAMPLE))


def filter_samples(table: SampleTable, keep_mask: Bools | list[bool], reason: str) -> SampleTable:
    """Return the rows in `keep_mask`, and list the others as left out for `reason`."""
    keep_mask = np.asarray(keep_mask, bool)
    if not keep_mask.any():
        raise InputError(f"{table.source}: every sample is {reason}")
    _print_excluded(reason, list(table.index[~keep_mask]))
    return table.select_rows(keep_mask)


def _drop_missing(table: SampleTable, column: str, missing_mask: Bools) -> SampleTable:
    markers = sorted(set(np.array(read_strings(table, column), object)[missing_mask]) - {""})
    marked = f" (marked {format_names(markers)})" if markers else ""
    return filter_samples(table, ~missing_mask, f"without a value for {column!r}{marked}")


def _print_excluded(reason: str, names: Sequence[str]) -> None:
    if names:
        listed = format_names(names, _MAX_LISTED_NAMES, quote=False)
        print_text(f"Left out, {len(names):,} {reason}: {listed}", file=sys.stderr)
