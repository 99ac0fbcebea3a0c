"""The sublevel cubical persistence diagrams of a grey image."""

from numbers import Real

import numpy as np

from tdadask.core.errors import InputError, OptionError
from tdadask.core.typing import Floats
from tdadask.core.validation import validate_count
from tdadask.geometry.shapes.image import Image
from tdadask.homology.bar_order import sort_bars
from tdadask.homology.cubical.persistence import compute_cubical_bars

SECONDS_PER_CELL = 2e-7


def validate_image_options(
    filtration: str, max_degree: int, cutoff: float | None, precomputed: bool
) -> None:
    """Raise InputError for an option that does not apply to an Image. "alpha" is the default."""
    if filtration not in ("alpha", "cubical") or precomputed:
        raise InputError("an Image has the cubical filtration; omit filtration and precomputed")
    validate_count("max_degree", max_degree, minimum=0, maximum=100)
    if cutoff is not None and (not isinstance(cutoff, Real) or np.isnan(float(cutoff))):
        raise OptionError("cutoff", f"must be a grey value, not {cutoff!r}")


def compute_image_diagrams(image: Image, max_degree: int, cutoff: float | None) -> list[Floats]:
    """Return the sorted bars in each degree. Cells outside the mask never enter."""
    values = image.array
    if image.mask is not None:
        values = np.where(image.mask, values, np.float64(np.inf))
    if cutoff is not None:
        values = np.where(values <= np.float64(cutoff), values, np.float64(np.inf))
    degrees = range(min(max_degree + 1, image.dimension))
    diagrams = compute_cubical_bars(values, degrees)
    diagrams += [np.empty((0, 2)) for _ in range(len(degrees), max_degree + 1)]
    return [sort_bars(bars) for bars in diagrams]
