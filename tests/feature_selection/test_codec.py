import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import cdist
from sklearn.preprocessing import scale

from skforecast_hier import codec
from tests.helpers import seeds


def neighbours(X):
    return (cdist(scale(X), scale(X)) + np.diag(np.full(len(X), np.inf))).argmin(axis=1)


@given(seeds, st.sampled_from([1, 3, 20]))
def test_equals_the_definition(seed, n_columns):
    rng, n = np.random.default_rng(seed), 60
    X, Z = rng.normal(size=(n, n_columns)) * rng.lognormal(size=n_columns), rng.normal(size=(n, 2))
    y = np.round(X[:, 0] + Z[:, 0] + rng.normal(size=n))  # with ties
    R, L = (y <= y[:, None]).sum(axis=1), (y >= y[:, None]).sum(axis=1)
    plain = (n * np.minimum(R, R[neighbours(X)]) - L**2).sum() / (L * (n - L)).sum()
    assert codec(X, y) == pytest.approx(plain)
    both, alone = np.minimum(R, R[neighbours(np.c_[Z, X])]), np.minimum(R, R[neighbours(Z)])
    assert codec(X, y, given=Z) == pytest.approx((both - alone).sum() / (R - alone).sum())


@pytest.mark.parametrize("n_columns", [1, 20])
def test_ties_are_not_broken_by_row_order(n_columns):
    rng = np.random.default_rng(0)
    X, y = rng.poisson(0.3 / n_columns, (1000, n_columns)), np.arange(1000)
    scores = [codec(X, y, random_state=seed) for seed in range(20)]
    assert abs(np.mean(scores)) < 0.1
    assert len(set(scores)) == 20


def test_constants_give_zero():
    x, constant = np.arange(50.0), np.full(50, 0.1)
    assert codec(x, constant) == codec(constant, x) == codec(x, constant, given=x) == 0
    assert codec(np.c_[x, constant], x) == pytest.approx(codec(x, x), abs=0.03)
    assert codec(x, x, given=constant) == codec(x, x)
