"""Drop-in use with the real packages, which `.ci/versions peers` installs."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.signal import lfilter

import skforecast_hier as sh
from tests.forecasting.panels import LEVELS, cut, panel
from tests.test_docs import ROOT, blocks

mlforecast = pytest.importorskip("mlforecast")
pytestmark = pytest.mark.filterwarnings("ignore")  # the peers' own

PAST, FUTURE = cut(panel(season=0.3), 4)
REGRESSORS = [sh.HEFSRegressor(), sh.DemandRegressor(), sh.TweedieSampleWeighter()]


@pytest.mark.parametrize("regressor", REGRESSORS, ids=repr)
def test_as_the_model_in_mlforecast(regressor):
    model = mlforecast.MLForecast({"ours": regressor}, freq="W", lags=[1, 2, 3, 4])
    model.fit(PAST.astype({"store": "category"}), static_features=["store", "dept"], dropna=False)
    assert sh.wape(FUTURE.y, model.predict(4).ours) < 0.3


@pytest.mark.parametrize("regressor", REGRESSORS, ids=repr)
def test_as_the_model_in_skforecast(regressor):
    from skforecast.recursive import ForecasterRecursiveMultiSeries

    model = ForecasterRecursiveMultiSeries(regressor, lags=4)
    model.fit(PAST.pivot(index="ds", columns="unique_id", values="y").asfreq("W"))
    assert sh.wape(FUTURE.sort_values(["ds", "unique_id"]).y, model.predict(4).pred) < 0.3


def test_mols_in_skforecasts_feature_selection():
    from skforecast.feature_selection import select_features
    from skforecast.recursive import ForecasterRecursive

    y = panel(1, 900, freq="D").set_index("ds").y.asfreq("D")
    y.iloc[:] = lfilter([1], [1, 0, 0, 0, 0, -0.9], np.random.default_rng(0).normal(size=len(y)))
    forecaster = ForecasterRecursive(sh.DemandRegressor(), lags=9)
    lags, *_ = select_features(forecaster, sh.MOLSSelector(), y, subsample=1.0, verbose=False)
    assert 5 in lags
    assert len(lags) <= 2


def test_statsforecast_from_aggregate_to_reconcile():
    from statsforecast import StatsForecast
    from statsforecast.models import AutoETS, Naive

    hierarchy = sh.Hierarchy.from_frame(PAST, LEVELS)
    model = StatsForecast([AutoETS(), Naive()], freq="W")
    base = model.forecast(df=hierarchy.aggregate(PAST), h=4, fitted=True)
    fitted = model.forecast_fitted_values()
    residuals = fitted.assign(AutoETS=fitted.y - fitted.AutoETS, Naive=fitted.y - fitted.Naive)
    result = sh.reconcile(
        base, hierarchy, method="mint_shrink", residuals=residuals, value_col=["AutoETS", "Naive"]
    )
    assert not sh.is_coherent(base, hierarchy, value_col="AutoETS")
    assert sh.is_coherent(result, hierarchy, value_col="AutoETS")


def test_agreement_with_hierarchicalforecast_on_tourism(real_data):
    from hierarchicalforecast import methods
    from hierarchicalforecast.core import HierarchicalReconciliation
    from hierarchicalforecast.utils import aggregate

    sales = (
        real_data("tourism_monthly")
        .drop(columns="unique_id")
        .astype(dict.fromkeys(["state", "zone", "region", "purpose"], str))
    )
    nodes, S_df, tags = aggregate(
        sales.assign(all="AU"),
        [
            ["all"],
            ["all", "state"],
            ["all", "state", "zone"],
            ["all", "state", "zone", "region", "purpose"],
        ],
    )
    noise = np.random.default_rng(0).lognormal(0, 0.2, len(nodes))
    past, future = cut(
        nodes.assign(model=nodes.groupby("unique_id").y.transform("mean") * noise), 3
    )
    # They centre the residuals, and refuse a mean of exactly zero.
    past["model"] += (past.y - past.model).groupby(past.unique_id).transform("mean") - 1e-3
    hierarchy, base = sh.Hierarchy.from_matrix(S_df, tags), future.drop(columns="y")
    residuals = past.assign(residual=past.y - past.model).drop(columns="model")

    def reconciled(method, **options):
        return sh.reconcile(
            base, hierarchy, method=method, residuals=residuals, value_col="model", **options
        )

    history = past[past.unique_id.isin(tags["all/state/zone/region/purpose"])]
    pairs = [
        (methods.BottomUp(), reconciled("bottom_up"), 1e-9),
        *((methods.MinTrace(m), reconciled(m), 1e-6) for m in ("ols", "wls_struct", "wls_var")),
        (methods.MinTrace("mint_shrink"), reconciled("mint_shrink"), 1e-3),
        (methods.MinTrace("ols", nonnegative=True), reconciled("ols", nonnegative=True), 1e-2),
        (
            methods.TopDown("proportion_averages"),
            sh.align(base, hierarchy, history=history, value_col="model"),
            1e-9,
        ),
    ]
    for theirs, ours, tolerance in pairs:
        expected = HierarchicalReconciliation([theirs]).reconcile(
            Y_hat_df=base, Y_df=past, S_df=S_df, tags=tags
        )
        both = ours.merge(expected.drop(columns="model"), on=["unique_id", "ds"])
        assert len(both) == len(base)
        assert_allclose(both.model, both.iloc[:, -1], rtol=tolerance, atol=100 * tolerance)


def test_the_manuals_ets_and_recursive_models_join_the_blend():
    page, namespace = ROOT / "docs/models.md", {}
    exec(blocks(page, "python")[0], namespace)
    for block in blocks(page, "py"):
        assert len([line for line in block.splitlines() if line]) <= 8
        exec(block, namespace)
        name = list(namespace["forecaster"].blend_)[-1]
        assert namespace["forecaster"].blend_[name] > 0.05
        result = namespace["forecaster"].forecast_result()
        assert sh.wape(result.series_forecast, result.model_forecasts[name]) < 0.25
        namespace.setdefault("joined", []).append(name)
    assert namespace["joined"] == ["ets", "recursive"]


@pytest.mark.parametrize("method", ["ols", "wls_struct"])
def test_agreement_with_hierarchicalforecast_across_time(method):
    from hierarchicalforecast import methods
    from hierarchicalforecast.core import HierarchicalReconciliation
    from hierarchicalforecast.utils import aggregate_temporal

    months = pd.date_range("2024-01-01", periods=12, freq="MS")
    sales = pd.DataFrame(
        {"unique_id": np.repeat(["a", "b"], 12), "ds": np.tile(months, 2), "y": 9.0}
    )
    lengths = {"year": 12, "half": 6, "third": 4, "quarter": 3, "month": 1}
    base, S_df, tags = aggregate_temporal(sales, lengths)
    base["model"] = base.pop("y") * np.random.default_rng(0).lognormal(0, 0.2, len(base))
    expected = HierarchicalReconciliation([methods.MinTrace(method)]).reconcile(
        Y_hat_df=base, S_df=S_df, tags=tags, temporal=True
    )
    # They date a span by its last month.
    length = expected.temporal_id.str.partition("-")[0].map(lengths)
    rows = expected.assign(
        theirs=expected.iloc[:, -1],
        ds=months[expected.ds.dt.month - length],
        ds_end=expected.ds + pd.offsets.MonthEnd(),
    )
    ours = sh.reconcile(rows, sh.Hierarchy.from_frame(sales, []), method=method, value_col="model")
    assert len(ours) == len(base)
    assert_allclose(ours.model, ours.theirs, rtol=1e-9)
