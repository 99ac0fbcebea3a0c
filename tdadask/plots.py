"""Plots with matplotlib. Each draws on `ax=`, or else on a new figure, and returns the axes."""

from tdadask.plotting.betti_curves import betti_curves, unit_values
from tdadask.plotting.components import cohort
from tdadask.plotting.curves import curves
from tdadask.plotting.diagrams import barcode, diagram
from tdadask.plotting.grid_maps import significance_map
from tdadask.plotting.holes import cloud
from tdadask.plotting.pvalues import null_distribution, pvalues
from tdadask.plotting.regression import (
    confusion_matrix,
    kaplan_meier,
    predictions,
    predictors,
    traces,
)
from tdadask.plotting.shapes import shape

__all__ = [
    "barcode",
    "betti_curves",
    "cloud",
    "cohort",
    "confusion_matrix",
    "curves",
    "diagram",
    "kaplan_meier",
    "null_distribution",
    "predictions",
    "predictors",
    "pvalues",
    "shape",
    "significance_map",
    "traces",
    "unit_values",
]
