"""The options of the simulation, with their defaults and their documentation.

The command imports this module for the defaults, so it imports no heavy library.
"""

from __future__ import annotations

import inspect
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, fields
from typing import TYPE_CHECKING, Any, TypeAlias, TypeVar

from tdadask.core.defaults import DEFAULT_RESAMPLE_COUNT

if TYPE_CHECKING:
    import numpy as np
    from shapely import Geometry

    from tdadask.core.typing import Floats, Seed
    from tdadask.geometry.shapes.mask import Mask
    from tdadask.geometry.windows.base import Window
    from tdadask.inference.acyclicity.null_models.base import NullModel

Region: TypeAlias = "Window | Mask | Geometry"
WindowOption: TypeAlias = "Region | Sequence[Region] | Mapping[str, Region] | None"
Null: TypeAlias = "str | NullModel | Region | Callable[[Floats, np.random.Generator], Floats]"
NullOption: TypeAlias = "Null | Sequence[Null] | Mapping[str, Null] | None"
StatisticLike: TypeAlias = "str | Callable[[Floats], float]"
StatisticOption: TypeAlias = "StatisticLike | Sequence[StatisticLike] | None"
Resolution: TypeAlias = "str | float | Sequence[float] | None"
Function = TypeVar("Function", bound=Callable[..., object])

DEFAULT_FILTRATION = "dtm"
PUBLISHED_FILTRATION = "alpha"
DEFAULT_STATISTIC = "max_persistence"
DEFAULT_STANDARDIZATION = "tail"


@dataclass(frozen=True)
class SimulationOptions:
    """The keyword options of `simulation_matrix` and `acyclicity_test`, before validation."""

    filtration: str | None = None
    null: NullOption = None
    window: WindowOption = None
    degree: int | Sequence[int] = 1
    statistic: StatisticOption = None
    n_resamples: int = DEFAULT_RESAMPLE_COUNT
    rng: Seed = None
    cutoff: float | None = None
    power: float = 2.0
    resolution: Resolution = "auto"
    precomputed: bool = False

    @classmethod
    def from_arguments(cls, arguments: Mapping[str, Any]) -> SimulationOptions:
        """Collect the options from the arguments of a public function."""
        return cls(**{field.name: arguments[field.name] for field in fields(cls)})


DEFAULTS = SimulationOptions()

_PARAMETER_DOCS = """\
clouds
    A sequence or mapping of (n, d) arrays or paths, or any source that `read_clouds` accepts.
    A repeated point counts once.
filtration : {"dtm", "alpha", "cech", "rips"}, optional
    The default is "dtm", the multiscale distance to measure. It is "alpha", the published test,
    with a `statistic`, a `cutoff`, degree 0, or points in one dimension.
null : str, RandomLabeling, window or callable, optional
    The model of a cloud without a hole: "clustered" (the default for "dtm"), "ball", "box" (the
    default otherwise), "hull" or "gaussian". A window is uniform noise in that window. A
    callable is ``f(points, rng) -> points``. A list, or a mapping by name, gives one for each
    cloud.
window : Box, Polygon or Mask, optional
    The region in which the points were observed, or a list or mapping with one for each cloud.
    Noise is drawn in it, and a region that it excludes is never a hole.
degree : int or list of int
    0 for gaps, 1 for loops, 2 for cavities.
statistic : str, callable, or a list of them, optional
    "max_persistence" (the default), "total_persistence", "max_ratio", "max_death", "entropy"
    (negated), or a function of one (m, 2) diagram. Lists add hypotheses that share each cloud's
    noise.
n_resamples : int
    The number of noise clouds for each cloud.
rng : int or numpy.random.Generator, optional
    The source of the seed, which the result records.
cutoff : float, optional
    The value at which an alpha or Rips filtration stops. Bars are capped there.
power : float
    The exponent of the bar lengths in "total_persistence".
resolution : "auto", float, or one float for each axis
    The step of the lattice on which noise is drawn, or 0 for continuous noise. By default it
    is detected from each cloud's coordinates.
precomputed : bool
    For Rips with a callable null: each cloud is a matrix of distances."""


def document_options(function: Function) -> Function:
    """Replace ``{options}`` in a docstring by the description of the simulation's parameters."""
    function.__doc__ = inspect.cleandoc(function.__doc__ or "").replace(
        "{options}", _PARAMETER_DOCS
    )
    return function
