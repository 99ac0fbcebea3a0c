from collections import Counter

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from scipy import stats

from tdadask import InputError
from tdadask.inference.groups.permutations import Permutations
from tdadask.inference.groups.study import Study


def create_permutations(labels, units=None, **options):
    units = units and list(units)
    return Study.create(list(labels), len(labels), units=units, rng=0, **options).permutations


def test_replicates_do_not_depend_on_batch_boundaries():
    permutations = create_permutations("aabbbcc")
    codes = permutations.draw_codes()
    assert codes.shape == (1000, 7)
    assert codes[0].tolist() == [0, 0, 1, 1, 1, 2, 2]
    np.testing.assert_array_equal(permutations.draw_codes(100, 300), codes[100:300])
    prefix = create_permutations("aabbbcc", n_resamples=99).draw_codes()
    np.testing.assert_array_equal(prefix, codes[:100])


@pytest.mark.parametrize(
    ("labels", "units", "labelling_count"),
    [
        ("aabbb", None, 10),
        ("aaabbb", "uuvwxx", 6),
        ("aaabbb", "uvwuvw", 8),
        ("abaab", "uuvvw", 4),
        ("aabbbabb", "uuuuuvvv", 4),
    ],
)
def test_allowed_labellings_are_equally_likely(labels, units, labelling_count):
    counts = Counter(map(bytes, create_permutations(labels, units).draw_codes()))
    assert len(counts) == labelling_count
    assert stats.chisquare(list(counts.values())).pvalue > 0.001


def test_samples_that_share_unit_and_label_move_as_one_block():
    codes = create_permutations("aaabbabab", "uuvwwpppp").draw_codes()
    for first, second in [(0, 1), (3, 4), (5, 7), (6, 8)]:
        np.testing.assert_array_equal(codes[:, first], codes[:, second])
    assert (codes[:, 5] != codes[:, 6]).all()


def test_named_labels_are_joined_by_name():
    mapping = {"z": "b", "extra": "c", "x": "a", "y": "a"}
    series = pd.Series(mapping)
    for labels in (mapping, series, xr.DataArray(series.rename_axis("sample"))):
        study = Study.create(labels, 3, names=["x", "y", "z"])
        assert (study.groups, study.codes.tolist()) == (["a", "b"], [0, 0, 1])


@pytest.mark.parametrize(
    ("labels", "options", "message"),
    [
        (list("aaaa"), {}, "only one group"),
        (list("abcd"), {}, "unique label"),
        (list("aab"), {}, "4 samples"),
        (["a", "a", np.nan, "b"], {}, "no value for sample 2"),
        ({"w": 1}, {"names": list("wxyz")}, "no entry for x, y, z"),
        (pd.Series([1, 1, 2, 2], list("wwyz")), {"names": list("wxyz")}, "repeat w"),
        (["ctrl", "Ctrl", "drug", "drug"], {}, "both 'ctrl' and 'Ctrl'"),
        (list("aabb"), {"units": ["pat1", "pat1 ", "pat2", "pat3"]}, "units has both"),
        (list("aabb"), {"units": list("uuvv")}, "single unit"),
        (list("aabb"), {"n_resamples": 0}, "n_resamples"),
        (list("aabb"), {"is_continuous": True}, "not numeric"),
        ([1, 1, 1, 1], {"is_continuous": True}, "1 for every sample"),
        ([1, 2, np.inf, 4], {"is_continuous": True}, "infinite for sample 2"),
    ],
)
def test_invalid_study_raises(labels, options, message):
    with pytest.raises(InputError, match=message):
        Study.create(labels, 4, **options)


@pytest.mark.parametrize("sample_count", [40, 48, 270])
def test_integer_ages_are_not_groups(sample_count):
    ages = 40 + np.arange(sample_count) % 27
    with pytest.raises(InputError, match=r"27 distinct numbers.*correlate_curves"):
        Study.create(ages, sample_count)
    assert len(Study.create(pd.Categorical(ages), sample_count).groups) == 27


@pytest.mark.parametrize(
    ("sizes", "expected"),
    [
        ([1, 5, 3, 5, 3, 1], [1, 5, 3, 5, 3, 1]),
        ([6, 6, 6, 1, 1, 1], [1] * 6),
        ([2, 9, 4, 3, 3, 7], [2, 7, 3, 2, 3, 7]),
    ],
)
def test_balanced_samples_have_equal_block_sizes_in_each_group(sizes, expected):
    units = np.repeat(np.arange(6), sizes)
    rows = Permutations.create(units // 3, units, 9, 0).select_balanced_samples()
    assert np.bincount(units[rows]).tolist() == expected
