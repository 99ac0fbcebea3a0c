import io

import numpy as np
import pytest

import tdadask as td
from tests.plotting.artists import get_legend_labels

SQUARE = [[0, 0], [1, 0], [1, 1], [0, 1]]


def test_alpha_outline_follows_ring(clouds, ax):
    result = td.acyclicity_test(clouds, filtration="alpha", n_resamples=39, rng=0)
    assert td.plots.cloud(result, ax=ax) is ax
    points, outline = ax.collections
    assert len(points.get_offsets()) == len(outline.get_segments()) == len(clouds["ring"])
    np.testing.assert_allclose(np.linalg.norm(outline.get_segments(), axis=-1), 1)


def test_tilted_ring_is_projected_on_its_plane(clouds, ax):
    frame = np.linalg.qr(np.random.default_rng(0).normal(size=(4, 2)))[0]
    result = td.acyclicity_test([clouds["ring"] @ frame.T], filtration="rips", n_resamples=9)
    td.plots.cloud(result, ax=ax)
    points = ax.collections[0].get_offsets()
    np.testing.assert_allclose(np.linalg.norm(points - points.mean(axis=0), axis=1), 1)


def test_cloud_is_drawn_for_any_name(holes, clouds):
    for name, points in clouds.items():
        ax = td.plots.cloud(holes, name)
        ax.figure.savefig(io.BytesIO(), dpi=20)
        assert len(ax.collections[0].get_offsets()) == len(points)
    with pytest.raises(td.InputError, match="there is no cloud or hypothesis named 'rung'"):
        td.plots.cloud(holes, "rung")


def test_infinite_bars_are_above_finite_bars(ax):
    td.plots.diagram(td.persistence_diagrams(SQUARE), ax=ax)
    components, loops = (collection.get_offsets() for collection in ax.collections)
    np.testing.assert_allclose(loops, [[0.5, np.sqrt(0.5)]])
    assert components[:, 1].max() == ax.get_yticks()[-1] > np.sqrt(0.5)
    assert ax.get_yticklabels()[-1].get_text() == "∞"


@pytest.mark.parametrize("plot", [td.plots.diagram, td.plots.barcode])
@pytest.mark.parametrize("diagrams", [np.empty((0, 2)), [np.empty((0, 2))] * 2, [[], []]])
def test_empty_diagram_gives_labelled_axes(plot, diagrams, ax):
    plot(diagrams, ax=ax)
    assert ax.get_xlabel()
    assert all(entry.endswith("(none)") for entry in get_legend_labels(ax))


def test_diagram_plot_rejects_points():
    with pytest.raises(td.InputError, match="call persistence_diagrams first"):
        td.plots.diagram(SQUARE)


def test_barcode_shows_longest_bars_and_their_count(ax):
    td.plots.barcode([[0, length] for length in range(1, 101)], most=3, ax=ax)
    assert [bar[1, 0] for bar in ax.collections[0].get_segments()] == [100, 99, 98]
    assert get_legend_labels(ax) == ["Bars (longest 3 of 100)"]


def test_flat_cloud_keeps_its_coordinates(clouds):
    flat = np.column_stack([clouds["ring"] + 100, np.zeros(40)])
    ax = td.plots.cloud(td.acyclicity_test([flat], n_resamples=9, rng=0))
    assert ax.get_xlabel() == "x"
    np.testing.assert_allclose(ax.collections[0].get_offsets().mean(axis=0), 100)


def test_diagram_plot_rejects_a_cohort():
    with pytest.raises(td.InputError, match="one sample's diagrams"):
        td.plots.diagram({"cloud": [[[0, 1]]]})
