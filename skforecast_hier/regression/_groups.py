"""The groups of columns that the layers of HEFS learn from."""

from collections.abc import Sequence
from itertools import product
from numbers import Integral
from typing import Any

import numpy as np
from scipy.stats import rankdata

from skforecast_hier._panel import STEP, listing, ratio
from skforecast_hier._typing import Array, Floats, Ints, Mask
from skforecast_hier.feature_selection._codec import standardised
from skforecast_hier.feature_selection._linear import Donors, forward_order
from skforecast_hier.regression._layers import Linear

#: This many rows rank the columns well enough.
_ROWS = 5000
#: Mutual information uses at most this many bins a side, so that each cell has a few rows.
_MOST_BINS = 24


def given_groups(
    feat_split: Sequence[Any], names: Array | None, learned: Mask, exhaustive: bool
) -> list[Ints]:
    """Read group sizes, or lists of names or positions, as positions among the learned columns."""
    n_columns = len(learned)
    if all(isinstance(size, Integral) for size in feat_split):
        if min(feat_split) < 1 or sum(feat_split) > n_columns:
            raise ValueError(
                f"feat_split={feat_split!r} must hold positive sizes that fit the {n_columns} "
                f"columns of X (n_features = {n_columns})."
            )
        groups = np.split(np.arange(n_columns), np.cumsum(feat_split))[:-1]
    else:
        index = {i: i for i in range(n_columns)} | {
            n: i for i, n in enumerate([] if names is None else names)
        }
        lists = [[group] if isinstance(group, str) else list(group) for group in feat_split]
        if unknown := [column for group in lists for column in group if column not in index]:
            raise ValueError(f"feat_split names {listing(unknown)}, which is not a column of X.")
        groups = [np.array([index[column] for column in group], dtype=np.intp) for group in lists]
    counts = np.bincount(np.concatenate(groups), minlength=n_columns)
    shown = np.arange(n_columns) if names is None else names
    if (counts > 1).any():
        raise ValueError(f"feat_split has the column {listing(shown[counts > 1])} in two groups.")
    if exhaustive and (left := (counts == 0) & learned & (shown != STEP)).any():
        raise ValueError(
            "feat_split must cover the columns of X exactly, but leaves out "
            f"{listing(shown[left])}."
        )
    groups = [(np.cumsum(learned) - 1)[group[learned[group]]] for group in groups]
    if not all(len(group) for group in groups):
        raise ValueError("Every group in feat_split needs a column to learn from.")
    return groups


def found_groups(
    X: Floats, y: Floats, categorical: Mask, folds: Ints | None, n_groups: int
) -> list[Ints]:
    """Rank the columns in two ways, and cut where a linear model's out-of-fold error is least."""
    n_groups = min(n_groups, X.shape[1])
    if n_groups == 1:
        return [np.arange(X.shape[1])]
    rows = slice(None, None, 1 + len(y) // _ROWS)
    X, y = X[rows].astype(np.float64), y[rows]
    for column in np.flatnonzero(categorical):  # as its mean target, a category has a linear effect
        codes = np.nan_to_num(X[:, column] + 1).astype(np.intp)
        X[:, column] = ((np.bincount(codes, y) + 10 * y.mean()) / (np.bincount(codes) + 10))[codes]
    X = Donors(X).fill(X)
    informative = np.argsort(-mutual_information(X, y), kind="stable")
    linear = forward_order(standardised(X).T, y, min(len(informative), 32))
    rankings = [informative, np.append(linear, informative[~np.isin(informative, linear)])]
    sizes = np.unique(np.geomspace(1, len(informative) - n_groups + 1, 6).round().astype(int))
    ranked, size = informative, sizes[len(sizes) // 2]
    if folds is not None and len(np.unique(folds := folds[rows])) > 1:

        def error(choice: tuple[Ints, int]) -> float:
            columns = choice[0][: choice[1]]
            model, part = Linear(), X[:, columns]
            held = (folds == fold for fold in np.unique(folds))
            gaps = [model.fit(part[~i], y[~i]).predict(part[i]) - y[i] for i in held]
            return float(np.abs(np.concatenate(gaps)).sum())

        ranked, size = min(product(rankings, sizes), key=error)
    return [ranked[:size], *np.array_split(ranked[size:], n_groups - 1)]


def mutual_information(X: Floats, y: Floats) -> Floats:
    """Estimate each column's information about `y` from a table of quantile bins."""
    n_bins = int(np.clip(np.sqrt(len(y) / 5), 2, _MOST_BINS))
    values = np.column_stack([X, y])
    bins = (rankdata(values, "min", axis=0, nan_policy="omit") - 1) * n_bins // len(y)
    bins = np.nan_to_num(bins, nan=n_bins).astype(np.intp)
    width = n_bins + 1
    cells = (np.arange(X.shape[1]) * width + bins[:, :-1]) * width + bins[:, -1:]
    joint = np.bincount(cells.ravel(), minlength=X.shape[1] * width**2).reshape(-1, width, width)
    independent = joint.sum(axis=1, keepdims=True) * joint.sum(axis=2, keepdims=True) / len(y)
    return (joint * np.log(ratio(joint, independent, 1) + (joint == 0))).sum(axis=(1, 2)) / len(y)
