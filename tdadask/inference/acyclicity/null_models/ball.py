"""The ball null: independent points, from any density that has no hole."""

from tdadask.inference.acyclicity.null_models.base import Cloud, NullModel, Sampler
from tdadask.inference.acyclicity.null_models.spheroid import Spheroid
from tdadask.inference.acyclicity.null_models.thomas import Clustering, create_thomas_sampler


class BallNull(NullModel):
    """Uniform points in a ball, or in the cloud's window.

    For the DTM a flat density is close to the least favorable one without a hole, and a disc has
    less border than any other planar shape.
    """

    name = "ball"
    description = "uniform noise in {region}"
    hypothesis = "the points are independent draws from a density without a hole"
    supports_window = True
    is_exchangeable = False

    def create_sampler(self, cloud: Cloud) -> Sampler:
        return create_thomas_sampler(cloud, Spheroid.fit(cloud), Clustering())
