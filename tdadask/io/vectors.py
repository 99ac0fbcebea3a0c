"""Reading of a list of direction vectors."""

import numpy as np

from tdadask.core.typing import Floats
from tdadask.io.clouds.arrays import read_array_clouds
from tdadask.io.clouds.coordinates import find_named_axes
from tdadask.io.paths import get_suffix
from tdadask.io.tables.columns import read_numbers
from tdadask.io.tables.header import ROW_NAMES
from tdadask.io.tables.reader import read_table


def read_vectors(path: str, encoding: str) -> Floats:
    """Return the rows of an .npy file or a table. Unlike in a cloud, a constant z is kept."""
    if get_suffix(path) == ".npy":
        return np.vstack(list(read_array_clouds(path, "", None).values()))
    table = read_table(path, encoding=encoding).drop_columns(ROW_NAMES)
    columns = find_named_axes(table) or table.columns
    return np.column_stack([read_numbers(table, column) for column in columns])
