"""A covariate means the same however it is spelled, and gives nothing away."""

from decimal import Decimal

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import skforecast_hier as sh
from tests.forecasting.panels import cut
from tests.sales.tables import LEVELS, check, counts, fit, node, table

RNG = np.random.default_rng(1)
PROMO = RNG.random((12, 120)) < 0.2
PAST, FUTURE = cut(table(counts(100 + 100 * PROMO), promo=PROMO * 1), 4)


def spelled(frame, words):
    return frame.assign(promo=pd.Series(words)[frame.promo].array)


@pytest.fixture(scope="module")
def expected():
    model = fit(PAST)
    return model.predict(FUTURE), model.forecast().forecast


@pytest.mark.parametrize(
    ("before", "after"),
    [
        (["No", "Yes"], [0, 1]),
        ([False, True], [" no", "YES "]),
        ([None, "x"], [None, "X"]),
        ([np.nan, 1], [0, 1]),
        ([1, 2], ["1", "2"]),
        ([2, 1], [2, 1]),
        (["none", "Flyer"], ["None", "flyer "]),
        (pd.Categorical([0, 1]), [False, True]),
    ],
    ids=str,
)
def test_a_flag_in_any_spelling(before, after, expected):
    model = fit(spelled(PAST, before))
    assert_array_equal(model.predict(spelled(FUTURE, after)), expected[0])
    assert_array_equal(model.forecast().forecast, expected[1])


@pytest.mark.parametrize("retype", [object, str, "category", Decimal])
def test_numbers_of_any_type(retype):
    cost = RNG.choice([1.99, 2.49, 2.99], (12, 120))
    frame = table(counts(2000 / cost**3), cost=cost)
    typed = frame.cost.astype(str).map(Decimal) if retype is Decimal else frame.cost.astype(retype)
    results = [fit(cut(f, 4)[0]).predict(cut(f, 4)[1]) for f in (frame, frame.assign(cost=typed))]
    assert_array_equal(*results)


def test_values_that_cannot_be_read_are_named():
    with pytest.raises(ValueError, match="'promo' must hold yes or no, but has 'maybe'"):
        fit(spelled(PAST, ["no", "yes"])).forecast(FUTURE.assign(promo="maybe"))
    with pytest.raises(ValueError, match="'promo' must hold numbers, but has '1,99'"):
        fit(PAST.assign(promo=np.resize(["1,99", "2,49", "2,99"], len(PAST))))


def test_a_new_category_is_reported():
    model = fit(spelled(PAST, ["none", "flyer"]), rules=None)
    with pytest.warns(sh.SalesDataWarning, match="'promo' has 'tv' in X_future"):
        assert_allclose(node(model.forecast(FUTURE.assign(promo="tv"))), 1200, rtol=0.1)


def test_a_flag_that_is_coded_differently_in_the_future_is_reported():
    with pytest.warns(sh.SalesDataWarning, match="'promo' has '2' in X_future"):
        fit(PAST, rules=None).forecast(FUTURE.assign(promo=FUTURE.promo + 1))


def test_zero_is_a_temperature_and_a_stock_but_no_price():
    heat, stock = RNG.uniform(0.5, 25, (12, 120)), RNG.integers(5, 60, (12, 120)) * ~PROMO
    past, future = cut(
        table(
            counts(np.where(heat < 4, 300, 100)) * ~PROMO,
            heat=heat,
            stock=stock,
            price=2 + PROMO[0] / 2,
        ),
        4,
    )
    model, future = fit(past), future.assign(stock=20, price=2.0)
    assert_allclose(*(model.predict(future.assign(heat=h)) for h in (0, 0.01)), rtol=0.03)
    assert model.predict(future.assign(stock=0)).max() == 0
    assert_array_equal(
        model.predict(future.assign(price=0)), model.predict(future.assign(price=np.nan))
    )


def test_a_kind_can_be_declared():
    def kind(**options):
        return (
            check(PAST, rules=sh.SalesRules(**options)).query("kind == 'covariate'").message.item()
        )

    assert "is an event" in kind()
    assert "is a state" in kind(covariate_kinds={"promo": "state"})
    model = fit(PAST, rules=sh.SalesRules(covariate_kinds={"promo": "state"}))
    assert node(model.forecast()).mean() > 1700
    with pytest.raises(ValueError, match="must map a covariate"):
        kind(covariate_kinds={"promo": "flag"})


def slow_sellers(lift=1, run=1):
    rng = np.random.default_rng(0)
    promo = (rng.random((150, 104 // run)) < 0.2).repeat(run, axis=1)
    return table(counts(0.7 * np.where(promo, lift, 1), 150, 104), promo=promo * 1)


@pytest.mark.parametrize("lift", [1, 2.5])
@pytest.mark.parametrize("run", [1, 4])
def test_an_export_gives_the_promotions_true_lift(lift, run):
    past, future = cut(slow_sellers(lift, run), 4)
    means = [
        pd.Series(fit(rows, max_train_rows=20_000).predict(future))
        .groupby(future.promo.to_numpy())
        .mean()
        for rows in (past, past[past.y > 0])
    ]
    assert_allclose(*means, rtol=0.13)


@pytest.mark.parametrize("run", [1, 8])
def test_a_change_of_price_does_not_give_a_sale_away(run):
    price = RNG.choice([8.0, 9, 10, 11], (300, 104 // run)).repeat(run, axis=1)
    rows = sh.complete_panel(table(counts(0.7, 300, 104), price=price).query("y > 0"))
    changed = rows.groupby("unique_id").price.diff().fillna(0) != 0
    assert_allclose(rows.y.groupby(changed).mean(), 0.7, rtol=0.17)  # carried forward, it is 1.4


@pytest.mark.parametrize("refit", [True, False])
def test_a_backtest_of_an_export_does_not_know_which_cells_sold(refit):
    frame = slow_sellers(2.5)
    forecaster = sh.HierarchicalForecaster(levels=LEVELS, horizon=4, max_train_rows=20_000)
    errors = [
        sh.evaluate(
            sh.backtest(forecaster, rows.drop(columns="y"), rows.y, cv=2, refit=refit)
        ).wape.iloc[-1]
        for rows in (frame, frame[frame.y > 0])
    ]
    assert_allclose(*errors, rtol=0.03)
