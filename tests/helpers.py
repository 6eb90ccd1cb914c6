"""Small hierarchies, and the slow, dense references that the numerics are held against."""

from itertools import product

import numpy as np
import pandas as pd
from hypothesis import strategies as st
from scipy import linalg, optimize

from skforecast_hier import Hierarchy

seeds = st.integers(0, 2**32 - 1)


def as_pandas(frame):
    return frame if isinstance(frame, pd.DataFrame) else frame.to_pandas()


def seven_nodes():
    """The total, the stores N and S, and the series a, b in N and c, d in S."""
    tags = pd.DataFrame({"unique_id": list("abcd"), "store": list("NNSS")})
    return Hierarchy.from_frame(tags, [[], ["store"]])


def random_hierarchy(rng, most_series=14):
    """Nested and crossed levels, with single children and levels that coincide."""
    n = rng.integers(2, most_series + 1)
    width = max(4, most_series // 4)
    tags = pd.DataFrame({c: rng.integers(rng.integers(1, width + 1), size=n) for c in "abc"})
    tags = tags.assign(unique_id=np.arange(n), region=tags.a // 2)
    levels = [[], ["a"], ["b"], ["c"], ["region"], ["a", "b"], ["region", "c"], ["a", "b", "c"]]
    chosen = rng.choice(len(levels), rng.integers(1, len(levels) + 1), replace=False)
    return Hierarchy.from_frame(tags, [levels[i] for i in chosen])


def random_residuals(rng, hierarchy, n_periods):
    S = hierarchy.summing_matrix.toarray()
    shared = rng.normal(size=(n_periods, S.shape[1])) + rng.normal(size=(n_periods, 1))
    noise = rng.normal(size=(n_periods, len(S))) * rng.lognormal(size=len(S))
    return shared @ S.T + noise


def dense_intensity(residuals):
    z = np.nan_to_num(residuals / np.sqrt(np.nanmean(residuals**2, axis=0)))
    variance = square = 0.0
    for i, j in product(range(z.shape[1]), repeat=2):
        if i != j:
            products = z[:, i] * z[:, j]
            variance += products.var() / (len(z) - 1)
            square += products.mean() ** 2
    return np.clip(variance / square, 0, 1)


def dense_w(method, S, residuals=None):
    if method in ("ols", "wls_struct"):
        return np.diag(S.sum(axis=1) if method == "wls_struct" else np.ones(len(S)))
    variances = np.nanmean(residuals**2, axis=0)
    shrinkage = {"wls_var": 1, "mint_cov": 0}.get(method)
    shrinkage = dense_intensity(residuals) if shrinkage is None else shrinkage
    W = (1 - shrinkage) * np.nan_to_num(residuals).T @ np.nan_to_num(residuals) / len(residuals)
    np.fill_diagonal(W, variances)
    return W


def dense_mint(S, W, base):
    precision = np.linalg.inv(W)
    return (S @ np.linalg.solve(S.T @ precision @ S, S.T @ precision @ base.T)).T


def dense_qp(S, W, base, lower, upper):
    """Lawson and Hanson's least-distance programming, which is exact, through SciPy's NNLS."""
    free = dense_mint(S, W, base[None])[0]
    to_nodes = S @ np.linalg.inv(linalg.cholesky(S.T @ np.linalg.solve(W, S)))
    G, h = np.vstack([to_nodes, -to_nodes]), np.concatenate([lower - free, free - upper])
    G, h = G[np.isfinite(h)], h[np.isfinite(h)] - 1e-11  # so that rounding splits no equality
    if not len(h):
        return free
    E, last = np.vstack([G.T, h]), np.eye(S.shape[1] + 1)[-1]
    gap = E @ optimize.nnls(E, last, maxiter=10_000)[0] - last
    return free - to_nodes @ gap[:-1] / gap[-1]


def long_frame(values, hierarchy, dates, name="forecast"):
    wide = pd.DataFrame(values, pd.Index(dates, name="ds"), hierarchy.labels)
    return wide.reset_index().melt("ds", var_name="unique_id", value_name=name).dropna()


def wide_values(frame, hierarchy, name="forecast"):
    wide = as_pandas(frame).pivot(index="ds", columns="unique_id", values=name)
    return wide.reindex(columns=hierarchy.labels).to_numpy(float)
