import base64
import gzip
import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import polars as pl
import pytest
from bs4 import BeautifulSoup
from distributed import LocalCluster
from numpy.testing import assert_allclose

import skforecast_hier as sh
from skforecast_hier.cli import _writing
from skforecast_hier.cli._report import _lookup
from tests.forecasting.panels import cut, fitted
from tests.helpers import long_frame, seven_nodes

TABLE = sh.make_retail_panel(8, 2, 64).astype(
    dict.fromkeys(["unique_id", "item", "dept", "store"], str)
)
PAST, FUTURE = cut(TABLE.astype({"price": float}).round({"price": 2}), 3)
FORECAST = "forecast sales.csv --level store --level store,dept --horizon 3"
LEVELS = [[], ["store"], ["store", "dept"]]


def read_sheet(path, **options):
    return pd.read_excel(path, engine="openpyxl", **options)


@pytest.fixture
def files(run):
    PAST.assign(customers=PAST.y + 1).to_csv("sales.csv", index=False)
    FUTURE[["unique_id", "ds", "price", "promo"]].to_csv("future.csv", index=False)


@pytest.mark.parametrize("suffix", ["csv", "parquet", "xlsx"])
def test_forecast_gives_the_python_numbers(run, files, suffix):
    assert "Wrote 63 rows" in run(
        f"{FORECAST} --future future.csv --quantiles 0.1,0.9 --out plan.{suffix}"
    )
    plan = {"csv": pd.read_csv, "parquet": pd.read_parquet, "xlsx": read_sheet}[suffix](
        f"plan.{suffix}"
    )
    expected = fitted(PAST, 3, levels=LEVELS, covariates=["price", "promo"]).forecast(
        FUTURE, [0.1, 0.9]
    )
    assert list(plan.columns) == list(expected.columns)
    assert list(pd.to_datetime(plan.ds)) == list(expected.ds)
    assert_allclose(plan.iloc[:, -4:], expected.iloc[:, -4:])


def test_a_calendar_may_have_rows_before_and_after_the_horizon(run, files):
    command = f"{FORECAST} --horizon 2 --future future.csv --out plan.csv"
    TABLE[["unique_id", "ds", "promo"]].to_csv("future.csv", index=False)
    due = FUTURE[FUTURE.ds < FUTURE.ds.max()]
    assert f"{len(TABLE) - len(due):,} rows for other periods" in " ".join(run(command).split())
    forecaster = fitted(PAST, 2, levels=LEVELS, covariates=["promo"])
    expected = forecaster.forecast(due)
    assert_allclose(pd.read_csv("plan.csv").forecast, expected.forecast)

    PAST[["unique_id", "ds", "promo"]].to_csv("future.csv", index=False)
    with pytest.raises(SystemExit, match="with --horizon 2 can see"):
        run(command)


def test_holidays_come_from_a_code_a_column_or_a_file(run):
    past = PAST.assign(land=PAST.store.map({"S1": "DE-BY", "S2": "AT"}))
    past.to_csv("sales.csv", index=False)
    FUTURE[["unique_id", "ds", "promo"]].to_csv("future.csv", index=False)
    Path("fair.csv").write_text("Name;ds;store\nFair;25.03.2022;S1\nFair;14.03.2023;S1\n")
    run(
        f"{FORECAST} --holidays US,land --holidays fair.csv --label end --future future.csv "
        "--uplift --out plan.csv"
    )
    fair = pd.DataFrame({"ds": ["2022-03-25", "2023-03-14"], "name": "Fair", "store": "S1"})
    options = {"holidays": ["US", "land", fair], "label": "end", "covariates": ["promo"]}
    expected = fitted(past, 3, levels=LEVELS, **options).forecast(FUTURE, uplift=True)
    assert_allclose(pd.read_csv("plan.csv").iloc[:, -3:], expected.iloc[:, -3:], atol=1e-9)
    with pytest.raises(SystemExit, match=r"'DE' \(Germany\)"):
        run(f"{FORECAST} --holidays Germany")


def test_a_composite_id_with_overrides_in_whole_units(run):
    PAST.rename(columns={"ds": "Week", "y": "Units Sold"}).drop(columns="unique_id").to_csv(
        "sales.csv", index=False
    )
    week = FUTURE.ds.min()
    Path("held.csv").write_text(
        f"store;item;week;forecast\nS1;;{week:%d.%m.%Y};500\nS2;I1;{week:%d.%m.%Y};7\n"
    )
    run(
        "forecast sales.csv --id store,item --time week --target units_sold --level store "
        "--horizon 3 --overrides held.csv --whole-units --out plan.csv"
    )
    plan = pd.read_csv("plan.csv")
    first = plan.groupby("unique_id").forecast.first()
    assert (first["store=S1"], first["S2/I1"]) == (500, 7)
    assert (plan.forecast % 1 == 0).all()
    assert plan.groupby("level").forecast.sum().nunique() == 1


@pytest.mark.parametrize("future", ["", "--future future.csv"])
def test_a_monthly_revenue_plan_meets_a_budget(run, future):
    PAST.rename(columns={"price": "Unit Price"}).to_csv("sales.csv", index=False)
    FUTURE[["unique_id", "ds", "promo"]].to_csv("future.csv", index=False)
    Path("budget.csv").write_text(
        "store;ds;ds_end;revenue;forecast\n;01.01.2023;31.03.2023;30.000,50;\nS1;13.03.2023;;;99\n"
    )
    command = f"forecast sales.csv --level store --horizon 8 {future} --overrides budget.csv"
    printed = run(f"{command} --price unit_price --revenue --period quarter --out plan.csv")
    assert "--label end" in printed
    plan = pd.read_csv("plan.csv")
    assert plan.loc[0, ["ds", "ds_end", "complete", "revenue"]].tolist() == [
        "2023-01-01",
        "2023-03-31",
        True,
        30000.5,
    ]
    with pytest.raises(SystemExit, match="no column 'price'"):
        run(command)
    Path("budget.csv").write_text("store,ds,ds_end,forecast\nS1,Mar 2023,Apr 2023,900\n")
    with pytest.raises(SystemExit, match="'Apr 2023' in the column 'ds_end' is no day"):
        run(command)


def test_a_fiscal_calendar_comes_from_a_file(run, files):
    Path("fiscal.csv").write_text(
        "name,ds,ds_end\nP2,06/02/2023,12/03/2023\nP3,13/03/2023,09/04/2023\n"
    )
    run(f"{FORECAST} --period fiscal.csv --out plan.csv --report plan.html")
    assert pd.read_csv("plan.csv").ds_end[:2].tolist() == ["2023-03-12", "2023-04-09"]
    run("backtest sales.csv --horizon 3 --origins 2 --period month --out results.csv")
    assert pd.read_csv("results.csv").ds.str.endswith("-01").all()


def test_backtest_prints_the_python_scores(run, files):
    printed = run(
        "backtest sales.csv --level store --horizon 3 --origins 2 --covariates promo --out "
        "all.parquet --report r.html"
    )
    forecaster = sh.HierarchicalForecaster(levels=LEVELS[:2], horizon=3, covariates=["promo"])
    results = sh.backtest(forecaster, PAST.drop(columns="y"), PAST.y, cv=2)
    assert_allclose(pd.read_parquet("all.parquet").forecast, results.forecast)
    for by in ("level", "step"):
        for wape in sh.evaluate(results, by=by, models=["forecast", "seasonal_naive"]).wape:
            assert f"{wape:.1%}" in printed
    assert "selling class" in printed
    page = Path("r.html").read_text("utf-8")
    assert "Repeating the last year" in page
    assert not any(section in page for section in ('id="uplift"', 'id="drivers"', 'id="changes"'))


@pytest.mark.parametrize("form", ["keys", "labels", "plan"])
def test_reconcile(run, form):
    hierarchy, dates = seven_nodes(), pd.date_range("2024-01-01", periods=5)
    base = long_frame([[20.0, 12, 6, 5, 4, 3, 0]], hierarchy, dates[-1:])
    full = base.merge(hierarchy.nodes)
    sales = long_frame(
        [[1, 2, 3, 4], [2, 4, 4, 1], [3, 1, 9, 2], [1, 1, 1, 1]],
        hierarchy.subset(hierarchy.node_level == 2),
        dates[:-1],
        "y",
    )
    sales.merge(hierarchy.nodes).to_csv("sales.csv", index=False)
    keyed = full.assign(unique_id=full.unique_id.where(full.level == "bottom")).drop(
        columns="level"
    )
    {"keys": keyed, "labels": base, "plan": full}[form].to_csv("base.csv", index=False)
    method = "mint_shrink" if form == "labels" else "wls_struct"
    run(
        f"reconcile base.csv --level store --method {method} --fixed total --out plan.csv"
        + " --sales sales.csv" * (form == "labels")
    )
    options = {
        "residuals": sh.naive_residuals(sales, hierarchy),
        "nonnegative": True,
        "fixed": ["total"],
    }
    assert_allclose(
        pd.read_csv("plan.csv").forecast,
        sh.reconcile(base, hierarchy, method=method, **options).forecast,
    )


def test_demo(run):
    printed = run("demo")
    assert all(
        text in printed for text in ("store/dept", "seasonal naive", "Forecast of the total")
    )


def test_names_stay_text_in_spreadsheets_and_survive_a_round_trip(run):
    PAST.replace({"store": {"S1": "=1+1", "S2": "{=Zürich}"}}).to_csv("sales.csv", index=False)
    run(f"{FORECAST} --out plan.csv")
    assert set(pd.read_csv("plan.csv").store.dropna()) == {"'=1+1", "{=Zürich}"}
    run("reconcile plan.csv --level store --level store,dept --out plan.xlsx")
    cells = [cell for row in openpyxl.load_workbook("plan.xlsx").active for cell in row]
    assert {cell.data_type for cell in cells if cell.value in ("=1+1", "{=Zürich}")} == {"s"}
    assert_allclose(read_sheet("plan.xlsx").forecast, pd.read_csv("plan.csv").forecast)


@pytest.mark.skipif(not shutil.which("chromium"), reason="needs Chromium")
def test_the_report_in_a_browser(run, tmp_path):
    sales = PAST.replace({"store": {"S1": "<b>x</b><script>document.title='run'</script>"}})
    sales.drop(index=[5, 6]).assign(y=lambda f: f.y.clip(0).mask(f.index == 9, -1)).to_csv(
        "sales.csv", index=False
    )
    FUTURE[["unique_id", "ds", "promo"]].assign(promo=1).to_csv("future.csv", index=False)
    run(f"{FORECAST} --future future.csv --uplift --out plan.csv --report report.html")
    flags = "--headless --disable-gpu --disable-quic --no-first-run --disable-sync --dump-dom"
    flags += " --virtual-time-budget=20000"
    flags += " --disable-background-networking --disable-component-update"
    as_root = ["--no-sandbox"] * (hasattr(os, "geteuid") and os.geteuid() == 0)
    command = [
        "chromium",
        *flags.split(),
        *as_root,
        f"--user-data-dir={tmp_path / 'profile'}",
        (tmp_path / "report.html").as_uri() + "#store=<b>",
    ]
    page = subprocess.run(command, capture_output=True, text=True, check=True, timeout=120).stdout
    total = pd.read_csv("plan.csv").query("level == 'total'").forecast.sum()
    assert f'<b id="total">{total:,.0f}</b>' in page
    assert "<title>Sales forecast: 3 weeks</title>" in page
    assert "&lt;b&gt;x&lt;/b&gt;" in page
    assert page.index('id="findings"') < page.index('id="total"')
    for content in (
        "2 missing rows",
        "1 row with negative",
        "61 weeks",
        "Accuracy by level",
        "What drives",
    ):
        assert content in page
    assert page.count('class="band"') >= 5
    assert not any(reference in page for reference in ("<b>x", "src=", "href=", "url("))
    plan = pd.read_csv("plan.csv")
    assert f"{plan.uplift[plan.level == 'total'].sum():+,.0f}" in page
    looked_up = BeautifulSoup(page, "html.parser").find(id="node")
    assert looked_up.h3.text.startswith("store=<b>x<")
    shown = [float(row.find_all("td")[1].text) for row in looked_up.find_all("tr")[1:]]
    assert_allclose(shown, plan.forecast[plan.unique_id == looked_up.h3.text], atol=0.5)


def test_the_report_names_the_last_value_and_leaves_out_what_it_cannot_say(run):
    cut(PAST, 40)[0].to_csv("sales.csv", index=False)
    assert "last value" in run("backtest sales.csv --horizon 3 --origins 2 --report r.html")
    assert "Repeating the last week" in Path("r.html").read_text("utf-8")
    run("forecast sales.csv --horizon 12 --report r.html")
    assert "Accuracy by level" not in Path("r.html").read_text("utf-8")


def test_the_report_ranks_a_small_sellers_collapse_above_a_large_ones_noise(run):
    weeks, rng = pd.date_range("2024-01-01", periods=40, freq="7D"), np.random.default_rng(0)
    sold = {f"large{n}": rng.normal(5000, 900, 40).round() for n in range(9)}
    sold["small"] = rng.poisson(np.where(np.arange(40) < 36, 30, 3))
    table = (
        pd.DataFrame(sold, weeks)
        .rename_axis("ds")
        .melt(var_name="unique_id", value_name="y", ignore_index=False)
    )
    table.to_csv("sales.csv")
    run("backtest sales.csv --horizon 4 --origins 1 --report r.html")
    assert (
        BeautifulSoup(Path("r.html").read_text("utf-8"), "html.parser").find(id="watch").td.text
        == "small"
    )


def test_a_report_that_would_be_too_large_keeps_the_largest_nodes(run, files, monkeypatch):
    monkeypatch.setattr(_lookup, "_MOST_BYTES", 1500)
    run(f"{FORECAST} --report r.html")
    page = BeautifulSoup(Path("r.html").read_text("utf-8"), "html.parser")
    nodes = json.loads(gzip.decompress(base64.b64decode(packed := page.find(id="nodes").text)))
    assert len(packed) <= 1500
    assert nodes[0]["label"] == "total"
    assert f"the {len(nodes)} largest of 21" in page.text


def test_the_workbook_has_a_sheet_with_the_periods_across(run, files):
    run(f"{FORECAST} --future future.csv --revenue --out plan.xlsx")
    rows, book = read_sheet("plan.xlsx"), openpyxl.load_workbook("plan.xlsx")
    for value in "forecast", "revenue":
        wide = read_sheet("plan.xlsx", sheet_name=f"{value.title()} by period")
        assert list(wide.columns) == ["level", "unique_id", "dept", "store", *rows.ds[:3]]
        assert_allclose(wide.iloc[:, 4:].to_numpy().ravel(), rows[value])
    sheet = book["Forecast by period"]
    assert (book.active.freeze_panes, sheet.freeze_panes) == ("A2", "E2")
    assert (sheet["E1"].number_format, sheet["E2"].number_format[:12]) == (
        "yyyy-mm-dd",
        "[>=100]#,##0",
    )


@pytest.mark.parametrize(
    ("line", "message"),
    [
        (f"{FORECAST} --out sales.csv", "would write over an input"),
        (f"{FORECAST} --future future.csv --out ./future.csv", "would write over an input"),
        (f"{FORECAST} --out plan.doc", "ends in .csv"),
        (f"{FORECAST} --out nowhere/plan.csv", "folder is missing"),
        (f"{FORECAST} --quantiles 10,90", "between 0 and 1"),
        (f"{FORECAST} --level aisle", "no column 'aisle'"),
        (f"{FORECAST} --id store --out plan.csv", "Duplicate rows.*--id"),
        (f"{FORECAST} --horizon 70 --out plan.csv", "Too little history.*--horizon 70"),
        (f"{FORECAST} --horizon 60000 --out plan.xlsx", "a sheet holds 1,048,575"),
        ("forecast sales.csv", "such as --horizon 8"),
        (f"{FORECAST} --rule spikes=none", "no setting 'spikes'"),
        (f"{FORECAST} --save chain.pkl", "ends in .skh"),
        ("forecast absent.csv --horizon 3", "absent.csv: No such file"),
        ("forecast stray.csv --horizon 3 --out plan.csv", "stray date.*2999-01-07"),
        ("reconcile future.csv --value price --method wls_var", "needs past errors"),
    ],
)
def test_bad_input_gives_one_message_and_no_output(run, files, line, message):
    PAST.assign(ds=PAST.ds.astype(str).mask(PAST.index == 3, "2999-01-07")).to_csv(
        "stray.csv", index=False
    )
    before = {path: path.read_bytes() for path in Path().iterdir()}
    with pytest.raises(SystemExit, match=f"^Error: .*{message}"):
        run(line)
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


def test_a_failure_while_writing_leaves_the_old_files(run, files, monkeypatch):
    def full_disk(frame, path):
        path.write_text("half")
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(_writing, "_write_text", full_disk)
    Path("plan.csv").write_text("old")
    with pytest.raises(SystemExit, match="No space"):
        run(f"{FORECAST} --out plan.csv")
    assert Path("plan.csv").read_text() == "old"
    assert sorted(path.name for path in Path().iterdir()) == ["future.csv", "plan.csv", "sales.csv"]


@pytest.mark.parametrize("library", ["pandas", "polars"])
def test_a_parquet_folder_on_a_scheduler(run, files, library):
    sales = PAST.replace({"store": {"S1": "007", "S2": "St. Mary's / 2"}}).rename(
        columns={"y": "Y"}
    )
    if library == "pandas":
        sales.to_parquet("folder", partition_cols=["store"], index=False)
    else:
        pl.from_pandas(sales).with_columns(pl.col("ds").dt.date()).write_parquet(
            "folder", partition_by="store"
        )
    line = FORECAST.replace("sales.csv", "folder") + " --partition-by store --future future.csv"
    scoring = line.replace("forecast", "backtest", 1) + " --origins 1"
    run(f"{line} --out local.csv --report local.html")
    run(f"{scoring} --out local_scores.csv")
    with LocalCluster(
        n_workers=1, threads_per_worker=1, host="127.0.0.1", dashboard_address="127.0.0.1:0"
    ) as cluster:
        remote = f"--scheduler {cluster.scheduler_address}"
        run(f"{line} {remote} --out remote.csv --save chain.skh --report remote.html")
        run(f"{scoring} {remote} --out remote_scores.csv --report scores.html")
    pd.testing.assert_frame_equal(pd.read_csv("remote_scores.csv"), pd.read_csv("local_scores.csv"))
    charts = [
        re.findall('points="[^"]+"', Path(f"{own}.html").read_text("utf-8"))
        for own in ("local", "remote")
    ]
    assert charts[0] == charts[1] != []
    run("forecast chain.skh --future future.csv --out saved.csv")
    for name in "remote.csv", "saved.csv":
        pd.testing.assert_frame_equal(pd.read_csv(name), pd.read_csv("local.csv"))
    assert set(pd.read_csv("remote.csv").store.dropna()) == {"007", "St. Mary's / 2"}


def test_help_imports_nothing_heavy():
    command = [
        sys.executable,
        "-X",
        "importtime",
        "-m",
        "skforecast_hier.cli",
        "forecast",
        "--help",
    ]
    result = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "--horizon" in result.stdout
    assert not any(name in result.stderr for name in ("numpy", "polars", "sklearn"))


def test_a_private_file_stays_private_and_a_closed_pipe_loses_nothing(run, files):
    Path("plan.csv").touch(0o600)
    reader, writer = os.pipe()
    os.close(reader)
    command = [sys.executable, "-m", "skforecast_hier.cli", *FORECAST.split(), "--out", "plan.csv"]
    subprocess.run(command, stdout=writer, check=True)
    os.close(writer)
    assert len(pd.read_csv("plan.csv")) == 63
    assert Path("plan.csv").stat().st_mode & 0o777 == 0o600


def test_till_lines_give_the_plan_of_their_sums(run):
    days = [
        PAST.assign(ds=PAST.ds + pd.Timedelta(days=day, hours=9), y=PAST.y / 2) for day in (0, 4)
    ]
    pd.concat(days).to_csv("lines.csv.gz", index=False)
    PAST.to_csv("sales.csv", index=False)
    run(FORECAST.replace("sales.csv", "lines.csv.gz --transactions --freq W --out lines.parquet"))
    run(f"{FORECAST} --out sums.parquet")
    assert pd.read_parquet("lines.parquet").equals(pd.read_parquet("sums.parquet"))
