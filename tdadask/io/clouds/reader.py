"""Reading of a cohort of point clouds from files, a DataFrame or an AnnData object."""

import os
from collections import Counter
from collections.abc import Container, Iterable, Mapping, Sequence
from typing import TypeAlias, TypeVar, cast

import numpy as np
import pandas as pd

from tdadask.core.errors import InputError, OptionError
from tdadask.core.formatting import format_names
from tdadask.core.typing import Floats
from tdadask.io.clouds import hdf
from tdadask.io.clouds.arrays import read_array_clouds
from tdadask.io.clouds.coordinates import Scale, find_named_axes, parse_axis, validate_scale
from tdadask.io.clouds.filters import Where, build_conditions
from tdadask.io.clouds.instruments import PointTable, identify_format
from tdadask.io.clouds.protocols import AnnDataLike
from tdadask.io.clouds.selection import Clouds, CloudSelection, TypedPoints
from tdadask.io.clouds.splitting import Columns, TableSplitter, parse_columns
from tdadask.io.paths import Source, get_stem, get_suffix, is_file, list_files, name_files
from tdadask.io.tables.cells import normalize_column_name
from tdadask.io.tables.columns import find_column, read_strings
from tdadask.io.tables.frames import convert_frame
from tdadask.io.tables.names import METADATA_FILE_NAMES, match_names
from tdadask.io.tables.parquet import is_parquet_dataset
from tdadask.io.tables.reader import TABLE_SUFFIXES, read_sheets, split_sheet
from tdadask.io.tables.table import Table
from tdadask.io.text import DEFAULT_ENCODING

T = TypeVar("T")
CloudSource: TypeAlias = Source | Iterable[Source] | pd.DataFrame | AnnDataLike
_Contents: TypeAlias = dict[str, Clouds | PointTable]

ARRAY_SUFFIXES = (".npy", ".npz")
CLOUD_SUFFIXES = (*TABLE_SUFFIXES, *ARRAY_SUFFIXES, ".h5ad", ".hdf5", ".geojson")
_METADATA_NAMES = METADATA_FILE_NAMES | {"outline"}


def is_cloud_source(source: Source) -> bool:
    """Return whether `source` may contain points, as opposed to being a store of results."""
    if any(is_file(f"{source}/{name}") for name in ("zarr.json", ".zgroup")):
        return hdf.is_anndata_store(source)
    return get_suffix(source) != ".zarr"


class CloudReader:
    """Reads one cohort, with the options of `read_clouds`.

    With `keep_all_types`, the result also has the points that the type column of `where` excludes.
    """

    def __init__(
        self,
        columns: Columns | None = None,
        cloud_column: Columns | None = None,
        *,
        where: Where | None = None,
        scale: Scale | None = None,
        encoding: str = DEFAULT_ENCODING,
        keep_all_types: bool = False,
    ) -> None:
        self._columns = None if columns is None else parse_columns(columns)
        self._scale = None if scale is None else validate_scale(scale, "scale")
        self._encoding = encoding
        self._skipped: list[str] = []
        self._files: list[str] = []
        self._splitter = TableSplitter(
            self._columns,
            cloud_column,
            build_conditions(where),
            keep_all_types=keep_all_types,
            convert_units=self._scale is None or len(self._scale) == 1,
        )

    def read(self, source: CloudSource) -> CloudSelection:
        contents = self._load_contents(source)
        clouds = self._merge_contents(contents)
        splitter = self._splitter
        for condition in splitter.conditions:
            condition.check_matched()
        if splitter.conditions and not any(map(TypedPoints.has_selected_points, clouds.values())):
            raise InputError("no row satisfies all conditions of --where (where= in Python)")
        if not clouds:
            raise InputError("the input contains no points")
        if splitter.keep_all_types and not any(map(TypedPoints.has_several_types, clouds.values())):
            raise InputError(
                "random labeling compares one type of point with all points, but every point is "
                "selected; select the type with the last --where, as in --where type=CD8"
            )
        coordinates = list(splitter.used_coordinates)
        if self._scale is not None:
            clouds = _scale_clouds(clouds, self._scale)
        if self._columns is None and _is_planar([cloud.points for cloud in clouds.values()]):
            clouds = {
                name: TypedPoints(np.ascontiguousarray(points[:, :2]), types)
                for name, (points, types) in clouds.items()
            }
            coordinates = [column for column in coordinates if parse_axis(column) != "z"]
        formats = (item.format_name for item in contents.values() if isinstance(item, PointTable))
        notes = {
            "Format": list(dict.fromkeys(filter(None, formats))),
            "Coordinates": coordinates,
            "Clouds are named by": list(splitter.used_cloud_columns),
            "Skipped": self._skipped,
            "No matching rows": splitter.unselected_clouds,
        }
        type_condition = splitter.type_condition
        type_names = list(type_condition.matches.values()) if type_condition else []
        selection = CloudSelection(clouds, type_names, notes=notes, files=self._files)
        return selection.drop_empty("No points of the selected type") if type_names else selection

    def read_table(self, source: CloudSource) -> Table | None:
        """Return all rows and columns of `source`, or None unless it is one table."""
        first, *others = self._load_contents(source).values()
        return first.table if isinstance(first, PointTable) and not others else None

    def _load_contents(self, source: CloudSource) -> _Contents:
        if isinstance(source, pd.DataFrame):
            return {"cloud": identify_format(convert_frame(source))}
        if hdf.is_anndata_object(source):
            return {"cloud": hdf.convert_anndata(cast(AnnDataLike, source), self._columns)}
        sources = [source] if isinstance(source, str | os.PathLike) else source
        paths = list(sources) if isinstance(sources, Iterable) else []
        are_paths = all(isinstance(path, str | os.PathLike) for path in paths)
        if not paths or not are_paths or isinstance(source, Mapping):
            raise InputError("source must be one path or several, a DataFrame or an AnnData object")
        explicit_names = {get_stem(split_sheet(path)[0]) for path in paths}
        if len(paths) == 1 and is_file(file := split_sheet(paths[0])[0]):
            files = {get_stem(file): os.fspath(paths[0])}
        else:
            files = name_files(file for path in paths for file in _list_cloud_files(path))
            files = self._drop_metadata(files, keep=explicit_names)

        contents: _Contents = {}
        for name, file in files.items():
            sheets = self._load_file(file, name)
            if not sheets and name in explicit_names:
                raise InputError(f"{file} contains no points, detections or localizations")
            if not sheets or (name not in explicit_names and any(map(_is_result, sheets.values()))):
                self._skipped.append(name)
                continue
            self._files.append(split_sheet(file)[0])
            for sheet, content in sheets.items():
                qualified = sheet if len(files) == 1 else f"{name}/{sheet}"
                contents[name if len(sheets) == 1 else qualified] = content
        if not contents:
            raise InputError(f"none of the files {format_names(files)} contains points")
        return contents

    def _load_file(self, file: str, name: str) -> _Contents:
        """Return the content of each sheet of `file`, or nothing if `file` has no points."""
        suffix = get_suffix(file)
        content: Clouds | PointTable | None
        if suffix in ARRAY_SUFFIXES:
            if self._splitter.conditions:
                raise InputError(f"{file} has no named columns, so --where cannot select its rows")
            content = read_array_clouds(file, name, self._columns)
        elif suffix == ".h5ad" or (suffix not in CLOUD_SUFFIXES and hdf.is_anndata_store(file)):
            content = hdf.read_anndata(file, self._columns)
        elif suffix in (".hdf5", ".h5"):
            content = hdf.read_picasso(file)
        elif suffix in (".geojson", ".json"):
            from tdadask.io.clouds.qupath import read_detections  # Shapely is slow to import.

            content = read_detections(file)
        else:
            tables = read_sheets(file, encoding=self._encoding, is_float=self._is_coordinate)
            return {key: identify_format(t) for key, t in self._drop_metadata(tables).items()}
        return {} if content is None else {"": content}

    def _drop_metadata(self, items: dict[str, T], keep: Container[str] = ()) -> dict[str, T]:
        """Remove the files or sheets with one of `_METADATA_NAMES`, unless nothing else remains."""
        remaining = {
            name: item
            for name, item in items.items()
            if name in keep or normalize_column_name(name) not in _METADATA_NAMES
        }
        self._skipped += [name for name in items if remaining and name not in remaining]
        return remaining or items

    def _is_coordinate(self, column: str) -> bool:
        if self._columns is not None:
            return column in self._columns
        is_unassigned = self._splitter.cloud_column is None and not self._splitter.conditions
        return bool(parse_axis(column)) or (column.isdecimal() and is_unassigned)

    def _has_coordinates(self, points: PointTable) -> bool:
        if self._columns is None or points.has_selected_axes:
            return bool(points.axes or find_named_axes(points.table))
        return all(find_column(points.table, str(column)) for column in self._columns)

    def _merge_contents(self, contents: _Contents) -> dict[str, TypedPoints]:
        """Return the clouds of all files and sheets, skipping tables that describe the clouds."""
        split_table = self._splitter.split_table
        tables = {name: item for name, item in contents.items() if isinstance(item, PointTable)}
        parts = {
            name: {key: TypedPoints(points) for key, points in item.items()}
            for name, item in contents.items()
            if not isinstance(item, PointTable)
        }
        certain = [n for n, t in tables.items() if len(contents) == 1 or self._has_coordinates(t)]
        certain_names = set(certain)
        uncertain = {name: tables[name].table for name in tables if name not in certain_names}
        is_only = len(contents) - sum(table.has_header for table in uncertain.values()) == 1
        parts |= {name: split_table(tables[name], name, is_only_table=is_only) for name in certain}

        names = {*contents, *self._splitter.unselected_clouds}
        names |= {name for part in parts.values() for name in part}
        names |= {name.rpartition("/")[2] for name in names}
        header_counts = Counter(tuple(table.columns) for table in uncertain.values())
        for name, table in uncertain.items():
            if header_counts[tuple(table.columns)] == 1 and _is_cloud_listing(table, names):
                self._skipped.append(name)
            elif certain and table.has_header:
                raise InputError(
                    f"{table.source} has no coordinates like those of {certain[0]}, but the "
                    f"columns {format_names(table.columns)}; rename them, or remove the file"
                )
            else:
                parts[name] = split_table(tables[name], name, is_only_table=False)

        entries = [(file, *item) for file in contents for item in parts.get(file, {}).items()]
        are_unique = len({name for _, name, _ in entries}) == len(entries)
        return {
            name if are_unique or name == file else f"{file}/{name}": cloud
            for file, name, cloud in entries
        }


def _list_cloud_files(source: Source) -> list[str]:
    if is_parquet_dataset(source) or (not is_file(source) and hdf.is_anndata_store(source)):
        return [os.fspath(source).rstrip("/")]
    return list_files(source, CLOUD_SUFFIXES)


def _is_result(content: Clouds | PointTable) -> bool:
    """Return whether `content` is the output of a test, whose centres of holes are not points."""
    return isinstance(content, PointTable) and "pvalue_fwer" in content.table.columns


def _is_cloud_listing(table: Table, names: set[str]) -> bool:
    """Return whether `table` has one row for each of most `names`, as a table of labels does."""
    if len(table) > 10 * len(names):
        return False
    for column in table.columns:
        cells = read_strings(table, column)
        if not table.has_header and any(cell.isdecimal() for cell in cells):
            continue  # Integer coordinates would match files named 1, 2 and 3.
        if 2 * len(match_names(cells, list(names))) > min(len(table), len(names) - 1):
            return True
    return False


def _is_planar(clouds: Sequence[Floats]) -> bool:
    """Return whether some `clouds` have a third axis, and it is constant in each of those."""
    spatial = [points for points in clouds if points.shape[1] > 2]
    return any(len(points) > 1 for points in spatial) and all(
        points.shape[1] == 3 and (points[:, 2] == points[:1, 2]).all() for points in spatial
    )


def _scale_clouds(clouds: dict[str, TypedPoints], scale: Floats) -> dict[str, TypedPoints]:
    for name, (points, _) in clouds.items():
        if len(scale) not in (1, points.shape[1]):
            raise OptionError(
                "scale", f"has {len(scale)} factors, but {name!r} has {points.shape[1]} axes"
            )
    return {name: TypedPoints(points * scale, types) for name, (points, types) in clouds.items()}
