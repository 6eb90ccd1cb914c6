"""What a plan says of its effects: the uplift, the account and the intervals."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import skforecast_hier as sh
from tests.effects.tables import columns, flags, forecaster, table

PROMO = flags()
PROMO[:, -4:] = [0, 1, 0, 0]
PRICE = np.random.default_rng(2).choice([10.0, 10, 10, 10, 10, 8], (12, 124))
PRICE[:, -4:] = [10, 10, 8, 10]


@pytest.fixture(scope="module")
def promoted():
    model, future = forecaster(table(100 * 2**PROMO * (PRICE / 10) ** -2, promo=PROMO, price=PRICE))
    return model, columns(future)


def test_the_uplift_is_the_forecast_less_that_of_ordinary_weeks(promoted):
    model, future = promoted
    plan, regular = (
        model.forecast(future, uplift=True),
        model.forecast(future.assign(promo=0, price=10.0)),
    )
    assert_allclose(plan.uplift, plan.forecast - regular.forecast, atol=1e-6)
    assert_allclose(plan.uplift[:4], [0, 1200, 675, 0], atol=60)
    assert (model.forecast(uplift=True).uplift == 0).all()


def test_an_override_scales_the_uplift_with_the_forecast(promoted):
    model, future = promoted
    plan = model.forecast(future, uplift=True)
    half = plan.loc[[1], ["unique_id", "ds"]].assign(forecast=plan.forecast[1] / 2)
    held = model.forecast(future, uplift=True, overrides=half)
    assert_allclose(held.uplift[:4], plan.uplift[:4] * [1, 0.5, 1, 1], rtol=1e-3, atol=1e-6)


def test_an_open_flag_is_no_event_of_the_uplift_or_the_intervals():
    is_open = 1 - flags(0.2, seed=5)
    model, future = forecaster(table(100 * 2**PROMO * is_open, promo=PROMO, open=is_open))
    plan = model.forecast(columns(future).assign(open=1), [0.9], uplift=True)
    assert_allclose(plan.uplift[:4], [0, 1200, 0, 0], atol=80)
    assert plan.q90[0] < 1.15 * plan.forecast[0]


@pytest.mark.parametrize(("step", "term", "amount"), [(1, "promo", 1200), (2, "price", 675)])
def test_the_account_has_a_few_plain_terms(promoted, step, term, amount):
    model, future = promoted
    account = sh.explain_forecast(model, "total", future.ds.iloc[step], future).set_index("term")
    assert len(account) <= 11
    assert ("price" in account.index) == (term == "price")
    assert_allclose(account.amount[["baseline", term]], [1200, amount], rtol=0.1)
    assert account.amount.sum() == pytest.approx(model.forecast(future).forecast[step])


def relative_width(volatility):
    promo = flags(shape=(150, 124))
    promo[:, -4:] = [0, 1, 0, 0]
    lift = 3 * np.random.default_rng(3).lognormal(-(volatility**2) / 2, volatility, promo.shape)
    model, future = forecaster(table(300 * lift**promo, n_series=150, promo=promo))
    plan = pd.merge(future, model.forecast(columns(future), [0.1, 0.9]), on=["unique_id", "ds"])
    plan = plan.assign(
        covered=plan.y.between(plan.q10, plan.q90), width=(plan.q90 - plan.q10) / plan.forecast
    )
    return plan.groupby("promo")[["covered", "width"]].mean()


def test_intervals_widen_in_promotions_as_far_as_lifts_vary():
    steady, varied = relative_width(0), relative_width(0.3)
    assert_allclose([steady.covered, varied.covered], 0.8, atol=0.13)
    assert varied.width[1] > 3 * max(steady.width[1], varied.width[0])


def test_an_event_that_was_seen_once_has_a_wider_interval_than_one_seen_often():
    def width(weeks):
        event = np.isin(np.arange(124), [*weeks, 121])
        model, future = forecaster(table(3 * 1.3**event, event=event))
        plan = model.forecast(columns(future), [0.1, 0.9])
        return ((plan.q90 - plan.q10) / plan.forecast)[:2].to_numpy()

    once, often = width([20]), width(range(2, 118, 5))
    assert once[1] / once[0] > 1.2 * often[1] / often[0]
