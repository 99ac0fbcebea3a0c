"""The columns of a table of points that describe whole clouds, such as a patient's diagnosis."""

from collections.abc import Sequence
from dataclasses import fields

import numpy as np
import pandas as pd

from tdadask.core.errors import InputError
from tdadask.io.clouds.grouping import factorize_clouds
from tdadask.io.tables.columns import factorize_column, require_column
from tdadask.io.tables.table import SampleTable, Table


def extract_cloud_metadata(
    table: Table, cloud_columns: Sequence[str], columns: Sequence[str]
) -> SampleTable:
    """Return the first row of each cloud, after checking that `columns` are constant within it."""
    clouds, names = factorize_clouds(table, cloud_columns)
    first_rows = np.unique(clouds, return_index=True)[1]
    for column in (require_column(table, name) for name in columns):
        codes, values = factorize_column(table, column)
        if len(rows := np.flatnonzero(codes != codes[first_rows][clouds])):
            cloud = clouds[rows[0]]
            raise InputError(
                f"{table.source}: {column!r} is both {values[codes[first_rows[cloud]]]!r} and "
                f"{values[codes[rows[0]]]!r} in the cloud {names[cloud]!r}; to split the clouds "
                f"by it, give --cloud-column {','.join([*cloud_columns, column])}"
            )
    selected = table.select_rows(first_rows)
    attributes = {field.name: getattr(selected, field.name) for field in fields(selected)}
    return SampleTable(**attributes | {"index": pd.Index(names, name="sample")}, unmatched=[])
