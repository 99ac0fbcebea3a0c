"""The report content and the methods paragraph of the acyclicity test."""

from functools import partial

import pandas as pd
import xarray as xr

from tdadask.core.formatting import format_count, join_with_and
from tdadask.homology.filtrations.registry import FILTRATIONS
from tdadask.inference.acyclicity.null_models.registry import NULL_MODELS
from tdadask.inference.acyclicity.summary import describe_hypothesis, describe_noise, summarize
from tdadask.inference.max_test.report import PVALUE_NOTES, build_test_figures, sort_by_significance
from tdadask.plotting import holes
from tdadask.report.content import FigureSpec, ReportContent

MIN_GALLERY_SIZE, MAX_GALLERY_SIZE = 6, 24
MAX_LISTED_HOLES = 2000
_STATISTIC_DESCRIPTIONS = {"max_persistence": "the length of the longest bar"}


def build_content(
    dataset: xr.Dataset, table: pd.DataFrame, hole_table: pd.DataFrame, level: float
) -> ReportContent:
    """Return the report's content, from the tables of hypotheses and of significant holes."""
    table = sort_by_significance(table, dataset)
    table = table.drop(columns=[c for c in ("degree", "statistic") if table[c].nunique() == 1])
    significant_count = hole_table["cloud"].nunique()
    gallery_size = min(max(significant_count, MIN_GALLERY_SIZE), MAX_GALLERY_SIZE)
    names = table["cloud"].unique()[:gallery_size]
    caption = "The cloud"
    if len(names) > 1:
        caption = f"The {len(names)} clouds with the smallest p-values, each"
    gallery = FigureSpec(
        "clouds",
        f"{caption} with its family-wise p-value. Every significant hole has a red outline. "
        "In a cloud without one, the strongest candidate is blue.",
        [partial(holes.cloud, dataset, str(name), level=level) for name in names],
        (3.2, 3.1) if len(names) > 1 else (7.5, 7),
    )
    notes = (
        f"observed is the statistic and score its standardised value. {PVALUE_NOTES} birth, death "
        "and centre describe the strongest hole."
    )
    title = "Significant holes (size is the diameter, in the units of the coordinates)"
    if len(hole_table) > MAX_LISTED_HOLES:
        title += f": the first {MAX_LISTED_HOLES:,} of {len(hole_table):,}"
    listed = hole_table.drop(columns=["birth", "death"]).head(MAX_LISTED_HOLES)
    return ReportContent(
        "Which clouds have a hole?",
        summarize(dataset, level),
        [*build_test_figures(dataset, level), gallery],
        table,
        notes,
        [(title, listed)] if len(listed) else [],
    )


def _list_filtration_details(name: str, null_names: list[str]) -> list[str]:
    if name not in FILTRATIONS:
        return []
    nulls = [NULL_MODELS[null] for null in null_names if null in NULL_MODELS]
    if all(null.is_exchangeable for null in nulls):
        return [FILTRATIONS[name].details]
    return [FILTRATIONS[name].details, FILTRATIONS[name].correction_details]


def describe_methods(dataset: xr.Dataset, max_test_description: str) -> str:
    """Return the methods paragraph, from the parameters that the result records."""
    parameters = dataset.attrs["parameters"]
    clouds = format_count(len(set(dataset["cloud"].values)), "point cloud")
    name = parameters["filtration"]
    filtration = FILTRATIONS[name].description if name in FILTRATIONS else f"the {name} filtration"
    if parameters["cutoff"] is not None:
        filtration += f", cut off at {parameters['cutoff']:g}"
    statistics = join_with_and(
        _STATISTIC_DESCRIPTIONS.get(statistic, statistic.replace("_", " "))
        for statistic in parameters["statistic"]
    )
    sentences = [
        f"We tested {clouds} for holes by a simulation test adapted from Vejdemo-Johansson and "
        "Mukherjee, 2020.",
        f"We computed persistent homology in degree {join_with_and(parameters['degree'])} of "
        f"{filtration}, and summarised each diagram by {statistics}.",
        *_list_filtration_details(name, parameters["null"].split(", ")),
        f"The null hypothesis for each cloud was that {describe_hypothesis(dataset)}.",
        f"Each cloud was compared with {parameters['n_resamples']:,} clouds of as many distinct "
        f"points, drawn as {describe_noise(dataset)}.",
    ]
    if parameters.get("excluded_regions"):
        sentences.append("Regions that the window excludes were not counted as holes.")
    sentences.append(max_test_description)
    if "outline" in dataset and any(name.startswith("max_") for name in parameters["statistic"]):
        sentences.append(
            "Further holes of a cloud were scored like its strongest, and compared with the "
            "maxima over all clouds."
        )
    return " ".join(filter(None, sentences))
