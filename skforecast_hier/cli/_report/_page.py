"""What the report says. A section with nothing to say gets no content, and is left out."""

from collections.abc import Sequence
from typing import Any

import jinja2
import numpy as np
import polars as pl

from skforecast_hier import __version__
from skforecast_hier._panel import Calendar, observed_mean, ratio, since_first
from skforecast_hier._typing import Floats, Ints, Mask
from skforecast_hier.cli._findings import Remark
from skforecast_hier.cli._options import Options
from skforecast_hier.cli._report._charts import short
from skforecast_hier.cli._report._drivers import drivers
from skforecast_hier.cli._report._lookup import lookup
from skforecast_hier.cli._report._outlook import Outlook
from skforecast_hier.cli._scores import naive_name, scores
from skforecast_hier.forecasting import ForecastResult
from skforecast_hier.metrics._scales import chance_variance
from skforecast_hier.sales._assortment import Assortment
from skforecast_hier.sales._partition import SalesPartition

#: How many levels get charts, how many charts a section has, and how many rows a table.
_LEVELS, _CARDS, _ROWS = 3, 6, 8
#: A node is listed if reconciliation moved it by this share, and a series if its forecast is this
#: many standard deviations of chance from its sales.
_LEAST_CHANGE, _LEAST_SURPRISE = 0.02, 1.5
#: With fewer periods of sales, nothing is known of a series' noise.
_FEWEST_PERIODS = 6
_UNITS = {("day", 1): "day", ("day", 7): "week", ("month", 1): "month", ("month", 3): "quarter"}
_UNITS |= {("month", 12): "year", ("microsecond", 3_600_000_000): "hour"}


def render_report(
    options: Options,
    assortment: Assortment,
    remarks: Sequence[Remark],
    *,
    results: pl.DataFrame | None = None,
    forecast: ForecastResult | None = None,
) -> str:
    """Describe a plan, a backtest, or both."""
    calendar, content = assortment.calendar, dict[str, Any]()
    unit = _UNITS.get((calendar.unit, calendar.step), "period")
    if results is not None:
        outlook = Outlook.of_backtest(assortment, results)
        content |= {
            "origins": len(outlook.periods),
            "accuracy": {
                by: scores(results, by).rows(named=True)
                for by in ("level", "step", "selling_class")
            },
            "naive": _naive_words(naive_name(assortment, results), calendar, unit),
            "misses": _misses(outlook),
        }
    if forecast is not None:
        outlook = Outlook.of_plan(assortment, forecast, options.whole_units)
        content |= {
            "is_plan": True,
            "uplift": _uplift(outlook),
            "drivers": drivers(forecast, assortment.schema.columns),
            "changes": _changes(outlook),
            "watch": _movers(outlook),
        }
    has_total = bool(outlook.hierarchy.sizes[0] == outlook.hierarchy.n_series)
    content |= {
        "options": options,
        "version": __version__,
        "unit": unit,
        "horizon": outlook.n_steps,
        "remarks": remarks,
        "facts": _facts(assortment),
        "total": outlook.card(0, 900, 280) if has_total else None,
        "narrow_total": outlook.card(0, 340, 210),
        "groups": _groups(outlook, has_total),
        "lookup": lookup(outlook),
    }
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__),
        autoescape=True,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {
        "short": short,
        "percent": _percent,
        "level_name": _level_name,
        "amount": _amount,
    }
    return environment.get_template("report.html").render(content)


def _percent(share: float | None, sign: str = "", digits: int = 1) -> str:
    if share is None or not np.isfinite(share):
        return "–"
    return f"{round(share, digits + 2) + 0.0:{sign},.{digits}%}"


def _amount(value: float, sign: str = "") -> str:
    return f"{round(value, 1) + 0.0:{sign},.{0 if abs(value) >= 10 or value % 1 == 0 else 1}f}"


def _level_name(level: str) -> str:
    return {"total": "Total", "bottom": "Single series"}.get(level, level.replace("/", " and "))


def _naive_words(name: str, calendar: Calendar, unit: str) -> str:
    if name != "seasonal naive":
        return f"Repeating the last {unit}" if name == "last value" else "Naive forecast"
    cycles = {1: "day", 7: "week"}
    days = min(calendar.seasons) * calendar.days
    cycle = "season" if calendar.season_length else cycles.get(round(days), "year")
    return f"Repeating the last {cycle}"


def _largest(sizes: Floats, among: Mask, count: int) -> Ints:
    nodes = np.flatnonzero(among & (sizes > 0))
    return nodes[np.argsort(-sizes[nodes], kind="stable")[:count]]


def _facts(assortment: Assortment) -> dict[str, Any]:
    counts = np.sum([own for _, own in assortment.partitions.collect(_count_cells)], axis=0)
    return dict(zip(("gaps", "empty", "returns"), counts.tolist(), strict=True)) | {
        "series": len(assortment.keys),
        "rows": int(assortment.row_counts.sum()),
        "first": assortment.calendar.show(0),
        "last": assortment.calendar.show(assortment.n_periods - 1),
        "periods": assortment.n_periods,
        "covariates": list(assortment.schema.covariates),
    }


def _count_cells(partition: SalesPartition) -> list[int]:
    """Count the cells without a row, those with an empty value, and those with a negative one."""
    sales, has_row = partition.panel.sales, partition.declared.has_row
    gaps = since_first(has_row) & ~has_row
    empty = has_row & np.isnan(sales) & since_first(~np.isnan(sales))
    return [int(np.count_nonzero(cells)) for cells in (gaps, empty, sales < 0)]


def _groups(outlook: Outlook, has_total: bool) -> list[dict[str, Any]]:
    """Give the largest nodes of the coarsest levels."""
    hierarchy, sizes, found = outlook.hierarchy, np.abs(outlook.total()), []
    for number, level in list(enumerate(hierarchy.levels))[has_total:-1][:_LEVELS]:
        is_own = hierarchy.node_level == number
        if is_own.sum() > 1 and len(nodes := _largest(sizes, is_own, _CARDS)):
            found.append(
                {
                    "level": level,
                    "count": int(is_own.sum()),
                    "cards": list(map(outlook.card, nodes)),
                }
            )
    return found


def _uplift(outlook: Outlook) -> dict[str, Any] | None:
    """Split the forecast into baseline and uplift: by period, and for the series with the most."""
    if "uplift" not in outlook.values:
        return None
    is_series, forecast, uplift = (
        outlook.hierarchy.is_series,
        outlook.total(),
        outlook.total("uplift"),
    )
    by_step = (outlook.values[name][0][:, is_series].sum(axis=1) for name in ("forecast", "uplift"))
    return {
        "sum": uplift[is_series].sum(),
        "periods": list(zip(map(outlook.calendar.show, outlook.periods[0]), *by_step, strict=True)),
        "series": [
            (outlook.name(n), forecast[n], uplift[n])
            for n in _largest(np.abs(uplift), is_series, _ROWS)
        ],
    }


def _changes(outlook: Outlook) -> list[tuple[str, float, float]]:
    """Give the nodes that reconciliation and the overrides moved most."""
    before, after = outlook.total("base_forecast"), outlook.total()
    moved = np.abs(after - before)
    nodes = _largest(moved, moved > _LEAST_CHANGE * np.abs(before), _ROWS)
    return [(outlook.hierarchy.labels[node], before[node], after[node]) for node in nodes]


def _seasoned(outlook: Outlook, n_periods: int) -> Mask:
    """Flag the series whose usual noise shows in the first `n_periods`. The others are just new."""
    n_observed = np.count_nonzero(~np.isnan(outlook.history[:, : max(n_periods, 0)]), axis=1)
    return outlook.hierarchy.is_series & (n_observed >= _FEWEST_PERIODS)


def _movers(outlook: Outlook) -> list[dict[str, Any]]:
    """Give the series whose forecast is furthest from their latest sales, for their noise."""
    n_steps = outlook.n_steps
    forecast, latest = outlook.total() / n_steps, outlook.latest() / n_steps
    noise = np.sqrt(chance_variance(forecast, latest, outlook.naive_mse()) / n_steps)
    surprise = ratio(np.abs(forecast - latest), noise, 0)
    chosen = _seasoned(outlook, outlook.periods.min() - n_steps) & (surprise > _LEAST_SURPRISE)
    return list(map(outlook.card, _largest(surprise, chosen, _CARDS)))


def _misses(outlook: Outlook) -> list[tuple[str, float, float, float]]:
    """Give the series whose errors in the backtest were largest, for their noise."""
    actual, forecast = (
        outlook.values[name].reshape(outlook.periods.size, -1) for name in ("y", "forecast")
    )
    variance = chance_variance(forecast, actual, outlook.naive_mse(outlook.periods.min()))
    errors = np.where(variance > 0, ratio(np.abs(forecast - actual), np.sqrt(variance)), 0 * actual)
    surprise = observed_mean(errors, axis=0, default=0)
    sold, planned = np.nansum(actual, axis=0), np.nansum(forecast + 0 * actual, axis=0)
    chosen = _seasoned(outlook, outlook.periods.min()) & (surprise > _LEAST_SURPRISE)
    nodes = _largest(surprise, chosen, _ROWS)
    return [(outlook.name(node), sold[node], planned[node], surprise[node]) for node in nodes]
