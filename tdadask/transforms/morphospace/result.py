"""The result of `morphospace`."""

from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
import xarray as xr

from tdadask.cohorts.feature_grid import FeatureGrid
from tdadask.cohorts.features import Curves, Features
from tdadask.core.schema import Dim, Var
from tdadask.report.content import ReportContent, ReportOptions
from tdadask.report.result import Result
from tdadask.transforms.cell_weights import LOADINGS
from tdadask.transforms.morphospace import summary
from tdadask.transforms.morphospace.decomposition import project_features

if TYPE_CHECKING:
    from matplotlib.axes import Axes


class MorphospaceResult(Result):
    """The principal components of a cohort's curves, numbered from 1."""

    accepts_labels = True

    @property
    def scores(self) -> xr.DataArray:
        """The (sample, component) coordinates of the samples."""
        return self._dataset["scores"]

    @property
    def variance_fractions(self) -> xr.DataArray:
        """Each component's fraction of the total variance."""
        return self._dataset["variance_fraction"]

    @property
    def loadings(self) -> xr.DataArray:
        """Each component as a unit vector on the grid of the curves."""
        return self._dataset[LOADINGS]

    def project(self, curves: Curves) -> xr.DataArray:
        """Return the (sample, component) scores of other curves on the same grid and frame."""
        features, mean = Features.from_curves(curves), self._dataset["mean_curves"]
        transform = self._dataset.attrs.get("transform", {})
        attributes = {name: transform[name] for name in ("kind", "parameters") if transform}
        if Var.TEMPLATE in self._dataset:
            attributes[Var.TEMPLATE] = self._dataset[Var.TEMPLATE].values
        reference = mean.expand_dims(Dim.SAMPLE).assign_attrs(attributes)
        FeatureGrid.from_curves(reference).check_same(features.grid)
        scale = xr.ones_like(mean) * self._dataset.get("functional_weight", 1.0)
        loadings = self.loadings.values.reshape(len(self.loadings), -1)
        scores = project_features(features, mean.values.ravel(), scale.values.ravel(), loadings)
        coordinates = {Dim.COMPONENT: self.scores[Dim.COMPONENT].values}
        if features.names:
            coordinates[Dim.SAMPLE] = np.array(features.names, object)
        return xr.DataArray(scores, coordinates, (Dim.SAMPLE, Dim.COMPONENT), "scores")

    def to_dataframe(self) -> pd.DataFrame:
        """Return the scores, with a row for each sample and a column for each component."""
        return summary.build_score_table(self._dataset)

    def summary(self) -> str:
        """Return the variance that the components explain, in a few sentences."""
        return summary.summarize_components(self._dataset)

    def plot(
        self, ax: "Axes | None" = None, *, labels: Any = None, components: tuple[int, int] = (1, 2)
    ) -> "Axes":
        """Draw the samples on two `components`, coloured by `labels`, and return the axes."""
        from tdadask.transforms.morphospace.report import plot_scores

        return plot_scores(self._dataset, labels, components, ax=ax)

    def build_content(self, options: ReportOptions) -> ReportContent:
        from tdadask.transforms.morphospace.report import build_morphospace_content

        return build_morphospace_content(self._dataset, options.labels)

    def describe_methods(self) -> str:
        return summary.describe_methods(self._dataset)

    def __repr__(self) -> str:
        return self.summary()
