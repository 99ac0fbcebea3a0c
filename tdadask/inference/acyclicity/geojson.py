"""The outlines of holes as GeoJSON, with the properties that QuPath reads."""

import json
import os
from collections.abc import Sequence
from typing import Any
from urllib.parse import quote

import numpy as np
import pandas as pd
import shapely

from tdadask.core.errors import InputError
from tdadask.core.typing import Floats
from tdadask.geometry.outlines import build_polygon

GEOJSON_SUFFIXES = (".geojson", ".json")
_CLASSIFICATION = {"name": "Hole", "color": [213, 94, 0]}
_MEASUREMENTS = ("pvalue_fwer", "size")


def check_planar(points: Floats) -> None:
    """Raise InputError unless the NaN-padded points have two coordinates that vary."""
    heights = points[:, 2:]
    if points.shape[1] < 2 or (heights > np.fmin.reduce(heights, initial=np.inf)).any():
        raise InputError(
            "GeoJSON holds planar outlines, but the points are not in the x-y plane; export the "
            "table of holes instead"
        )


def plan_files(path: str | os.PathLike[str], names: Sequence[str]) -> dict[str, Sequence[str]]:
    """Return the clouds of each output file: all in a GeoJSON file, or one each in a directory."""
    path = os.fspath(path)
    if path.lower().endswith(GEOJSON_SUFFIXES):
        return {path: names}
    return {f"{path.rstrip('/')}/{quote(name, safe=' ')}.geojson": [name] for name in names}


def encode_holes(table: pd.DataFrame, outlines: Sequence[Floats], pixel_size: float) -> bytes:
    """Encode the loops in a table of holes, whose index points into `outlines`."""
    features = [
        _build_feature(row, outlines[index][:, :, :2] / pixel_size)
        for index, row in zip(table.index, table.to_dict("records"), strict=True)
        if row["degree"] == 1 and outlines[index].size
    ]
    return json.dumps({"type": "FeatureCollection", "features": features}).encode()


def _build_feature(row: dict[Any, Any], edges: Floats) -> dict[str, Any]:
    polygon = shapely.orient_polygons(build_polygon(edges))  # RFC 7946: counterclockwise.
    measurements = {name: row[name] for name in _MEASUREMENTS}
    return {
        "type": "Feature",
        "geometry": shapely.geometry.mapping(polygon),
        "properties": {
            "objectType": "annotation",
            "name": f"{row['cloud']}, hole {row['hole']}",
            "classification": _CLASSIFICATION,
            "measurements": measurements,
            # GIS programs read only flat properties.
            "cloud": row["cloud"],
            "hole": row["hole"],
            **measurements,
        },
    }
