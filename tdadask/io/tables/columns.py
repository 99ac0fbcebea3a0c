"""Lookup of a table's columns, and their conversion to numbers, strings or codes."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from tdadask.core.errors import InputError
from tdadask.core.formatting import format_names
from tdadask.core.typing import Floats, Ints
from tdadask.io.tables.cells import (
    GROUP_SEPARATORS,
    MINUS_SIGN,
    MISSING_MARKERS,
    NUMBER_PATTERNS,
    format_cell,
    is_number,
    normalize_column_name,
    normalize_text,
)
from tdadask.io.tables.header import HEAD_ROW_COUNT
from tdadask.io.tables.table import Table

_TYPE_SAMPLE_ROWS = 10_000


def find_column(table: Table, *names: str) -> str | None:
    """Return the column that matches the first of `names`, ignoring case, spaces and units."""
    for name in names:
        key = normalize_column_name(name)
        matches = [column for column in table.columns if normalize_column_name(column) == key]
        if name in table.columns and f"{name} (2)" not in matches:
            return name
        if len(matches) > 1:
            raise InputError(
                f"{table.source}: {format_names(matches)} could each be the column {name!r}; "
                "rename all but one"
            )
        if matches:
            return matches[0]
    return None


def require_column(table: Table, name: str | int) -> str:
    """Return the column specified by `name`, which may be a 1-based position."""
    if column := find_column(table, str(name)):
        return column
    if str(name).isdecimal() and 1 <= int(name) <= len(table.columns):
        return table.columns[int(name) - 1]
    raise InputError(
        f"{table.source} has no column {name!r}; its columns are {format_names(table.columns)}"
    )


def is_numeric(table: Table, column: str) -> bool:
    """Return whether most cells of `column` are numbers. Zero-padded integers are names."""
    values = table.get_head(_TYPE_SAMPLE_ROWS)[column]
    if values.dtype.kind in "iuf":
        return True
    sample = _nullify_missing(_to_arrow_strings(values)).drop_null()[:HEAD_ROW_COUNT].to_pylist()
    if any(len(cell) > 1 and cell.isdigit() and cell[0] == "0" for cell in sample):
        return False
    return 2 * sum(map(is_number, sample)) > len(sample)


def read_numbers(table: Table, column: str, *, missing: bool = False) -> Floats:
    """Return `column` as finite float64 values. With `missing`, "" and "NA" become NaN."""
    cells = table[column]
    if cells.dtype.kind in "iufb":
        values = cells.to_numpy(np.float64, na_value=np.nan)
    elif isinstance(cells.dtype, pd.ArrowDtype):
        values = _parse_numbers(table, column)
    else:  # Only the strings are parsed. Typed numbers keep their values.
        objects = cells.to_numpy(object)
        is_typed = np.array([isinstance(cell, float | np.floating) for cell in objects], bool)
        values = np.empty(len(objects))
        values[is_typed] = objects[is_typed]
        values[~is_typed] = _parse_numbers(table.select_rows(~is_typed), column)
    invalid = np.isinf(values) if missing else ~np.isfinite(values)
    if invalid.any():
        raise _make_number_error(table, column, int(invalid.argmax()))
    return values


def read_strings(table: Table, column: str) -> list[str]:
    """Return `column` as typed, with "" for empty cells and whitespace runs collapsed."""
    return _normalize_strings(table[column])


def factorize_column(table: Table, column: str) -> tuple[Ints, list[str]]:
    """Return a code for each row and the string of each code, in order of first appearance."""
    cells = table[column]
    # Equal cells are usually adjacent, and comparing neighbours is faster than hashing.
    starts = find_run_starts(cells)
    codes, values = pd.factorize(cells.iloc[starts], use_na_sentinel=False)
    merged, names = pd.factorize(np.array(_normalize_strings(pd.Series(values)), object))
    codes = merged.astype(np.min_scalar_type(len(names)))[codes]
    return np.repeat(codes, np.diff(starts, append=len(cells))), list(names)


def find_run_starts(cells: pd.Series) -> Ints:
    """Return the positions at which a run of equal cells starts."""
    values = cells.array
    if cells.dtype == object:  # pd.NA cannot be compared.
        values = cells.to_numpy(na_value="")
    differs = pd.array(values[1:] != values[:-1]).to_numpy(bool, na_value=True)
    return np.flatnonzero(np.append(True, differs))


def _to_arrow_strings(values: pd.Series) -> pa.ChunkedArray:
    if values.dtype == pd.ArrowDtype(pa.string()):
        return pa.chunked_array(pa.array(values)).fill_null("")
    cells = ("" if pd.isna(value) else format_cell(value) for value in values.tolist())
    return pa.chunked_array([pa.array(cells, pa.string())])


def _nullify_missing(cells: pa.ChunkedArray) -> pa.ChunkedArray:
    return pc.if_else(pc.is_in(pc.utf8_lower(cells), pa.array(MISSING_MARKERS)), None, cells)


def _normalize_strings(values: pd.Series) -> list[str]:
    return list(map(normalize_text, _to_arrow_strings(values).to_pylist()))


def _parse_numbers(table: Table, column: str) -> Floats:
    cells = _to_arrow_strings(table[column])
    known = table.decimal_separator
    try:
        if known == "." or (known is None and table.delimiter != ";"):
            return np.asarray(cells.cast(pa.float64()).to_numpy())
        if known == "," and not pc.any(pc.match_substring(cells, ".")).as_py():
            return np.asarray(pc.replace_substring(cells, ",", ".").cast(pa.float64()).to_numpy())
    except pa.ArrowInvalid:
        pass  # A cell is missing, invalid or has thousands separators: take the slow path.

    cells = _nullify_missing(cells)
    matches = {
        separator: pc.match_substring_regex(cells, pattern).fill_null(True).to_numpy()
        for separator, pattern in NUMBER_PATTERNS.items()
    }
    if not (is_valid := matches["."] | matches[","]).all():
        raise _make_number_error(table, column, int(is_valid.argmin()))
    separators = [separator for separator, mask in matches.items() if mask.all()]
    if not separators:
        point, comma = int(matches[","].argmin()), int(matches["."].argmin())
        raise InputError(
            f"{table.format_location(max(point, comma))}: {column!r} mixes decimal points and "
            f"commas ({cells[point]} and {cells[comma]}); use one of them throughout"
        )
    if len(separators) == 1:
        decimal = separators[0]
    else:
        decimal = known or _get_default_separator(table, column, cells)
    for character in GROUP_SEPARATORS + ("," if decimal == "." else "."):
        cells = pc.replace_substring(cells, character, "")
    cells = pc.replace_substring(pc.replace_substring(cells, ",", "."), MINUS_SIGN, "-")
    return np.asarray(cells.cast(pa.float64()).to_numpy())


def _get_default_separator(table: Table, column: str, cells: pa.ChunkedArray) -> str:
    """Return the delimiter's usual decimal separator, unless `cells` contain the other one."""
    default, other = ",." if table.delimiter == ";" else ".,"
    position = pc.index(pc.match_substring(cells, other), True).as_py()
    if position >= 0:
        raise InputError(
            f"{table.format_location(position)}: {other!r} in {cells[position]} ({column!r}) may "
            "separate decimals or thousands; save the table as .xlsx with numeric cells, or as "
            "CSV with decimal points and no thousands separators"
        )
    return default


def _make_number_error(table: Table, column: str, position: int) -> InputError:
    cell = table[column].iloc[position]
    actual = "is empty" if cell is pd.NA or cell == "" else f"is {str(cell)[:40]!r}"
    return InputError(
        f"{table.format_location(position)}: {column!r} {actual}, not a finite number; "
        "correct it or remove the row"
    )
