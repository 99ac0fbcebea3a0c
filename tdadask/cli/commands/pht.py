"""`tdadask pht`."""

from typing import Annotated, Literal

from cyclopts import Parameter

from tdadask.cli.cluster_options import Cluster, use_cluster
from tdadask.cli.output import Format, print_table, print_text
from tdadask.cli.shape_options import Inputs, ShapeOptions
from tdadask.core.errors import InputError


def pht(
    inputs: Inputs,
    /,
    *,
    store: Annotated[str | None, Parameter(name=["--output", "-o"])] = None,
    distances: Literal["wasserstein", "bottleneck"] | None = None,
    cutoff: float | None = None,
    options: ShapeOptions = ShapeOptions(),
    format: Format = "table",
    cluster: Cluster = None,
) -> None:
    """Store the persistent homology transform of meshes or masks, or print their distances.

    Parameters
    ----------
    store
        The Zarr store to write, or to finish.
    distances
        Print this distance between every two shapes.
    cutoff
        For the distances, end every bar at this height. Without it, shapes whose Betti numbers
        differ are infinitely far apart.
    """
    if store is None and distances is None:
        raise InputError("the result has no destination; give -o STORE, --distances, or both")
    if cutoff is not None and distances is None:
        raise InputError("--cutoff applies to distances only; add --distances wasserstein")

    import numpy as np
    import pandas as pd

    from tdadask.transforms.pht import api
    from tdadask.transforms.summary import describe_cohort

    with use_cluster(cluster):
        result = api.pht(**options.to_keywords(inputs), store=store)
        matrix = None if distances is None else result.distances(metric=distances, cutoff=cutoff)
    if matrix is None:
        headline = f"{store} holds the {result!r}."
        print_text("\n".join([headline, *describe_cohort(result.to_dataset())]))
        return
    rows, columns = np.triu_indices(len(result), 1)
    names = matrix["sample"].values
    pairs = {
        "sample": names[rows],
        "other": names[columns],
        "distance": matrix.values[rows, columns],
    }
    print_table(pd.DataFrame(pairs), format)
