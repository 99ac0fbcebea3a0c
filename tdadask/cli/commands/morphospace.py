"""`tdadask morphospace`: the principal components of stored curves."""

from typing import Annotated

from cyclopts import Parameter

from tdadask.cli.cluster_options import Cluster, use_cluster
from tdadask.cli.output import Format, print_results
from tdadask.cli.paint_options import PaintOptions
from tdadask.core.errors import InputError

MAX_PRINTED_ROWS, MAX_PRINTED_COMPONENTS = 20, 5


def morphospace(
    *stores: str,
    components: int = 10,
    output: Annotated[str | None, Parameter(alias="-o")] = None,
    overwrite: bool = False,
    format: Format = "table",
    cluster: Cluster = None,
    painting: PaintOptions = PaintOptions(),
    paint_component: Annotated[int, Parameter(group="Painting")] = 1,
) -> None:
    """Compute the principal components of a cohort's curves, and print each sample's scores.

    Parameters
    ----------
    stores
        One or more stores from `minkowski`, `sect` or `ect`, on one grid.
    components
        The number of components.
    output
        A store for the result, which `tdadask report` reads.
    overwrite
        Replace an existing store or painted mesh.
    paint_component
        The component whose loadings `--paint` shows.
    """
    from tdadask.cli.metadata import open_stores
    from tdadask.core.schema import CURVE_KINDS
    from tdadask.core.validation import validate_count
    from tdadask.store.writer import check_writable, save_dataset
    from tdadask.transforms.morphospace import api

    if not stores:
        raise InputError("name a store of curves, as in: tdadask morphospace shapes.zarr")
    datasets = open_stores(stores, CURVE_KINDS)
    if output is not None:
        check_writable(output, overwrite=overwrite, inputs=stores)
    mesh = painting.prepare(datasets[0], overwrite=overwrite)
    with use_cluster(cluster):
        result = api.morphospace(datasets, n_components=components)
    validate_count("paint_component", paint_component, maximum=len(result.loadings))
    if output is not None:
        save_dataset(result.to_dataset(), output, overwrite=overwrite)
    if mesh is not None:
        painting.write(mesh, result.loadings.sel(component=paint_component), like=datasets[0])
    table = result.to_dataframe().reset_index()
    shown = table.sort_values("component_1", key=abs, ascending=False)
    shown = shown.iloc[:MAX_PRINTED_ROWS, : MAX_PRINTED_COMPONENTS + 1]
    print_results(table, result.summary(), format, shown=shown)
