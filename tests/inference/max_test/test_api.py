import dask.array as da
import numpy as np
import pytest
import xarray as xr
from hypothesis import given
from hypothesis import strategies as st
from statsmodels.stats.multitest import multipletests

import tdadask as td
from tdadask.inference.max_test.standardization import STANDARDIZATION_METHODS, standardize_rows


def compute_reference_tail_scores(row):
    n = len(row)
    u = np.sort(row)[::-1][min(max(5, n // 5), n - 1)]
    if not (row > u).any():
        u = row[row < u].max()
    k = np.maximum((row > u).sum(), (row <= u) * (row == u).sum())
    return (row - u) / (row[row > u] - u).mean() + np.log(n / k)


def compute_reference_step_down(scores):
    order, pvalues, running_maximum = np.argsort(-scores[:, 0]), np.empty(len(scores)), 0
    for rank, row in enumerate(order):
        maxima = scores[order[rank:]].max(axis=0)
        pvalues[row] = running_maximum = max(
            running_maximum, np.mean(maxima >= scores[row, 0] - 1e-13)
        )
    return pvalues


@st.composite
def matrices(draw):
    rng = np.random.default_rng(draw(st.integers(0, 2**32)))
    matrix = rng.exponential(size=(draw(st.integers(1, 40)), draw(st.integers(3, 60))))
    matrix[:, 0] += 3 * (rng.random(len(matrix)) < 0.3)
    matrix = matrix.round(draw(st.sampled_from([0, 1, 15])))
    matrix[:, 1], matrix[:, 2] = 0, 1  # so that no row is constant
    return matrix


@given(matrices())
def test_scores_follow_their_definitions(matrix):
    zscores = (matrix - matrix.mean(1, keepdims=True)) / matrix.std(1, ddof=1, keepdims=True)
    tails = [compute_reference_tail_scores(row) for row in matrix]
    np.testing.assert_allclose(standardize_rows(matrix, "zscore"), zscores, atol=1e-9)
    np.testing.assert_allclose(standardize_rows(matrix, "tail"), tails, atol=1e-9)
    n_below = (matrix[:, None, :] < matrix[:, :, None]).sum(axis=2)
    assert np.array_equal(np.floor(standardize_rows(matrix, "rank") * matrix.shape[1]), n_below)


@given(matrices(), st.sampled_from(list(STANDARDIZATION_METHODS)))
def test_scores_commute_with_column_permutation(matrix, method):
    order = np.random.default_rng(0).permutation(matrix.shape[1])
    scores = standardize_rows(matrix, method)
    assert np.array_equal(standardize_rows(matrix[:, order], method), scores[:, order])


@given(matrices(), st.sampled_from(list(STANDARDIZATION_METHODS)), st.integers(1, 9))
def test_pvalues_follow_their_definitions_for_any_chunks(matrix, method, chunk):
    result = td.max_test(matrix, standardize=method)
    table, scores = result.to_dataframe(), standardize_rows(matrix, method)
    assert np.array_equal(table.pvalue, (matrix >= matrix[:, :1]).mean(axis=1))
    assert np.array_equal(table.pvalue_fwer, compute_reference_step_down(scores))
    assert result.pvalue == table.pvalue_fwer.min()
    chunked = td.max_test(da.from_array(matrix, (chunk, 25)), standardize=method)
    xr.testing.assert_identical(chunked.to_dataset(), result.to_dataset())


def test_corrections_equal_statsmodels():
    matrix = np.random.default_rng(0).normal(size=(12, 500))
    matrix[:6, 0] += 3
    table = td.max_test(matrix).to_dataframe(corrections=True)
    names = {
        "fdr": "fdr_bh",
        "bonferroni": "bonferroni",
        "holm": "holm",
        "hochberg": "simes-hochberg",
    }
    for method, reference_method in names.items():
        expected = multipletests(table.pvalue, method=reference_method)[1]
        np.testing.assert_allclose(table[f"pvalue_{method}"], expected)


@pytest.mark.parametrize("method", STANDARDIZATION_METHODS)
@pytest.mark.parametrize(
    ("row", "pvalue"),
    [
        ([20, *range(19)], 1 / 20),
        ([0.1 + 0.2] + [0.3] * 19, 1),
        ([0.1 + 0.2] + [0.3] * 9 + [0] * 10, 0.5),
        ([1] * 30 + [0] * 70, 0.3),
        ([np.inf, *range(19)], 1 / 20),
        ([np.inf, np.inf] + [1] * 18, 2 / 20),
        ([0, 1] + [-np.inf] * 18, 2 / 20),
        ([1e300, *np.arange(19) * 1e298], 1 / 20),
        ([20e-300, *np.arange(19) * 1e-300], 1 / 20),
        ([1, 0], 0.5),
    ],
)
def test_single_row_pvalue(row, pvalue, method):
    result = td.max_test([row], standardize=method)
    assert result.pvalue == pvalue
    assert result.to_dataframe().filter(like="pvalue").to_numpy().tolist() == [[pvalue] * 3]


def test_tied_tail_has_finite_scores():
    assert np.isfinite(standardize_rows(np.array([[1.0] * 30 + [0] * 70]), "tail")).all()


@pytest.mark.parametrize("method", STANDARDIZATION_METHODS)
def test_constant_row_does_not_affect_other_rows(method):
    matrix = np.random.default_rng(1).normal(size=(5, 100))
    matrix[0, 0] = 4
    expected_table = td.max_test(matrix, standardize=method).to_dataframe(corrections=True)
    joined = td.max_test(np.vstack([matrix, np.full(100, 9)]), standardize=method)
    table = joined.to_dataframe(corrections=True)
    assert table[:5].equals(expected_table)
    assert (table.iloc[5].filter(like="pvalue") == 1).all()


def test_lazy_matrix_is_computed_once():
    calls = []

    def record_call(values):
        calls.append(values.shape)
        return values

    lazy = da.random.default_rng(0).random((6, 20), chunks=(2, 10))
    td.max_test(lazy.map_blocks(record_call, meta=np.empty((0, 0))))
    assert calls == [(2, 10)] * 6


def test_rows_keep_their_labels():
    matrix = xr.DataArray(np.eye(5, 2), {"gene": ["a", "b"]}, ("replicate", "gene"))
    assert td.max_test(matrix).to_dataframe().gene.tolist() == ["a", "b"]


@pytest.mark.parametrize(
    ("matrix", "message"),
    [([[1, np.nan]], "NaN"), ([1, 2, 3], "shape"), ([[1]], "resample"), ([["a", "b"]], "numbers")],
)
def test_invalid_matrix_raises(matrix, message):
    with pytest.raises(td.InputError, match=message):
        td.max_test(matrix)


def test_nearly_constant_row_does_not_mask_other_rows():
    matrix = np.zeros((2, 1000))
    matrix[0], matrix[1, 7] = np.random.default_rng(0).exponential(size=1000), 1
    matrix[0, 0] = np.sort(matrix[0])[-5]
    table = td.max_test(matrix).to_dataframe()
    assert table["pvalue_fwer"][0] == pytest.approx(table["pvalue"][0], abs=0.0011)
