"""Convergence diagnostics: rank-normalised split R-hat and bulk effective sample size."""

import numpy as np
import pandas as pd
import xarray as xr

from tdadask.core.typing import Floats

MAX_RHAT = 1.1


def compute_rhat(posterior: xr.Dataset) -> pd.Series:
    """Return the R-hat of each parameter, for each class."""
    chains = _split_parameters(posterior)
    return pd.Series({name: _compute_split_rhat(draws) for name, draws in chains.items()})


def summarize_posterior(posterior: xr.Dataset) -> pd.DataFrame:
    """Return the mean, SD, R-hat and effective sample size of each parameter, for each class."""
    from arviz_stats.base import array_stats  # A slow import, which a prediction does not need.

    rows = {
        name: (draws.mean(), draws.std(), _compute_split_rhat(draws), float(array_stats.ess(draws)))
        for name, draws in _split_parameters(posterior).items()
    }
    table = pd.DataFrame.from_dict(rows, "index", columns=["mean", "sd", "rhat", "ess"])
    return table.rename_axis("parameter")


def _compute_split_rhat(draws: Floats) -> float:
    from arviz_stats.base import array_stats

    if len(draws) == 1:  # ArviZ needs two chains, so a single chain is passed as its halves.
        draws = draws[:, : draws.shape[1] // 2 * 2].reshape(2, -1)
    return float(array_stats.rhat(draws))


def _split_parameters(posterior: xr.Dataset) -> dict[str, Floats]:
    """Return a (chain, draw) array for each parameter and class."""
    chains = {}
    for name, draws in posterior.data_vars.variables.items():
        if "class" in draws.dims:
            for label, values in zip(posterior["class"].values, draws.values, strict=True):
                chains[f"{name}[{label}]"] = values
        else:
            chains[str(name)] = np.asarray(draws)
    return chains
