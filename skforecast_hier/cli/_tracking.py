"""The command that puts past plans beside what was sold."""

from dataclasses import replace

import polars as pl

from skforecast_hier import tracking
from skforecast_hier._panel import BEFORE_OVERRIDES, COMPLETE, CUTOFF, END, quantile_columns
from skforecast_hier.cli._console import print_table, say, working
from skforecast_hier.cli._findings import print_findings
from skforecast_hier.cli._forecasters import is_saved, open_saved, saved_sales
from skforecast_hier.cli._inputs import Inputs
from skforecast_hier.cli._nodes import open_nodes
from skforecast_hier.cli._options import Options
from skforecast_hier.cli._reading import as_polars, read_table
from skforecast_hier.cli._scores import print_scores
from skforecast_hier.cli._source import Source, plain_name
from skforecast_hier.cli._writing import check_outputs, finish

#: This many exceptions are printed. The file has all of them.
_SHOWN_EXCEPTIONS = 10


def track(options: Options) -> None:
    """Track plan files against a sales file, or a saved forecaster's history."""
    check_outputs(options)
    assert options.sales is not None
    if is_saved(options.sales):
        forecaster, inputs = open_saved(options.sales, options)
        options, sales = inputs.options, saved_sales(forecaster, inputs.options)
    with working("Reading"):
        sources = [open_nodes(path, options, ["forecast"]) for path in options.plans or []]
        tags = tuple(dict.fromkeys(tag for source in sources for tag in _tags(source, options)))
        if not is_saved(options.sales):
            sales = (inputs := Inputs(replace(options, further_tags=tags))).sales([])
        plans = [_read_plan(source, options, tags, inputs.dates) for source in sources]
    with working("Tracking"):
        tracked, exceptions = tracking.track(
            plans,
            sales,
            id_col=options.ids,
            time_col=options.time,
            target_col=options.target,
            available_col=options.available,
            gaps="missing" if options.gaps_missing else "zero",
            freq=None if is_saved(options.sales) else options.frequency,
            label=str(options.label),
            return_exceptions=True,
        )
    tracked, exceptions = as_polars(tracked), as_polars(exceptions)
    if remarks := [remark for remark in inputs.remarks if remark.is_material]:
        print_findings(remarks)
    tracked = tracked if "level" in tracked.columns else tracked.with_columns(level=pl.lit("all"))
    _print_accuracy(tracked.drop_nulls("y"))
    _print_revisions(tracked)
    if len(exceptions):
        title = f"Exceptions ({len(exceptions):,}), the most surprising first"
        formats = dict.fromkeys(["unique_id", "start", "end"], "{}") | {
            "score": "{:.1f}",
            "message": "{}",
        }
        print_table(title, exceptions.head(_SHOWN_EXCEPTIONS), formats)
    else:
        say("Exceptions: none.")
    finish(options, tracked, exceptions=exceptions)


def _tags(source: Source, options: Options) -> list[str]:
    """Give a plan's key columns, which lie between its labels and its dates."""
    plain = list(map(plain_name, source.frame.columns))
    ends = [plain.index(name) for name in (CUTOFF, plain_name(options.time)) if name in plain]
    return (
        source.frame.columns[plain.index("uniqueid") + 1 : min(ends)]
        if ends and "uniqueid" in plain
        else []
    )


def _read_plan(
    source: Source, options: Options, tags: tuple[str, ...], like: pl.Series | None
) -> pl.DataFrame:
    further = [
        *source.has(["base_forecast", BEFORE_OVERRIDES]),
        *quantile_columns(source.frame.columns),
    ]
    return read_table(
        source,
        options,
        keys=["unique_id"],
        optional=["level", *tags],
        numbers=["forecast", *further],
        covariates=source.has([COMPLETE]),
        dates=[CUTOFF, END],
        like=like,
    ).select(pl.col("^level$"), pl.exclude("level"))


def _print_accuracy(scored: pl.DataFrame) -> None:
    if scored.is_empty():
        say("The sales cover no whole period of these plans yet, so nothing is scored.\n")
        return
    print_scores(scored, "level", "By level", "naive")
    print_scores(scored, "step", "By step ahead, averaged over the levels", "naive")
    if BEFORE_OVERRIDES in scored.columns:
        sold = pl.col("y").abs().sum()
        errors = {
            name: (pl.col(column) - pl.col("y")).abs().sum() / sold
            for name, column in {"WAPE without": BEFORE_OVERRIDES, "WAPE with": "forecast"}.items()
        }
        table = scored.group_by("level", maintain_order=True).agg(
            **errors, units_gained=pl.col("override_gain").sum()
        )
        formats = {"level": "{}", **dict.fromkeys(errors, "{:.1%}"), "units_gained": "{:+,.0f}"}
        print_table("What the overrides added or cost", table, formats)


def _print_revisions(tracked: pl.DataFrame) -> None:
    latest = tracked.filter(pl.col(CUTOFF) == pl.col(CUTOFF).max()).drop_nulls("revision")
    if len(latest):
        before = pl.col("previous_forecast").abs().sum()
        table = latest.group_by("level", maintain_order=True).agg(
            net_change=pl.col("revision").sum() / before,
            all_changes=pl.col("revision").abs().sum() / before,
        )
        formats = {"level": "{}", "net_change": "{:+.1%}", "all_changes": "{:.1%}"}
        print_table("Revisions since the plan before", table, formats)
