"""`tdadask regress` and `tdadask predict`, from files to reports."""

import io
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import tdadask as td
from tdadask.report.content import ReportOptions

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")

SAMPLE_COUNT = 24
NAMES = [f"s{index:02}" for index in range(SAMPLE_COUNT)]
FACES = [(x, y, z) for x in (0, 3) for y in (1, 4) for z in (2, 5)]
FAST = "--splits 4 --draws 100 --seed 1"


@pytest.fixture(scope="module")
def cohort(tmp_path_factory):
    """Write octahedra with one vertex raised by `height`, their stores, and shuffled tables."""
    directory, rng = tmp_path_factory.mktemp("cohort"), np.random.default_rng(0)
    indices = np.arange(SAMPLE_COUNT)
    heights, ages = indices % 2 * rng.uniform(0.4, 0.8, SAMPLE_COUNT), rng.normal(size=SAMPLE_COUNT)
    (directory / "meshes").mkdir()
    for name, height in zip(NAMES, heights, strict=True):
        vertices = rng.normal(np.vstack([np.diag([1, 1, 1 + height]), -np.eye(3)]), 0.01)
        td.write_ply(directory / f"meshes/{name}.ply", td.Mesh(vertices, FACES))
    td.sect(directory / "meshes", directions=12, thresholds=12, store=directory / "all.zarr")
    other = {"other": td.Mesh(3 * vertices, FACES)}
    td.sect(other, directions=12, thresholds=12, store=directory / "wide.zarr")
    td.pht(other, directions=2, store=directory / "pht.zarr")
    table = pd.DataFrame(
        {
            "id": NAMES,
            "kind": np.where(heights > 0, "tall", "plain"),
            "site": np.array(["x", "y", "z"])[indices % 3],
            "animal": indices // 2,
            "age": ages,
            "height": heights,
            "mass": 3 * heights + ages,
            "frailty": ages + 0.3 * rng.normal(size=SAMPLE_COUNT),
            "months": np.exp(3 - 3 * heights + 0.1 * ages),
            "died": (indices % 5 > 0) * 1,
            "flag": indices % 5 > 0,
            "same": 1,
            "typed": ["ctrl", "Ctrl", "drug"] * (SAMPLE_COUNT // 3),
            "gapped": ["None", *(heights[1:] + 1)],
        }
    )
    tables = {
        "table": table.sample(frac=1, random_state=0),
        "heights": table[["id", "height"]],
        "copy": table[["id", "height"]].set_axis(["id", "h"], axis=1),
        "deaths": table[["id", "died"]].set_axis(["id", "Died"], axis=1),
        "ids": table[["id"]],
        "gaps": table.assign(id=["stranger", *NAMES[1:]], height=table["height"].drop(5)),
        "noise": pd.DataFrame({"id": NAMES[:0:-1], "a": rng.normal(size=SAMPLE_COUNT - 1)}),
    }
    for stem, frame in tables.items():
        frame.to_csv(directory / f"{stem}.csv", index=False)
    return directory


@pytest.fixture
def run(cohort, tdadask, monkeypatch):
    monkeypatch.chdir(cohort)
    return lambda line, *arguments: tdadask(*line.split(), *arguments)


def read_output(text):
    return pd.read_csv(io.StringIO(text), index_col=0)


def read_report(run, store):
    assert run("report", store, "-o", f"{store}.html")[0] == 0
    return Path(f"{store}.html").read_text(encoding="utf-8")


def test_command_equals_library_and_paints(run, tmp_path):
    store, ply = tmp_path / "result.zarr", tmp_path / "painted.ply"
    line = "regress all.zarr table.csv --outcome height --versus noise.csv --splits 4 --seed 1"
    status, out, err = run(f"{line} --format csv --paint meshes/s01.ply --ply", ply, "-o", store)
    features = {
        "sect": td.open_store("all.zarr")["sect"][1:],
        "noise": pd.read_csv("noise.csv", index_col="id"),
    }
    heights = pd.read_csv("table.csv", index_col="id")["height"]
    expected = td.compare_predictors(features, heights, n_splits=4, rng=1)
    assert status == 0
    pd.testing.assert_frame_equal(read_output(out), expected)
    assert expected.loc["sect", ["pr_optimal", "pvalue"]].tolist() == [1, 0.001]
    assert "1 not in noise: s00" in err
    saved = td.open_store(store)
    assert saved["observed"].to_series().corr(saved["held_out"].to_series()) > 0.9
    assert len(td.read_shape(ply).vertices) == 6


@pytest.mark.slow
@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ("--outcome mass --covariates age,site", ["fixed effects for age and site", "site[y]"]),
        ("--outcome months --event died --unit animal", ["5 are censored", "Kaplan-Meier"]),
        ("--outcome kind --classes --bandwidth evidence", ["Brier", "balanced accuracy"]),
        ("--outcome height --versus noise.csv --combine", ["combined: noise", "Kernel weights"]),
    ],
)
def test_report_describes_each_kind_of_model(run, tmp_path, options, expected):
    status, out, _ = run(f"regress all.zarr table.csv {FAST} {options} -o", tmp_path / "r.zarr")
    assert status == 0
    assert "\nsect predicts" in out
    report = read_report(run, tmp_path / "r.zarr")
    assert [text for text in expected if text not in report] == []


def test_null_result_is_not_painted(run, tmp_path):
    line = f"regress all.zarr table.csv --outcome frailty --covariates age {FAST}"
    ply, store = tmp_path / "painted.ply", tmp_path / "r.zarr"
    status, out, err = run(f"{line} --paint meshes/s01.ply --ply", ply, "-o", store)
    assert status == 0
    assert "no evidence that sect predicts frailty in 24 samples beyond age" in out
    assert "Nothing is painted" in err
    assert not ply.exists()
    content = td.RegressionResult(td.open_store(store)).build_content(ReportOptions())
    assert [figure.name for figure in content.figures] == ["predictors", "predictions", "traces"]


def test_result_without_pvalue_needs_a_gain_above_its_standard_error(run, tmp_path):
    run(f"regress all.zarr table.csv --outcome height {FAST} -o", tmp_path / "r.zarr")
    dataset = td.open_store(tmp_path / "r.zarr").drop_vars("pvalue").load()
    assert td.RegressionResult(dataset).is_predictive()
    dataset["split_rmsep"].loc[:, "sect"] = 0.999 * dataset["split_rmsep"].loc[:, "mean"]
    assert "no evidence" in td.RegressionResult(dataset).summary()


def test_excluded_samples_are_listed(run):
    status, _, err = run(f"regress all.zarr gaps.csv --outcome height {FAST}")
    listed = [line.split(": ")[-1] for line in err.splitlines() if line.startswith("Left out")]
    assert (status, listed) == (0, ["s00", "stranger", "s05"])
    assert "in 23 samples" in run(f"regress all.zarr table.csv --outcome gapped {FAST}")[1]


def test_events_may_be_true_and_false(run):
    line = f"regress all.zarr table.csv --outcome months {FAST} --event"
    assert run(line, "flag")[:2] == (0, run(line, "died")[1])


@pytest.mark.parametrize("flag", ["-o", "--save-model"])
def test_input_store_is_never_overwritten(run, tmp_path, flag):
    store = shutil.copytree("all.zarr", tmp_path / "copy.zarr")
    for inputs in ([store, "table.csv"], ["all.zarr", "table.csv", "--versus", store]):
        status, _, err = run("regress", *inputs, "--outcome", "height", "--overwrite", flag, store)
        assert status == 1
        assert "input" in err
    assert td.open_store(store).attrs["kind"] == "sect"


@pytest.mark.slow
def test_saved_model_predicts_from_files_and_stores(run, tmp_path):
    model = tmp_path / "model.zarr"
    line = f"regress all.zarr table.csv --outcome mass --covariates age,site {FAST} --save-model"
    assert run(line, model)[0] == 0
    options = ["--covariates", "table.csv", "--format", "csv"]
    actual = read_output(run("predict", model, "meshes", *options)[1])
    from_store = read_output(run("predict", model, "all.zarr", *options)[1])
    pd.testing.assert_frame_equal(actual, from_store, rtol=1e-4)
    expected = pd.read_csv("table.csv", index_col="id")["mass"][NAMES]
    assert actual["prediction"].tolist() == pytest.approx(expected.tolist(), abs=0.2)
    assert expected.between(actual["lower"], actual["upper"]).all()
    assert "--covariates must name a table with age and site" in run("predict", model, "meshes")[2]
    assert "different grids" in run("predict", model, "wide.zarr", *options)[2]
    assert run("info", model)[0] == 0
    assert run("report", model, "-o", tmp_path / "report.html")[0] == 1


@pytest.mark.slow
def test_point_files_are_classified_and_predicted(tdadask, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rng, frames = np.random.default_rng(0), []
    for index, name in enumerate(NAMES):
        points = rng.normal(size=(120, 2))
        if index % 2:
            points[:60] /= np.linalg.norm(points[:60], axis=1, keepdims=True)
        types = ["CD8"] * 60 + ["other"] * 60
        frames.append(pd.DataFrame(points, columns=["x", "y"]).assign(cloud=name, type=types))
    pd.concat(frames[:20]).to_csv("cells.csv", index=False)
    pd.concat(frames[20:]).to_csv("new.csv", index=False)
    pd.DataFrame({"id": NAMES, "pattern": ["blob", "ring"] * 12}).to_csv("labels.csv", index=False)
    line = f"regress cells.csv labels.csv --classes --where type=CD8 {FAST} --save-model m.zarr"
    status, out, _ = tdadask(*line.split(), "-o", "r.zarr")
    assert status == 0
    assert "persistence predicts pattern in 20 samples" in out
    assert "filtration" in td.RegressionResult(td.open_store("r.zarr")).describe_methods()
    actual = read_output(tdadask("predict", "m.zarr", "new.csv", "--format", "csv")[1])
    assert actual["prediction"].to_dict() == dict(
        zip(NAMES[20:], ["blob", "ring"] * 2, strict=True)
    )

    Path("box.csv").write_text("xmin,xmax,ymin,ymax\n-2,2,-2,2\n")
    cropped = [*line.split(), "--overwrite", "--window", "box.csv"]
    assert "add --crop" in tdadask(*cropped)[2]
    assert tdadask(*cropped, "--crop")[0] == 0
    assert "--window is required" in tdadask("predict", "m.zarr", "new.csv")[2]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("all.zarr", "then a table"),
        ("all.zarr wide.zarr table.csv --outcome height", "different grids"),
        ("all.zarr table.csv --outcome same", "outcome is constant"),
        ("all.zarr table.csv --outcome kind", "--classes"),
        ("all.zarr table.csv --outcome weight", "no column 'weight'"),
        ("all.zarr table.csv --outcome height --versus heights.csv", "holds the outcome"),
        ("all.zarr table.csv --outcome height --versus copy.csv", "holds the outcome"),
        ("all.zarr table.csv --outcome height --covariates height", "holds the outcome"),
        ("all.zarr table.csv --outcome months --event died --versus deaths.csv", "in 'Died'"),
        ("all.zarr table.csv --outcome height --versus ids.csv", "names only"),
        ("all.zarr table.csv --outcome months --event kind", "use 1 where"),
        ("all.zarr table.csv --outcome gapped --event died", "censored time is missing for s00"),
        ("all.zarr table.csv --outcome typed --classes", "both 'ctrl' and 'Ctrl'"),
        ("all.zarr table.csv --outcome months --classes", "omit --classes"),
        ("all.zarr table.csv --outcome height --combine", "add --versus"),
        ("all.zarr table.csv --outcome height --permutations 0", "--permutations must"),
        ("all.zarr table.csv --outcome height --where a=b", "need point files"),
        ("all.zarr table.csv --outcome height -o x.zarr --save-model x.zarr", "apart from"),
        ("pht.zarr table.csv --outcome height", "store of pht"),
    ],
)
def test_invalid_input_exits_with_one_line(run, arguments, message):
    status, out, err = run(f"regress {arguments}")
    assert (status, out) == (1, "")
    assert message in err.splitlines()[-1]
