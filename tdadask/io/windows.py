"""Reading of the windows in which clouds were observed."""

import os
from collections import defaultdict
from collections.abc import Mapping, Sequence

import numpy as np
import shapely

from tdadask.core.errors import InputError, prefix_errors
from tdadask.core.formatting import format_names
from tdadask.core.typing import Floats, Ints
from tdadask.geometry.shapes.foreground import Label
from tdadask.geometry.shapes.mask import Mask
from tdadask.geometry.windows.regions import Box, Polygon
from tdadask.io.clouds.coordinates import Scale, find_named_axes, validate_scale
from tdadask.io.clouds.cropping import Region, Windows
from tdadask.io.geojson import Feature, read_features
from tdadask.io.images.conversion import RasterOptions
from tdadask.io.images.formats import IMAGE_SUFFIXES
from tdadask.io.paths import Source, find_files, get_suffix, is_file, read_bytes
from tdadask.io.shapes import (
    SHAPE_SUFFIXES,
    read_shape_files,
    resolve_shape_files,
    wrap_read_errors,
)
from tdadask.io.tables.cells import normalize_column_name
from tdadask.io.tables.columns import factorize_column, find_column, read_numbers, read_strings
from tdadask.io.tables.names import SAMPLE_COLUMN_NAMES, is_named_in, match_names
from tdadask.io.tables.reader import TABLE_SUFFIXES, TableSource, read_table, split_sheet
from tdadask.io.tables.table import Table
from tdadask.io.text import DEFAULT_ENCODING, decode_text

_GEOMETRY_SUFFIXES = (".geojson", ".json", ".wkt")
_RING_COLUMN_NAMES = ("ring", "polygon", "part", "outline")


def read_windows(
    source: TableSource,
    *,
    names: Sequence[str] = (),
    label: Label = None,
    scale: Scale | None = None,
    encoding: str = DEFAULT_ENCODING,
) -> Windows:
    """Read one window for all clouds, or a dict with one window per cloud.

    Parameters
    ----------
    source
        One of the following, or a directory of them, each named after its cloud:

        - a table of boxes, with the columns xmin, xmax, ymin, ymax and optionally zmin, zmax;
        - a table of polygon vertices, with the columns x and y, and ring if there are several;
        - polygons as GeoJSON or WKT. QuPath detections are ignored if there are annotations;
        - a mask, in any format of `read_shape`. In an image or a TIFF stack, x is the column,
          y the row and z the slice.

        A column or GeoJSON property such as cloud or sample assigns windows to clouds.
    names
        The cloud names. Any column or property that contains all of them then assigns the
        windows, and matching ignores case and file suffixes.
    label
        The values that form the window, in a mask with several labels.
    scale
        A factor for the window's coordinates, or one per axis. The pixel size converts a window
        drawn in pixels to the units of the points.
    encoding
        The encoding of text tables and WKT files.

    Examples
    --------
    >>> import pandas as pd, tdadask as td
    >>> td.read_windows(pd.DataFrame({"xmin": [0], "xmax": [4], "ymin": [0], "ymax": [3]}))
    Box([0.0, 0.0], [4.0, 3.0])
    """
    names = [str(name) for name in names]
    factors = None if scale is None else validate_scale(scale, "scale")
    if not isinstance(source, str | os.PathLike) or is_file(split_sheet(source)[0]):
        windows = _read_file(source, names, label, encoding)
    else:
        windows = {}
        for name, file in find_window_files(source).items():
            content = _read_file(file, (), label, encoding)
            windows |= content if isinstance(content, dict) else {name: content}
    if not isinstance(windows, dict):
        return _scale_window(windows, factors)
    keys = _match_keys(list(windows), names) if names else {key: key for key in windows}
    return {name: _scale_window(windows[key], factors) for name, key in keys.items()}


def find_window_files(source: Source) -> dict[str, str]:
    """Return name -> location for the files that `read_windows` reads."""
    suffixes = (*TABLE_SUFFIXES, *SHAPE_SUFFIXES, *_GEOMETRY_SUFFIXES)
    return find_files(split_sheet(source)[0], suffixes)


def _scale_window(window: Region, factors: Floats | None) -> Region:
    if factors is None:
        return window
    if len(factors) not in (1, window.dimension):
        raise InputError(
            f"the scale has {len(factors)} factors, but the window has {window.dimension} axes"
        )
    if isinstance(window, Box):
        return Box(window.low * factors, window.high * factors)
    if isinstance(window, Polygon):
        return Polygon(shapely.transform(window.geometry, lambda points: points * factors))
    return window.transformed(np.eye(window.dimension) * factors, np.zeros(window.dimension))


def _match_keys(keys: Sequence[str], names: Sequence[str]) -> dict[str, str]:
    """Return the key for each cloud name. Either may be a file name, as a.png is for a."""
    file_names = {names[row]: key for key, rows in match_names(names, keys).items() for row in rows}
    return file_names | {name: keys[rows[0]] for name, rows in match_names(keys, names).items()}


def _read_file(source: TableSource, names: Sequence[str], label: Label, encoding: str) -> Windows:
    if not isinstance(source, str | os.PathLike) or get_suffix(source) not in (
        *SHAPE_SUFFIXES,
        *_GEOMETRY_SUFFIXES,
    ):
        return _convert_table(read_table(source, encoding=encoding), names)
    if get_suffix(source) in _GEOMETRY_SUFFIXES:
        is_wkt = get_suffix(source) == ".wkt"
        features = [_read_wkt(source, encoding)] if is_wkt else read_features(source)
        with prefix_errors(source):
            return _convert_features(features, names)
    with wrap_read_errors(str(source)):  # A window may fill its image, apart from holes.
        options = RasterOptions(label=label, polarity="bright")
        mask = read_shape_files(resolve_shape_files(source), options)
    if not isinstance(mask, Mask):
        raise InputError(f"{source} is a mesh; a window must be a box, a polygon or a mask")
    if get_suffix(source) not in IMAGE_SUFFIXES:
        return mask
    # The axes are (row, column) or (slice, row, column), and x is the column.
    return mask.transformed(np.eye(mask.dimension)[::-1], np.zeros(mask.dimension))


def _read_wkt(source: Source, encoding: str) -> Feature:
    data = read_bytes(source)
    with prefix_errors(source):
        try:
            return Feature(shapely.from_wkt(decode_text(data, encoding)), {})
        except (shapely.errors.ShapelyError, NotImplementedError) as error:
            raise InputError(f"not valid WKT ({error})") from error


def _find_cloud_keys(columns: Mapping[str, list[str]], names: Sequence[str]) -> list[str] | None:
    """Return the values of the column or property that assigns windows to clouds, if any."""
    scores = {}
    for column, values in columns.items():
        match_count = len(_match_keys(sorted(set(values)), names))
        is_standard = is_named_in(column, SAMPLE_COLUMN_NAMES)
        is_ring = normalize_column_name(column) in _RING_COLUMN_NAMES
        if is_standard or (1 < len(names) == match_count and not is_ring):
            # Integer names also match a column of row numbers, so a standard name ranks first.
            scores[column] = is_standard and match_count > 0, match_count
    return columns[max(scores, key=scores.__getitem__)] if scores else None


def _convert_features(features: Sequence[Feature], names: Sequence[str]) -> Windows:
    areas = [feature for feature in features if shapely.get_dimensions(feature.geometry) == 2]
    areas = [feature for feature in areas if not feature.is_detection] or areas
    if not areas:
        raise InputError("the file contains no polygon")
    properties = dict.fromkeys(key for feature in areas for key in feature.properties)
    columns = {key: [str(feature.properties.get(key)) for feature in areas] for key in properties}
    keys = _find_cloud_keys(columns, names)
    parts = defaultdict(list)
    for key, feature in zip(keys or [""] * len(areas), areas, strict=True):
        for part in shapely.get_parts(shapely.force_2d(feature.geometry)):
            if shapely.get_dimensions(part) == 2:
                parts[key].append(Polygon(part).geometry)
    windows: dict[str, Region] = {key: Polygon(shapely.union_all(parts[key])) for key in parts}
    return windows if keys else windows[""]


def _convert_table(table: Table, names: Sequence[str]) -> Windows:
    bounds = _find_bound_columns(table)
    axes = bounds or _find_vertex_columns(table)
    values = np.column_stack([read_numbers(table, axis) for axis in axes])
    ring = find_column(table, *_RING_COLUMN_NAMES, "id")
    rings = factorize_column(table, ring)[0] if ring else np.zeros(len(table), int)
    columns = {name: read_strings(table, name) for name in table.columns if name not in axes}
    if bounds:
        keys = _find_cloud_keys(columns, names) or columns.get(
            find_column(table, "name", "id") or ""
        )
    else:  # A polygon has at least 3 vertices, so its key must repeat.
        repeating = {
            name: cells for name, cells in columns.items() if 3 * len({*cells}) <= len(cells)
        }
        keys = _find_cloud_keys(repeating, names)

    rows_by_key = defaultdict(list)
    for row, key in enumerate(keys or [""] * len(table)):
        rows_by_key[key].append(row)
    windows: dict[str, Region] = {}
    for key, rows in rows_by_key.items():
        with prefix_errors(f"{table.source}, cloud {key!r}" if keys else table.source):
            windows[key] = (
                _build_box(values[rows]) if bounds else _build_polygon(values[rows], rings[rows])
            )
    return windows if keys else windows[""]


def _find_bound_columns(table: Table) -> list[str]:
    """Return the columns xmin, xmax, ymin and so on, omitting a z range that is empty."""
    columns = []
    for axis in "xyz":
        low, high = (find_column(table, axis + end, f"{end} {axis}") for end in ("min", "max"))
        if low and high:
            if axis != "z" or (read_numbers(table, low) != read_numbers(table, high)).any():
                columns += [low, high]
        elif low or high:
            raise InputError(f"{table.source}: a box needs both {axis}min and {axis}max")
    return columns


def _find_vertex_columns(table: Table) -> list[str]:
    axes = find_named_axes(table)
    if not axes and not table.has_header:
        if len(table.columns) != 2:
            raise InputError(f"{table.source}: add a header with names such as ring, x and y")
        axes = table.columns
    if len(axes) == 3 and not np.ptp(read_numbers(table, axes[2])):
        axes = axes[:2]
    if len(axes) != 2:
        raise InputError(
            f"{table.source} has the columns {format_names(table.columns)}; a box needs xmin, "
            "xmax, ymin and ymax, and a polygon needs x and y"
        )
    return axes


def _build_box(bounds: Floats) -> Box:
    if np.ptp(bounds, axis=0).any():
        raise InputError("there are several boxes; assign them to clouds in a column named cloud")
    return Box(bounds[0, ::2], bounds[0, 1::2])


def _build_polygon(vertices: Floats, rings: Ints) -> Polygon:
    if len(codes := np.unique(rings)) == len(vertices):  # The column numbers vertices, not rings.
        return Polygon(vertices)
    return Polygon(*(vertices[rings == code] for code in codes))
