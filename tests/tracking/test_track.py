import io

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal

import skforecast_hier as sh
from tests.forecasting.panels import cut, fitted

TABLE = sh.make_retail_panel(8, 2, 66).astype(
    dict.fromkeys(["unique_id", "item", "dept", "store"], str)
)
TABLE = TABLE.drop(columns=["price", "promo"])
LEVELS = [[], ["store"], ["store", "dept"]]
FORECASTERS = [fitted(cut(TABLE, n)[0], 3, levels=LEVELS) for n in (6, 5)]
PLANS = [forecaster.forecast(quantiles=[0.1, 0.9]) for forecaster in FORECASTERS]
WEEKS = sorted(TABLE.ds.unique())


def test_what_is_empty_is_null_in_polars():
    sales = cut(TABLE, 5)[0]
    tracked = sh.track(pl.from_pandas(PLANS[0]), pl.from_pandas(sales))
    total = tracked.filter(level="total")["y"]
    assert total.to_list() == [sales.y[sales.ds == sales.ds.max()].sum(), None, None]


def test_it_scores_as_a_backtest_does():
    sales = cut(TABLE, 3)[0]
    sales = sales.assign(y=sales.y.mask(sales.index == sales.index[-1]))
    results = sh.backtest(FORECASTERS[0], sales.drop(columns="y"), sales.y, cv=1)
    tracked = sh.track(PLANS[0], sales)
    assert_frame_equal(tracked[results.columns], results, check_dtype=False)


@settings(max_examples=15, deadline=None, derandomize=True)
@given(st.integers(0, 1000), st.integers(55, 60), st.booleans())
def test_actuals_are_the_sums_of_the_rows_and_zero_without_one(seed, first_week, has_tags):
    sales = TABLE[TABLE.ds.between(WEEKS[first_week], WEEKS[62])].sample(
        frac=0.6, random_state=seed
    )
    tracked = sh.track(PLANS, sales if has_tags else sales[["unique_id", "ds", "y"]])
    for row in tracked.sample(25, random_state=seed).itertuples():
        keys = (
            {"unique_id": row.unique_id}
            if row.level == "bottom"
            else {"store": row.store, "dept": row.dept}
        )
        own = sales[sales.ds == row.ds]
        for name, value in keys.items():
            own = own if pd.isna(value) else own[own[name] == value]
        assert_allclose(row.y, own.y.sum() if row.ds <= WEEKS[62] else np.nan)


def test_revisions_and_steps():
    tracked = sh.track(pl.from_pandas(pd.concat(PLANS[::-1])), pl.from_pandas(TABLE)).to_pandas()
    total = tracked[tracked.level == "total"].sort_values(["cutoff", "ds"])
    old, new = (plan.forecast[:3].to_numpy() for plan in PLANS)
    assert total.step.tolist() == [1, 2, 3] * 2
    assert_allclose(total.revision, [*[np.nan] * 3, *(new[:2] - old[1:]), np.nan])


def test_plans_without_a_cutoff_and_from_text_files(tmp_path):
    PLANS[0].drop(columns="cutoff").to_csv(tmp_path / "plan.csv", index=False)
    tracked = sh.track([pd.read_csv(tmp_path / "plan.csv"), PLANS[1]], TABLE)
    assert_frame_equal(tracked, sh.track(PLANS, TABLE))


def test_what_overrides_added_or_cost():
    sold = TABLE.y[TABLE.ds == WEEKS[60]].sum()
    held = FORECASTERS[0].forecast(
        overrides=pd.DataFrame({"unique_id": ["total"], "ds": WEEKS[60], "forecast": sold})
    )
    assert_allclose(held.before_overrides, PLANS[0].forecast)
    tracked = sh.track([held, PLANS[1]], TABLE)
    assert tracked.override_gain[0] == pytest.approx(abs(PLANS[0].forecast[0] - sold))
    assert_allclose(tracked.override_gain[tracked.ds != WEEKS[60]], 0, atol=1e-9)


def test_months_are_scored_once_they_are_over():
    forecaster = fitted(cut(TABLE, 9)[0], 9, levels=LEVELS)
    sales = cut(TABLE, 2)[0]
    tracked = sh.track(forecaster.forecast(period="MS"), sales)
    sums = forecaster.hierarchy_.aggregate(sales, "y", period="MS")
    expected = tracked[["unique_id", "ds"]].merge(sums[sums.complete], how="left").y
    assert_allclose(tracked.y, expected)
    assert 0 < expected.count() < len(expected)


def test_unavailable_series_are_not_scored():
    label = TABLE.unique_id.iloc[0]
    tracked = sh.track(PLANS[0], TABLE.assign(open=TABLE.unique_id != label), available_col="open")
    assert tracked.y.isna().tolist() == (tracked.unique_id == label).tolist()
    by_level = tracked.dropna(subset="y").groupby("level")[["y", "forecast"]].sum()
    assert_allclose(by_level, by_level.iloc[[0] * 4])


def test_an_aggregate_is_scored_only_on_what_its_forecast_and_its_actual_share():
    plan, recent = PLANS[0], TABLE[(TABLE.store == "S1") & (TABLE.ds >= WEEKS[60])]
    tracked = sh.track(plan, recent, gaps="missing").set_index("unique_id")
    scored = tracked[tracked.level == "bottom"].dropna(subset="y").groupby("ds").forecast.sum()
    assert_allclose(tracked.forecast["total"], scored)
    tracked = sh.track(
        plan[plan.level != "bottom"], TABLE.assign(ok=TABLE.store == "S1"), available_col="ok"
    )
    assert tracked.y.notna().tolist() == (tracked.store == "S1").tolist()


@pytest.mark.parametrize("period", [None, 2])
def test_a_plan_with_a_time_zone_survives_a_text_file(period):
    sales = TABLE.assign(ds=TABLE.ds.dt.tz_localize("Europe/Berlin"))
    plan = fitted(cut(sales, 6)[0], 6, levels=LEVELS).forecast(period=period)
    assert_frame_equal(
        sh.track(pd.read_csv(io.StringIO(plan.to_csv(index=False))), sales), sh.track(plan, sales)
    )


def test_exceptions_rank_small_and_large_sellers_by_their_own_noise():
    rng = np.random.default_rng(0)
    means = {"large": 5000, "collapse": 40, "boom": 5, "gone": 12} | {
        f"usual{n}": 1 + n for n in range(40)
    }
    sold = pd.DataFrame({name: rng.poisson(mean, 30) for name, mean in means.items()})
    sold["large"] = rng.normal(5000, 900, 30).round()
    sold.loc[28:, ["collapse", "boom", "gone"]] = 4, 60, 0
    sold["new"] = np.where(sold.index > 27, 9, 0)
    sales = (
        sold.rename_axis("ds")
        .melt(var_name="unique_id", value_name="y", ignore_index=False)
        .reset_index()
    )
    plans = [
        pd.DataFrame(
            {"unique_id": list(means), "cutoff": cutoff, "ds": ds, "forecast": means.values()}
        )
        for cutoff in (27, 28)
        for ds in (cutoff + 1, cutoff + 2, cutoff + 3)
    ]
    plans[4].loc[10, "forecast"] = 70
    _, exceptions = sh.track(plans, sales, return_exceptions=True)
    assert exceptions.set_index("unique_id").kind.to_dict() == {
        "boom": "sold_more",
        "collapse": "sold_less",
        "gone": "no_sales",
        "new": "unplanned",
        "usual6": "revised",
    }
    assert exceptions.score.is_monotonic_decreasing
    assert exceptions.loc[0, ["unique_id", "start", "end", "expected", "found"]].tolist() == [
        "boom",
        28,
        29,
        10,
        120,
    ]


@pytest.mark.parametrize(
    ("plans", "sales", "message"),
    [
        ([PLANS[0]] * 2, TABLE, "two rows for 'total'"),
        (PLANS, TABLE.assign(unique_id="0" + TABLE.unique_id), "nothing like the plans'"),
        (PLANS, TABLE.assign(ds=TABLE.ds + pd.Timedelta(days=1)), "irregular"),
        (
            PLANS,
            pd.concat([TABLE, TABLE.assign(ds=TABLE.ds + pd.Timedelta(days=1))]),
            "Add the sales up",
        ),
        (PLANS[0][PLANS[0].ds == WEEKS[62]], TABLE, "some of their steps, pass freq='7D'"),
        (PLANS[0].drop(columns="forecast"), TABLE, "'forecast' is missing"),
        (PLANS[0].query("level != 'bottom'"), TABLE.drop(columns="store"), "which 'store' each"),
        ([], TABLE, "plans is empty"),
    ],
)
def test_bad_input(plans, sales, message):
    with pytest.raises(ValueError, match=message):
        sh.track(plans, sales)
