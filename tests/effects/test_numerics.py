"""The likelihood and the shrinkage, against slow, dense references."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from numpy.testing import assert_allclose, assert_array_equal
from scipy import linalg, optimize
from sklearn.linear_model import PoissonRegressor

import skforecast_hier as sh
from skforecast_hier.effects._pooling import Evidence, learn_variances, pool, within_signs
from skforecast_hier.effects._prices import price_cuts
from skforecast_hier.effects._strata import Comparison, Strata
from tests.helpers import seeds
from tests.models.histories import history_of


def calendar(freq):
    return history_of(np.ones((1, 1)), freq).calendar


def random_evidence(rng, n_series, k):
    design = rng.normal(size=(n_series, k + 2, k)) * rng.lognormal(1, 1, (n_series, 1, 1))
    information = design.mT @ design
    return Evidence(
        information, np.einsum("nij,nj->ni", information, rng.normal(1, 1, (n_series, k)))
    )


@pytest.mark.parametrize(("freq", "n_periods"), [("D", 130), ("W", 21), ("MS", 8)])
def test_nearby_strata_hold_each_period_once_with_its_weekday(freq, n_periods):
    periods = Strata.nearby(calendar(freq), n_periods).periods
    assert_array_equal(np.sort(periods[periods >= 0]), np.arange(n_periods))
    assert (np.diff(periods, axis=0) == (7 if freq == "D" else 1)).all()


@given(seeds)
def test_the_evidence_is_that_of_a_poisson_regression_with_an_intercept_for_each_stratum(seed):
    rng, strata = np.random.default_rng(seed), Strata.nearby(calendar("W"), 29)
    x, b = rng.normal(size=(1, 2, 29)), rng.normal(0, 0.3, 2)
    sales = np.where(rng.random(29) < 0.1, np.nan, 1 + rng.poisson(9, 29))
    found = Comparison(strata, sales[None], b @ x).evidence(strata.gather(x), np.array([2.0]))

    seen = ~np.isnan(sales)
    stratum, y, x = ((np.arange(29) + 3) // 8)[seen], sales[seen], x[0].T[seen]
    level = np.bincount(stratum, y) / np.bincount(stratum, np.exp(x @ b))
    mean, weight = level[stratum] * np.exp(x @ b), 0.5 ** ((3 - stratum) * 8 / 52) / 2
    design = np.hstack([x, np.eye(4)[stratum]])
    covariance = np.linalg.inv(design.T * weight * mean @ design)[:2, :2]
    assert_allclose(found.information[0], np.linalg.inv(covariance), rtol=1e-3, atol=1e-3)
    assert_allclose(found.score[0], x.T @ (weight * (y - mean)), atol=1e-3)


@given(seeds)
def test_overlapping_terms_of_a_series_without_noise_have_no_negative_information(seed):
    rng, strata = np.random.default_rng(seed), Strata.nearby(calendar("W"), 29)
    x = (rng.random((1, 4, 1)) * rng.normal(size=29)).astype(np.float32)
    exact = Comparison(strata, np.ones((1, 29)), np.zeros((1, 29)))
    information = exact.evidence(strata.gather(x), np.array([1e-6])).information
    assert np.linalg.eigvalsh(information).min() > -1e-6


def test_one_large_series_has_the_effects_of_a_poisson_regression():
    rng, stratum = np.random.default_rng(0), np.arange(96) // 8
    X = pd.DataFrame(
        {
            "unique_id": "tea",
            "ds": range(96),
            "flyer": rng.random(96) < 0.2,
            "heat": rng.normal(15, 5, 96),
        }
    )
    y = rng.poisson(rng.uniform(500, 2000, 12)[stratum] * 3.0**X.flyer * 1.02**X.heat)
    design = np.column_stack([X.flyer, X.heat, np.eye(12)[stratum]])
    reference = PoissonRegressor(alpha=0, fit_intercept=False, solver="newton-cholesky")
    reference.fit(design, y / 1000, sample_weight=0.5 ** ((11 - stratum) * 8 / 96))
    assert_allclose(
        np.log(sh.KnownEffects().fit(X, y).effects_.effect), reference.coef_[:2], rtol=2e-3
    )


@given(seeds)
def test_pooling_equals_generalised_least_squares_level_by_level(seed):
    rng, n, k = np.random.default_rng(seed), 12, 2
    evidence, groupings = random_evidence(rng, n, k), [np.zeros(n, int), np.arange(n) % 3]
    guess = rng.uniform(0.1, 1, (3, k))
    found = pool(evidence, groupings, guess, np.zeros(k), caution=0)

    noise = [np.linalg.inv(information) for information in evidence.information]
    left = (np.array(noise) @ evidence.score[..., None]).ravel()
    expected = np.zeros(n * k)
    for groups, variance in zip([*groupings, np.arange(n)], found.variances, strict=True):
        prior = np.kron(groups[:, None] == groups, np.diag(variance))
        own = np.kron(np.eye(n), np.diag(guess[-1])) * (groups.max() < n - 1)
        expected += prior @ np.linalg.solve(
            prior + own + linalg.block_diag(*noise), left - expected
        )
    assert_allclose(found.coefficients.ravel(), expected, atol=1e-8)


def test_the_learned_variances_are_the_most_likely_ones():
    rng, n = np.random.default_rng(0), 400
    information = random_evidence(rng, n, 3).information
    noise = np.linalg.inv(information)
    estimates = rng.normal(size=(n, 3)) * [0.8, 0.3, 0]
    estimates += (np.linalg.cholesky(noise) @ rng.normal(size=(n, 3, 1)))[..., 0]
    evidence, variance = (
        Evidence(information, np.einsum("nij,nj->ni", information, estimates)),
        np.full(3, 0.1),
    )
    for _ in range(30):
        variance = learn_variances(evidence.blurred(variance), variance, caution=0)

    def deviance(variance):
        total = noise + np.diag(variance)
        return np.linalg.slogdet(total)[1].sum() + np.sum(
            estimates * np.linalg.solve(total, estimates[..., None])[..., 0]
        )

    best = optimize.minimize(deviance, np.full(3, 0.1), bounds=[(0, None)] * 3).x
    assert_allclose(variance, best, rtol=0.01, atol=1e-4)
    assert_allclose(np.sqrt(variance), [0.8, 0.3, 0], atol=0.08)


@given(seeds)
def test_signs_hold_and_come_nearer_than_clipping_does(seed):
    rng, signs = np.random.default_rng(seed), np.array([1, -1, 0])
    information, free = random_evidence(rng, 5, 3).information, rng.normal(size=(5, 3))
    result, metric = within_signs(free, information, signs), information + information.mean(axis=0)
    moves = np.array([result, np.where(free * signs < 0, 0, free)]) - free
    ours, clipped = np.einsum("mni,nij,mnj->m", moves, metric, moves)
    assert (result * signs >= 0).all()
    assert ours <= clipped * (1 + 1e-6)


@given(seeds)
def test_a_cut_is_measured_from_the_fading_mean_of_earlier_prices(seed):
    prices = np.random.default_rng(seed).uniform(8, 12, 30)
    logs = pd.Series(np.log([np.median(prices[:13])] * 2 + list(prices)))
    reference = logs.rolling(3).median().bfill().ewm(halflife=26, adjust=False).mean().shift()
    assert_allclose(
        price_cuts(prices[None], history_of(prices[None])).cut[0], (reference - logs)[2:], atol=1e-5
    )
