"""The results of the group tests."""

import numpy as np
import pandas as pd
import xarray as xr

from tdadask.core.errors import InputError
from tdadask.core.formatting import format_count, format_names, format_number, join_with_and
from tdadask.core.validation import validate_level
from tdadask.inference.groups.summary import FEATURE_NAMES, Summary, build_summary
from tdadask.inference.max_test.result import MaxTestResult
from tdadask.report.content import ReportContent, ReportOptions
from tdadask.report.result import Result

_MAX_LISTED_RANGES = 6


class GroupResult(Result):
    """The result of `compare_groups` or `correlate_curves`.

    Parameters
    ----------
    dataset
        The result of `to_dataset()`, or of `open_store`.
    """

    @property
    def dataset(self) -> xr.Dataset:
        """The Dataset that `to_dataset` copies."""
        return self._dataset

    @property
    def pvalue(self) -> float:
        """The p-value of the null hypothesis that the curves are unrelated to the labels."""
        return float(self._dataset.attrs["pvalue"])

    def to_dataframe(self) -> pd.DataFrame:
        """Return `statistic`, `effect_size` and `pvalue_fwer`, with a row for each cell."""
        names = [n for n in ("statistic", "effect_size", "pvalue_fwer") if n in self._dataset]
        cells = self._dataset[names].reset_coords(drop=True)
        return cells.to_dataframe(self._dataset["statistic"].dims).reset_index()

    def contrasts(self) -> pd.DataFrame:
        """Return a row for each pair of groups.

        `pvalue` is the pair's global p-value, and `pvalue_fwer` its adjustment by Holm's method.
        `effect_size` is Cohen's d, second minus first, in the cell with the largest score. The
        remaining columns are the coordinates of that cell.
        """
        dataset = self._dataset
        if "contrast_pvalue" not in dataset:
            raise InputError(
                "this result has no pairwise contrasts; run compare_groups on 2 to 10 groups"
            )
        scores = abs(dataset["contrast_score"])
        columns = {
            name: dataset[f"contrast_{name}"].values
            for name in ("first", "second", "pvalue", "pvalue_fwer")
        }
        indices = np.unravel_index(
            scores.values.reshape(len(scores), -1).argmax(axis=1), scores.shape[1:]
        )
        cells = {
            str(dimension): scores[dimension].values[index]
            for dimension, index in zip(scores.dims[1:], indices, strict=True)
        }
        sizes = dataset["contrast_effect_size"].values[(np.arange(len(scores)), *indices)]
        return pd.DataFrame({**columns, "effect_size": sizes, **cells})

    def summary(self, level: float = 0.05) -> str:
        """Return the groups, the p-values and the conclusion at the significance `level`."""
        return self._summarize(validate_level(level)).format_for_terminal()

    def _summarize(self, level: float) -> Summary:
        dataset = self._dataset
        is_significant = dataset["pvalue_fwer"].compute() <= level
        cells = f"{int(is_significant.sum()):,} of {format_count(is_significant.size, 'cell')}"
        if "functional" in is_significant.dims and is_significant.any():
            counts = is_significant.groupby("functional").sum(...).to_series()
            cells += f" ({', '.join(f'{name} {count:,}' for name, count in counts.items())})"
        details = []
        if "r_squared" in dataset.attrs:
            details = [f"Explained variance: {dataset.attrs['r_squared']:.1%} in the average cell."]
        conclusion = self._format_conclusion(level, f"in {cells}" if is_significant.any() else None)
        return build_summary(dataset, level, conclusion, *details)

    def _format_conclusion(self, level: float, location: str | None, element: str = "cell") -> str:
        """Return the conclusion, given where the map is significant."""
        finding, negation = "The groups differ", "The groups show no difference"
        if variable := self._dataset.attrs.get("variable"):
            finding = f"The curves vary with {variable}"
            negation = f"The curves show no association with {variable}"
        if self.pvalue <= level and location:
            return f"{finding} {location} at a family-wise level of {level:g}."
        if self.pvalue <= level:
            return f"{finding} at a level of {level:g}, but no single {element} shows it."
        if location:
            return (
                f"{negation} overall at a level of {level:g}, although the map by itself is "
                f"significant {location}."
            )
        return f"{negation} at a level of {level:g}."

    def build_content(self, options: ReportOptions) -> ReportContent:
        """Return the summary, the map of cells, the mean curves and the tables."""
        from tdadask.inference.groups import report

        summary = self._summarize(options.level).format_for_report()
        tables = self._build_contrast_tables()
        return report.build_curve_content(
            self._dataset, options.level, summary, self.to_dataframe(), tables
        )

    def _build_contrast_tables(self) -> list[tuple[str, pd.DataFrame]]:
        has_contrasts = "contrast_pvalue" in self._dataset
        return [("Pairwise contrasts", self.contrasts())] if has_contrasts else []

    def describe_methods(self) -> str:
        """Return the methods paragraph of the transform and the test."""
        from tdadask.inference.groups.methods import describe_curve_test

        return describe_curve_test(self._dataset)

    def __repr__(self) -> str:
        return self.summary()


class DiagramGroupResult(MaxTestResult):
    """The result of `compare_diagrams`.

    Parameters
    ----------
    dataset
        The result of `to_dataset()`, or of `open_store`.
    """

    def summary(self, level: float = 0.05) -> str:
        """Return the groups, the p-value and the conclusion at the family-wise `level`."""
        return self._summarize(validate_level(level)).format_for_terminal()

    def _summarize(self, level: float) -> Summary:
        dataset = self._dataset
        rejected = dataset["hypothesis"].values[dataset["pvalue_fwer"].values <= level]
        finding = "The diagrams differ" if len(rejected) else "The diagrams show no difference"
        if len(rejected) and dataset.sizes["hypothesis"] > 1:
            finding += " in degree " if "degree" in dataset.coords else " for hypothesis "
            finding += format_names(rejected, 5, quote=False)
        details = []
        if "mean_bar_count" in dataset:
            details = [f"Mean number of bars: {_format_by_group(dataset['mean_bar_count'])}."]
        conclusion = f"{finding} at a family-wise level of {level:g}."
        return build_summary(dataset, level, conclusion, *details)

    def build_content(self, options: ReportOptions) -> ReportContent:
        """Return the summary, the p-value and null figures, and the sorted table."""
        content = super().build_content(options)
        return content._replace(
            title="Do the groups' diagrams differ?",
            summary=self._summarize(options.level).format_for_report(),
            table_notes=f"observed is minus the distance within groups. {content.table_notes}",
        )

    def describe_methods(self) -> str:
        """Return the methods paragraph of the transform and the test."""
        from tdadask.inference.groups.methods import describe_diagram_test

        return f"{describe_diagram_test(self._dataset)} {super().describe_methods()}"

    def __repr__(self) -> str:
        return self.summary()


class CloudGroupResult(GroupResult):
    """The result of `compare_clouds`. Its cells are pairs of a degree and a radius.

    Parameters
    ----------
    dataset
        The result of `to_dataset()`, or of `open_store`.
    """

    def radii(self, level: float = 0.05) -> pd.DataFrame:
        """Return a row for each range of radii in which two groups differ, the strongest first.

        `level` is the family-wise error rate over all pairs, degrees and radii. The group `higher`
        has more features of that `degree` than the group `lower`, from `min_radius` to
        `max_radius`, in units of the mean spacing. `effect_size` is Cohen's d at the radius with
        the largest score, and `pvalue_fwer` the p-value there.
        """
        level, dataset, rows = validate_level(level), self._dataset.compute(), []
        radii = dataset["radius"].values
        for contrast_index in range(dataset.sizes.get("contrast", 0)):
            contrast = dataset.isel(contrast=contrast_index)
            pair = [contrast["contrast_first"].item(), contrast["contrast_second"].item()]
            for degree in dataset["degree"].values:
                scores, sizes, pvalues = (
                    contrast[f"contrast_{name}"].sel(degree=degree).values
                    for name in ("score", "effect_size", "cell_pvalue")
                )
                signs = np.sign(scores) * (pvalues <= level)
                for indices in np.split(np.arange(len(radii)), np.flatnonzero(np.diff(signs)) + 1):
                    peak = indices[np.abs(scores[indices]).argmax()]
                    if signs[peak]:
                        groups = pair[::-1] if signs[peak] > 0 else pair
                        measures = abs(sizes[peak]), pvalues[peak], abs(scores[peak])
                        rows.append((*groups, degree, *radii[indices[[0, -1]]], *measures))
        columns = ["higher", "lower", "degree", "min_radius", "max_radius", "effect_size"]
        table = pd.DataFrame(rows, columns=[*columns, "pvalue_fwer", "score"])
        return table.sort_values("score", ascending=False, ignore_index=True).drop(columns="score")

    def _summarize(self, level: float) -> Summary:
        dataset = self._dataset
        point_counts = dataset["point_count"].groupby(dataset["label"].compute()).mean()
        details = [
            f"Mean number of points: {_format_by_group(point_counts)}. Radii are in units of each "
            f"cloud's mean spacing (median {format_number(np.median(dataset['spacing']), 3)})."
        ]
        if excluded := dataset.attrs.get("excluded"):
            names = format_names(excluded, 5, quote=False)
            details.append(f"Left out, {len(excluded):,} with too few points: {names}.")
        for row in self.radii(level).head(_MAX_LISTED_RANGES).itertuples():
            radii = " to ".join(dict.fromkeys(f"{x:.2g}" for x in (row.min_radius, row.max_radius)))
            details.append(
                f"More {FEATURE_NAMES[row.degree]} in {row.higher} than in {row.lower} at radius "
                f"{radii} (Cohen's d = {row.effect_size:.2g})."
            )
        is_significant = (dataset["pvalue_fwer"].values <= level).any(axis=1)
        features = [FEATURE_NAMES[degree] for degree in dataset["degree"].values[is_significant]]
        location = f"in their {join_with_and(features)}" if features else None
        return build_summary(
            dataset, level, self._format_conclusion(level, location, "radius"), *details
        )

    def build_content(self, options: ReportOptions) -> ReportContent:
        """Return the summary, the curves by group, a dot for each unit, and the tables."""
        from tdadask.inference.groups import report

        tables = self._build_contrast_tables()
        if len(radii := self.radii(options.level)):
            tables.append(("Radii at which groups differ", radii))
        summary = self._summarize(options.level).format_for_report()
        return report.build_cloud_content(
            self._dataset, options.level, summary, self.to_dataframe(), tables
        )

    def describe_methods(self) -> str:
        """Return the methods paragraph of the Betti curves and the test."""
        from tdadask.inference.groups.methods import describe_cloud_test

        return describe_cloud_test(self._dataset)


def _format_by_group(values: xr.DataArray) -> str:
    items = values.to_series().items()
    return ", ".join(f"{group} {format_number(value, 3)}" for group, value in items)
