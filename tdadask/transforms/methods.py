"""The sentences of a methods paragraph that describe a transform."""

from collections.abc import Hashable, Mapping
from typing import Any

import xarray as xr

from tdadask.core.formatting import format_count, join_with_and
from tdadask.core.schema import CLOUD_FEATURES, TRANSFORM_KINDS, Dim
from tdadask.geometry.shapes.units import describe_unit
from tdadask.transforms.registry import TRANSFORMS


def describe_dataset(dataset: xr.Dataset) -> str:
    """Return the methods sentences for the result of a transform."""
    return describe_transform(dataset.attrs["kind"], dataset.sizes, dataset.attrs["parameters"])


def record_transform(attrs: Mapping[Any, Any], sizes: Mapping[Hashable, int]) -> dict[str, Any]:
    """Return the attribute in which a result records the transform of its input, if known."""
    if attrs.get("kind") not in (*TRANSFORM_KINDS, CLOUD_FEATURES) or "parameters" not in attrs:
        return {}
    grid = {str(name): size for name, size in sizes.items() if name != Dim.SAMPLE}
    return {"transform": {"kind": attrs["kind"], "sizes": grid, "parameters": attrs["parameters"]}}


def describe_recorded_transform(result: xr.Dataset, sample_count: int) -> list[str]:
    """Return the methods text of what `record_transform` recorded, if that has directions."""
    transform = result.attrs.get("transform")
    if not transform or Dim.DIRECTION not in transform["sizes"]:
        return []
    sizes = {**transform["sizes"], Dim.SAMPLE: sample_count}
    return [describe_transform(transform["kind"], sizes, transform["parameters"])]


def describe_transform(
    kind: str, sizes: Mapping[Hashable, int] | Mapping[str, int], parameters: Mapping[str, Any]
) -> str:
    """Return the methods sentences, given the sizes of the transform's dimensions."""
    transform, is_grey = TRANSFORMS[kind], bool(parameters.get("grey"))
    citation = f" ({transform.citation})" if transform.citation else ""
    heights = (
        f" at {sizes[Dim.THRESHOLD]:,} evenly spaced heights" if Dim.THRESHOLD in sizes else ""
    )
    sentences = [
        f"We computed the {'weighted ' * is_grey}{transform.title}{citation} of "
        f"{format_count(sizes[Dim.SAMPLE], 'grey image' if is_grey else 'shape')} in "
        f"{format_count(sizes[Dim.DIRECTION], 'direction')}{heights}.",
        *_describe_reading(parameters),
        f"Shapes were {join_with_and(_list_steps(parameters)) or 'left in their own coordinates'}.",
    ]
    return " ".join(sentences)


def format_length_unit(parameters: Mapping[str, Any]) -> str:
    """Return the cohort's length unit after a space, or "" if it has none."""
    unit = parameters.get("length_unit")
    return "" if unit is None else " " + unit.replace("um", "\N{MICRO SIGN}m")


def _describe_reading(parameters: Mapping[str, Any]) -> list[str]:
    spacing, unit, sentences = parameters.get("spacing"), parameters.get("length_unit"), []
    if parameters.get("masked"):
        sentences.append("Each image was restricted to its mask.")
    if parameters.get("instances"):
        sentences.append("Each label of a label image was one shape.")
    if (label := parameters.get("label")) is not None:
        values = " or ".join(f"{value:g}" for value in label)
        sentences.append(f"Shapes consisted of the cells with the label {values}.")
    if (threshold := parameters.get("threshold")) is not None:
        sentences.append(f"Grey values were thresholded at {threshold:g}.")
    if isinstance(spacing, str):
        sentences.append("The cell spacing was given for each sample.")
    elif spacing is not None:
        lengths = " \N{MULTIPLICATION SIGN} ".join(f"{length:g}" for length in spacing)
        sentences.append(f"The cell spacing was {lengths}.")
    if unit:
        sentences.append(f"Lengths were expressed in {describe_unit(unit)}.")
    return sentences


def _list_steps(parameters: Mapping[str, Any]) -> list[str]:
    length = f"{parameters.get('smoothing') or 0:g}{format_length_unit(parameters)}"
    rotated = "rotated or reflected" if parameters.get("mirror") else "rotated"
    steps = {
        "smoothing": f"smoothed by a kernel of standard deviation {length}",
        "clean": "reduced to their largest component with its cavities filled",
        "center": "centred on their centroids",
        "scale": "scaled to unit root mean square radius",
        "align": f"{rotated} into one frame",
    }
    return [text for option, text in steps.items() if parameters.get(option)]
