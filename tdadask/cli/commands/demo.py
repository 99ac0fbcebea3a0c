"""`tdadask demo`: the acyclicity test on a generated cohort that is uneven and clustered."""

import sys
from typing import TYPE_CHECKING, Annotated

from cyclopts import Parameter

from tdadask.cli.cluster_options import Cluster, use_cluster
from tdadask.cli.commands.acyclicity import print_result
from tdadask.cli.output import Format, print_text

if TYPE_CHECKING:
    from numpy.random import Generator

    from tdadask.core.typing import Floats

_CLOUD_COUNT = 24
# Cloud number -> the x, y and radius of each planted hole. The tissue is the unit disc.
_PLANTED_HOLES = {
    4: [(0.0, 0.0, 0.45)],
    11: [(0.3, -0.1, 0.4)],
    19: [(-0.2, 0.2, 0.42)],
}
_FRACTION_LEFT_IN_HOLE = 0.03


def demo(
    *,
    output: Annotated[str | None, Parameter(alias="-o")] = None,
    report: str = "tdadask-demo.html",
    resamples: int = 199,
    seed: int = 0,
    format: Format = "table",
    cluster: Cluster = None,
) -> None:
    """Find the holes planted in a cohort of uneven, clustered clouds, and write a report.

    Parameters
    ----------
    output
        A Zarr store for the results.
    report
        The path of the HTML report.
    resamples
        The number of noise clouds for each cloud.
    seed
        The seed of the cohort and of the test.
    """
    planted = ", ".join(map(_format_name, _PLANTED_HOLES))
    print(
        f"Testing {_CLOUD_COUNT} generated clouds, which are clustered and unevenly dense. "
        f"Holes are planted in {planted}.",
        file=sys.stderr,
    )
    with use_cluster(cluster):
        import tdadask as td
        from tdadask.execution.progress import show_status

        clouds = generate_cohort(seed)
        result = td.acyclicity_test(clouds, n_resamples=resamples, rng=seed, store=output)
        print_result(result, format)
        with show_status("Drawing the report"):
            td.write_report(result, report)
    print_text(f"Open {report} to see the holes.", file=sys.stderr)


def generate_cohort(seed: int) -> dict[str, "Floats"]:
    """Return the demo's clouds by name."""
    from tdadask.core.random import create_stream, resolve_seed

    rng = create_stream(resolve_seed(seed))
    return {
        _format_name(number): _sample_cloud(rng, _PLANTED_HOLES.get(number, []))
        for number in range(1, _CLOUD_COUNT + 1)
    }


def _format_name(number: int) -> str:
    return f"cloud-{number:02}"


def _sample_cloud(rng: "Generator", holes: list[tuple[float, float, float]]) -> "Floats":
    """Sample small clusters in the unit disc, with a density gradient, and thin out the holes."""
    import numpy as np

    centres = rng.uniform(-1, 1, (rng.integers(900, 1400), 2))
    angle = rng.uniform(0, 2 * np.pi)
    density = 0.55 + 0.45 * centres @ (np.cos(angle), np.sin(angle))
    density[np.linalg.norm(centres, axis=1) > 1] = 0
    for x, y, radius in holes:
        density[np.linalg.norm(centres - (x, y), axis=1) < radius] *= _FRACTION_LEFT_IN_HOLE
    centres = centres[rng.random(len(centres)) < density]
    sizes = 1 + rng.poisson(rng.uniform(0.5, 2), len(centres))
    return rng.normal(centres.repeat(sizes, axis=0), 0.012)
