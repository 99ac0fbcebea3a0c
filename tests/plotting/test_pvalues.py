import numpy as np
import pytest

import tdadask as td
from tests.plotting.artists import get_legend_labels


def test_histogram_excludes_observation(holes, ax):
    td.plots.null_distribution(holes, "_a", ax=ax)
    assert ax.patches[0].get_data().values.sum() == 99
    assert ax.lines[0].get_xdata()[0] == holes.to_dataframe().set_index("cloud").observed["_a"]


@pytest.mark.parametrize("row", [[1, 1, 1], [np.inf, 1, 2], [1e9, 1, 2], [0.1 + 0.2, 0.3, 0.3]])
def test_degenerate_null_distribution_is_drawn(row, ax):
    td.plots.null_distribution(td.max_test([row], standardize="none"), ax=ax)
    assert get_legend_labels(ax)[-1].startswith("Observed")


def test_few_pvalues_are_labelled_in_ascending_order(holes, ax):
    td.plots.pvalues(holes, ax=ax)
    assert ax.get_yticklabels()[0].get_text() == "ring"
    assert list(ax.lines[2].get_xdata()) == sorted(holes.to_dataframe()["pvalue_fwer"])


def test_many_pvalues_are_drawn_as_curves(ax):
    result = td.max_test(np.random.default_rng(0).normal(size=(5000, 20)))
    td.plots.pvalues(result, ax=ax)
    levels, edges, _ = ax.patches[0].get_data()
    assert len(levels) <= 20
    assert list(levels.repeat(np.diff(edges).astype(int))) == sorted(
        result.to_dataframe()["pvalue"]
    )
    assert len(ax.get_yticks()) < 20


def test_pvalues_plot_rejects_a_map_of_cells():
    result = td.compare_groups(np.eye(6), [0, 1] * 3, n_resamples=9)
    with pytest.raises(td.InputError, match="kind compare lacks"):
        td.plots.pvalues(result)
