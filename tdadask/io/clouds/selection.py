"""The result of reading point files: the selected clouds, their cell types and their windows."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple, Self

import numpy as np

from tdadask.core.errors import InputError
from tdadask.core.formatting import format_names
from tdadask.core.typing import Bools, Floats, Ints

if TYPE_CHECKING:
    from tdadask.io.clouds.cropping import Windows

Clouds = dict[str, Floats]


class TypedPoints(NamedTuple):
    """The points of one cloud, and the index of each point's type, or -1 if it is not selected."""

    points: Floats
    types: Ints | None = None  # None selects every point.

    def get_selected(self) -> Floats:
        return self.points if self.types is None else self.points[self.types >= 0]

    def has_selected_points(self) -> bool:
        return bool(len(self.points) if self.types is None else (self.types >= 0).any())

    def has_several_types(self) -> bool:
        return self.types is not None and bool((self.types != self.types[0]).any())

    def filter_points(self, keep_mask: Bools) -> "TypedPoints":
        types = None if self.types is None else self.types[keep_mask]
        return TypedPoints(self.points[keep_mask], types)


@dataclass(frozen=True, eq=False)
class CloudSelection:
    """Clouds by name, with the choices that the reader made."""

    typed_clouds: dict[str, TypedPoints]
    type_names: list[str] = field(default_factory=list)
    windows: "Windows | None" = None
    notes: dict[str, list[str]] = field(default_factory=dict)  # lists of names, by caption
    files: list[str] = field(default_factory=list)  # those that were read

    @cached_property
    def clouds(self) -> Clouds:
        """The selected points of each cloud, with the selected types pooled."""
        return {name: cloud.get_selected() for name, cloud in self.typed_clouds.items()}

    @property
    def all_points(self) -> Clouds:
        """The points of every type in each cloud, if the reader was asked to keep them."""
        return {name: cloud.points for name, cloud in self.typed_clouds.items()}

    @property
    def types(self) -> dict[str, Clouds]:
        """The clouds of each selected type, omitting the clouds that have no such point."""
        return {
            type_name: {
                name: points[types == index]
                for name, (points, types) in self.typed_clouds.items()
                if types is not None and index in types
            }
            for index, type_name in enumerate(self.type_names)
        }

    @property
    def description(self) -> str:
        """One line that lists the columns used, and the files and clouds omitted."""
        notes = self.notes.items()
        return " ".join(f"{caption}: {format_names(names)}." for caption, names in notes if names)

    def split_types(self) -> Self:
        """Return one cloud, named "cloud/type", for each cloud and each of several types."""
        if len(self.type_names) < 2:
            return self
        clouds, parents = {}, {}
        for name, (points, types) in self.typed_clouds.items():
            for index, type_name in enumerate(self.type_names):
                if types is not None and index in types:
                    own_types = np.where(types == index, types, -1)
                    clouds[f"{name}/{type_name}"] = TypedPoints(points, own_types)
                    parents[f"{name}/{type_name}"] = name
        windows = self.windows
        if isinstance(windows, Mapping):
            windows = {key: windows[name] for key, name in parents.items() if name in windows}
        return replace(self, typed_clouds=clouds, windows=windows)

    def with_windows(self, windows: "Windows", *, crop: bool = False) -> Self:
        """Attach `windows`, and with `crop` remove the points outside them."""
        if not crop:
            return replace(self, windows=windows)
        from tdadask.io.clouds.cropping import find_points_inside  # Shapely is slow to import.

        clouds = {
            name: cloud.filter_points(find_points_inside(windows, name, cloud.points))
            for name, cloud in self.typed_clouds.items()
        }
        if not any(cloud.has_selected_points() for cloud in clouds.values()):
            raise InputError(
                "no point lies inside the window; if the window is in pixels, convert it with "
                "--window-scale (scale= in read_windows)"
            )
        cropped = replace(self, typed_clouds=clouds, windows=windows)
        return cropped.drop_empty("No points inside the window")

    def drop_empty(self, caption: str) -> Self:
        """Remove the clouds without a selected point, and list them under `caption`."""
        clouds = {
            name: cloud for name, cloud in self.typed_clouds.items() if cloud.has_selected_points()
        }
        dropped = [name for name in self.typed_clouds if name not in clouds]
        return replace(self, typed_clouds=clouds, notes=self.notes | {caption: dropped})
