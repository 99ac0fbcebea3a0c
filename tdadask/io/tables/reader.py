"""The table reader, which dispatches on the file format.

Cells of text files stay strings, as typed, until `columns.read_numbers` parses them.
"""

import csv
import os
import re
from collections.abc import Callable, Container
from typing import TypeAlias

import pandas as pd
import pyarrow as pa
from python_calamine import CalamineError

from tdadask.core.errors import InputError, prefix_errors
from tdadask.io.paths import Source, get_suffix, map_bytes
from tdadask.io.tables.delimited import parse_delimited
from tdadask.io.tables.frames import convert_frame
from tdadask.io.tables.parquet import PARQUET_SUFFIXES, open_parquet
from tdadask.io.tables.table import Table
from tdadask.io.tables.workbooks import parse_workbook
from tdadask.io.text import DEFAULT_ENCODING, decode_text, make_encoding_error

TableSource: TypeAlias = Source | pd.DataFrame

TEXT_SUFFIXES = (".csv", ".tsv", ".txt", ".tab", ".dat", ".xyz")
WORKBOOK_SUFFIXES = (".xlsx", ".xlsm", ".xls", ".ods")
TABLE_SUFFIXES = TEXT_SUFFIXES + WORKBOOK_SUFFIXES + PARQUET_SUFFIXES

_SHEET_PATH = re.compile(rf"(.*(?:{'|'.join(map(re.escape, WORKBOOK_SUFFIXES))}))#(.+)", re.I)
_WORKBOOK_SIGNATURES = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")


def read_table(
    source: TableSource, *, names: Container[str] = (), encoding: str = DEFAULT_ENCODING
) -> Table:
    """Read one table, without its titles, comments and empty rows.

    Parameters
    ----------
    source
        A path, an fsspec URL or a DataFrame. ``book.xlsx#Sheet2`` selects a sheet.
    names
        Values known to be data. They identify a missing header in a table without numbers.
    encoding
        The encoding of a text file.
    """
    tables = read_sheets(source, names=names, encoding=encoding)
    if len(tables) > 1:
        raise InputError(
            f"{source} has tables on the sheets {', '.join(tables)}; "
            f"select one, as in '{source}#{next(iter(tables))}'"
        )
    return next(iter(tables.values()))


def read_sheets(
    source: TableSource,
    *,
    names: Container[str] = (),
    encoding: str = DEFAULT_ENCODING,
    is_float: Callable[[str], bool] = lambda column_name: False,
) -> dict[str, Table]:
    """Return the table on each sheet of a workbook. Any other source has one table, named "".

    `is_float` selects, by name, the columns that are not needed as text and so parse faster.
    """
    if isinstance(source, pd.DataFrame):
        return {"": convert_frame(source)}
    if not isinstance(source, str | os.PathLike):
        raise InputError(f"a table must be a path or a DataFrame, not a {type(source).__name__}")
    file, sheet_name = split_sheet(source)
    if get_suffix(file) in PARQUET_SUFFIXES:
        return {"": open_parquet(file)}
    data = map_bytes(file)
    with prefix_errors(source):
        try:
            # The signature identifies a workbook, because ImageJ writes text to .xls files.
            if data[:4] in _WORKBOOK_SIGNATURES:
                return parse_workbook(data[:], file, sheet_name, names)
            if encoding != DEFAULT_ENCODING:  # Arrow parses UTF-8 in place.
                data = decode_text(data[:], encoding).encode()
            return {"": parse_delimited(data, file, names, is_float)}
        except UnicodeDecodeError:
            raise make_encoding_error(f"the text is not valid {encoding}") from None
        except (CalamineError, pa.ArrowException, csv.Error) as error:
            cause = str(error).splitlines()[0]
            raise InputError(f"cannot be read ({cause}); save it as CSV UTF-8") from error


def split_sheet(source: Source) -> tuple[str, str | None]:
    """Return the file and the sheet name in a path such as ``book.xlsx#Sheet2``."""
    match = _SHEET_PATH.fullmatch(os.fspath(source))
    return (match[1], match[2]) if match else (os.fspath(source), None)
