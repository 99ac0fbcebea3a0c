from itertools import combinations

import numpy as np
import pytest
from scipy.spatial.distance import squareform
from scipy.stats import binomtest

import tdadask as td
from tdadask.inference.groups.study import Study


def draw_diagram(rng, long_death=0.0):
    bars = np.sort(rng.random((rng.integers(3, 7), 2)), axis=1)
    return np.vstack([bars, [[0, long_death]]])


def compute_loss(diagrams, labels, power, **options):
    groups = [np.flatnonzero(labels == label) for label in np.unique(labels)]
    return sum(
        np.mean(
            [
                td.diagram_distance(diagrams[i], diagrams[j], **options) ** power
                for i, j in combinations(group, 2)
            ]
        )
        / 2
        for group in groups
    )


@pytest.mark.parametrize(
    ("metric", "order", "power"),
    [("wasserstein", 1, 1), ("wasserstein", 2, 2), ("bottleneck", 1, 1)],
)
def test_statistic_is_the_negated_loss(metric, order, power):
    rng = np.random.default_rng(0)
    diagrams, labels = [draw_diagram(rng) for _ in range(12)], np.repeat(list("abc"), [3, 4, 5])
    result = td.compare_diagrams(diagrams, labels, metric=metric, order=order, rng=0)
    expected = -compute_loss(diagrams, labels, power, metric=metric, order=order)
    assert result.to_dataframe()["observed"].item() == pytest.approx(expected)


def test_pvalue_approaches_that_of_all_labellings():
    rng = np.random.default_rng(1)
    diagrams = [draw_diagram(rng, long_death) for long_death in np.repeat([0, 0.8], 4)]
    labellings = [np.isin(range(8), group) for group in combinations(range(8), 4)]
    losses = np.array(
        [compute_loss(diagrams, labels, 1, metric="wasserstein") for labels in labellings]
    )
    result = td.compare_diagrams(diagrams, labellings[0], n_resamples=19_999, rng=0)
    assert result.pvalue == pytest.approx(np.mean(losses <= losses[0] + 1e-12), abs=0.01)


def test_only_the_hypothesis_that_differs_is_found():
    rng = np.random.default_rng(0)
    labels = {f"s{i}": "abc"[i % 3] for i in range(24)}
    samples = {
        name: {
            "stroma": draw_diagram(rng),
            "tumour": draw_diagram(rng, 3 * (label == "c")),
            "empty": [],
        }
        for name, label in reversed(labels.items())
    }
    result = td.compare_diagrams(samples, labels, rng=0)
    adjusted = result.to_dataframe()["pvalue_fwer"]
    assert adjusted["tumour"] == result.pvalue == 0.001
    assert adjusted["stroma"] > 0.05
    assert adjusted["empty"] == 1
    assert "differ for hypothesis tumour at" in result.summary()


@pytest.mark.slow
def test_level_holds_over_many_hypotheses_and_related_samples():
    """Permuting near-duplicate samples without `units` inflates the rejection rate."""
    rng = np.random.default_rng(0)
    labels, units = np.repeat(list("abc"), [6, 8, 10]), np.repeat(range(12), 2)
    grouped_pvalues, separate_pvalues = [], []
    for trial in range(200):
        animals = [[draw_diagram(rng) for _ in range(3)] for _ in range(12)]
        teeth = [[bars + rng.normal(0, 0.01) for bars in animals[unit]] for unit in units]
        options = {"n_resamples": 99, "rng": trial}
        grouped_pvalues.append(td.compare_diagrams(teeth, labels, units=units, **options).pvalue)
        if trial < 20:
            separate_pvalues.append(td.compare_diagrams(teeth, labels, **options).pvalue)
    for level in (0.05, 0.2, 0.5):
        assert binomtest(int(np.sum(np.array(grouped_pvalues) <= level)), 200, level).pvalue > 0.01
    assert np.mean(np.array(separate_pvalues) <= 0.05) > 0.4


def test_unequal_numbers_of_infinite_bars_need_a_cutoff():
    diagrams = [[(0, np.inf)]] * 6 + [[(0, 1)]] * 6
    labels = [0] * 6 + [1] * 6
    with pytest.raises(td.InputError, match=r"1 infinite bars where sample 6 has 0.*give a cutoff"):
        td.compare_diagrams(diagrams, labels)
    assert td.compare_diagrams(diagrams, labels, cutoff=5, rng=0).pvalue < 0.01


@pytest.mark.slow
def test_cluster_gives_the_same_result(request):
    rng = np.random.default_rng(0)
    samples, labels = [[draw_diagram(rng), draw_diagram(rng)] for _ in range(10)], [0, 1] * 5
    expected = td.compare_diagrams(samples, labels, rng=3).to_dataframe()
    request.getfixturevalue("client")
    assert td.compare_diagrams(samples, labels, rng=3).to_dataframe().equals(expected)


@pytest.mark.parametrize(("labels", "message"), [("aaaa", "only one group"), ("aab", "4 samples")])
def test_invalid_labels_raise(labels, message):
    with pytest.raises(td.InputError, match=message):
        td.compare_diagrams([[(0, 1)]] * 4, list(labels))


def test_units_are_recorded_and_summary_reports_unreachable_level():
    diagrams, labels = [[[0, i]] for i in range(8)], np.arange(8) // 4
    result = td.compare_diagrams(diagrams, labels, units=np.arange(8) // 2, rng=0)
    assert result.to_dataset().attrs["parameters"]["units"]
    assert "too small" in result.summary()
    assert "too few permutations" in td.compare_diagrams(diagrams, labels, n_resamples=9).summary()
    with pytest.raises(td.InputError, match="level"):
        result.summary(5)


def test_many_groups_have_the_same_loss():
    rng = np.random.default_rng(0)
    diagrams, labels = (
        [[[0, death]] for death in rng.random(90)],
        rng.integers(30, size=90).astype(str),
    )
    distances = td.distance_matrix(diagrams, metric="wasserstein").values
    result = td.compare_diagrams(diagrams, labels, n_resamples=39, rng=0)
    expected = []
    for codes in Study.create(labels, 90, n_resamples=39, rng=0).permutations.draw_codes():
        groups = [np.flatnonzero(codes == group) for group in set(codes)]
        blocks = [distances[np.ix_(group, group)] for group in groups if len(group) > 1]
        expected.append(-sum(squareform(block).mean() / 2 for block in blocks))
    assert result.to_dataframe().observed.item() == pytest.approx(expected[0])
    assert result.pvalue == np.mean(np.array(expected) >= expected[0])


def test_summary_gives_mean_bar_counts():
    diagrams = [[[0, 1]] * count for count in (1, 2, 4, 6)]
    summary = td.compare_diagrams(diagrams, list("aabb"), n_resamples=9).summary()
    assert "Mean number of bars: a 1.5, b 5." in summary


@pytest.mark.parametrize(("order", "expected"), [(1, "mean order-1"), (2, "mean squared order-2")])
def test_methods_say_whether_distances_are_squared(order, expected):
    diagrams = [[[0, death]] for death in range(1, 7)]
    result = td.compare_diagrams(diagrams, [0, 1] * 3, order=order, n_resamples=9)
    assert expected in result.describe_methods()


@pytest.mark.slow
def test_level_holds_when_one_group_has_larger_units():
    rng, units = np.random.default_rng(0), np.repeat(range(12), [1] * 6 + [6] * 6)
    results = [
        td.compare_diagrams(
            [[[0, death]] for death in rng.normal(9, 1, 42)],
            units >= 6,
            units=units,
            n_resamples=99,
            rng=trial,
        )
        for trial in range(100)
    ]
    assert np.mean([result.pvalue <= 0.05 for result in results]) <= 0.1
    assert "sizes of the units: 30 further samples" in results[0].summary()
    assert "left out 30 further samples" in results[0].describe_methods()
