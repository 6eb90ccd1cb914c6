"""Promotions and prices, against the truth that made the sales."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from numpy.testing import assert_allclose
from sklearn.linear_model import Ridge

import skforecast_hier as sh
from tests.effects.tables import (
    WEEKS,
    columns,
    flags,
    forecaster,
    known_effects,
    responses,
    table,
    totals,
)
from tests.helpers import seeds

PROMO = flags()
PRICE = np.random.default_rng(2).choice([10.0, 10, 10, 9, 8, 11], (12, 124))
PROMOTED = table(100 * 2**PROMO * (PRICE / 10) ** -1.5, promo=PROMO, price=PRICE)


def last_mean(history, future):
    return future["unique_id"].map(history.groupby("unique_id")["y"].mean())


def test_effects_are_factors_and_elasticities():
    rng = np.random.default_rng(3)
    heat, kind = (
        rng.normal(15, 5, 124),
        rng.choice(["none", "flyer", "display"], (12, 124), p=[0.8, 0.1, 0.1]),
    )
    mean = (
        100
        * 1.02**heat
        * 1.5 ** (kind == "flyer")
        * 3.0 ** (kind == "display")
        * (PRICE / 10) ** -2
    )
    found = responses(known_effects(table(mean, heat=heat, kind=kind, price=PRICE)))
    assert list(found) == ["heat", "kind=display", "kind=flyer", "price"]
    assert_allclose(found - [1, 0, 0, 0], np.tile([0.02, 3, 1.5, -2], (12, 1)), rtol=0.1)


def test_a_series_that_was_never_promoted_borrows_from_its_like():
    promo, lift = flags(shape=(36, 124)), np.array([1.2, 2, 4])[np.arange(36) % 3, None]
    promo[:3] = 0
    found = responses(known_effects(table(50 * lift**promo, n_series=36, promo=promo)))
    assert_allclose(found.promo, lift[:, 0], rtol=0.1)


def test_slow_sellers_share_one_lift_and_a_large_one_keeps_its_own():
    promo, size = flags(shape=(60, 124)), np.append(np.full(59, 2), 10_000)[:, None]
    found = responses(
        known_effects(table(size * np.where(size > 2, 1, 2) ** promo, n_series=60, promo=promo))
    )
    assert found.promo.iloc[:-1].mean() == pytest.approx(2, rel=0.05)
    assert found.promo.iloc[-1] == pytest.approx(1, abs=0.02)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(("age", "own_lift"), [(3, 2), (124, 1)], ids=["launch", "standing order"])
def test_sales_that_never_vary_do_not_hide_the_lift_of_slow_sellers(age, own_lift, seed):
    promo = flags(0.2, (32, 124), seed)
    promo[:2, -2] = 1
    frame = table(0.5 * 2**promo, n_series=32, seed=seed + 10, promo=promo)
    is_steady = frame.unique_id < "s002"
    frame.loc[is_steady, "y"] = 10.0 * (frame.ds >= WEEKS[-age])
    found = responses(known_effects(frame)).promo
    assert found.iloc[2:].mean() == pytest.approx(2, rel=0.1)
    assert_allclose(found.iloc[:2], own_lift, rtol=0.15)


def test_the_factors_of_past_and_future_rows():
    past, future = PROMOTED.query("ds < '2023-01-01'"), PROMOTED.query("ds >= '2023-01-01'")
    model = known_effects(past)
    level = PROMOTED["mean"] / model.predict(columns(PROMOTED))
    assert_allclose(level, level.groupby(PROMOTED.unique_id).transform("mean"), rtol=0.1)
    with pytest.raises(ValueError, match="'new'.* was not in fit"):
        model.predict(columns(future[:1]).assign(unique_id="new"))


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"blend": {"smoothing": 1}},
        {"models": [("mean", sh.FunctionModel(last_mean, net_of_effects=True))]},
        {"postprocessor": sh.TopDownAligner(level="total")},
        {"aggregate_estimator": Ridge(), "partition_by": "store"},
    ],
    ids=["default", "smoothing", "function", "top-down", "partitions"],
)
def test_no_model_and_no_aggregate_dilutes_a_promotion(options):
    promo = np.isin(np.arange(124), [9, 30, 52, 66, 90, 122]) * 1.0
    assert_allclose(*totals(table(100 * 3**promo, promo=promo), **options), rtol=0.06)


def test_a_function_models_forecast_is_finished():
    model, future = forecaster(
        PROMOTED, models=[("mean", sh.FunctionModel(last_mean))], postprocessor=None
    )
    assert_allclose(model.predict(columns(future)), last_mean(PROMOTED.drop(future.index), future))


@pytest.mark.parametrize(("freq", "n_periods"), [("D", 200), ("MS", 48)])
def test_promotions_are_told_from_the_season(freq, n_periods):
    dates = pd.date_range("2020-01-01", periods=n_periods, freq=freq)
    is_high = dates.day_of_week >= 5 if freq == "D" else dates.month >= 10
    promo = flags(np.where(is_high, 0.6, 0.1), (12, n_periods))
    found = responses(known_effects(table(100 * 2.0**is_high * 1.5**promo, dates, promo=promo)))
    assert_allclose(found.promo, 1.5, rtol=0.05)


def test_a_price_response_extends_beyond_the_past_range_and_then_levels_off():
    model, future = forecaster(PROMOTED, 1)
    sold = np.array(
        [model.predict(columns(future).assign(promo=0, price=p)).mean() for p in (10, 6, 15, 0.01)]
    )
    assert_allclose(sold[:3], 100 * np.array([1, 0.6, 1.5]) ** -1.5, rtol=0.1)
    assert sold[1] < sold[3] < 5 * sold[0]


@settings(max_examples=6)
@given(seeds)
def test_a_higher_price_never_sells_more_whatever_the_history_suggests(seed):
    rng = np.random.default_rng(seed)
    price = 10 * rng.lognormal(0, 0.15, (12, 60)) * rng.lognormal(0, 1, (12, 1))
    cut = np.log(price.mean(axis=1, keepdims=True) / price)
    rivals = np.tile(cut.clip(0).reshape(4, 3, -1).mean(axis=0), (4, 1))
    mean = rng.lognormal(3, 1, (12, 1)) * np.exp(rng.normal(0.5, 1, (12, 1)) * cut - 3 * rivals)
    frame = table(
        mean, WEEKS[:60], price=price, list_price=price * rng.lognormal(0.1, 0.05, (12, 60))
    )
    model, future = forecaster(frame, rules=sh.SalesRules(warn=False))
    for raised in (["price"], ["price", "list_price"]):
        sold = [
            model.predict(columns(future).assign(**{c: future[c] * m for c in raised}))
            for m in (0.2, 0.7, 1, 1.2, 5)
        ]
        assert (np.diff(sold, axis=0) <= 1e-6 * sold[0]).all()


def test_a_price_is_found_under_another_name_and_a_quantity_is_not_taken_for_one():
    facings = np.random.default_rng(4).choice([40.0, 60], (12, 31)).repeat(4, axis=1)
    price = 0.99 * PRICE[:, :31].repeat(4, axis=1)
    found = responses(
        known_effects(table(100 * (price / 10) ** -2 * 1.01**facings, tag=price, facings=facings))
    )
    assert_allclose(found[["tag", "facings"]].mean() - [0, 1], [-2, 0.01], rtol=0.1)


def test_a_mistyped_price_in_the_history_changes_little():
    mistyped = PROMOTED.assign(price=PROMOTED.price.mask(PROMOTED.index.isin([118, 240]), 1000))
    assert_allclose(totals(mistyped)[0], totals(PROMOTED)[0], rtol=0.02)


def test_a_negative_price_names_its_series():
    model, future = forecaster(PROMOTED)
    wrong = PROMOTED.assign(price=PROMOTED.price.mask(PROMOTED.unique_id == "s007", -2))
    for call in (forecaster, lambda frame: model.forecast(columns(frame.loc[future.index]))):
        with pytest.raises(ValueError, match=r"'price' is -2 for .*'s007'.* cannot be negative"):
            call(wrong)


@pytest.mark.parametrize(("siblings", "loss"), [("auto", 0.8), (["store"], 0.8), (None, 1)])
def test_a_promotion_takes_sales_from_the_siblings_that_the_data_shows(siblings, loss):
    rivals = np.tile(PROMO.reshape(4, 3, -1).sum(axis=0), (4, 1)) - PROMO
    model = known_effects(
        table(100 * 2**PROMO * 0.8**rivals, promo=PROMO)[lambda f: f.ds < WEEKS[-1]],
        siblings=siblings,
    )
    future = columns(table(1, WEEKS[-1:], promo=0))
    change = model.predict(future.assign(promo=future.unique_id == "s000")) / model.predict(future)
    assert_allclose(change[1:], np.where(future.store == "A", loss, 1)[1:], rtol=0.04)


@pytest.mark.parametrize("dip", [0.8, 1])
@pytest.mark.parametrize("kind", ["a flag", "the chain's flag", "a price cut"])
def test_the_week_after_a_promotion_dips_as_far_as_the_data_shows(dip, kind):
    promo = flags(0.1, (1 if kind == "the chain's flag" else 12, 124))
    promo[:, -8:] = [0, 0, 0, 0, 1, 0, 0, 0]
    after = np.roll(promo, 1, axis=1) * (1 - promo)
    column = {"price": 10 - 2.5 * promo} if kind == "a price cut" else {"promo": promo}
    forecast, mean = totals(table(100 * 2**promo * dip**after, **column))
    assert_allclose(forecast, mean, rtol=0.08 if dip < 1 else 0.04)


def test_a_lasting_state_with_low_sales_stays_in_sight():
    rival = (np.arange(124) % 10 == 0) | (np.arange(124) > 80)
    mean = 200 * 0.3**rival * np.where(np.arange(124) > 95, 1.5, 1)
    assert_allclose(*totals(table(mean, rival=rival)), rtol=0.12)


def test_an_update_learns_the_effects_of_new_periods_and_series():
    promo = flags(np.where(np.arange(124) > 90, 0.3, 0))
    frame = table(100 * 3**promo, promo=promo)
    early = frame.query("ds < '2022-09-01' and unique_id != 's011'")
    model, _ = forecaster(early)
    later = frame[(frame.ds > model.cutoff_) | (frame.unique_id == "s011")]
    assert_allclose(
        responses(model.update(columns(later), later.y)).promo, np.full(12, 3), rtol=0.05
    )


def test_the_holdout_does_not_see_its_own_effects():
    promo = np.arange(124) == 117
    model, _ = forecaster(table(100 * 3.0**promo, promo=promo))
    assert responses(model).promo.mean() == pytest.approx(3, rel=0.1)
    assert model.residuals_[:, 0].max() == pytest.approx(2400, rel=0.1)


def test_the_effects_take_their_reading_from_the_forecaster():
    with pytest.raises(ValueError, match="Pass holidays= to the forecaster"):
        forecaster(PROMOTED, effects=sh.KnownEffects(holidays="US"))
    with pytest.raises(ValueError, match="no use with effects=None"):
        forecaster(PROMOTED, effects=None, holidays="US")
    assert forecaster(PROMOTED, effects=None)[0].effects_.empty
    with pytest.raises(ValueError, match="really signed"):
        known_effects(PROMOTED.assign(y=PROMOTED.y - 130))


@pytest.mark.parametrize("rate", [0.5, 1, 30])
def test_an_export_without_zeros_keeps_a_slow_sellers_elasticity(rate):
    price = 10 - 3 * flags(shape=(90, 124))
    export = table(rate * (price / 10) ** -2, n_series=90, price=price).query("y > 0")
    assert responses(known_effects(export)).price.mean() == pytest.approx(-2, rel=0.15)


def test_a_price_that_often_leaves_its_regular_value_is_found():
    frame = PROMOTED.assign(unit_price=PROMOTED.price.where(PROMOTED.price < 11, 10) - 0.01).drop(
        columns="price"
    )
    assert responses(known_effects(frame)).unit_price.mean() < -1


def test_future_prices_in_other_units_give_a_warning():
    model, future = forecaster(PROMOTED, blend={"smoothing": 1})
    with pytest.warns(sh.SalesDataWarning, match="times its regular value"):
        model.forecast(columns(future).assign(price=1000.0))


def test_the_default_effects_are_tunable():
    assert (
        not sh.HierarchicalForecaster(levels=[], horizon=1)
        .set_params(effects__dips=False)
        .effects.dips
    )


def test_a_markdown_that_only_ran_before_one_christmas_gets_no_credit_for_it():
    week = np.arange(124)
    markdown = (week >= 100) & (week < 104) | (week >= 120)
    frame = table(1000 * np.where(week % 52 >= 48, 1.8, 1), markdown=markdown * 1.0)
    assert_allclose(*totals(frame), rtol=0.03)


@pytest.mark.parametrize("n_periods", [56, 124])
def test_a_drifting_index_implies_no_growth_that_did_not_happen(n_periods):
    week = np.arange(n_periods)
    # Sales rise within each eight weeks and then fall back, while the index only ever rises.
    mean = 1000 * (1 + 0.04 * ((week - n_periods + 4) % 8))
    frame = table(mean, WEEKS[:n_periods], index=100.0 + week)
    found = responses(forecaster(frame)[0])["index"]
    assert_allclose(found**52, 1, atol=0.05)


def test_a_lasting_change_in_a_quantity_keeps_its_effect():
    facings = 2.0 + (np.arange(124) >= np.arange(70, 118, 4)[:, None])
    frame = table(100 * 1.5**facings, facings=facings)
    rules = sh.SalesRules(covariate_kinds={"facings": "quantity"})
    assert_allclose(responses(known_effects(frame, rules=rules))["facings"], 1.5, rtol=0.05)
