"""The public function that reads point clouds."""

import os
from typing import TYPE_CHECKING

from tdadask.io.clouds.coordinates import Scale
from tdadask.io.clouds.filters import Where
from tdadask.io.clouds.reader import CloudReader, CloudSource
from tdadask.io.clouds.selection import Clouds
from tdadask.io.clouds.splitting import Columns
from tdadask.io.paths import Source
from tdadask.io.text import DEFAULT_ENCODING

if TYPE_CHECKING:
    from tdadask.io.clouds.cropping import Windows


def read_clouds(
    source: CloudSource,
    columns: Columns | None = None,
    *,
    cloud_column: Columns | None = None,
    where: Where | None = None,
    scale: Scale | None = None,
    crop: "Windows | Source | None" = None,
    encoding: str = DEFAULT_ENCODING,
) -> Clouds:
    """Read point clouds from one long table, or from one file per cloud.

    Parameters
    ----------
    source
        A file, a directory, a glob or an fsspec URL; several of those; a DataFrame; or an
        AnnData object. Files are tables (delimited text, Excel, Parquet), ``.npy``, ``.npz``,
        AnnData (``.h5ad``, Zarr), Picasso ``.hdf5`` or QuPath ``.geojson``.
    columns
        The coordinates, by name or 1-based position, or a key of AnnData's ``obsm``. The
        default is the columns named x, y and z, without z if it is constant in every cloud.
    cloud_column
        The column that identifies each point's cloud. By default it is detected by its name
        (such as cloud, sample or image) or content, and a table without one is a single cloud.
        ``"none"`` forces a single cloud. Several columns, as in ``["mouse", "section"]``, give
        names such as "m1/2".
    where
        Selects the rows in which every listed column has the given value, or one of a list of
        values, as in ``{"Celltype": "CD8"}``. Clouds without such a row are omitted.
    scale
        A factor for the coordinates, such as the pixel size, or one factor per axis.
    crop
        A window, a mapping of windows by cloud name, or a file of windows. Points outside are
        removed, after `scale` is applied.
    encoding
        The encoding of text files, such as "cp1252" or "utf-16".

    Returns
    -------
    dict
        An (n, d) float64 array for each cloud name, in input order.

    Examples
    --------
    >>> import pandas as pd, tdadask as td
    >>> table = pd.DataFrame({"Sample": list("aab"), "X": [0, 1, 2], "Y": [3, 4, 5]})
    >>> td.read_clouds(table)["a"].tolist()
    [[0.0, 3.0], [1.0, 4.0]]
    >>> td.read_clouds(table.assign(type=["T", "B", "T"]), where={"type": "B"})
    {'a': array([[1., 4.]])}
    """
    reader = CloudReader(columns, cloud_column, where=where, scale=scale, encoding=encoding)
    selection = reader.read(source)
    if crop is None:
        return selection.clouds
    if isinstance(crop, str | os.PathLike):
        from tdadask.io.windows import read_windows  # Shapely is slow to import.

        crop = read_windows(crop, names=list(selection.typed_clouds), encoding=encoding)
    return selection.with_windows(crop, crop=True).clouds
