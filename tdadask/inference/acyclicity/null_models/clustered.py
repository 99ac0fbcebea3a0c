"""The clustered null: clusters placed independently, by any density that has no hole."""

import math

from tdadask.core.errors import InputError
from tdadask.core.typing import Floats
from tdadask.geometry.windows.base import Window
from tdadask.inference.acyclicity.null_models.base import Cloud, NullModel, Sampler
from tdadask.inference.acyclicity.null_models.spheroid import Spheroid
from tdadask.inference.acyclicity.null_models.thomas import Clustering, create_thomas_sampler


class ClusteredNull(NullModel):
    """A Thomas process that is fitted to the cloud. Without clustering it equals the ball null."""

    name = "clustered"
    description = "a Thomas cluster process fitted to each cloud, in {region}"
    hypothesis = (
        "the points form clusters that are placed independently, by a density without a hole"
    )
    supports_window = True
    is_exchangeable = False

    def bind(self, name: str, points: Floats, window: Window | None) -> NullModel:
        if points.shape[1] not in (2, 3):
            raise InputError(
                f"the clustered null supports 2 or 3 dimensions, not {points.shape[1]}; use the "
                "box or gaussian null"
            )
        return self

    def estimate_parameters(self, cloud: Cloud) -> dict[str, float]:
        """Return the mean size of the nonempty clusters, and two lengths in the cloud's units.

        `cluster_scale` is the standard deviation of a cluster along each axis, and
        `point_spacing` the mean spacing of the points, which sets how much clusters overlap.
        """
        from tdadask.inference.acyclicity.null_models import cluster_fit

        spheroid = Spheroid.fit(cloud)
        sibling_count, relative_std = cluster_fit.fit_clusters(cloud, spheroid)
        spacing = cluster_fit.estimate_spacing(cloud, spheroid)
        parameters = {
            "cluster_size": sibling_count / -math.expm1(-sibling_count) if sibling_count else 1.0,
            "cluster_scale": relative_std * spacing,
            "point_spacing": spacing,
        }
        # Rounding hides the differences between the mathematical functions of machines.
        return {name: float(f"{value:.5g}") for name, value in parameters.items()}

    def create_sampler(
        self,
        cloud: Cloud,
        cluster_size: float = 1.0,
        cluster_scale: float = 0.0,
        point_spacing: float = 1.0,
    ) -> Sampler:
        from scipy.special import lambertw

        clustering = Clustering()
        if cluster_size > 1:
            sibling_count = cluster_size + lambertw(-cluster_size * math.exp(-cluster_size)).real
            clustering = Clustering(float(sibling_count), cluster_scale / point_spacing)
        return create_thomas_sampler(cloud, Spheroid.fit(cloud), clustering)
