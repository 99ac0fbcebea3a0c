"""The arguments that `minkowski`, `sect`, `ect` and `pht` share."""

from dataclasses import dataclass
from typing import Annotated, Any

from cyclopts import Parameter

from tdadask.cli.parsing import parse_numbers, parse_numbers_or_text

Slices = Annotated[bool | None, Parameter(negative="--no-slices")]
Inputs = Annotated[
    list[str],
    Parameter(
        help="Mesh or mask files, directories, globs or URLs. "
        "A subdirectory of numbered images is one 3D mask."
    ),
]


@Parameter(name="*", group="Shapes")
@dataclass(frozen=True, kw_only=True)
class ShapeOptions:
    """How shapes are read, framed and stored.

    Parameters
    ----------
    directions
        The number of evenly distributed directions, or a table with a vector in each row.
    center
        Move each shape's centroid to the origin.
    scale
        Divide each shape by its RMS radius, so that size has no effect.
    align
        Rotate each shape onto a template from the cohort.
    mirror
        Let the alignment reflect shapes too, as for left and right bones.
    clean
        Keep only each shape's largest component, and fill its cavities.
    smoothing
        Smooth each shape by a kernel with this standard deviation, in the shapes' units.
    spacing
        The masks' cell size, as `0.5,0.5,3`, or a table with a row for each sample.
    label
        The values that make up the shape in masks with several labels, as `2` or `1,4`.
    threshold
        The grey value above which a cell belongs to the shape.
    slices
        Whether the images in each directory are the slices of one mask. By default they are if
        they are numbered, and their directory is not the only input.
    instances
        Make each label of a label image a sample, named by its file and its label.
    encoding
        The encoding of text tables, such as `cp1252` or `utf-16`.
    overwrite
        Replace a store made from other inputs or options.
    append
        Add the shapes that the store lacks, on its grid and in its frame.
    skip_failed
        Finish the store without the inputs that cannot be read, and record them.
    """

    directions: str | None = None
    center: Annotated[bool, Parameter(negative="--no-center")] = True
    scale: bool = False
    align: bool = False
    mirror: bool = False
    clean: bool = False
    smoothing: float | None = None
    spacing: str | None = None
    label: str | None = None
    threshold: float | None = None
    slices: Slices = None
    instances: bool = False
    encoding: str = "utf-8"
    overwrite: bool = False
    append: bool = False
    skip_failed: bool = False

    def to_keywords(self, inputs: list[str]) -> dict[str, Any]:
        """Return the arguments of the library's function, without `directions` if it is unset."""
        keywords: dict[str, Any] = {
            "shapes": inputs[0] if len(inputs) == 1 else inputs,
            **vars(self),
        }
        keywords["spacing"] = parse_numbers_or_text(self.spacing)
        if self.label is not None:
            keywords["label"] = parse_numbers("label", [self.label], float)
        if self.directions is None:
            del keywords["directions"]
        else:
            keywords["directions"] = _parse_directions(self.directions, self.encoding)
        return keywords


def _parse_directions(text: str, encoding: str) -> Any:
    if isinstance(numbers := parse_numbers_or_text(text), list):
        return int(numbers[0]) if len(numbers) == 1 and numbers[0].is_integer() else numbers
    from tdadask.io.vectors import read_vectors

    return read_vectors(text, encoding)
