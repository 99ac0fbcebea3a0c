"""The protocol of a null model, and the cloud to which it is fitted."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import ClassVar

import numpy as np

from tdadask.core.errors import InputError
from tdadask.core.typing import Floats
from tdadask.geometry.windows.base import TranslatedWindow, Window
from tdadask.geometry.windows.lattice import Lattice

# Draws `count` clouds, as a (count, n, d) array. A smaller count must give a prefix.
Sampler = Callable[[np.random.Generator, int], Floats]

MAX_ATTEMPTS_PER_POINT = 1000  # After this many rejected draws, a lattice counts as full.


class NullModel(ABC):
    """The distribution of a cloud that has no hole.

    A subclass sets the three texts, implements `create_sampler`, and gets one entry in
    `NULL_MODELS`. Its noise, like `cloud.points`, is measured from `cloud.lattice.origin`.
    """

    name: str  # Stored in the parameters and the fingerprints.
    # Completes "The null is ...". "{region}" stands for "a ball" or "the given window".
    description: ClassVar[str]
    hypothesis: ClassVar[str]  # Completes "The hypothesis is that ...".
    supports_window: ClassVar[bool] = False
    uses_lattice: ClassVar[bool] = True
    # Whether the draws are exchangeable with a cloud that meets the hypothesis. If they only stand
    # in for it, they lack its discretization errors, which are then corrected in the observation.
    is_exchangeable: ClassVar[bool] = True

    @property
    def has_parameters(self) -> bool:
        """Whether the class overrides `estimate_parameters`, and so needs a fitting step."""
        return type(self).estimate_parameters is not NullModel.estimate_parameters

    @abstractmethod
    def create_sampler(self, cloud: "Cloud", /) -> Sampler:
        """Return a sampler for a cloud of two or more points.

        The result of `estimate_parameters` is passed as keyword arguments.
        """

    def estimate_parameters(self, cloud: "Cloud") -> dict[str, float]:
        """Fit the model to a cloud of two or more points. The result records the values."""
        return {}

    def bind(self, name: str, points: Floats, window: Window | None) -> "NullModel":
        """Return the null of the cloud `name`, or raise InputError if it cannot apply."""
        return self

    def list_defining_arrays(self) -> list[np.ndarray]:
        """Return the data that the model depends on, apart from the cloud and its window."""
        return []


@dataclass(frozen=True, eq=False, slots=True)
class Cloud:
    """A validated cloud with its null model."""

    name: str
    index: int  # Selects the random streams.
    points: Floats  # Distinct, and measured from the lattice's origin.
    lattice: Lattice
    null: NullModel
    window: Window | None = None  # In the coordinates of the input.
    null_parameters: Mapping[str, float] = field(default_factory=dict)

    @property
    def local_window(self) -> Window | None:
        """The window, in the coordinates of `points`."""
        if self.window is None or not self.lattice.origin.any():
            return self.window
        return TranslatedWindow(self.window, self.lattice.origin)

    def fit(self) -> "Cloud":
        """Return the cloud with the parameters of its null estimated."""
        if self.null_parameters or len(self.points) < 2:
            return self
        parameters = self.null.estimate_parameters(self)
        return replace(self, null_parameters=parameters) if parameters else self

    def create_sampler(self) -> Sampler:
        """Return the sampler of a fitted cloud's null."""
        if len(self.points) < 2:  # Every null gives the same diagram.
            return lambda _, count: np.tile(self.points, (count, 1, 1))
        return self.null.create_sampler(self, **self.null_parameters)


def create_lattice_full_error() -> InputError:
    """Return the error for a null that cannot draw enough distinct lattice points."""
    return InputError(
        "the null covers too few lattice sites for the cloud's points; use the box null, or "
        "a resolution of 0 for continuous noise"
    )
