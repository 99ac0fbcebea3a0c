"""The permutation test of Robinson and Turner (2017) between groups of persistence diagrams."""

import numpy as np
import xarray as xr
from dask.delayed import delayed

from tdadask.cohorts.diagrams import Degrees, DiagramCohort, DiagramsLike
from tdadask.cohorts.features import make_slices
from tdadask.cohorts.metadata import SampleValues
from tdadask.core.defaults import DEFAULT_RESAMPLE_COUNT
from tdadask.core.errors import InputError
from tdadask.core.typing import Floats, Ints, Seed
from tdadask.core.validation import validate_choice
from tdadask.diagrams.distance_matrix import BLOCK_BYTES, MAX_MATRIX_BYTES, compute_layer_distances
from tdadask.execution.compute import compute
from tdadask.execution.partition import split_by_cost
from tdadask.execution.progress import show_status
from tdadask.homology.barcodes import Barcodes
from tdadask.homology.distances.metrics import validate_metric
from tdadask.inference.groups.result import DiagramGroupResult
from tdadask.inference.groups.study import Study
from tdadask.inference.max_test.api import max_test
from tdadask.inference.max_test.standardization import STANDARDIZATION_METHODS
from tdadask.report.result import Result
from tdadask.transforms.methods import record_transform

_BATCH_SIZE = 1024  # Replicates in one matrix product.
_GATHER_COST = 200  # The cost of indexing one distance, relative to a term of that product.


def compare_diagrams(
    diagrams: DiagramsLike,
    labels: SampleValues,
    *,
    units: SampleValues | None = None,
    metric: str = "wasserstein",
    order: float = 1,
    degree: Degrees = None,
    cutoff: float | None = None,
    standardize: str = "tail",
    n_resamples: int = DEFAULT_RESAMPLE_COUNT,
    rng: Seed = None,
) -> DiagramGroupResult:
    """Test whether two or more groups of persistence diagrams differ, for many hypotheses at once.

    The loss is half the mean distance within a group, summed over the groups; distances are
    squared if `order` is 2 or more. The statistic is the negated loss, and all hypotheses share
    each permutation. Raw diagrams depend on the number of points: to compare the patterns of point
    clouds, use `compare_clouds`.

    Parameters
    ----------
    diagrams
        For each sample a diagram, or a list or mapping with one for each hypothesis, such as the
        list by degree from `persistence_diagrams`. A PHT has a hypothesis for each degree.
    labels
        Each sample's group. A mapping or a Series that carries sample names is joined by name.
    units
        What each sample belongs to. Samples that share a unit and a label are permuted together.
        If a group has larger units than another, a random part of their samples is left out.
    metric
        The distance between diagrams, as in `diagram_distance`.
    order
        The order of the Wasserstein distance.
    degree
        The hypotheses to test. The default is all.
    cutoff
        End every bar at this value, which is needed if samples differ in their numbers of infinite
        bars. For such a PHT the default is the greatest height of any bar's finite end.
    standardize
        "tail", "zscore", "rank" or "none", as in `max_test`.
    n_resamples
        The number of permutations. The smallest p-value is 1 / (n_resamples + 1).
    rng
        A seed or a Generator. The result records the seed.

    Returns
    -------
    DiagramGroupResult
        The result of `max_test`, in which `observed` is the negated loss.

    Examples
    --------
    >>> diagrams = [[[0, 1 + i / 100]] for i in range(8)] + [[[0, 2 + i / 100]] for i in range(8)]
    >>> compare_diagrams(diagrams, ["a"] * 8 + ["b"] * 8, n_resamples=99, rng=0).pvalue
    0.01
    """
    distance_options = validate_metric(metric, order)
    validate_choice("standardize", standardize, STANDARDIZATION_METHODS)
    cohort = DiagramCohort.from_diagrams(diagrams)
    layers = cohort.select_layers(degree)
    study = Study.create(
        labels, len(cohort), names=cohort.names, units=units, n_resamples=n_resamples, rng=rng
    )
    if 8 * len(layers) * study.permutations.replicate_count > MAX_MATRIX_BYTES:
        raise InputError(
            f"{len(layers):,} hypotheses with {n_resamples:,} resamples need more than "
            f"{MAX_MATRIX_BYTES / 1e9:.0f} GB; use fewer of either"
        )
    if cutoff is None or cutoff == np.inf:
        cutoff = _choose_cutoff(cohort, layers)
    distances = compute_layer_distances(cohort, layers, distance_options, cutoff, summed=False)
    if 2 <= order < np.inf:
        distances **= 2
    study, rows = study.balance_units(includes_paired=True)
    if study.omitted_count:
        distances = distances[:, rows[:, None], rows]

    names = [cohort.layers[layer] for layer in layers]
    is_numbered = all(isinstance(name, int) for name in names)
    hypotheses = np.array(names) if is_numbered else np.array([str(n) for n in names], object)
    coords = {"hypothesis": ("hypothesis", hypotheses)}
    if cohort.is_pht:
        coords["degree"] = ("hypothesis", hypotheses)
    statistics = 0 - _compute_losses(distances, study)  # A loss of 0 stays 0, not -0.
    matrix = xr.DataArray(statistics, coords, ("hypothesis", "replicate"))
    dataset = max_test(matrix, standardize=standardize).to_dataset()

    groups = study.to_dataset().drop_dims("sample")
    bar_counts = cohort.counts[:, layers].sum(axis=1).mean(axis=1)[rows]
    mean_bar_counts = np.bincount(study.codes, bar_counts) / np.bincount(study.codes)
    dataset = dataset.assign(groups.data_vars).assign(mean_bar_count=("group", mean_bar_counts))
    options = {"metric": metric, "order": order, "cutoff": cutoff, "standardize": standardize}
    dataset.attrs |= groups.attrs | {"parameters": options | groups.attrs["parameters"]}
    source = diagrams.to_dataset() if isinstance(diagrams, Result) else diagrams
    if isinstance(source, xr.Dataset):
        dataset.attrs |= record_transform(source.attrs, source.sizes)
    dataset.attrs["summary"] = DiagramGroupResult(dataset).summary()
    return DiagramGroupResult(dataset)


def _choose_cutoff(cohort: DiagramCohort, layers: list[int]) -> float | None:
    """Return a cutoff that makes all distances finite, or None if they are. It ignores labels."""
    blocks = split_by_cost(16.0 * cohort.counts.sum(axis=(1, 2)) + 1, seconds=BLOCK_BYTES)
    tasks = [delayed(_measure_bars)(cohort.get_block(block, layers)) for block in blocks]
    infinite_counts, heights = zip(*compute(*tasks, description="Reading diagrams"), strict=True)
    counts = np.concatenate(infinite_counts).reshape(len(cohort), len(layers), -1)
    mismatches = np.argwhere(counts != counts[0])
    if len(mismatches) == 0:
        return None
    if cohort.is_pht:
        return max(heights)
    sample, layer, _ = mismatches[0]
    raise InputError(
        f"{cohort.get_name(0)} has {counts[0, layer, 0]} infinite bars where "
        f"{cohort.get_name(sample)} has {counts[sample, layer, 0]}, so their distance is "
        "infinite; give a cutoff"
    )


def _measure_bars(diagrams: Barcodes) -> tuple[Ints, float]:
    """Return each diagram's number of infinite bars, and the largest magnitude of a finite end."""
    is_finite = np.isfinite(diagrams.bars)
    height = np.abs(diagrams.bars).max(where=is_finite, initial=0.0)
    return np.diff(diagrams.select(~is_finite[:, 1]).offsets), float(height)


def _compute_losses(distances: Floats, study: Study) -> Floats:
    """Return the (hypothesis, replicate) losses.

    This runs in the client, since it costs less than sending the distances to the workers.
    """
    permutations, fractions = study.permutations, np.bincount(study.codes) / len(study.codes)
    is_sparse = _GATHER_COST * (fractions @ fractions) < len(fractions)
    compute_batch = _compute_losses_by_pairs if is_sparse else _compute_losses_by_products
    losses = np.empty((len(distances), permutations.replicate_count))
    with show_status("Permuting labels") as advance:
        for batch in make_slices(permutations.replicate_count, _BATCH_SIZE):
            codes = permutations.draw_codes(batch.start, batch.stop)
            losses[:, batch] = compute_batch(distances, codes)
            advance(batch.stop, permutations.replicate_count)
    return losses


def _compute_losses_by_products(distances: Floats, codes: Ints) -> Floats:
    """Compute the losses by one matrix product for each group."""
    losses = np.zeros((len(distances), len(codes)))
    for group in range(int(codes.max()) + 1):
        members = (codes == group).astype(float)
        sizes = members.sum(axis=1)
        weights = 1 / np.maximum(2 * sizes * (sizes - 1), 1)
        for loss, matrix in zip(losses, distances, strict=True):
            loss += weights * np.vecdot(members @ matrix, members)
    return losses


def _compute_losses_by_pairs(distances: Floats, codes: Ints) -> Floats:
    """Compute the losses from the pairs within each group, which is faster for many groups."""
    losses = np.zeros((len(distances), len(codes)))
    for loss, labels in zip(losses.T, codes, strict=True):
        sizes, by_group = np.bincount(labels), np.argsort(labels, kind="stable")
        for size in np.unique(sizes[sizes > 1]):
            members = by_group[np.repeat(sizes == size, sizes)].reshape(-1, size)
            within = distances[:, members[:, :, None], members[:, None, :]]
            loss += within.sum(axis=(1, 2, 3)) / (2 * size * (size - 1))
    return losses
