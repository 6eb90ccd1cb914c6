"""The report: one page whose size does not depend on the number of series."""

import re
from dataclasses import dataclass
from typing import Any

import jinja2
import numpy as np
import polars as pl

from skforecast_hier import __version__
from skforecast_hier._panel._columns import as_table
from skforecast_hier._panel._rows import Rows
from skforecast_hier.cli._charts import Chart, draw, short
from skforecast_hier.cli._console import scores
from skforecast_hier.cli._options import Options
from skforecast_hier.inspection import forecast_drivers

INTERVAL = (0.1, 0.9)
_GROUPS, _ROWS = 6, 8
_DRIVERS = {
    r"exponential smoothing|(smoothed|lag|mean)\d+|.*_level|lifetime.*": "Recent sales and trend",
    r"seasonal.*|last_year.*|two_years_ago": "The same season in earlier years",
    r"season\d+_mean\d+|day_of_week|hour": "The weekday or the hour",
    r"day_of_.*|month": "The time of the month and the year",
    r"selling_share|since_sale|age|level": "How much and how often a series sells",
    r"_step|trees' baseline|estimator": "",
}


def render_report(
    options: Options,
    sales: pl.DataFrame,
    *,
    results: pl.DataFrame | None = None,
    forecast: Any = None,
    plan: pl.DataFrame | None = None,
) -> str:
    """Describe a plan, a backtest, or both."""
    outlook = results if plan is None else plan
    assert outlook is not None
    page = _Page.read(options, sales, outlook)
    content: dict[str, Any] = {
        "options": options,
        "version": __version__,
        "unit": page.unit,
        "facts": page.facts(),
    }
    content |= {
        "total": page.card(outlook.row(0, named=True), 900, 280),
        "groups": page.groups(),
        "is_plan": plan is not None,
    }
    if plan is not None:
        content |= {
            "drivers": _drivers(forecast, sales.columns),
            "changes": page.changes(),
            "watch": page.movers(),
        }
    if results is not None:
        content |= {
            "origins": results["cutoff"].n_unique(),
            "accuracy": {
                by: scores(results, by).rows(named=True)
                for by in ("level", "step", "selling_class")
            },
            "misses": page.misses(results),
        }
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__),
        autoescape=True,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"short": short, "percent": _percent, "level_name": _level_name}
    return environment.get_template("report.html").render(content)


def _percent(share: float | None, sign: str = "", digits: int = 1) -> str:
    return (
        "–"
        if share is None or not np.isfinite(share)
        else f"{round(share, digits + 2) + 0.0:{sign}.{digits}%}"
    )


def _level_name(level: str) -> str:
    return {"total": "Total", "bottom": "Single series"}.get(level, level.replace("/", " and "))


def _drivers(forecast: Any, columns: list[str]) -> list[tuple[str, float]]:
    """Add the features' effects up by what they are about."""
    effects: dict[str, float] = {}
    for term, effect in forecast_drivers(forecast, detail=True).iter_rows():
        own = [
            name
            for name in columns
            if re.fullmatch(re.sub(r"\\?\W", ".", re.escape(name)) + "([_= ].*)?", term)
        ]
        known = [name for pattern, name in _DRIVERS.items() if re.fullmatch(pattern, term)]
        name = max(own, key=len) if own and (term in own or not known) else [*known, term][0]
        effects[name] = effects.get(name, 0) + effect
    effects.pop("", None)
    total = sum(effects.values()) or 1
    ranked = sorted(effects.items(), key=lambda item: -item[1])[:_ROWS]
    return [(name, effect / total) for name, effect in ranked if effect >= 0.005 * total]


@dataclass(frozen=True)
class _Page:
    options: Options
    sales: pl.DataFrame
    outlook: pl.DataFrame
    rows: Rows

    @classmethod
    def read(cls, options: Options, sales: pl.DataFrame, outlook: pl.DataFrame) -> "_Page":
        return cls(
            options,
            sales,
            outlook,
            Rows.read(as_table(sales), options.ids, options.time, freq=options.frequency),
        )

    @property
    def unit(self) -> str:
        calendar = self.rows.calendar
        units = {
            ("day", 1): "day",
            ("day", 7): "week",
            ("month", 1): "month",
            ("month", 3): "quarter",
            ("month", 12): "year",
        }
        return units.get(
            (calendar.unit, calendar.step), "hour" if calendar.step == 3_600_000_000 else "period"
        )

    def facts(self) -> dict[str, Any]:
        rows, target = self.rows, self.sales[self.options.target].cast(pl.Float64).to_numpy()
        sold = rows.grid(np.nan_to_num(target) != 0, False)
        ever, first, n_periods = sold.any(axis=1), sold.argmax(axis=1), rows.shape[1]
        quiet = min(max(self.options.horizon, 13), n_periods // 2)
        return {
            "series": len(rows.keys),
            "rows": len(rows),
            "first": rows.calendar.show(0),
            "last": rows.calendar.show(n_periods - 1),
            "periods": n_periods,
            "gaps": int((np.maximum.accumulate(rows.present, axis=1) & ~rows.present).sum()),
            "empty": int(np.isnan(target).sum()),
            "returns": int((target < 0).sum()),
            "launches": int((ever & (first >= quiet)).sum()),
            "quiet": int((~sold[:, -quiet:].any(axis=1)).sum()),
            "quiet_periods": quiet,
            "covariates": [
                name
                for name in self.sales.columns
                if name not in (*self.options.keys, self.options.time, self.options.target)
            ],
        }

    def card(self, node: dict[str, Any], width: int = 290, height: int = 140) -> dict[str, Any]:
        """A node's chart, and its forecast against the latest periods and last year's."""
        options, (_, n_periods) = self.options, self.rows.shape
        is_series = node["level"] == self.outlook["level"][-1]
        keys = (
            options.ids
            if is_series
            else [name for name in options.keys if name != "unique_id" and node[name] is not None]
        )
        mine = (
            self.sales.select(
                pl.all_horizontal(
                    pl.col(options.time).is_not_null(),
                    *(pl.col(name).cast(pl.String) == str(node[name]) for name in keys),
                )
            )
            .to_series()
            .to_numpy()
        )
        target = self.sales[options.target].cast(pl.Float64).fill_nan(0).fill_null(0).to_numpy()
        history = np.bincount(self.rows.period[mine], target[mine], n_periods)
        ahead = self.outlook.filter(pl.col("unique_id") == node["unique_id"])
        year, horizon = self.rows.calendar.year or 0, options.horizon
        shown = min(
            max(int(1.3 * year), 4 * horizon, 36) * (1 + (width > 500 and year < 100)),
            max(200, 5 * horizon),
        )
        periods = np.arange(
            max(n_periods - shown, self.rows.period[mine].min(initial=n_periods - 1)), n_periods
        )
        past = pl.DataFrame(
            [
                self.rows.calendar.write(periods).to_native().alias("time"),
                pl.Series("y", history[periods]),
            ]
        )
        runs = ahead.partition_by("cutoff") if "cutoff" in ahead.columns else [ahead]
        chart: Chart = draw(
            past,
            [run.select(options.time, "forecast", "q10", "q90") for run in runs],
            width,
            height,
        )
        total = float(ahead["forecast"].sum())
        before = {
            "latest": history[-horizon:].sum(),
            "last_year": history[n_periods - year :][:horizon].sum()
            if horizon <= year <= n_periods
            else 0,
        }
        name = ", ".join(str(node[key]) for key in keys) or "Total"
        return {"name": name, "chart": chart, "sum": total} | {
            k: total / v - 1 if v > 0 else None for k, v in before.items()
        }

    def _largest(self, rows: pl.DataFrame, size: pl.Expr, count: int) -> list[dict[str, Any]]:
        ranked = rows.with_columns(_size=size.over("unique_id")).unique(
            "unique_id", keep="first", maintain_order=True
        )
        return (
            ranked.filter(pl.col("_size") > 0)
            .sort("_size", descending=True, maintain_order=True)
            .head(count)
            .rows(named=True)
        )

    def groups(self) -> list[dict[str, Any]]:
        """The largest nodes of the coarsest levels."""
        found = []
        for level in self.outlook["level"].unique(maintain_order=True)[1:-1][:3]:
            rows = self.outlook.filter(pl.col("level") == level)
            cards = [
                self.card(node)
                for node in self._largest(rows, pl.col("forecast").abs().sum(), _GROUPS)
            ]
            found.append({"level": level, "count": rows["unique_id"].n_unique(), "cards": cards})
        return found

    def changes(self) -> list[dict[str, Any]]:
        """The nodes that reconciliation moved most."""
        sums = self.outlook.with_columns(
            pl.col("forecast", "base_forecast").sum().over("unique_id")
        )
        return self._largest(
            sums, (pl.col("forecast") - pl.col("base_forecast")).abs().first(), _ROWS
        )

    def movers(self) -> list[dict[str, Any]]:
        """The series whose forecast is furthest from their latest sales."""
        latest = self.rows.period >= self.rows.shape[1] - self.options.horizon
        target = (
            self.sales[self.options.target].cast(pl.Float64).fill_nan(0).fill_null(0).to_numpy()
        )
        sums = np.bincount(self.rows.series[latest], target[latest], len(self.rows.keys))
        recent = pl.col("unique_id").replace_strict(
            self.rows.keys.labels.tolist(), sums, default=0.0
        )
        series = self._series(self.outlook).with_columns(_recent=recent)
        return [
            self.card(node)
            for node in self._largest(
                series, (pl.col("forecast").sum() - pl.col("_recent").first()).abs(), _GROUPS
            )
        ]

    def misses(self, results: pl.DataFrame) -> list[dict[str, Any]]:
        """The series with the most error in the backtest."""
        series = self._series(results).fill_nan(None).drop_nulls("y")
        series = series.with_columns(error=(pl.col("forecast") - pl.col("y")).abs())
        sums = series.with_columns(pl.col("y", "forecast", "error").sum().over("unique_id"))
        return self._largest(sums, pl.col("error").first(), _ROWS)

    @staticmethod
    def _series(frame: pl.DataFrame) -> pl.DataFrame:
        return frame.filter(pl.col("level") == frame["level"][-1])
