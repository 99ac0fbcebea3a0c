import dask.array as da
import numpy as np
import pytest
import xarray as xr
from numpy.testing import assert_allclose
from sklearn.decomposition import PCA

import tdadask as td
from tdadask.cohorts.functional_scaling import scale_functionals
from tdadask.store.writer import save_dataset
from tdadask.transforms.morphospace import api, decomposition

ANGLES = np.linspace(0, 2 * np.pi, 60, endpoint=False)
BUMP = np.exp(-(((ANGLES - 2) / 0.25) ** 2))
BUMP_HEIGHTS = np.linspace(0, 0.4, 12)


def create_outlines(heights=BUMP_HEIGHTS):
    circle = np.column_stack([np.cos(ANGLES), np.sin(ANGLES)])
    edges = np.column_stack([np.arange(60), np.roll(np.arange(60), -1)])
    return {f"h{h:.3f}": td.Mesh(circle * (1 + h * BUMP[:, None]), edges) for h in heights}


def assert_matches_scikit_learn(result, values):
    expected = PCA(len(result.loadings), svd_solver="full").fit(values)
    assert_allclose(result.variance_fractions, expected.explained_variance_ratio_, rtol=1e-7)
    loadings = result.loadings.values.reshape(len(result.loadings), -1)
    signs = np.sign((loadings * expected.components_).sum(axis=1))
    assert_allclose(loadings, expected.components_ * signs[:, None], atol=1e-5)
    assert (loadings.max(axis=1) >= -0.999 * loadings.min(axis=1)).all()
    scores = expected.transform(values) * signs
    assert_allclose(result.scores / scores.std(axis=0), scores / scores.std(axis=0), atol=1e-3)


@pytest.mark.parametrize(
    ("shape", "decay"),
    [((30, 400), 0), ((300, 50), 0), ((200, 300), 1), ((60, 90), 4), ((9, 3), 1)],
)
@pytest.mark.parametrize("max_gram_samples", [0, 1024])
def test_components_equal_scikit_learn(shape, decay, max_gram_samples, monkeypatch):
    monkeypatch.setattr(decomposition, "MAX_GRAM_SAMPLES", max_gram_samples)
    rng = np.random.default_rng(0)
    values = 1e3 + rng.normal(size=shape) / np.arange(1, shape[1] + 1) ** decay
    assert_matches_scikit_learn(td.morphospace(values), values)


def test_large_curves_are_streamed_in_blocks(monkeypatch):
    for module in (api, decomposition):
        monkeypatch.setattr(module, "MAX_IN_MEMORY_BYTES", 0)
    monkeypatch.setattr(decomposition, "BLOCK_BYTES", 1)
    row_counts, original = [], decomposition._project_block

    def record_and_project(values, arguments):
        row_counts.append(len(values))
        return original(values, arguments)

    monkeypatch.setattr(decomposition, "_project_block", record_and_project)
    values = np.random.default_rng(0).normal(size=(70, 8, 10)).cumsum(axis=2)
    result = td.morphospace(da.from_array(values, chunks=(10, 4, 10)), n_components=3)
    assert_matches_scikit_learn(result, values.reshape(70, -1))
    assert max(row_counts) == 16


def test_component_count_is_limited_by_rank():
    rng = np.random.default_rng(0)
    result = td.morphospace(rng.normal(size=(20, 2)) @ rng.normal(size=(2, 40)))
    assert result.scores["component"].values.tolist() == [1, 2]
    assert result.variance_fractions.sum() == pytest.approx(1)
    assert td.morphospace(np.eye(2)).plot().get_ylabel() == "Component 2 (0%)"


@pytest.mark.parametrize(
    ("values", "message"),
    [
        (np.full((5, 4), 0.1), "the same curves"),
        (np.ones((1, 4)), "at least 2 samples"),
        ([[0, 1], [np.nan, 2], [1, 1]], "NaN or infinity"),
    ],
)
def test_invalid_curves_are_rejected(values, message):
    with pytest.raises(td.InputError, match=message):
        td.morphospace(values)


@pytest.mark.parametrize("transform", ["sect", "minkowski"])
def test_first_component_follows_planted_bump_and_paints_it(transform):
    outlines = create_outlines()
    curves = getattr(td, transform)(outlines, directions=32, thresholds=48, center=False)
    result = td.morphospace(curves, n_components=3)
    values = scale_functionals(curves.astype(float)).values.reshape(len(curves), -1)
    assert_matches_scikit_learn(result, values)
    assert abs(np.corrcoef(result.scores.sel(component=1), BUMP_HEIGHTS)[0, 1]) > 0.9
    scores = td.vertex_scores(outlines["h0.400"], result.loadings.sel(component=1), like=curves)
    assert BUMP[scores.argmax()] > 0.1
    xr.testing.assert_allclose(result.project(curves[3:5]), result.scores[3:5])
    with pytest.raises(td.InputError, match="different grids"):
        result.project(getattr(td, transform)(outlines, directions=32, thresholds=48))
    with pytest.raises(td.InputError, match="select one"):
        td.vertex_scores(outlines["h0.400"], result.loadings, like=curves)


@pytest.mark.slow
def test_command_stores_paints_and_reports(tmp_path, tdadask, monkeypatch):
    monkeypatch.chdir(tmp_path)
    outlines = create_outlines()
    curves = td.sect(outlines, directions=8, thresholds=16, store="curves.zarr")
    status, output, _ = tdadask("morphospace", "curves.zarr", "-o", "space.zarr", "--format", "csv")
    assert status == 0
    assert output.startswith("sample,component_1,")
    stored = td.MorphospaceResult(td.open_store("space.zarr"))
    assert_allclose(stored.scores, td.morphospace(curves).scores)
    labels = ["low"] * 6 + ["high"] * 6
    td.write_report(stored, "a.html", labels=labels, paint=outlines["h0.400"], like="curves.zarr")
    page = (tmp_path / "a.html").read_text(encoding="utf-8")
    assert "where the first component varies" in page
    assert "smooth Euler" in page
    errors = tdadask("morphospace", "curves.zarr", "-o", "curves.zarr", "--overwrite")[2]
    assert "is an input of this call" in errors


def test_projection_requires_the_alignment_template_of_the_cohort(tmp_path):
    options = {"directions": 8, "thresholds": 16, "align": True, "bounds": (-2, 2)}
    curves, others = td.sect(create_outlines(), **options), create_outlines([0.5, 0.6])
    save_dataset(td.morphospace(curves).to_dataset(), tmp_path / "space.zarr", overwrite=False)
    result = td.MorphospaceResult(td.open_store(tmp_path / "space.zarr"))
    assert len(result.project(td.sect(others, like=curves))) == 2
    with pytest.raises(td.InputError, match="template of their alignment"):
        result.project(td.sect(others, **options))


@pytest.mark.parametrize(
    "analyse", [td.morphospace, lambda curves: td.regress({"x": curves}, BUMP_HEIGHTS, n_splits=2)]
)
def test_methods_omit_the_transform_of_a_single_direction(analyse):
    curves = td.sect(create_outlines(), directions=4, thresholds=8).compute()
    assert "in 4 directions" in analyse(curves).describe_methods()
    assert "direction" not in analyse(curves.isel(direction=1)).describe_methods()
