"""Selection of rows by column value: the `where` option."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import TypeAlias

import numpy as np

from tdadask.core.errors import InputError, OptionError
from tdadask.core.formatting import format_names
from tdadask.core.typing import Ints
from tdadask.core.validation import validate_spellings
from tdadask.io.tables.cells import format_cell, normalize_text
from tdadask.io.tables.columns import factorize_column
from tdadask.io.tables.table import Table

Value: TypeAlias = str | float | bool
Where: TypeAlias = Mapping[str, Value | Iterable[Value]]


class Condition:
    """The values to select in one column. It records its matches across the tables of a cohort."""

    def __init__(self, column: str, values: Value | Iterable[Value]) -> None:
        items = [values] if isinstance(values, str) or not np.iterable(values) else values
        self.column = str(column)
        self.values = [normalize_text(format_cell(item)) for item in items]
        if not self.values:
            raise OptionError("where", f"lists no value for {column!r}")
        self.matches: dict[str, str] = {}  # the table's spelling of each matched value
        self._indices: dict[str, int] = {}  # the index of each value in `matches`
        self._column_values: dict[str, None] = {}

    def match_rows(self, table: Table, column: str) -> Ints:
        """Return each row's index in `matches`, or -1 if the row is not selected."""
        codes, cells = factorize_column(table, column)
        self._column_values |= dict.fromkeys(cells)
        codes_by_key: dict[str, dict[str, int]] = defaultdict(dict)
        for code, cell in enumerate(cells):
            codes_by_key[_normalize_value(cell)][cell] = code
        indices = np.full(len(cells), -1, np.int32)
        for value in self.values:
            # A comma separates values, unless it is part of a value in the table.
            is_single = _normalize_value(value) in codes_by_key
            for part in [value] if is_single else _split_values(value):
                if spellings := codes_by_key.get(_normalize_value(part)):
                    validate_spellings(f"{table.source}: {column!r}", spellings)
                    selected = [spellings[part]] if part in spellings else [*spellings.values()]
                    self.matches.setdefault(part, cells[selected[0]])
                    indices[selected] = self._indices.setdefault(part, len(self._indices))
        return indices[codes]

    def check_matched(self) -> None:
        """Raise InputError if a requested value occurred in none of the tables."""
        for value in self.values:
            for part in [] if value in self.matches else _split_values(value):
                if part not in self.matches:
                    raise InputError(
                        f"no row has {part!r} in the column {self.column!r}; choose from "
                        f"{format_names(sorted(self._column_values), 30)}"
                    )


def build_conditions(where: Where | None) -> list[Condition]:
    if where is not None and not isinstance(where, Mapping):
        raise OptionError("where", "must map column names to values, as in {'type': 'CD8'}")
    return [Condition(column, values) for column, values in (where or {}).items()]


def parse_where(expressions: Sequence[str]) -> dict[str, list[str]]:
    """Convert COLUMN=VALUE expressions to a `where` mapping. A column may be repeated."""
    where: dict[str, list[str]] = {}
    for expression in expressions:
        column, separator, value = expression.partition("=")
        if not (separator and column.strip()):
            raise OptionError("where", f"must have the form COLUMN=VALUE, not {expression!r}")
        where.setdefault(column.strip(), []).append(value)
    return where


def _split_values(value: str) -> list[str]:
    return [part.strip() for part in value.split(",")]


def _normalize_value(value: str) -> str:
    """Return a key under which 1 equals 1.0, and true equals TRUE."""
    return value.casefold().removesuffix(".0")
