import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import skforecast_hier as sh
from tests.helpers import dense_mint, dense_qp, random_hierarchy, seeds, seven_nodes

DAY, MONDAY = pd.Timedelta(days=1), pd.Timestamp("2024-01-01")
METHODS = st.sampled_from(["ols", "wls_struct", "wls_var"])


class Problem:
    """Some weeks of every series, and rows of any node over any days, with their dense matrices."""

    def __init__(self, rng, n_weeks=4):
        self.hierarchy = hierarchy = random_hierarchy(rng, 6)
        nodes = np.flatnonzero(hierarchy.is_series | (rng.random(hierarchy.n_nodes) < 0.7))
        rows = [(node, 7 * week, 7 * week + 6, False) for node in nodes for week in range(n_weeks)]
        for length in rng.choice([3, 10, 14, 21, 28], 3, replace=False):
            first = rng.integers(7 * n_weeks - length + 1)
            nodes = rng.choice(
                hierarchy.n_nodes, rng.integers(1, hierarchy.n_nodes + 1), replace=False
            )
            rows += [(node, first, first + length - 1, True) for node in nodes]
        node, first, last, is_span = map(np.array, zip(*rows, strict=True))
        days = np.arange(7 * n_weeks)
        shares = (
            ((days >= first[:, None]) & (days <= last[:, None])).reshape(-1, n_weeks, 7).mean(2)
        )
        members = hierarchy.summing_matrix.toarray()[node]
        self.S = (shares[:, :, None] * members[:, None]).reshape(len(node), -1)
        self.truth = self.S @ rng.gamma(1, 2, self.S.shape[1])
        self.base = self.truth + rng.normal(0, 2, len(node))
        self.is_cell = hierarchy.is_series[node] & ~is_span
        self.frame = pd.DataFrame(
            {
                "unique_id": hierarchy.labels[node],
                "ds": MONDAY + pd.to_timedelta(first, "D"),
                "ds_end": (MONDAY + pd.to_timedelta(last, "D")).where(is_span),
                "forecast": self.base,
            }
        )
        past = self.frame.assign(ds=self.frame.ds - 70 * DAY, ds_end=self.frame.ds_end - 70 * DAY)
        self.residuals = past.assign(residual=rng.lognormal(size=len(node)))
        squares = (self.residuals.residual**2).groupby([node, last - first])
        self.W = {
            "ols": np.ones(len(node)),
            "wls_struct": self.S.sum(1),
            "wls_var": squares.transform("mean"),
        }

    def solve(self, method, **options):
        shuffled = self.frame.sample(frac=1, random_state=0)
        plan = sh.reconcile(
            shuffled, self.hierarchy, method=method, residuals=self.residuals, **options
        )
        assert sh.is_coherent(plan, self.hierarchy, rtol=1e-7) or options.get("whole_units")
        return self.frame.merge(plan, on=["unique_id", "ds", "ds_end"]).forecast_y.to_numpy()


@given(seeds, METHODS)
def test_any_spans_equal_the_dense_formula(seed, method):
    problem = Problem(np.random.default_rng(seed))
    expected = dense_mint(problem.S, np.diag(problem.W[method]), problem.base[None])[0]
    assert_allclose(problem.solve(method), expected, atol=1e-8)


@given(seeds, METHODS, st.booleans())
def test_fixed_rows_and_bounds_equal_a_qp_solver(seed, method, nonnegative):
    rng = np.random.default_rng(seed)
    problem = Problem(rng)
    is_fixed, is_capped = rng.random((2, len(problem.base))) < [[0.1], [0.2]]
    problem.frame["forecast"] = base = np.where(is_fixed, problem.truth, problem.base)
    upper = np.where(is_fixed, base, np.where(is_capped, problem.truth + 0.1, np.inf))
    lower = np.where(is_fixed, base, np.where(problem.is_cell & nonnegative, 0, -np.inf))
    got = problem.solve(
        method,
        nonnegative=nonnegative,
        fixed=problem.frame[is_fixed] if is_fixed.any() else None,
        bounds=problem.frame.assign(upper=np.where(is_capped, upper, np.nan)),
    )
    assert_allclose(
        got, dense_qp(problem.S, np.diag(problem.W[method]), base, lower, upper), atol=1e-5
    )


def weeks(n=4, value=10.0):
    dates = pd.date_range(MONDAY, periods=n, freq="7D")
    return pd.DataFrame(
        {"unique_id": np.repeat(list("abcd"), n), "ds": np.tile(dates, 4), "forecast": value}
    )


def span(label, first, last, **values):
    return pd.DataFrame(
        {"unique_id": [label], "ds": pd.Timestamp(first), "ds_end": pd.Timestamp(last)} | values
    )


def row(plan, label, last):
    return plan[(plan.unique_id == label) & (plan.ds_end == last)].forecast.iloc[0]


@pytest.mark.parametrize("convert", [pd.DataFrame, pl.from_pandas])
def test_a_fixed_label_keeps_its_month(convert):
    base = pd.concat([weeks(), span("total", "2024-01-01", "2024-01-28", forecast=240.0)])
    plan = sh.reconcile(convert(base), seven_nodes(), fixed=["total"])
    assert type(plan) is type(convert(base))
    assert_allclose(np.unique(np.round(plan["forecast"], 9)), [15, 30, 60, 120, 240])


def test_a_bound_needs_no_forecast_and_a_dict_bounds_each_period():
    cap = span("store=N", "2024-01-01", "2024-01-14", upper=20.0)
    plan = sh.reconcile(weeks(), seven_nodes(), bounds=cap)
    assert_allclose(plan.query("unique_id == 'a'").forecast, [5, 5, 10, 10])
    base = pd.concat([weeks(), span("total", "2024-01-01", "2024-01-28", forecast=160.0)])
    plan = sh.reconcile(base, seven_nodes(), bounds={"a": (None, 4)})
    assert_allclose(plan.query("unique_id == 'a'").forecast, [4, 4, 4, 4, 16])


def test_rows_that_all_have_an_end_are_made_of_the_finest():
    months = [
        ("2024-01-01", "2024-01-28"),
        ("2024-01-29", "2024-02-25"),
        ("2024-02-26", "2024-03-31"),
    ]
    base = pd.concat([span(label, *month, forecast=10.0) for label in "abcd" for month in months])
    assert sh.is_coherent(sh.reconcile(base, seven_nodes()), seven_nodes())
    base = pd.concat([base, span("total", "2024-01-01", "2024-03-31", forecast=240.0)])
    assert not sh.is_coherent(base, seven_nodes())
    assert row(sh.reconcile(base, seven_nodes()), "total", "2024-03-31") == pytest.approx(180)


def test_weeks_dated_by_their_end_and_integer_periods():
    base = pd.concat([weeks(), span("a", "2023-12-26", "2024-01-01", forecast=20.0)])
    plan = sh.reconcile(base, seven_nodes(), label="end")
    assert_allclose(plan.query("unique_id == 'a'").forecast, [15, 10, 10, 10, 15])
    base = pd.concat(
        [
            weeks().assign(ds=[1, 2, 3, 4] * 4),
            pd.DataFrame({"unique_id": ["a"], "ds": 2, "ds_end": 3, "forecast": 40}),
        ]
    )
    assert_allclose(
        sh.reconcile(base, seven_nodes()).query("unique_id == 'a'").forecast, [10, 15, 15, 10, 30]
    )


def test_a_span_without_residuals_takes_its_periods_and_none_may_leak():
    base = pd.concat([weeks(), span("a", "2024-01-01", "2024-01-14", forecast=40.0)])
    past = weeks().assign(ds=lambda frame: frame.ds - 28 * DAY, residual=3.0)
    leak = span("a", "2023-12-25", "2024-01-07", residual=0.001)
    plan = sh.reconcile(base, seven_nodes(), method="wls_var", residuals=pd.concat([past, leak]))
    assert row(plan, "a", "2024-01-14") == pytest.approx(30)


def test_each_fold_is_reconciled_on_its_own_series():
    first = pd.concat([weeks(), span("total", "2024-01-01", "2024-01-28", forecast=320.0)])
    base = pd.concat([first.assign(cutoff=1), first[first.unique_id != "d"].assign(cutoff=2)])
    plan = sh.reconcile(base, seven_nodes())
    assert_allclose(plan.query("unique_id == 'total'").dropna(subset="ds_end").forecast, [240, 220])


@pytest.mark.parametrize("last", ["2024-01-28", "2024-01-24"])
def test_whole_units_keep_a_fixed_span(last):
    base = pd.concat([weeks(value=2.3), span("store=N", "2024-01-01", last, forecast=31.0)])
    plan = sh.reconcile(base, seven_nodes(), fixed=["store=N"], whole_units=True)
    assert_array_equal(plan.forecast % 1, 0)
    assert row(plan, "store=N", last) == 31


@pytest.mark.parametrize(
    ("extra", "options", "message"),
    [
        (span("a", "2024-01-10", "2024-01-09"), {}, r"row 16 of forecasts.*ends before it starts"),
        (span("a", "2024-01-10", "2024-01-29"), {}, r"row 16 of forecasts.*outside the horizon"),
        (span("a", "2024-01-01", "2024-01-14"), {"method": "mint_shrink"}, "across time"),
        (
            span("a", "2024-01-01", "2024-01-14"),
            {"fixed": ["a"]},
            "a from 2024-01-01 to 2024-01-14 = 5",
        ),
        (
            span("a", "2024-01-01", "2024-01-14"),
            {
                "fixed": span("b", "2024-01-01", "2024-01-07").assign(
                    ds_end=pd.Timestamp("2024-01-09")
                )
            },
            "row 0 of fixed.*no such forecast",
        ),
    ],
)
def test_bad_spans_name_their_rows(extra, options, message):
    with pytest.raises(ValueError, match=message):
        sh.reconcile(pd.concat([weeks(), extra.assign(forecast=5.0)]), seven_nodes(), **options)


def test_nixtlas_intervals_move_with_their_own_model():
    base = pd.DataFrame(
        {"unique_id": [*"abcd", "total"], "ds": 1, "A": [1, 1, 1, 1, 12], "B": [2, 2, 2, 2, 4]}
    )
    base = base.assign(**{"A-lo-80": base.A * 0.5, "B-hi-97.5": base.B * 3})
    for finish in sh.reconcile, sh.align:
        plan = finish(base, seven_nodes(), value_col=["A", "B"]).dropna(subset="base_A")
        assert not np.allclose(plan.A, plan.base_A)
        assert_allclose(plan["A-lo-80"], plan.A * 0.5)
        assert_allclose(plan["B-hi-97.5"], plan.B * 3)
