"""The default forecaster's error on small real panels, so that no change worsens it unnoticed."""

import importlib
from pathlib import Path

import numpy as np
import pytest

import skforecast_hier as sh

#: WRMSSE from the three origins before those of the benchmark. Seeds move it by about 1%.
MEASURED = {"stallion": 0.586, "tourism": 0.337, "pasta": 0.406, "vn2": 0.525}


@pytest.mark.parametrize("name", MEASURED)
@pytest.mark.usefixtures("real_data")
def test_the_error_has_not_grown(name, monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[1] / "benchmarks")
    panels, errors = importlib.import_module("panels"), []
    for fold in panels.folds(panels.PANELS[name], 3, skip=4):
        model = sh.HierarchicalForecaster(
            levels=fold.panel.levels, horizon=fold.panel.horizon, rules=sh.SalesRules(warn=False)
        )
        model.fit(fold.train.drop(columns="y"), fold.train.y)
        errors.append(fold.score(model.predict(fold.future))["wrmsse"])
    assert np.mean(errors) < 1.03 * MEASURED[name]
