"""What a planner knows: availability, successors, moves, and rows for whole groups."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from pandas.testing import assert_frame_equal
from sklearn.model_selection import cross_val_score

import skforecast_hier as sh
from tests.forecasting.panels import cut
from tests.helpers import as_pandas
from tests.sales.tables import LEVELS, counts, fit, node, table

RNG = np.random.default_rng(1)
IN_STOCK = RNG.random((12, 120)) > 0.3
STOCK = table(counts() * IN_STOCK, in_stock=IN_STOCK)


@pytest.mark.parametrize(
    "values", [[False, True], ["no", "yes"], [None, "x"], [0.1, 1], [0.5, 1]], ids=str
)
def test_sales_without_availability_are_unobserved_or_scaled(values):
    share = np.where(IN_STOCK, 1, values[0] if isinstance(values[0], float) else 0)
    model = fit(
        table(counts(100 * share), in_stock=np.take(values, IN_STOCK * 1)), available_col="in_stock"
    )
    assert_allclose(node(model.forecast()), 1200, rtol=0.03)
    assert "in_stock" not in model.estimator_.feature_names_in_


def test_the_future_may_declare_a_closure_or_leave_the_column_out():
    past, future = cut(STOCK, 4)
    model = fit(past, available_col="in_stock")
    assert_frame_equal(model.forecast(future.drop(columns="in_stock")), model.forecast())
    share = future.store.map({"S0": 0, "S1": 0.5, "S2": 1})
    plan = model.forecast(future.assign(in_stock=share), [0.9])
    assert_allclose([node(plan, f"store=S{i}")[0] for i in range(3)], [0, 200, 400], rtol=0.06)
    assert not node(plan, "store=S0", "q90").any()
    new = future[:4].assign(unique_id="new", in_stock=[0, 0, 1, 1])
    assert_allclose(node(model.forecast(new), "new"), [0, 0, 100, 100], rtol=0.1)
    with pytest.raises(ValueError, match="'in_stock' is 50 for the series 's00'"):
        model.forecast(future.assign(in_stock=50))


def test_a_long_delisting_lasts_until_it_is_declared_over():
    listed = (np.arange(120) < 60) | (np.arange(12)[:, None] > 0)
    past, future = cut(table(counts() * listed, listed=listed), 4)
    model = fit(past, available_col="listed")
    assert model.findings_.kind.tolist() == ["delisted_series"]
    assert_allclose(node(model.forecast()), 1100, rtol=0.03)
    assert_allclose(node(model.forecast(future.assign(listed=True)), "s00"), 100, rtol=0.1)


def test_zeros_that_are_declared_available_are_no_outage():
    sales = counts()
    sales[0, 50:60] = 0
    frame = table(sales, listed=True)
    assert "outage" in fit(frame.drop(columns="listed")).findings_.kind.tolist()
    assert "outage" not in fit(frame, available_col="listed").findings_.kind.tolist()


def test_backtests_and_scorers_hide_availability_and_score_only_what_was_available():
    forecaster = sh.HierarchicalForecaster(levels=LEVELS, horizon=4, available_col="in_stock")
    X, y, cv = STOCK.drop(columns="y"), STOCK.y, sh.PanelTimeSeriesSplit(1, horizon=4)
    results, findings = sh.backtest(forecaster, X, y, cv=cv, return_findings=True)
    rows = results.query("level == 'bottom'")
    assert_array_equal(rows.y.notna(), IN_STOCK[:, -4:].ravel())
    assert_allclose(rows.forecast, 100, rtol=0.12)
    assert f"{(~IN_STOCK[:, -4:]).sum()} of 48 cells are not scored" in findings.message.iloc[-1]
    assert_allclose(
        -cross_val_score(forecaster, X, y, cv=cv, scoring=sh.demand_scorer("wape")),
        sh.wape(rows.y, rows.forecast),
    )
    assert_allclose(
        -cross_val_score(forecaster, X, y, cv=cv, scoring=sh.hierarchical_scorer("wape")),
        sh.evaluate(results).wape.mean(),
    )
    assert cross_val_score(forecaster, X, y, cv=cv)[0] < 0.3  # knowing the stock-outs gives 0.97


def with_successor(start):
    """s00 sells 500 a week, and from `start` on it is called "new"."""
    frame = table(counts(np.where(np.arange(12)[:, None], 100, 500)))
    is_new = (frame.unique_id == "s00") & (frame.index % 120 >= start)
    return frame.assign(
        unique_id=frame.unique_id.mask(is_new, "new"), replaces=np.where(is_new, "s00", None)
    )


@pytest.mark.parametrize("partition_by", [None, "store"])
@pytest.mark.parametrize("when", ["fit", "update"])
def test_a_successor_inherits_the_history(when, partition_by):
    frame = with_successor(119)
    past, week = cut(frame, 1)
    model = fit(
        frame if when == "fit" else past, predecessor_col="replaces", partition_by=partition_by
    )
    plan = (model if when == "fit" else model.update(week.drop(columns="y"), week.y)).forecast()
    assert_allclose(
        [node(plan, name)[0] for name in ("s00", "new", "total")], [0, 500, 1600], rtol=0.05
    )


def test_a_successor_in_the_future_takes_over_from_its_first_row():
    past, future = cut(with_successor(118), 4)
    model = fit(past, predecessor_col="replaces")
    plan = model.forecast(future)
    assert_allclose(node(plan, "s00"), [500, 500, 0, 0], rtol=0.05)
    assert_allclose(node(plan, "new"), [0, 0, 500, 500], rtol=0.05)
    assert_allclose(node(plan), node(model.forecast()))


def test_a_replaced_aggregate_has_no_negative_base_forecast():
    past, future = cut(with_successor(118), 4)
    past, future = (frame.assign(item=frame.unique_id) for frame in (past, future))
    forecaster = sh.HierarchicalForecaster(levels=[["item"]], horizon=4, predecessor_col="replaces")
    forecaster.fit(past.drop(columns="y"), past.y)
    low = pd.DataFrame({"unique_id": "item=s00", "ds": future.ds.unique(), "forecast": 400.0})
    plan = forecaster.forecast(future, aggregate_forecasts=low)
    assert_allclose(plan[plan.unique_id == "item=s00"].base_forecast, [400, 400, 0, 0])


def test_a_line_of_successors_by_item_within_each_store():
    frame = table(counts(n_series=3)).drop(columns="unique_id")
    generation = np.digitize(frame.index % 120, [60, 118])
    frame = frame.assign(
        item=np.take(list("cba"), generation), old=np.take([None, "c", "b"], generation)
    )
    plan = fit(frame, id_col=["store", "item"], predecessor_col="old").forecast()
    assert_allclose(plan.groupby("item").forecast.sum(), [1200, 0, 0], rtol=0.05)


@pytest.mark.parametrize(
    ("names", "message"),
    [
        ({"s01": "gone"}, "gives 'gone' as the predecessor of 's01'"),
        ({"s01": "s02", "s02": "s01"}, "its own predecessor"),
    ],
)
def test_bad_predecessors(names, message):
    frame = table(counts())
    with pytest.raises(ValueError, match=message):
        fit(frame.assign(old=frame.unique_id.map(names)), predecessor_col="old")


@pytest.mark.parametrize("partition_by", [None, "store"])
def test_a_series_takes_its_latest_tags(partition_by):
    frame = table(counts())
    is_moved = frame.unique_id == "s00"
    moved = frame.assign(store=frame.store.mask(is_moved & (frame.index >= 118), "S1"))
    always = frame.assign(store=frame.store.mask(is_moved, "S1"))
    model = fit(moved.sample(frac=1, random_state=0), partition_by=partition_by)
    assert_frame_equal(model.forecast(), fit(always, partition_by=partition_by).forecast())
    assert "from store 'S0' to 'S1'" in model.findings_.message.item()

    past, late = cut(moved, 2)
    model = fit(past, partition_by=partition_by)
    for rows in (
        late[late.index % 2 == 0],
        late[late.index % 2 == 1],
        past[:3],
    ):  # old rows move nothing
        model.update(rows.drop(columns="y"), rows.y)
    assert model.hierarchy_ == sh.Hierarchy.from_frame(moved, LEVELS)
    assert_allclose(node(model.forecast(), "store=S1"), 500, rtol=0.05)


PROMO = RNG.random((12, 120)) < 0.2
PAST, FUTURE = cut(
    table(counts(100 + 100 * PROMO), promo=PROMO * 1.0, item=np.arange(12)[:, None] // 3), 4
)
WEEK = FUTURE.ds.min()


@pytest.fixture(scope="module", params=[None, "store"])
def model(request):
    return fit(PAST, levels=[*LEVELS, ["item"]], partition_by=request.param)


@pytest.mark.parametrize(
    ("keys", "covers"),
    [
        ({"item": [2]}, "item == 2"),
        ({"unique_id": [None], "item": [2], "store": ["S1"]}, "item == 2 and store == 'S1'"),
        ({"unique_id": ["store=S1"]}, "store == 'S1'"),
        ({"store": [" s1"]}, "store == 'S1'"),
        ({"unique_id": [None]}, "item >= 0"),
    ],
    ids=str,
)
def test_a_row_for_a_group_applies_to_all_its_series(model, keys, covers, to_frame):
    rows = to_frame(pd.DataFrame(keys).assign(ds=WEEK, promo=1))
    spelled_out = FUTURE[FUTURE.ds == WEEK].query(covers).assign(promo=1)
    assert_allclose(as_pandas(model.forecast(rows)).forecast, model.forecast(spelled_out).forecast)
    assert_allclose(model.predict(rows), model.predict(spelled_out).sum())


def test_the_narrower_row_wins_where_it_has_a_value(model):
    rows = pd.DataFrame(
        {
            "unique_id": [None, None, "s03", "s06"],
            "store": ["S0", None, None, None],
            "ds": WEEK,
            "promo": [1, 0, 0, None],
        }
    )
    spelled_out = FUTURE[FUTURE.ds == WEEK].assign(
        promo=lambda f: (f.store == "S0") & (f.unique_id != "s03")
    )
    for order in (rows, rows[::-1]):
        assert_allclose(model.forecast(order).forecast, model.forecast(spelled_out).forecast)


def test_bad_rows_for_groups(model):
    rows = pd.DataFrame({"store": ["S1"], "ds": WEEK, "promo": 1})
    with pytest.raises(ValueError, match="is for {'store': 'S9'}, but no series"):
        model.forecast(rows.assign(store="S9"))
    with pytest.raises(ValueError, match="Duplicate rows: the rows 0, 1"):
        model.forecast(pd.concat([rows, rows]))
    with pytest.raises(ValueError, match=r"Add \['item'\] to levels"):
        fit(PAST).forecast(rows.assign(item=2))


@pytest.mark.parametrize("mistype", [lambda i: f"{i:04}", lambda i: f" {i}", float])
def test_mistyped_ids_are_the_known_series(mistype):
    past, future = (
        f.assign(unique_id=f.index // 120 + 1).drop(columns="item") for f in (PAST, FUTURE)
    )
    model, typed = fit(past), future.assign(unique_id=future.unique_id.map(mistype))
    assert_frame_equal(model.forecast(typed), model.forecast(future))
    assert model.update(typed.drop(columns="y"), typed.y).hierarchy_.n_series == 12


def test_a_new_id_that_resembles_a_known_one_can_be_declared():
    model = fit(PAST, rules=sh.SalesRules(match_ids=False))
    assert node(model.forecast(FUTURE[:4].assign(unique_id="S00")), "S00").all()
