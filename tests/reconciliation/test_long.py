import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal

from skforecast_hier import Hierarchy, align, is_coherent, naive_residuals, reconcile
from tests.helpers import (
    as_pandas,
    dense_mint,
    dense_w,
    long_frame,
    random_residuals,
    seven_nodes,
    wide_values,
)

H = seven_nodes()
S = H.summing_matrix.toarray()
PAST, AHEAD = (
    pd.date_range("2024-01-07", periods=23, freq="W").to_series().pipe(lambda d: (d[:20], d[20:]))
)
BASE = np.random.default_rng(0).uniform(1, 9, (3, 7)) * S.sum(axis=1)
ERRORS = random_residuals(np.random.default_rng(1), H, 20)
FORECASTS, RESIDUALS = long_frame(BASE, H, AHEAD), long_frame(ERRORS, H, PAST, "residual")


def shuffled(frame):
    return frame.sample(frac=1, random_state=0)


def test_rows_are_joined_on_keys_and_dates(to_frame):
    forecasts = FORECASTS.assign(note=FORECASTS.unique_id + "!")
    options = {"method": "mint_shrink", "residuals": to_frame(shuffled(RESIDUALS))}
    result = reconcile(to_frame(shuffled(forecasts)), H, **options)
    assert type(result) is type(to_frame(forecasts))
    assert_allclose(wide_values(result, H), dense_mint(S, dense_w("mint_shrink", S, ERRORS), BASE))
    assert_allclose(wide_values(result, H, "base_forecast"), BASE)
    result = as_pandas(result)
    assert_frame_equal(result, as_pandas(reconcile(to_frame(forecasts), H, **options)))
    assert (result.note == result.unique_id + "!").all()
    assert is_coherent(result, H)
    assert not is_coherent(forecasts, H)


def test_each_model_has_its_own_residuals():
    forecasts = FORECASTS.rename(columns={"forecast": "ets"}).assign(arima=lambda f: f.ets + 1)
    other = ERRORS * np.arange(1, 8)
    residuals = RESIDUALS.assign(arima=long_frame(other, H, PAST).forecast)
    result = reconcile(
        forecasts, H, method="wls_var", residuals=residuals, value_col=["ets", "arima"]
    )
    for name, base, errors in [("ets", BASE, ERRORS), ("arima", BASE + 1, other)]:
        expected = dense_mint(S, dense_w("wls_var", S, errors), base)
        assert_allclose(wide_values(result, H, name), expected)


def test_residuals_after_the_origin_change_nothing():
    later = long_frame(np.full((3, 7), 1e3), H, AHEAD, "residual")
    results = [
        reconcile(FORECASTS, H, method="wls_var", residuals=residuals)
        for residuals in (RESIDUALS, pd.concat([RESIDUALS, later]))
    ]
    assert_frame_equal(*results)
    with pytest.raises(ValueError, match="No row of residuals is dated before 2024-05-26"):
        reconcile(FORECASTS, H, method="wls_var", residuals=later)


@pytest.mark.parametrize("function", [reconcile, align])
def test_folds_are_reconciled_on_their_own_series(to_frame, function):
    early = FORECASTS[FORECASTS.unique_id != "d"]
    folds = pd.concat([early.assign(cutoff=PAST.iloc[-2]), FORECASTS.assign(cutoff=PAST.iloc[-1])])
    result = as_pandas(function(to_frame(shuffled(folds)), H))
    fewer = Hierarchy.from_frame(H.nodes.iloc[3:6], [[], ["store"]])
    for (_, fold), frame, hierarchy in zip(
        result.groupby("cutoff"), [early, FORECASTS], [fewer, H], strict=True
    ):
        assert_allclose(fold.forecast, function(frame, hierarchy).forecast)


def test_residuals_with_the_fold_column_stay_with_their_fold():
    folds = pd.concat([FORECASTS.assign(model=name) for name in "xy"])
    scaled = long_frame(ERRORS * np.arange(1, 8), H, PAST, "residual")
    residuals = pd.concat([RESIDUALS.assign(model="x"), scaled.assign(model="y")])
    result = reconcile(folds, H, method="wls_var", residuals=residuals, by="model")
    expected = reconcile(FORECASTS, H, method="wls_var", residuals=scaled)
    assert_allclose(result[result.model == "y"].forecast, expected.forecast)


def test_levels_that_are_not_read_may_be_absent(to_frame):
    series = FORECASTS[FORECASTS.unique_id.isin(list("abcd"))]
    result = reconcile(to_frame(series), H, method="bottom_up")
    assert_allclose(wide_values(result, H), BASE[:, 3:] @ S.T)
    without_total = to_frame(FORECASTS[FORECASTS.unique_id != "total"])
    result = align(without_total, H, level=["store"], clip=None)
    assert_allclose(wide_values(result, H)[:, 1:3], BASE[:, 1:3])
    assert is_coherent(result, H)


def test_quantiles_take_the_alignment_factor():
    result = align(FORECASTS.assign(q90=2 * FORECASTS.forecast, qty=FORECASTS.forecast), H)
    assert_allclose(result.forecast, result.base_forecast * result.factor)
    assert_allclose(result.q90, 2 * result.forecast)
    assert_allclose(result.qty, result.base_forecast)


def test_quantiles_follow_a_reconciled_forecast():
    result = reconcile(FORECASTS.assign(q10=0.5 * FORECASTS.forecast), H, nonnegative=True)
    assert_allclose(result.q10, 0.5 * result.forecast)
    with pytest.raises(ValueError, match="time_col="):
        is_coherent(result.rename(columns={"ds": "week"}), H)


def test_middle_out_by_historical_shares():
    sales = np.tile([1.0, 3, 2, 2], (20, 1))
    sales[1:11, 3] = 0  # absent from the export below
    history = long_frame(H.sum_up(sales), H, PAST, "y").query("y > 0").tail(70)
    stores = FORECASTS[FORECASTS.unique_id.str.startswith("store")]
    result = wide_values(align(stores, H, level=["store"], history=history), H)
    assert_allclose(result[:, 3:], BASE[:, [1, 1, 2, 2]] * [1 / 4, 3 / 4, 2 / 3, 1 / 3])


def test_whole_units_keep_a_budget():
    forecasts = FORECASTS.assign(forecast=FORECASTS.forecast.round())
    result = reconcile(forecasts, H, fixed=["total"], nonnegative=True, whole_units=True)
    assert (result.forecast % 1 == 0).all()
    assert_allclose(wide_values(result, H)[:, 0], BASE[:, 0].round())
    assert is_coherent(result, H, rtol=0)


@pytest.mark.parametrize("season_length", [1, 4])
def test_naive_residuals_equal_differences(to_frame, season_length):
    sales = np.random.default_rng(0).poisson(2.0, (20, 4)) + np.eye(20)[:, :1]
    export = long_frame(sales, H.subset(H.node_level == 2), PAST, "y").query("y > 0")
    result = naive_residuals(to_frame(export), H, season_length=season_length, n_periods=6)
    assert_allclose(
        wide_values(result, H, "residual"),
        (sales[-6:] - sales[-6 - season_length : -season_length]) @ S.T,
    )
    assert as_pandas(result).ds.max() == PAST.iloc[-1]


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        (
            lambda f: f.assign(ds=f.ds.where(f.unique_id != "b", f.ds - pd.Timedelta(weeks=20))),
            "node 'b' has 'forecast' for the dates '2024-01-07'.*others have it for '2024-05-26'",
        ),
        (lambda f: f.iloc[1:], "node 'total' has 'forecast' for the dates '2024-06-02'"),
        (lambda f: pd.concat([f, f.tail(1)]), "Duplicate rows: the node 'd' at 2024-06-09"),
        (lambda f: f[f.unique_id != "c"], "series 'c' has no 'forecast'"),
        (lambda f: f.replace({"unique_id": {"a": "A"}}), "'A', which is not a node"),
        (lambda f: f.assign(forecast=np.inf), "infinite for the node 'total'"),
        (lambda f: f.drop(columns="forecast"), "'forecast' is missing.*value_col="),
        (lambda f: f.assign(forecast="many"), "'forecast' must hold numbers"),
    ],
)
def test_bad_forecasts(to_frame, edit, message):
    with pytest.raises(ValueError, match=message):
        reconcile(to_frame(edit(FORECASTS)), H)
