from pathlib import Path

import pandas as pd
import pytest
from numpy.testing import assert_allclose

import skforecast_hier as sh
from tests.forecasting.panels import cut, fitted

TABLE = sh.make_retail_panel(8, 2, 64).astype(
    dict.fromkeys(["unique_id", "item", "dept", "store"], str)
)
TABLE = TABLE.astype({"price": float}).round({"price": 2})
PAST, LATER = cut(TABLE, 4)
WEEKS = [rows for _, rows in LATER.groupby("ds")]
FIRST = "forecast sales.csv --level store --horizon 3 --covariates price,promo --save chain.skh"
LINES = "--id sku --time when --target units --transactions --freq W"


@pytest.fixture
def saved(run):
    PAST.to_csv("sales.csv", index=False)
    WEEKS[0].drop(columns="store").to_csv("week.csv", index=False)
    run(f"{FIRST} --out plan0.csv")
    return fitted(PAST, 3, levels=[[], ["store"]], covariates=["price", "promo"])


def till_lines(table, days=range(5)):
    """Spread each week's sales evenly over some days from Monday."""
    parts = [
        table.assign(when=table.ds + pd.Timedelta(days=day, hours=9), units=table.y / 5)
        for day in days
    ]
    return pd.concat(parts).rename(columns={"unique_id": "sku"})[["sku", "when", "units"]]


def test_a_cycle_gives_the_python_numbers(run, saved):
    assert "New periods: 1. New series: 0." in run("update chain.skh week.csv")
    saved.update(WEEKS[0].drop(columns="y"), WEEKS[0].y)
    future = pd.concat(WEEKS[1:])[["unique_id", "ds", "promo"]]
    future.to_csv("future.csv", index=False)
    run("forecast chain.skh --future future.csv --quantiles 0.9 --out plan1.xlsx")
    expected = saved.forecast(future := future.assign(price=None), [0.9])
    assert_allclose(
        pd.read_excel("plan1.xlsx", engine="openpyxl").iloc[:, -3:], expected.iloc[:, -3:]
    )

    stock = PAST[["unique_id"]].drop_duplicates().assign(on_hand=4, due_2=3, pack=6)
    stock.rename(columns={"on_hand": "On Hand", "due_2": "Due 2"}).to_csv(
        "stock.csv", index=False, sep=";"
    )
    run(
        "order chain.skh --stock stock.csv --lead-time 1 --fill-rate 0.9 --pack-size pack "
        "--future future.csv --out o.csv"
    )
    orders = sh.plan_orders(saved, stock, lead_time=1, fill_rate=0.9, pack_size=6, X_future=future)
    assert pd.read_csv("o.csv").order.tolist() == orders.order.tolist()

    printed = run(
        "track plan0.csv plan1.xlsx --sales chain.skh --out tracked.csv --exceptions odd.csv"
    )
    tracked = pd.read_csv("tracked.csv")
    assert tracked.y[0] == WEEKS[0].y.sum()
    assert f"{sh.evaluate(tracked).wape.iloc[-1]:.1%}" in printed
    assert "Revisions" in printed
    assert "score" in pd.read_csv("odd.csv")


def test_track_says_what_an_override_added(run, saved):
    Path("held.csv").write_text(
        f"unique_id,ds,forecast\ntotal,{WEEKS[0].ds.min()},{WEEKS[0].y.sum()}\n"
    )
    run("forecast chain.skh --overrides held.csv --out held_plan.csv")
    printed = run("track held_plan.csv --sales week.csv")
    gain = abs(saved.forecast().forecast[0] - WEEKS[0].y.sum())
    assert f"{gain:+,.0f}" in printed.partition("What the overrides added or cost")[2]


def test_a_refit_is_a_fit_on_the_whole_history(run, saved):
    run("update chain.skh week.csv --refit --horizon 2 --save next.skh")
    run("forecast next.skh --out plan.csv")
    expected = fitted(cut(TABLE, 3)[0], 2, levels=[[], ["store"]], covariates=["price", "promo"])
    assert_allclose(pd.read_csv("plan.csv").forecast, expected.forecast().forecast)
    assert "60 periods" in run("check chain.skh")
    assert "By level" in run("backtest next.skh --origins 1")


def test_next_weeks_till_lines_are_read_as_the_first_were(run):
    till_lines(PAST).to_csv("lines.csv.gz", index=False)
    run(f"forecast lines.csv.gz {LINES} --horizon 2 --save shop.skh")
    before = Path("shop.skh").read_bytes()
    cut_short = {
        "covers no whole period.*--open-days": till_lines(WEEKS[0], range(3)),
        "only a part.*Export the lines": pd.concat(
            [till_lines(WEEKS[0], [3, 4]), till_lines(WEEKS[1])]
        ),
    }
    for message, lines in cut_short.items():
        lines.to_csv("week.csv", index=False)
        with pytest.raises(SystemExit, match=message):
            run("update shop.skh week.csv")
    assert Path("shop.skh").read_bytes() == before
    till_lines(WEEKS[0]).to_csv("week.csv", index=False)
    run("update shop.skh week.csv")
    assert sh.load_forecaster("shop.skh").history_.sales[:, -1].sum() == pytest.approx(
        WEEKS[0].y.sum()
    )


def test_every_role_has_an_option(run):
    old, new = PAST.unique_id.unique()[:2]
    sales = PAST.assign(in_stock=PAST.index % 9 > 0, replaces=None).rename(
        columns={"price": "paid"}
    )
    sales.loc[sales.unique_id == new, "replaces"] = old
    sales.to_csv("sales.csv", index=False)
    future = WEEKS[0][["unique_id", "ds"]].assign(in_stock=lambda f: f.unique_id != new)
    future.to_csv("future.csv", index=False)
    run(
        "forecast sales.csv --horizon 1 --available in_stock --predecessor replaces --price paid "
        "--covariates promo --kind promo=quantity --rule spike_ratio=none --season-length 13 "
        "--future future.csv --out plan.csv"
    )
    options = {"available_col": "in_stock", "predecessor_col": "replaces", "price_col": "paid"}
    rules = sh.SalesRules(spike_ratio=None, covariate_kinds={"promo": "quantity"})
    forecaster = fitted(
        sales,
        1,
        levels=[[]],
        covariates=["promo", "paid"],
        rules=rules,
        season_length=13,
        **options,
    )
    plan = pd.read_csv("plan.csv").set_index("unique_id").forecast
    assert_allclose(plan, forecaster.forecast(future.assign(promo=None, paid=None)).forecast)
    assert plan[old] == plan[new] == 0


def test_check_words_its_findings_for_the_command_line_and_keeps_the_users_text(run):
    sales = PAST.replace({"unique_id": {PAST.unique_id.iloc[0]: "freq=W row 3"}})
    sales.assign(y=sales.y.mask(sales.index == 30, 9000)).to_csv("sales.csv", index=False)
    sales.iloc[[0, *range(len(sales))]].to_csv("twice.csv", index=False)
    with pytest.raises(SystemExit, match="'freq=W row 3'.* data rows 1, 2.*--id"):
        run("check twice.csv")
    assert "'promo'" in run("check sales.csv --out found.csv")
    (message,) = pd.read_csv("found.csv").query("kind == 'spike'").message
    assert "'freq=W row 3'" in message
    assert "--rule spike_ratio=none" in message
    run("check sales.csv --rule spike_ratio=none --out found.csv")
    assert "spike" not in pd.read_csv("found.csv").kind.tolist()


def test_check_fails_on_a_table_that_no_forecast_would_take(run):
    total = PAST.groupby("ds", as_index=False).y.sum().assign(unique_id="All")
    pd.concat([PAST, total]).to_csv("sales.csv", index=False)
    with pytest.raises(SystemExit, match="No forecast can be made"):
        run("check sales.csv")


def test_mistakes_with_a_saved_forecaster_lose_nothing(run, saved):
    run("update chain.skh week.csv")
    WEEKS[1][["unique_id", "ds"]].assign(display=1).to_csv("future.csv", index=False)
    before = Path("chain.skh").read_bytes()
    for line, message in {
        FIRST: "may be their only copy",
        "forecast chain.skh --level dept": "--level cannot change",
        "forecast chain.skh --horizon 9": "update --refit --horizon",
        "forecast chain.skh --future future.csv": "'display', which the forecaster was not fitted",
        "update chain.skh": "Name the file",
        "update week.csv chain.skh": "is no saved forecaster",
        "update chain.skh future.csv": "has no column 'y', 'price'",
        "order chain.skh --stock week.csv": "has no column 'on_hand'",
    }.items():
        with pytest.raises(SystemExit, match=message):
            run(line)
    assert Path("chain.skh").read_bytes() == before


def test_a_late_line_does_not_replace_its_week_unless_that_is_meant(run):
    till_lines(PAST).to_csv("lines.csv", index=False)
    run(f"forecast lines.csv {LINES} --horizon 2 --save shop.skh")
    late = till_lines(PAST[PAST.ds == PAST.ds.max()].nlargest(1, "y"), [0])
    pd.concat([late, till_lines(WEEKS[0])]).to_csv("week.csv", index=False)
    with pytest.raises(SystemExit, match=f"1 series .*{late.sku.item()}.*--restate"):
        run("update shop.skh week.csv")
    assert "Restated 1 values" in run("update shop.skh week.csv --restate")


def test_rules_change_with_a_refit_and_the_history_can_be_written_out(run, saved):
    run("update chain.skh --refit --rule spike_ratio=none --kind promo=state")
    rules = sh.load_forecaster("chain.skh").rules
    assert (rules.spike_ratio, rules.covariate_kinds) == (None, {"promo": "state"})
    run("check chain.skh --history all.parquet")
    assert pd.read_parquet("all.parquet").y.sum() == PAST.y.sum()


def test_order_goes_on_without_unknown_series_and_names_what_it_leaves(run, saved):
    stock = pd.DataFrame(
        {"unique_id": [*PAST.unique_id.unique(), "launch"], "on_hand": 0, "in_transit": 5}
    )
    stock.to_csv("stock.csv", index=False)
    printed = run("order chain.skh --stock stock.csv --lead-time 1 --service-level 0.9")
    assert "of the 16 series" in printed
    assert all(f"'{name}'" in printed for name in ("launch", "in_transit"))
