"""Identification of the coordinate columns of a point table, and of their units."""

import re
from collections import defaultdict
from collections.abc import Collection, Sequence
from typing import TypeAlias

import numpy as np

from tdadask.core.errors import InputError, OptionError
from tdadask.core.formatting import format_names
from tdadask.core.typing import Floats
from tdadask.geometry.shapes.units import PIXEL_UNIT, parse_unit
from tdadask.io.paths import get_suffix
from tdadask.io.tables.cells import normalize_column_name, split_words
from tdadask.io.tables.columns import is_numeric, read_numbers
from tdadask.io.tables.frames import FRAME_SOURCE
from tdadask.io.tables.header import ROW_NAMES
from tdadask.io.tables.names import GENERIC_COLUMN_NAMES, SAMPLE_COLUMN_NAMES, is_named_in
from tdadask.io.tables.table import Table

Scale: TypeAlias = float | Sequence[float] | Floats

# Words in the names of numeric columns that are not coordinates.
MEASUREMENT_WORDS = frozenset(["index", "area", "volume", "size", "intensity", "weight", "array"])

_PIXEL_WORD = re.compile(r"px|pixels?|voxels?")
# Words that accompany an axis letter, as in "Centroid X µm" or "POSITION_X".
_AXIS_QUALIFIER = re.compile(
    r"centroid|center|centre|pos(ition)?|loc(ation)?|coord(inate)?s?|cell|point"
)
_AXIS = re.compile(r"([xyz])(pos|position|coord|coordinate|loc)?")
# Prefixes of the numbered axes of an embedding, unlike CD4 or Channel 2.
_EMBEDDING_PREFIX = re.compile(
    r"pc|pca|pcoa|n?mds|umap|tsne|dim(ension)?|comp(onent)?|axis|latent|embedding|feature|[xz]"
    r"|centroid|pos(ition)?|coord(inate)?s?"
)
# The quartiles and extremes of z are this close to those of x or y, as a fraction of their extent.
_MAX_QUANTILE_DIFFERENCE = 0.2
_GEOGRAPHIC_AXES = (
    ("longitude", "latitude"),
    ("lon", "lat"),
    ("long", "lat"),
    ("easting", "northing"),
)


def parse_axis(column_name: str) -> str | None:
    """Return "x", "y" or "z" if `column_name` denotes that axis."""
    words = split_words(column_name)
    words = [word for word in words if not (_AXIS_QUALIFIER.fullmatch(word) or _to_unit(word))]
    return match[1] if (match := _AXIS.fullmatch(" ".join(words))) else None


def parse_column_unit(column_name: str) -> str | None:
    """Return the unit that `column_name` states, such as "um" for "X (µm)"."""
    words = re.findall(r"[^\W\d_]+", column_name.lower())[1:]
    return next(filter(None, map(_to_unit, words)), None)


def find_named_axes(table: Table) -> list[str]:
    """Return the columns named x, y and optionally z, or an empty list if x or y is absent."""
    axes = []
    for axis in "xyz":
        matches = [column for column in table.columns if parse_axis(column) == axis]
        if len(matches) > 1:  # R names its row numbers X when it reads its own output.
            matches = [column for column in matches if not _is_row_number(table, column)]
        if len(matches) > 1:
            raise _make_ambiguity_error(table, f"{format_names(matches)} could each be {axis}")
        if not matches:
            break
        axes += matches
    if len(axes) > 1:
        return axes
    columns = {normalize_column_name(column): column for column in table.columns}
    pair = next((pair for pair in _GEOGRAPHIC_AXES if set(pair) <= set(columns)), ())
    return [columns[name] for name in pair]


def find_coordinates(table: Table, excluded: Collection[str]) -> list[str]:
    """Return the coordinate columns of `table`, or raise InputError if they are ambiguous."""
    if axes := find_named_axes(table):
        return axes
    numeric = [
        column
        for column in table.columns
        if column not in (*excluded, ROW_NAMES)
        and not is_named_in(column, SAMPLE_COLUMN_NAMES | GENERIC_COLUMN_NAMES)
        and is_numeric(table, column)
    ]
    if not numeric:
        raise InputError(
            f"{table.source} has no coordinates: none of its columns "
            f"({format_names(table.columns)}) is numeric; add columns named x and y"
        )
    series = _group_numbered_columns(numeric)
    embeddings = [axes for prefix, axes in series.items() if _EMBEDDING_PREFIX.fullmatch(prefix)]
    if len(embeddings) == 1 and not {"x", "y"} <= set(series):
        return embeddings[0]

    if len(numeric) <= 2:
        words = {word for column in numeric for word in split_words(column)}
        is_unambiguous = words.isdisjoint(MEASUREMENT_WORDS | {"id", "label"})
        is_unambiguous &= len(numeric) == 2 or len(table.columns) <= 2
    else:
        is_unambiguous = [*series.values()] == [numeric] and not _has_counter(table, numeric)
    if not is_unambiguous:
        cause = f"any of the columns {format_names(numeric)} could be a coordinate"
        raise _make_ambiguity_error(table, cause)
    if len(numeric) == 3 and _may_end_in_measurement(table, numeric):
        raise InputError(
            f"{table.source} has no header, so column {numeric[2]} may be z or a measurement such "
            f"as an area; pass --columns {','.join(numeric)} for 3D points or --columns "
            f"{','.join(numeric[:2])} for 2D points (columns= in Python), or add a header"
        )
    return numeric


def validate_scale(scale: Scale | str, option: str) -> Floats:
    """Return the factors in `scale`, which may be a string such as "0.5,0.5,2"."""
    try:
        factors = np.array(scale.split(",") if isinstance(scale, str) else scale, float, ndmin=1)
    except (TypeError, ValueError):
        factors = np.empty(0)
    if factors.ndim != 1 or not factors.size or not (np.isfinite(factors) & (factors > 0)).all():
        raise OptionError(option, f"must be a positive number, or one per axis, not {scale!r}")
    return factors


def _to_unit(word: str) -> str | None:
    return PIXEL_UNIT if _PIXEL_WORD.fullmatch(word) else parse_unit(word)


def _group_numbered_columns(columns: Sequence[str]) -> dict[str, list[str]]:
    """Return each series of numbered columns, such as PC1 and PC2, by its prefix."""
    series = defaultdict(list)
    for column in columns:
        *prefix, last = split_words(column) or [""]
        if last.isdecimal():
            series["".join(prefix)].append(column)
    return {prefix: members for prefix, members in series.items() if len(members) > 1}


def _is_row_number(table: Table, column: str) -> bool:
    if len(table) < 3 or not is_numeric(table, column):
        return False
    values = read_numbers(table, column, missing=True)
    return values[0] in (0, 1) and bool((np.diff(values) == 1).all())


def _has_counter(table: Table, columns: Sequence[str]) -> bool:
    """Return whether `columns` include row numbers, or an integer column among fractional ones."""
    if len(columns) == 3 and not np.ptp(read_numbers(table, columns[2])):
        columns = columns[:2]  # the constant z of planar data
    is_integer = [bool((read_numbers(table, column) % 1 == 0).all()) for column in columns]
    return any(is_integer) and (not all(is_integer) or _is_row_number(table, columns[0]))


def _may_end_in_measurement(table: Table, columns: Sequence[str]) -> bool:
    """Return whether a file without a header gives no evidence that its third column is z."""
    if table.has_header or table.source == FRAME_SOURCE or get_suffix(table.source) == ".xyz":
        return False
    points = np.column_stack([read_numbers(table, column) for column in columns])
    quantiles = np.quantile(points, np.linspace(0, 1, 5), axis=0)
    extents = quantiles[-1] - quantiles[0]
    is_centred = ((quantiles[0] < 0) & (quantiles[-1] > 0)).all()
    differences = np.abs(quantiles[:, :2] - quantiles[:, 2:]).max(axis=0)
    is_distributed_like_axis = (differences <= _MAX_QUANTILE_DIFFERENCE * extents[:2]).any()
    return not (extents[2] == 0 or is_centred or is_distributed_like_axis)


def _make_ambiguity_error(table: Table, cause: str) -> InputError:
    return InputError(
        f"{table.source}: {cause}; select the coordinates with --columns (columns= in Python), "
        "or name them x, y and z; if a column numbers the clouds, select it with --cloud-column"
    )
