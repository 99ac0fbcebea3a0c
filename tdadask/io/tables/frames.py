"""Conversion of DataFrames, whose columns are already typed."""

import pandas as pd
from pandas.api.types import is_scalar

from tdadask.core.errors import InputError
from tdadask.io.tables.header import make_column_names
from tdadask.io.tables.table import Table, make_column_reader

FRAME_SOURCE = "the table"  # how messages refer to a DataFrame that the user passed


def convert_frame(frame: pd.DataFrame, source: str = FRAME_SOURCE) -> Table:
    """Return the scalar columns of `frame`, preceded by its named or non-integer index levels."""
    if frame.empty:
        raise InputError(f"{source} has no rows")
    has_header = not isinstance(frame.columns, pd.RangeIndex)
    names = [str(name if has_header else name + 1).strip() for name in frame.columns]
    columns = [column.array for _, column in frame.items()]
    for level, name in reversed(list(enumerate(frame.index.names))):
        values = frame.index.get_level_values(level)
        if str(name) not in names and (name is not None or values.dtype.kind not in "iu"):
            columns.insert(0, values.array)
            names.insert(0, "" if name is None else str(name))
    pairs = zip(make_column_names(names), columns, strict=True)
    arrays = {name: column for name, column in pairs if is_scalar(column[0])}
    return Table(
        source=source,
        columns=list(arrays),
        index=pd.RangeIndex(1, len(frame) + 1, name="row"),
        read_column=make_column_reader(arrays),
        has_header=has_header,
    )
