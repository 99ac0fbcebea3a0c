"""The result of `regress`."""

from typing import TYPE_CHECKING

import pandas as pd
import xarray as xr

from tdadask.core.formatting import format_number, join_with_and
from tdadask.core.validation import validate_level
from tdadask.report.content import ReportContent, ReportOptions
from tdadask.report.result import Result

if TYPE_CHECKING:
    from tdadask.regression.base import KernelModel

# Column -> its name in a sentence.
_MEASURES = {
    "r2": "R²",
    "concordance": "concordance index",
    "accuracy": "accuracy",
    "balanced_accuracy": "balanced accuracy",
    "auc": "AUC",
}
_COLUMNS = ("rmsep", "standard_error", "pr_optimal", *_MEASURES, "pvalue")


class RegressionResult(Result):
    """The held-out measures of each predictor, and a fit of the first one to all samples.

    Parameters
    ----------
    dataset
        The result of `to_dataset()`, or an opened store of `tdadask regress`.
    model
        The fitted estimator, kept as the attribute `model`. A store does not hold it.
    """

    def __init__(self, dataset: xr.Dataset, model: "KernelModel | None" = None) -> None:
        super().__init__(dataset)
        self.model = model

    def __repr__(self) -> str:
        return self.summary()

    def to_dataframe(self) -> pd.DataFrame:
        """Return the table of `compare_predictors`."""
        columns = [column for column in _COLUMNS if column in self._dataset]
        return self._dataset[columns].to_dataframe()[columns]

    def is_predictive(self, level: float = 0.05) -> bool:
        """Return whether the first predictor has p <= `level` and less error than its baseline.

        A result stored by version 0.1 has no p-value. Its gain must exceed its standard error.
        """
        first, errors = self.to_dataframe().iloc[0], self._get_errors().mean()
        gain = errors[self._get_baseline()] - errors.iloc[0]
        if "pvalue" not in first:
            return bool(gain > first["standard_error"])
        return bool(gain > 0 and first["pvalue"] <= validate_level(level, allow_one=True))

    def summary(self, level: float = 0.05) -> str:
        """Return the conclusion at the significance `level`, then a line for each predictor."""
        table, baseline = self.to_dataframe(), self._get_baseline()
        names = [name for name in table.index if name not in ("mean", baseline)]
        lines = [self._format_conclusion(level), *map(self._format_predictor, names)]
        if "pvalue" in table and len(names) > 1:
            lines.append(f"The p-values are not adjusted for the {len(names)} predictors.")
        lines.append(
            "The splits share their samples, so neither the count of splits nor the standard "
            "error is a test."
        )
        return "\n".join([*lines, *self._list_remarks()])

    def build_content(self, options: ReportOptions) -> ReportContent:
        from tdadask.regression.report import build_content

        level = options.level
        table, summary = self.to_dataframe(), self.summary(level)
        return build_content(self._dataset, table, summary, self.is_predictive(level))

    def describe_methods(self) -> str:
        from tdadask.regression.report import describe_methods

        return describe_methods(self._dataset)

    def _get_covariates(self) -> list[str]:
        return self._dataset.attrs["parameters"].get("covariates", [])

    def _get_baseline(self) -> str:
        return "covariates" if self._get_covariates() else "mean"

    def _get_errors(self) -> pd.DataFrame:
        return pd.DataFrame(self._dataset["split_rmsep"].to_pandas())

    def _format_conclusion(self, level: float) -> str:
        dataset, first = self._dataset, self.to_dataframe().iloc[0]
        subject = f"{dataset.attrs['outcome']} in {dataset.sizes['sample']:,} samples"
        covariates = self._get_covariates()
        condition = f"beyond {join_with_and(covariates)}" if covariates else "better than the mean"
        evidence = f" (p = {format_number(first['pvalue'], 3)})" if "pvalue" in first else ""
        if self.is_predictive(level):
            return f"{first.name} predicts {subject} {condition}{evidence}."
        if first.get("pvalue", 1) <= level:
            return (
                f"{first.name} is associated with {subject}{evidence}, but does not predict it "
                f"{condition}."
            )
        return f"There is no evidence that {first.name} predicts {subject} {condition}{evidence}."

    def _format_predictor(self, name: str) -> str:
        table, errors, baseline = self.to_dataframe(), self._get_errors(), self._get_baseline()
        gain = 1 - errors[name].mean() / errors[baseline].mean()
        win_count = (errors[name] < errors[baseline]).sum()
        details = [f"error {abs(gain):.1%} {'lower' if gain > 0 else 'higher'}"]
        details += [
            f"{label} {table.loc[name, column]:.2f} against {table.loc[baseline, column]:.2f}"
            for column, label in _MEASURES.items()
            if column in table and table[column].notna().all()
        ]
        if "pvalue" in table:
            details.append(f"p = {format_number(table.loc[name, 'pvalue'], 3)}")
        return (
            f"{name} beat the {baseline} in {win_count:,} of {len(errors):,} splits: "
            f"{', '.join(details)}."
        )

    def _list_remarks(self) -> list[str]:
        from tdadask.regression.mcmc.diagnostics import MAX_RHAT

        dataset, remarks = self._dataset, []
        if dataset.attrs["model"] == "survival":
            censored_count = int((dataset["event"] == 0).sum())
            remarks.append(f"Errors are of log times, of which {censored_count:,} are censored.")
        if dataset.attrs["model"] == "classifier":
            remarks.append("Errors are roots of Brier scores; the mean is each class's frequency.")
        if "rhat" in dataset and (rhat := float(dataset["rhat"].max())) > MAX_RHAT:
            remarks.append(f"The chains have not converged (R-hat {rhat:.2f}); raise --draws.")
        return remarks
