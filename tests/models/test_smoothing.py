"""The smoother against its formulas, one series and one period at a time."""

import numpy as np
from hypothesis import given, settings
from numpy.testing import assert_allclose

from skforecast_hier import SmoothingModel
from skforecast_hier.features._examples import Examples
from skforecast_hier.features._trailing import SalesAsOf
from skforecast_hier.models._noise import smoothing_noise
from skforecast_hier.models._rates import half_lives, rates_at_origins
from tests.helpers import seeds
from tests.models.histories import history_of, random_history

YEAR = 52


def slow_rates(sales, season, memories, t):
    """The rate at `t` for each half-life. `sales` are NaN where they do not count."""
    usual, rates = (season**2).sum() / season.sum(), []
    seen = [u for u in range(t + 1) if not np.isnan(sales[u])]
    for half_life in memories[::-1]:
        d = 0.5 ** (1 / half_life)
        sold, exposure = (sum(d ** (t - u) * v[u] for u in seen) for v in (sales, season))
        lacking = max(0.5 * usual / (1 - d) - exposure, 0) if rates else 0
        rates.append((sold + lacking * (rates or [0])[-1]) / ((exposure + lacking) or 1))
    return np.array(rates[::-1])


def slow_smoother(history, series, origin):
    """Give the rates at every period, the memories' weights and the forecast."""
    sales = np.where(history.outage[series], np.nan, history.sales[series])
    season, memories = history.season[series], half_lives(history.calendar)
    rates = [slow_rates(sales, season, memories, t) for t in range(origin + 1)]
    seen = np.flatnonzero(~np.isnan(sales[: origin + 1]))
    recency = 0.5 ** ((origin - np.arange(origin + 1)) / (2 * YEAR))
    errors = 0
    for t in range(seen[0], origin + 1):
        ahead = seen[(seen > t) & (seen <= t + history.horizon)]
        errors += recency[t] * (sales[ahead].sum() - rates[t] * season[ahead].sum()) ** 2
    sold = np.nan_to_num(history.sales[series, : origin + 1])
    offset = 3 / 8 * (np.diff(sold) ** 2).sum() / 2 / sold.sum()
    latest = sum(
        0.5 ** ((origin - t) / memories[2])
        * (np.sqrt(sales[t] + offset) - np.sqrt(rates[t - 1] * season[t] + offset)) ** 2
        for t in seen[1:]
        if t > origin - int(6 * memories[2])
    )
    weights = (errors * latest) ** -6 / ((errors * latest) ** -6).sum()

    w, adjusted = season[seen] * recency[seen], sales[seen] / season[seen]
    (time_variance, covariance), (_, variance) = np.cov(seen, adjusted, aweights=w, bias=True)
    slope = covariance / (time_variance + (YEAR / 4) ** 2)
    slope *= 0.15 + 0.85 * slope * covariance / variance
    age = weights @ memories / np.log(2)
    forecast = [
        season[origin + h] * (weights @ rates[origin] + slope * (h - 0.5 + age))
        for h in range(1, history.horizon + 1)
    ]
    return np.array(rates), weights, forecast


@settings(max_examples=8)
@given(seeds)
def test_forecasts_equal_the_formula(seed):
    history = random_history(np.random.default_rng(seed))
    expected = [[slow_smoother(history, s, origin)[2] for s in range(3)] for origin in (30, 39)]
    assert_allclose(SmoothingModel().predict_from(history, [30, 39]), np.swapaxes(expected, 1, 2))
    assert_allclose(SmoothingModel().predict(history), np.transpose(expected[1]))


@settings(max_examples=8)
@given(seeds)
def test_noise_equals_the_formula(seed):
    history = random_history(np.random.default_rng(seed))
    for series, noise in enumerate(smoothing_noise(history).T):
        rates, weights, _ = slow_smoother(history, series, 39)
        seen = np.flatnonzero(~np.isnan(history.sales[series]) & ~history.outage[series])
        sales, season = history.sales[series], history.season[series]
        rate, recency = rates @ weights, 0.5 ** (-np.arange(40) / (0.7 * YEAR))
        for step, value in (4, noise[1]), (1, noise[0]):
            t = seen[seen - step >= seen[0]]
            expected = rate[t - step] * season[t]
            size = recency[t] @ expected**1.5
            assert_allclose(value, recency[t] @ (sales[t] - expected) ** 2 / size)
        assert_allclose(noise[3], recency[t] @ expected / size)

        sums = np.zeros(3)
        for origin in range(seen[0], 36):
            if len(t := seen[(seen > origin) & (seen <= origin + 4)]):
                expected = rate[origin] * season[t]
                size = len(t) ** 2 * expected.mean() ** 1.5
                error = (sales[t] - expected).sum()
                sums += recency[origin + 4] * np.array([error**2, size / len(t), size])
        ages = [3, 4, 5, 6]
        alike = np.mean([(min(a, b) / max(a, b)) ** 0.5 for a in ages for b in ages])
        assert_allclose(
            noise[2], (sums[0] - noise[:2].mean() * sums[1]) / sums[2] / (alike - 1 / 4)
        )


def test_a_collapse_is_followed_within_weeks():
    sales = np.random.default_rng(0).poisson(np.where(np.arange(140) < 134, 15, 0.2), (50, 140))
    assert SmoothingModel().predict(history_of(sales * 1.0)).mean() < 1.5


@given(seeds)
def test_an_outage_counts_as_zeros_until_it_has_ended(seed):
    history = random_history(np.random.default_rng(seed))
    series, origin = np.array([0, 0, 0, 2]), np.array([15, 23, 30, 30])
    sales = SalesAsOf(history.sales, history.outage, series, origin)
    rates = rates_at_origins(history, sales, Examples(series, origin + 1, origin))
    for own, s, t in zip(rates.T, series, origin, strict=True):
        known = np.where(history.outage[s] & (t >= 26), np.nan, history.sales[s])
        assert_allclose(
            own, slow_rates(known, history.season[s, :40], half_lives(history.calendar), t)
        )


def test_a_long_straight_line_is_continued():
    line = 100 + np.arange(404.0)
    assert_allclose(
        SmoothingModel().predict(history_of(line[None, :400]))[:, 0], line[400:], rtol=0.002
    )
