"""Reading and writing PLY. Faces keep their vertex indices, and doubles their precision."""

import re
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from tdadask.core.errors import InputError
from tdadask.core.jit.decorators import kernel
from tdadask.core.typing import Floats, Ints
from tdadask.io.meshes.tokens import TRUNCATED_MESSAGE, Tokens

_TYPES = {
    **{"char": "i1", "uchar": "u1", "short": "i2", "ushort": "u2", "int": "i4", "uint": "u4"},
    **{"float": "f4", "double": "f8"},
}
_BYTE_ORDERS = {"binary_little_endian": "<", "binary_big_endian": ">", "ascii": None}


class Property(NamedTuple):
    """A value in each row of an element or, if it has a `length` type, a list of values."""

    name: str
    value: np.dtype[Any]
    length: np.dtype[Any] | None


class Element(NamedTuple):
    name: str
    row_count: int
    properties: tuple[Property, ...]


def parse_ply(data: bytes) -> tuple[Floats, list[Ints], list[Ints]]:
    """Return the vertices, the blocks of cells, and the blocks of polygons."""
    end = re.search(rb"[\r\n]end_header[ \t]*(\r\n|\n|\r)", data)
    if not data.startswith(b"ply") or end is None:
        raise InputError("it has no PLY header; check its format and suffix")
    is_text, elements = _parse_header(data[: end.start()].decode("latin-1"))
    # Text is read as the binary file that it would be if every value were a double.
    body: Ints = (
        Tokens(data, end.end()).parse_numbers(slice(None)).view(np.uint8)
        if is_text
        else np.frombuffer(data, np.uint8, offset=end.end())
    )
    tables: dict[str, list[Any]] = {}
    for element in elements:
        tables[element.name], body = _read_element(element, body)

    if not tables.get("vertex"):
        raise InputError("it has no vertices; export it again")
    (rows,) = tables["vertex"]
    columns = [rows[axis] for axis in "xyz" if axis in rows.dtype.fields]
    vertices = np.empty((len(rows), len(columns)))
    for index, column in enumerate(columns):  # Several times faster than stacking unaligned values.
        vertices[:, index] = column
    edges = [np.column_stack([rows["vertex1"], rows["vertex2"]]) for rows in tables.get("edge", [])]
    polygons = [_get_face_indices(rows) for rows in tables.get("face", [])]
    return vertices, edges, polygons


def format_ply(
    vertices: Floats, triangles: Ints, edges: Ints, columns: dict[str, NDArray[Any]]
) -> bytes:
    """Return a binary PLY file with additional `columns` for the (n, 3) vertices."""
    names = {np.dtype(code).name: name for name, code in _TYPES.items()}
    columns = dict(zip("xyz", vertices.T, strict=True)) | columns
    points = np.rec.fromarrays(
        list(columns.values()),
        [(name, column.dtype.newbyteorder("<")) for name, column in columns.items()],
    )
    faces = np.empty(len(triangles), [("length", "u1"), ("corners", "<i4", 3)])
    faces["length"], faces["corners"] = 3, triangles
    header = ["ply", "format binary_little_endian 1.0", f"element vertex {len(points)}"]
    header += [f"property {names[column.dtype.name]} {name}" for name, column in columns.items()]
    header += [f"element face {len(faces)}", "property list uchar int vertex_indices"]
    if len(edges):
        header += [f"element edge {len(edges)}", "property int vertex1", "property int vertex2"]
    text = "\n".join([*header, "end_header", ""])
    return text.encode() + points.tobytes() + faces.tobytes() + edges.astype("<i4").tobytes()


def _parse_header(header: str) -> tuple[bool, list[Element]]:
    order: str | None = None
    elements: list[tuple[str, int, list[Property]]] = []
    properties: list[Property] = []
    for line in header.splitlines():
        match line.split():
            case ["format", encoding, *_]:
                order = _BYTE_ORDERS[encoding]
            case ["element", name, row_count]:
                elements.append((name, int(row_count), properties := []))
            case ["property", "list", length, value, name]:
                properties.append(
                    Property(name, _get_dtype(value, order), _get_dtype(length, order))
                )
            case ["property", value, name]:
                properties.append(Property(name, _get_dtype(value, order), None))
    return order is None, [
        Element(name, count, tuple(fields)) for name, count, fields in elements if count and fields
    ]


# The files of a cohort share their types, and building one takes as long as a small mesh.
@lru_cache
def _get_dtype(name: str, order: Any) -> np.dtype[Any]:
    return np.dtype(_TYPES.get(name, name)).newbyteorder(order) if order else np.dtype(float)


def _read_element(element: Element, body: Ints) -> tuple[list[NDArray[Any]], Ints]:
    """Return the rows, as one record array for each row layout, and the remaining bytes."""
    if not 0 < element.row_count <= len(body):
        raise InputError(TRUNCATED_MESSAGE)
    _, first = _locate_rows(element.properties, 1, body)
    layout = _build_row_dtype(element.properties, *first[0].tolist())
    size = layout.itemsize * element.row_count
    if size <= len(body):  # Most often every row is laid out like the first.
        rows = body[:size].view(layout)
        counts = [rows[name] for name in layout.names or () if name.startswith("length of ")]
        if all((count == count[0]).all() for count in counts):
            return [rows], body[size:]

    starts, lengths = _locate_rows(element.properties, element.row_count, body)
    order = np.lexsort(lengths.T)
    tables = []
    for group in np.split(order, np.flatnonzero(np.diff(lengths[order], axis=0).any(axis=1)) + 1):
        layout = _build_row_dtype(element.properties, *lengths[group[0]].tolist())
        windows = np.lib.stride_tricks.sliding_window_view(body, layout.itemsize)
        tables.append(windows[starts[group]].view(layout)[:, 0])
    return tables, body[starts[-1] :]


@lru_cache
def _build_row_dtype(properties: tuple[Property, ...], *lengths: int) -> np.dtype[Any]:
    fields: list[tuple[Any, ...]] = []
    for (name, value, length), count in zip(properties, lengths, strict=True):
        fields += (
            [(name, value)]
            if length is None
            else [(f"length of {name}", length), (name, value, (count,))]
        )
    return np.dtype(fields)


def _locate_rows(properties: tuple[Property, ...], row_count: int, body: Ints) -> tuple[Ints, Ints]:
    """Return the byte offset of each row, and the value count of each of its properties."""
    starts, lengths = _scan_rows(body, row_count, _get_property_sizes(properties))
    if starts[-1] > len(body):
        raise InputError(TRUNCATED_MESSAGE)
    return starts, lengths


@lru_cache
def _get_property_sizes(properties: tuple[Property, ...]) -> Ints:
    """Return each property's value size, its length size, and 1 if that is big-endian."""
    sizes = np.zeros((len(properties), 3), np.int64)
    for column, (_, value, length) in enumerate(properties):
        sizes[column, 0] = value.itemsize
        if length is not None:
            sizes[column, 1:] = length.itemsize, length.str.startswith(">")
    return sizes


@kernel
def _scan_rows(body: Ints, row_count: int, sizes: Ints) -> tuple[Ints, Ints]:
    starts = np.full(row_count + 1, len(body) + 1)
    lengths = np.ones((row_count, len(sizes)), np.int64)
    position = 0
    for row in range(row_count):
        starts[row] = position
        for column in range(len(sizes)):
            value_size, length_size, big_endian = (
                sizes[column, 0],
                sizes[column, 1],
                sizes[column, 2],
            )
            if position + length_size > len(body):
                return starts, lengths
            if length_size:
                bits = 0
                for byte in range(length_size):
                    bits = (
                        bits << 8
                        | body[position + (byte if big_endian else length_size - 1 - byte)]
                    )
                length = np.int64(bits).view(np.float64) if length_size == 8 else float(bits)
                if not 0 <= length <= len(body):
                    return starts, lengths
                lengths[row, column] = int(length)
            position += length_size + lengths[row, column] * value_size
    starts[row_count] = position
    return starts, lengths


def _get_face_indices(rows: NDArray[Any]) -> Ints:
    for name in "vertex_indices", "vertex_index":
        if name in (rows.dtype.names or ()):
            indices = rows[name]
            if (
                indices.ndim == 2 and indices.size
            ):  # Copying whole rows halves the time to align them.
                return indices.view(f"V{indices[0].nbytes}").copy().view(indices.dtype)
            return indices
    raise InputError("its faces have no vertex_indices; export it again")
