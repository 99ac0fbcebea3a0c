"""Conversion of one point table to clouds: row selection, coordinates, units and grouping."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import TypeAlias

import numpy as np

from tdadask.core.errors import InputError
from tdadask.core.formatting import format_names
from tdadask.core.typing import Bools, Floats, Ints
from tdadask.geometry.shapes.units import PIXEL_UNIT, get_unit_ratio
from tdadask.io.clouds.coordinates import find_coordinates, parse_column_unit
from tdadask.io.clouds.filters import Condition
from tdadask.io.clouds.grouping import factorize_clouds, find_cloud_column, is_contiguous
from tdadask.io.clouds.instruments import PointTable
from tdadask.io.clouds.selection import TypedPoints
from tdadask.io.tables.columns import factorize_column, read_numbers, require_column
from tdadask.io.tables.names import SAMPLE_COLUMN_NAMES, is_named_in
from tdadask.io.tables.table import Table

Columns: TypeAlias = str | int | Sequence[str | int]


@dataclass
class TableSplitter:
    """Splits the tables of one cohort into clouds, and records the columns that it used."""

    columns: list[str | int] | None
    cloud_column: Columns | None
    conditions: list[Condition]
    keep_all_types: bool = False
    convert_units: bool = True
    used_coordinates: dict[str, None] = field(default_factory=dict)  # an ordered set
    used_cloud_columns: dict[str, None] = field(default_factory=dict)
    unselected_clouds: list[str] = field(default_factory=list)
    type_condition: Condition | None = None
    unit: tuple[str, str] | None = None  # the cohort's unit, and the column that stated it

    def split_table(
        self, points: PointTable, name: str, *, is_only_table: bool
    ) -> dict[str, TypedPoints]:
        """Return the clouds in `points`. A table without a cloud column is the cloud `name`."""
        table = points.table
        conditions = {require_column(table, item.column): item for item in self.conditions}
        if len(conditions) < len(self.conditions):
            raise InputError("where names one column in two spellings; use one of them")
        by = self._resolve_cloud_columns(table)
        axes = self._resolve_axes(points, [*by, *conditions, *points.attributes])
        if self.cloud_column is None:
            by = self._detect_cloud_columns(points, axes, conditions, is_only_table)
        self.used_coordinates |= dict.fromkeys(axes)
        self.used_cloud_columns |= dict.fromkeys(by)

        keep_mask, types = self._match_rows(points, conditions, by)
        if not keep_mask.all():
            if not keep_mask.any():
                self.unselected_clouds.append(name)
                return {}
            table = table.select_rows(keep_mask)
            types = None if types is None else types[keep_mask]
        coordinates = self._read_coordinates(table, axes, points.units)
        if not by:
            return {name: TypedPoints(coordinates, types)}
        if len(table) < len(points.table) and len(by) == 1 and by[0] not in conditions:
            all_names = factorize_column(points.table, by[0])[1]
            selected = set(factorize_column(table, by[0])[1])
            self.unselected_clouds += [n for n in all_names if n and n not in selected]
        return _group_points(coordinates, types, *factorize_clouds(table, by))

    def _resolve_cloud_columns(self, table: Table) -> list[str]:
        option = self.cloud_column
        if option is None or str(option).lower() == "none":
            return []
        if not isinstance(option, Sequence) or option in table.columns:
            return [require_column(table, str(option))]
        return [require_column(table, column) for column in parse_columns(option)]

    def _resolve_axes(self, points: PointTable, excluded: list[str]) -> list[str]:
        if self.columns is None or points.has_selected_axes:
            return points.axes or find_coordinates(points.table, excluded)
        axes = [require_column(points.table, column) for column in self.columns]
        if not axes or len(set(axes)) < len(axes):
            raise InputError(f"columns must name each coordinate once, not {format_names(axes)}")
        return axes

    def _detect_cloud_columns(
        self,
        points: PointTable,
        axes: list[str],
        conditions: dict[str, Condition],
        is_only_table: bool,
    ) -> list[str]:
        table = points.table
        if points.cloud_column:
            return [points.cloud_column]
        ignored = [
            column
            for column, condition in conditions.items()
            if not self._can_identify_clouds(table, column, condition)
        ]
        candidates = table.drop_columns([*axes, *points.axes, *points.attributes, *ignored])
        if column := find_cloud_column(candidates, is_only_table=is_only_table):
            return [column]
        if table.is_concatenated:
            raise InputError(
                f"{table.source} has its header more than once; add a column that identifies "
                "each point's cloud, or use --cloud-column none if all points are one cloud"
            )
        return []

    def _can_identify_clouds(self, table: Table, column: str, condition: Condition) -> bool:
        """Return whether a `where` column may select clouds, as opposed to types of point."""
        if is_named_in(column, SAMPLE_COLUMN_NAMES):
            return True
        has_several = len(condition.values) > 1 or "," in condition.values[0]
        return has_several and not self.keep_all_types and is_contiguous(table[column])

    def _match_rows(
        self, points: PointTable, conditions: dict[str, Condition], by: list[str]
    ) -> tuple[Bools, Ints | None]:
        """Return a mask of the rows to read, and each row's type.

        The type is the value in the last `where` column that does not identify the clouds.
        """
        type_column = next((column for column in reversed(conditions) if column not in by), None)
        defaults = {column: Condition(column, value) for column, value in points.where.items()}
        keep_mask, types = np.ones(len(points.table), bool), None
        for column, condition in (defaults | conditions).items():
            indices = condition.match_rows(points.table, column)
            if column == type_column:
                types, self.type_condition = indices, condition
            if column != type_column or not self.keep_all_types:
                keep_mask &= indices >= 0
        return keep_mask, types

    def _read_coordinates(self, table: Table, axes: list[str], units: dict[str, str]) -> Floats:
        """Return the (n, d) coordinates, converted to the first unit that a column stated."""
        coordinates = np.empty((len(table), len(axes)))
        for index, column in enumerate(axes):
            coordinates[:, index] = read_numbers(table, column)
            unit = units.get(column) or parse_column_unit(column)
            if unit is None or not self.convert_units:
                continue
            target, target_column = self.unit = self.unit or (unit, column)
            if PIXEL_UNIT not in (unit, target):
                coordinates[:, index] *= get_unit_ratio(unit, target)
            elif unit != target and (index < 2 or np.ptp(coordinates[:, index])):
                raise InputError(
                    f"{table.source}: {column!r} is in {unit}, but {target_column!r} is in "
                    f"{target}; give a factor for each axis with --scale (scale= in Python), "
                    "or select columns of one unit with --columns"
                )
        return coordinates


def parse_columns(columns: Columns) -> list[str | int]:
    """Return a list of columns from a sequence or from a string such as "x,y"."""
    if isinstance(columns, str | int):
        return [column.strip() for column in str(columns).split(",")]
    return parse_columns(str(columns[0])) if len(columns) == 1 else list(columns)


def _group_points(
    points: Floats, types: Ints | None, codes: Ints, names: Sequence[str]
) -> dict[str, TypedPoints]:
    if (codes[1:] < codes[:-1]).any():
        order = np.argsort(codes, kind="stable")
        points, codes = points.take(order, axis=0), codes[order]
        types = None if types is None else types[order]
    bounds = [0, *(np.flatnonzero(codes[1:] != codes[:-1]) + 1), len(codes)]
    return {
        name: TypedPoints(points[start:stop], None if types is None else types[start:stop])
        for name, start, stop in zip(names, bounds[:-1], bounds[1:], strict=True)
    }
