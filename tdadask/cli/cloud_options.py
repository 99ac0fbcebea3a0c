"""The options with which commands read point clouds and tables."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Annotated

from cyclopts import Parameter

from tdadask.core.errors import InputError

if TYPE_CHECKING:
    from tdadask.io.clouds.selection import CloudSelection

Encoding = Annotated[
    str, Parameter(help="The encoding of text tables, such as `cp1252` or `utf-16`.")
]


@Parameter(name="*", group="Reading points")
@dataclass(frozen=True, kw_only=True)
class CloudOptions:
    """The selection of points from the input files.

    Parameters
    ----------
    columns
        The coordinate columns, as in `x,y`, or a key of AnnData's obsm.
    cloud_column
        The column that identifies each point's cloud; several, as in `mouse,section`; or `none`.
    where
        Select the rows with COLUMN=VALUE, or with one of several values as in `type=CD4,CD8`.
        Repeat it for further columns, with the cell type last.
    scale
        A factor for the coordinates, such as the pixel size, or one per axis as in `130,130,1`.
    window
        A file or directory with the boxes, polygons or masks in which the points were observed.
    label
        The value that forms the window, in a mask with several labels.
    window_scale
        A factor for the window's coordinates: the pixel size, for a window drawn in pixels.
    crop
        Remove the points outside the window.
    """

    columns: str | None = None
    cloud_column: str | None = None
    where: Annotated[list[str] | None, Parameter(consume_multiple=False)] = None
    scale: str | None = None
    window: str | None = None
    label: int | None = None
    window_scale: str | None = None
    crop: bool = False
    encoding: Encoding = "utf-8"

    @property
    def is_set(self) -> bool:
        """Whether any option that applies only to point files was given."""
        return self != CloudOptions(encoding=self.encoding)

    def read(self, inputs: list[str], *, all_points: bool = False) -> "CloudSelection":
        """Read the clouds and their windows. `all_points` also keeps the unselected types."""
        from tdadask.execution.progress import show_status
        from tdadask.io.clouds.coordinates import validate_scale
        from tdadask.io.clouds.filters import parse_where
        from tdadask.io.clouds.reader import CloudReader

        if all_points and not self.where:
            raise InputError(
                "--null labels needs --where to select the type, as in --where type=CD8"
            )
        needs_window = {"--label": self.label, "--window-scale": self.window_scale}
        for flag, value in (needs_window | {"--crop": self.crop or None}).items():
            if value is not None and self.window is None:
                raise InputError(f"{flag} requires --window")
        window_scale = None
        if self.window_scale is not None:
            window_scale = validate_scale(self.window_scale, "window_scale")
        reader = CloudReader(
            self.columns,
            self.cloud_column,
            where=parse_where(self.where or []),
            scale=None if self.scale is None else validate_scale(self.scale, "scale"),
            encoding=self.encoding,
            keep_all_types=all_points,
        )
        with show_status("Reading"):
            try:
                selection = reader.read(inputs)
            except InputError:
                _check_not_shapes(inputs[0])
                raise
            if self.window is None:
                return selection
            from tdadask.io.windows import find_window_files, read_windows

            windows = read_windows(
                self.window,
                names=list(selection.typed_clouds),
                label=self.label,
                scale=window_scale,
                encoding=self.encoding,
            )
            files = [*selection.files, *find_window_files(self.window).values()]
            return replace(selection, files=files).with_windows(windows, crop=self.crop)


def _check_not_shapes(source: str) -> None:
    """Raise InputError if over two thirds of the files in `source` are meshes or images."""
    from tdadask.io.clouds.reader import CLOUD_SUFFIXES
    from tdadask.io.paths import get_suffix, list_files
    from tdadask.io.shapes import SHAPE_SUFFIXES

    suffixes = set(SHAPE_SUFFIXES) - set(CLOUD_SUFFIXES)
    try:
        files = list_files(source, suffixes, also=CLOUD_SUFFIXES)
    except InputError:
        return
    shape_count = sum(get_suffix(file) in suffixes for file in files)
    if shape_count > 2 * (len(files) - shape_count):
        raise InputError(
            f"{source} holds shapes, not points; to analyse them, first store their curves with "
            f"`tdadask minkowski {source} -o STORE`"
        ) from None
