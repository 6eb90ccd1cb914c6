"""A series without a history has its own promotions, and none of its neighbours'."""

import numpy as np
import pandas as pd
import pytest

import skforecast_hier as sh

LIFTS = {"snacks": 3.0, "soap": 1.5}


def chain():
    """Items that sell 40 a week, and their department's lift when they are promoted."""
    rng = np.random.default_rng(0)
    item, store, week = np.indices((24, 2, 60)).reshape(3, -1)
    X = pd.DataFrame({"ds": week, "store": store, "dept": np.take(list(LIFTS), item % 2)})
    X = X.assign(unique_id=100 * item + store, promo=1 * (rng.random(len(X)) < 0.15), price=2.0)
    return X, rng.poisson(40 * X.dept.map(LIFTS) ** X.promo)


@pytest.mark.parametrize("partition_by", [None, "store"])
@pytest.mark.parametrize("depts", [["snacks"], list(LIFTS)], ids=["one", "two"])
def test_a_launch_has_its_own_promotions(depts, partition_by):
    X, y = chain()
    forecaster = sh.HierarchicalForecaster(
        levels=[[], ["dept"], ["store"]], horizon=3, partition_by=partition_by
    ).fit(X, y)
    known = X[X.ds < 3].assign(promo=lambda own: 1 * (own.ds == 0), ds=lambda own: own.ds + 60)
    new = pd.concat(
        pd.DataFrame({"unique_id": -1 - i, "dept": dept, "ds": [60, 61, 62], "promo": [0, 1, 0]})
        for i, dept in enumerate(depts)
    ).assign(store=1, price=3.0)
    plan = forecaster.forecast(pd.concat([known, new]), uplift=True).set_index("unique_id")
    for i, dept in enumerate(depts):
        own = plan.loc[str(-1 - i)]
        assert own.forecast.tolist() == pytest.approx([40, 40 * LIFTS[dept], 40], rel=0.1)
        assert own.uplift.tolist() == pytest.approx([0, 40 * (LIFTS[dept] - 1), 0], rel=0.15, abs=2)
