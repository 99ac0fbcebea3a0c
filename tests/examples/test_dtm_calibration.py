import importlib
from pathlib import Path

import pytest


@pytest.mark.slow
def test_tables_have_a_row_for_each_scenario(monkeypatch, capsys):
    monkeypatch.syspath_prepend(Path(__file__).parents[2] / "examples")
    calibration = importlib.import_module("dtm_calibration")
    calibration.main(["planar", "cohorts", "--points", "300", "--fraction", "0.01"])
    output = capsys.readouterr().out
    for name in calibration.scenarios.PLANAR_WITHOUT_HOLE | calibration.scenarios.PLANAR_WITH_HOLE:
        assert f"| {name} | " in output
    assert "| ring | 1.00 |" in output
    assert "of 2 cohorts of 50 clouds" in output
