"""However a table is damaged, the plan stays within 10%, or the error names the cause."""

from functools import cache

import numpy as np
import pandas as pd
import pytest
from hypothesis import HealthCheck, given, settings
from numpy.testing import assert_allclose

import skforecast_hier as sh
from tests.forecasting.panels import cut
from tests.helpers import seeds
from tests.sales.tables import fit

#: Each real panel's tag that stands for the store, its promotion, its first date and its series.
REAL = {
    "pasta_daily": ("brand", "promo", "2017-05-01", 60),
    "frat_weekly": ("store", "feature", "2009-01-01", 150),
    "tourism_monthly": ("state", None, "2008-01-01", 150),
}
GENERATED = {"D": 400, "W": 130, "MS": 64}
TABLES = {}


def load(name, real_data):
    if name in GENERATED:
        frame = sh.make_retail_panel(12, 3, GENERATED[name], freq=name)
        frame = frame.drop(columns=["item", "dept", "region", "holiday"])
    else:
        tag, promo, start, n_series = REAL[name]
        frame = real_data(name).loc[lambda f: f.ds >= start]
        frame = frame.assign(
            store=frame[tag], promo=frame[promo] if promo else frame.ds.dt.month == 1
        )
        frame = frame[frame.unique_id.isin(np.sort(frame.unique_id.unique())[:n_series])]
        frame = frame.loc[
            frame.ds <= frame.ds.quantile(0.9), ["unique_id", "ds", "y", "store", "promo"]
        ]
    types = {"unique_id": str, "store": str, "y": float, "promo": int}
    past, future = cut(frame.astype(types).reset_index(drop=True), 4)
    return past, future[future.unique_id.isin(past.unique_id)].drop(columns="y")


def plan(past, future, update=False):
    if not update:
        return fit(past, max_train_rows=8000).forecast(future)
    early, late = cut(past, 1)
    return fit(early, max_train_rows=8000).update(late.drop(columns="y"), late.y).forecast(future)


@cache
def clean_plan(name, update):
    return plan(*TABLES[name], update)


def last(past):
    return past.ds == past.ds.max()


def any_sale(rows, rng):
    return rng.choice(rows.index[rows.y > 0])


def cut_short(past, future, rng):
    past.loc[last(past), "y"] *= rng.uniform(0.1, 0.35)
    return past, future


def store_not_loaded(past, future, rng):
    return past[~(last(past) & (past.store == rng.choice(past.store.unique())))], future


def stray_date(past, future, rng):
    row = past.loc[[any_sale(past[last(past)], rng)]]
    return pd.concat(
        [past, row.assign(ds=rng.choice(future.ds.unique()))], ignore_index=True
    ), future


def typing_error(past, future, rng):
    past.loc[any_sale(past[last(past)], rng), "y"] *= 1000
    return past, future


def old_typing_error(past, future, rng):
    year_ago = (future.ds.min() - past.ds).dt.days.between(360, 368)
    past.loc[any_sale(past[year_ago], rng), "y"] *= 10_000
    return past, future


def large_credit(past, future, rng):
    past.loc[any_sale(past, rng), "y"] = -past.y.sum()
    return past, future


def respelled_flag(past, future, rng):
    spellings = np.array([["No", "Yes"], ["n ", "Y"], ["FALSE", "true"], [1, 2]], dtype=object)
    first, second = rng.integers(4), rng.integers(3)
    second = first if first == 3 else second
    return past.assign(promo=spellings[first, past.promo]), future.assign(
        promo=spellings[second, future.promo]
    )


def without_zeros(past, future, rng):
    return past[past.y != 0], future[future.unique_id.isin(past.unique_id[past.y != 0])]


def customers(past, future, rng):
    visits = past.y.clip(0) * 31 * rng.lognormal(0, 0.05, len(past))
    return past.assign(customers=visits.round()), future.assign(customers=100)


def totals(past, future, rng):
    by = ["ds", "store"][: rng.integers(1, 3)]
    sums = past.groupby(by, as_index=False).y.sum()
    sums = sums.assign(store=sums.get("store", "all"), unique_id="Sum " + sums.get("store", "all"))
    return pd.concat([past, sums], ignore_index=True), future


def mistyped_ids(past, future, rng):
    ids = future.unique_id
    chosen = ids.isin(rng.choice(ids.unique(), 10))
    return past, future.assign(unique_id=ids.mask(chosen, " " + ids.str.swapcase()))


def old_tags(past, future, rng):
    moved = (past.unique_id == past.unique_id[any_sale(past[last(past)], rng)]) & ~last(past)
    return past.assign(store=past.store.mask(moved, "former")), future


def time_zone(past, future, rng):
    zone = rng.choice(["America/Santiago", "dateutil/Asia/Tokyo", "Europe/Berlin"])
    options = {"nonexistent": "shift_forward", "ambiguous": True}
    return (
        frame.assign(ds=frame.ds.dt.tz_localize(str(zone), **options)) for frame in (past, future)
    )


IN_FIT = [cut_short, store_not_loaded, stray_date, typing_error, old_typing_error, large_credit]
IN_FIT += [respelled_flag, without_zeros, mistyped_ids, old_tags, time_zone]
REFUSED = {customers: "'customers' is nearly proportional", totals: "'Sum .*' is the sum of other"}
CASES = [(damage, False) for damage in [*IN_FIT, *REFUSED]]
CASES += [(damage, True) for damage in (cut_short, store_not_loaded, typing_error)]


@pytest.mark.parametrize(
    ("damage", "update"), CASES, ids=lambda v: getattr(v, "__name__", "update" if v else "fit")
)
@pytest.mark.parametrize(
    "name", [pytest.param(n, marks=pytest.mark.xdist_group(n)) for n in [*GENERATED, *REAL]]
)
@settings(
    max_examples=1 + settings.default.max_examples // 250,  # each example is a fit
    suppress_health_check=[HealthCheck.function_scoped_fixture],
)
@given(seed=seeds)
def test_the_plan_survives(name, damage, update, seed, request):
    if name not in TABLES:
        TABLES[name] = load(
            name, None if name in GENERATED else request.getfixturevalue("real_data")
        )
    past, future = damage(*(frame.copy() for frame in TABLES[name]), np.random.default_rng(seed))
    if damage in REFUSED:
        with pytest.raises(ValueError, match=REFUSED[damage]):
            plan(past, future)
        return
    result, expected = plan(past, future, update), clean_plan(name, update)
    assert set(result.ds.dt.date) == set(expected.ds.dt.date)
    sums, clean = (p.groupby(["level", "unique_id"]).forecast.sum() for p in (result, expected))
    assert_allclose(sums["total"], clean["total"], rtol=0.1)
    misses = sums.sub(clean, fill_value=0).abs().groupby("level").sum()
    assert misses["store"] < 0.1 * clean["store"].sum()
