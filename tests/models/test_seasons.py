"""The seasonal index against its formulas, and against seasons that the generator knows."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from numpy.testing import assert_allclose
from scipy.optimize import lsq_linear

from skforecast_hier import seasonal_index
from skforecast_hier._panel._profiles import centred_mean, cycle_profile, profile_drift
from skforecast_hier.models._yearly import YearlyIndex, weekend_share
from tests.helpers import seeds
from tests.models.histories import history_of


def gappy_counts(rng, mean):
    sales = 1.0 + rng.poisson(mean)
    sales[rng.random(sales.shape) < 0.05] = np.nan
    sales[0, :5] = np.nan
    return sales


def slow_trend(sales, width):
    trend = np.full(sales.shape, np.nan)
    for series, t in zip(*np.nonzero(~np.isnan(sales)), strict=True):
        launch = np.flatnonzero(~np.isnan(sales[series]))[0]
        start = min(max(t - width // 2, launch), sales.shape[1] - width)
        trend[series, t] = np.nanmean(sales[series, start : start + width])
    return trend


@given(seeds)
def test_the_weekly_profile_equals_the_formula(seed):
    rng = np.random.default_rng(seed)
    sales = gappy_counts(rng, np.tile(rng.uniform(5, 15, (4, 7)), 6))
    trend, weight = slow_trend(sales, 7), 0.5 ** (np.arange(41, -1, -1) / 364)
    assert_allclose(centred_mean(sales, 7), trend)

    def by_weekday(values):
        return np.nansum((values * weight).reshape(4, 6, 7), axis=1)

    own = by_weekday(sales) / by_weekday(trend)
    panel = by_weekday(sales).sum(axis=0) / by_weekday(trend).sum(axis=0)
    squares = by_weekday((sales - trend * np.tile(panel, 6)) ** 2 * weight)
    variance = squares / by_weekday(trend) ** 2
    chance = (squares.sum(axis=0) / by_weekday(trend).sum(axis=0) ** 2).sum()
    panel = 1 + (panel - 1) * max(1 - chance / ((panel - 1) ** 2).sum(), 0)
    trust = (1 - variance.sum(axis=1) / ((own - panel) ** 2).sum(axis=1)).clip(0)
    assert_allclose(cycle_profile(sales, 7), panel + trust[:, None] * (own - panel), rtol=1e-6)


@given(seeds)
def test_the_drift_equals_the_formula(seed):
    habit = 1 + np.arange(35) / 70 * (np.arange(35) % 7 == 5)
    sales = 1.0 + np.random.default_rng(seed).poisson(20 * habit, (3, 35))
    total = sales.sum(axis=0)
    excess, d = (total / slow_trend(total[None], 7)[0] - 1).clip(-0.5, 0.5), 0.5 ** (1 / 4)
    weeks = np.reshape(
        [
            sum((1 - d) * d**age * excess[u] for age, u in enumerate(range(t - 7, -1, -7)))
            for t in range(42)
        ],
        (6, 7),
    )
    drift = (weeks - weeks.mean(axis=1, keepdims=True)).ravel()
    came_true = np.linalg.lstsq(drift[:35, None], excess)[0]
    assert_allclose(profile_drift(sales, 7, 7), 1 + drift * np.clip(2 * came_true, 0, 1))


def test_the_weekend_share_counts_the_days_of_each_month():
    days = pd.Series(pd.date_range("2020-01-01", "2021-12-31"))
    shares = (days.dt.day_of_week >= 4).groupby(days.dt.to_period("M")).mean()
    assert_allclose(weekend_share(history_of(np.ones((1, 24)), "MS").calendar, 24), [shares])


def test_the_yearly_index_equals_the_formula():
    rng, groups, n = np.random.default_rng(0), np.arange(12) % 2, 48
    sales = gappy_counts(rng, 30 * np.tile(rng.lognormal(0, 0.3, (2, 12)), 4)[groups])
    history = history_of(sales, "MS", groups=groups)
    fitted = YearlyIndex(sales.copy(), history, 6, 1)
    trend, sold = np.nan_to_num(slow_trend(sales, 12)), np.nan_to_num(sales)

    def other_years(values, t, years=9):
        others = [u for u in range(n) if 0 < abs(u - t) <= 12 * years and (u - t) % 12 == 0]
        return sum(0.9 ** (abs(u - t) // 12 - 1) * values[..., u] for u in others)

    def source(members, reach, years=9):
        near = [range(max(t - reach, 0), min(t + reach + 1, n + 6)) for t in range(n + 6)]
        sums = [
            [sum(other_years(v[members], u, years).sum() for u in us) for us in near]
            for v in (sold, trend)
        ]
        return np.divide(*sums) - 1

    total = [source(groups >= 0, 0), source(groups >= 0, 1), source(groups >= 0, 0, 1)]
    sources = np.array(
        [
            [
                source([s], 0),
                source([s], 1),
                *total,
                *(source(groups == groups[s], 0, y) for y in (9, 1)),
            ]
            for s in range(12)
        ]
    )
    evidence = fitted._evidence(slice(None))
    assert_allclose(evidence.sources, sources.swapaxes(0, 1), atol=1e-5)

    target = np.where(trend > 0, sold / np.where(trend > 0, trend, 1) - 1, 0)
    weight = trend * 0.5 ** (np.arange(n, 0, -1) / 60)
    noise_class, days = (
        np.searchsorted(fitted.limits, evidence.noise),
        weekend_share(history.calendar, n + 6),
    )
    weekends = days - np.transpose(
        [other_years(days, t) / other_years(np.ones(n), t) for t in range(n + 6)]
    )
    for s, index in enumerate(fitted.index(slice(None))):
        alike, root = noise_class == noise_class[s], np.sqrt(weight)
        design = (sources[alike, :, :n] * root[alike, None]).swapaxes(1, 2).reshape(-1, 7)
        ridge = np.sqrt(5e-3 * (design**2).sum()) * np.eye(7)
        wanted = np.append((target * root)[alike], np.zeros(7))
        shares = lsq_linear(np.vstack([design, ridge]), wanted, (0, np.inf), "bvls").x
        pooled = shares * min(1.2 / shares.sum(), 1) @ sources[s]

        moves = np.array([pooled, sources[s, 0] - pooled, *(weekends * (1 + pooled))])
        w, errors, steps = weight[s] / weight[s].max(), target[s] - pooled[:n], np.zeros(3)
        for _ in range(3):
            variance = np.average((errors - steps @ moves[:, :n]) ** 2, weights=w)
            prior = np.diag(variance / np.array([0.15, 0.12, 0.3]) ** 2)
            gram = moves[:, :n] * w @ moves[:, :n].T
            steps = np.linalg.solve(gram + prior, moves[:, :n] @ (w * errors))
        assert_allclose(index, 1 + pooled + steps @ moves, rtol=1e-5)


@pytest.mark.parametrize(("freq", "year"), [("W", 52), ("MS", 12)])
def test_slow_sellers_borrow_their_groups_season(freq, year):
    rng, groups = np.random.default_rng(0), np.arange(200) % 2
    truth = 1 + 0.5 * np.sin(2 * np.pi * (np.arange(3 * year) / year + groups[:, None] / 2))
    sales = rng.poisson(2 * truth[:, : 2 * year]).astype(float)
    index = seasonal_index(history_of(sales, freq, groups=groups), year)
    assert np.abs(index - truth)[:, 2 * year :].mean() < 0.1  # a flat index misses by 0.32


def test_noise_is_no_season():
    sales = np.random.default_rng(0).poisson(5, (100, 120)).astype(float)
    assert (
        seasonal_index(history_of(sales), 52)[:, 120:].std() < 0.05
    )  # last year's sales have 0.45


def test_the_index_fades_in_without_a_jump():
    truth = 1 + 0.5 * np.sin(np.arange(80) * 2 * np.pi / 52)
    sales = np.random.default_rng(0).poisson(100 * truth, (12, 80)).astype(float)
    peak = [seasonal_index(history_of(sales[:, :n]), 30)[:, 65].mean() for n in range(38, 62)]
    assert peak[0] == 1
    assert peak[52 - 38] > 1.25
    assert peak[-1] == pytest.approx(1.5, rel=0.1)
    assert np.abs(np.diff(peak)).max() < 0.08


@pytest.mark.parametrize("n_periods", [46, 52, 56])
@pytest.mark.parametrize("growth", [0, 2], ids=["noise", "growth"])
def test_a_first_year_of_noise_or_steady_growth_is_no_season(growth, n_periods):
    mean = 50 + growth * np.arange(n_periods)
    sales = np.random.default_rng(0).poisson(mean, (40, n_periods)).astype(float)
    ahead = seasonal_index(history_of(sales), 13)[:, n_periods:].mean(axis=0)
    assert ((ahead > 0.96) & (ahead < 1.08)).all()  # taken for a season, growth would give 0.6
