"""Statistics of persistence diagrams. Each increases with a hole, and is minimal without bars."""

from collections.abc import Callable
from numbers import Real
from typing import NamedTuple

import numpy as np

from tdadask.core.errors import InputError, OptionError
from tdadask.core.typing import Floats, Ints
from tdadask.core.validation import validate_choice
from tdadask.homology.barcodes import Barcodes

MAX_POWER = 16


def _compute_lengths(births: Floats, deaths: Floats) -> Floats:
    return deaths - births


# The weight of a bar in each statistic, from its birth and death.
_BAR_WEIGHTS: dict[str, Callable[[Floats, Floats], Floats]] = {
    "max_persistence": _compute_lengths,
    "total_persistence": _compute_lengths,
    "max_ratio": lambda births, deaths: np.log(deaths / births),
    "max_death": lambda _, deaths: deaths,
    "entropy": _compute_lengths,
}
STATISTICS = tuple(_BAR_WEIGHTS)


class Statistic(NamedTuple):
    """One of `STATISTICS`, or a user's function of one diagram. All bars must be finite."""

    name: str
    function: Callable[[Floats], float] | None = None
    power: float = 1.0  # The exponent of the bar lengths in total_persistence.

    @classmethod
    def from_option(cls, statistic: object, degree: int, power: float) -> "Statistic":
        """Validate the options `statistic` and `power` for the lowest tested `degree`."""
        if callable(statistic):
            return cls(getattr(statistic, "__name__", type(statistic).__name__), statistic)
        name = validate_choice("statistic", statistic, STATISTICS)
        if name == "max_ratio" and degree == 0:
            raise InputError(
                "max_ratio divides by the birth, which is 0 in degree 0; use max_persistence there"
            )
        if not (isinstance(power, Real) and 0 < power <= MAX_POWER):
            raise OptionError(
                "power", f"must be a number above 0 and at most {MAX_POWER}, not {power!r}"
            )
        return cls(name, power=float(power))

    @property
    def is_maximum(self) -> bool:
        """Whether the statistic is the largest bar weight, so that it can score every bar."""
        return self.function is None and self.name.startswith("max_")

    def compute_values(self, barcodes: Barcodes) -> Floats:
        """Return the statistic of each diagram."""
        if self.function is not None:
            diagrams = map(barcodes.get_sorted_diagram, range(len(barcodes.offsets) - 1))
            return np.array([_call_function(self.function, diagram) for diagram in diagrams])
        weights = self.compute_weights(barcodes.bars)
        if self.name == "entropy":
            is_positive = weights > 0  # The logarithms of a DTM bar's ends can round to one value.
            return _compute_negated_entropy(
                weights[is_positive], barcodes.select(is_positive).offsets
            )
        if self.name == "total_persistence":
            return _reduce_by_diagram(np.add, weights**self.power, barcodes.offsets)
        return _reduce_by_diagram(np.maximum, weights, barcodes.offsets)

    def compute_weights(self, bars: Floats) -> Floats:
        """Return the weight of each bar. For a user's function, that is its length."""
        return (_compute_lengths if self.function else _BAR_WEIGHTS[self.name])(*bars.T)

    def select_bars(self, bars: Floats, min_weight: float = np.inf) -> Ints:
        """Return the indices of the heaviest bar and of all above `min_weight`, heaviest first."""
        weights = self.compute_weights(bars)
        indices = np.flatnonzero(weights > min_weight)
        if len(indices) == 0:
            return np.array([weights.argmax()])
        return indices[np.argsort(-weights[indices], kind="stable")]


def _reduce_by_diagram(operation: np.ufunc, values: Floats, offsets: Ints) -> Floats:
    """Reduce the values of each diagram. An empty diagram gives 0."""
    result = np.zeros(len(offsets) - 1)
    has_bars = offsets[1:] > offsets[:-1]
    result[has_bars] = operation.reduceat(values, offsets[:-1][has_bars])
    return result


def _compute_negated_entropy(lengths: Floats, offsets: Ints) -> Floats:
    """Return 0 for a single bar, -log m for m equal bars, and -inf for an empty diagram."""
    totals = _reduce_by_diagram(np.add, lengths, offsets)
    fractions = lengths / np.repeat(totals, np.diff(offsets))
    sums = _reduce_by_diagram(np.add, fractions * np.log(fractions), offsets)
    return np.where(totals > 0, sums, -np.inf)


def _call_function(function: Callable[[Floats], float], diagram: Floats) -> float:
    try:
        value = np.asarray(function(diagram))
    except Exception as error:
        error.add_note(f"The statistic was called with a diagram of {len(diagram)} bars.")
        raise
    if value.size != 1 or value.dtype.kind not in "biuf" or np.isnan(value):
        raise InputError(
            f"the statistic must return one number, but returned {value.tolist()!r:.40} "
            f"for a diagram of {len(diagram)} bars"
        )
    return float(value.item())
