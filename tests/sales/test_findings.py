"""Findings are true and few, and only what matters gives a warning."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pandas.testing import assert_frame_equal

import skforecast_hier as sh
from skforecast_hier.sales._findings import warn_if_material
from skforecast_hier.sales._reading import read_sales
from skforecast_hier.sales._schema import Schema
from tests.forecasting.panels import cut
from tests.helpers import as_pandas, seeds
from tests.sales.tables import LEVELS, STARTS, check, counts, fit, table


def warn_as_fit_does(frame, levels, freq=None):
    X, params = (
        frame.drop(columns="y"),
        sh.HierarchicalForecaster(levels=levels, horizon=1, freq=freq).get_params(),
    )
    assortment = read_sales(X, frame.y, Schema.resolve(params, X.columns))
    warn_if_material(assortment.findings, assortment.volume, "")
    return {finding.kind for finding in assortment.findings}


@given(
    seeds,
    st.sampled_from([0.3, 2, 20, 1000]),
    st.sampled_from([1, 4, 12, 90]),
    st.sampled_from(list(STARTS)),
    st.booleans(),
)
def test_poisson_sales_give_no_warning(seed, mean, n_series, dates, drop_zeros):
    frame = table(counts(mean, n_series, 80, seed), dates)
    assert not {"total", "spike"} & warn_as_fit_does(
        frame[(frame.y > 0) | (not drop_zeros)], LEVELS, dates
    )


@given(seeds, st.sampled_from(["D", "W", "MS"]), st.booleans())
def test_the_generated_chain_gives_no_warning(seed, freq, drop_zeros):
    frame = sh.make_retail_panel(freq=freq, drop_zeros=drop_zeros, random_state=seed)
    assert not {"total", "known_afterwards"} & warn_as_fit_does(
        frame, [[], ["store"], ["dept"], ["item"], ["region"]]
    )


def eventful():
    sales = counts()
    sales[0, :115], sales[1, 80:], sales[2, 30:40], sales[3], sales[4, 50], sales[5, 60] = (
        0,
        0,
        0,
        0,
        -2,
        1e6,
    )
    return table(sales, price=2.5 + np.arange(120) // 60)


def test_each_finding_has_its_series_and_its_dates(to_frame):
    frame, week = eventful(), pd.date_range("2021-01-04", periods=120, freq="W-MON")
    findings = sh.check_sales(to_frame(frame.drop(columns="y")), frame.y, levels=LEVELS)
    assert type(findings) is type(to_frame(frame))
    expected = pd.DataFrame(
        [
            ("covariate", None, None, None),
            ("ended_series", "s01", week[80], week[119]),
            ("new_series", "s00", week[115], week[119]),
            ("outage", "s02", week[30], week[39]),
            ("returns", None, None, None),
            ("spike", "s05", week[60], week[60]),
            ("unsold_series", "s03", None, None),
        ],
        columns=["kind", "unique_id", "start", "end"],
    )
    findings = as_pandas(findings).sort_values("kind", ignore_index=True)
    assert_frame_equal(
        findings.drop(columns="message").fillna({"unique_id": ""}),
        expected.fillna({"unique_id": ""}),
        check_dtype=False,
    )


@pytest.mark.parametrize("partition_by", [None, "store"])
def test_the_forecaster_finds_what_check_sales_does(partition_by):
    assert_frame_equal(fit(eventful(), partition_by=partition_by).findings_, check(eventful()))


def test_a_clean_table_has_no_findings(to_frame):
    frame = table(counts())
    assert sh.check_sales(to_frame(frame[["unique_id", "ds"]]), frame.y).shape == (0, 5)


@pytest.mark.parametrize("partition_by", [None, "store"])
def test_findings_stay_few(partition_by):
    sales = counts(np.arange(100, 700)[:, None], 600)
    sales[np.arange(600)[:, None] % 100 == np.arange(120) // 4 * 1] = 0
    sales[:200, 60:] *= np.arange(200)[:, None] % 2
    findings = check(table(sales), partition_by=partition_by)
    assert findings.kind.value_counts().max() == 6
    ended = findings.query("kind == 'ended_series'")
    assert ended.message.iloc[-1].startswith("There are 101 more")


def test_one_warning_from_each_call_and_none_twice():
    sales = counts(np.where(np.arange(120) == 119, 20, 100))
    sales[0, 60] = 1e6
    past, late = cut(table(sales), 1)
    with pytest.warns(sh.SalesDataWarning, match="'s00' has 1e.06") as caught:
        model = fit(past, rules=None)
    assert [warning.filename.rpartition("/")[2] for warning in caught] == ["tables.py"]
    with pytest.warns(sh.SalesDataWarning, match="looks incomplete") as caught:
        model.update(late.drop(columns="y"), late.y)
    assert [warning.filename for warning in caught] == [__file__]
    assert "s00" not in str(caught[0].message)
    model.forecast()


def test_a_future_that_stops_short_is_reported():
    past, future = cut(table(counts(), promo=np.arange(120) % 7 == 0), 4)
    model = fit(past, rules=None)
    with pytest.warns(sh.SalesDataWarning, match="no row for 1 of the 4 periods"):
        model.forecast(cut(future, 1)[0])
    assert model.findings_.start.iloc[-1] == future.ds.max()
    model.forecast(future[:1])  # a single promotion is meant to stand alone
    model.forecast(future)
    assert "uncovered_period" not in model.findings_.kind.tolist()


def test_a_backtest_says_what_it_left_out():
    frame = table(counts(np.where(np.arange(120) == 119, 20, 100))).drop(range(117))
    stray = frame[-1:].assign(ds=pd.Timestamp("2023-09-04"))
    frame = pd.concat([frame, stray])
    forecaster = sh.HierarchicalForecaster(levels=LEVELS, horizon=4)
    with pytest.warns(sh.SalesDataWarning) as caught:
        results, findings = sh.backtest(
            forecaster, frame.drop(columns="y"), frame.y, cv=1, return_findings=True
        )
    assert len(caught) == 1
    assert (results.y.isna() == (results.step == 4)).all()
    late, unscored = findings.query("kind == 'left_out'").message
    assert "1 series that first appear later" in late
    assert "11 of 44 cells" in unscored


def test_complete_panel_shares_the_rules_and_spares_the_rows_after_its_cutoff():
    frame = eventful()
    with pytest.warns(sh.SalesDataWarning, match="'s05'"):
        assert sh.complete_panel(frame).y.max() < 200
    assert sh.complete_panel(frame, rules=sh.SalesRules(spike_ratio=None)).y.max() == 1e6
    rows = sh.complete_panel(frame, cutoff="2021-06-07")
    assert (rows.unique_id == "s02").sum() == (rows.unique_id == "s05").sum() == 120
