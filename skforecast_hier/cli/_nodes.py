"""Files with a row per node: planners' overrides, and other tools' forecasts."""

from collections.abc import Sequence
from pathlib import Path

import polars as pl

from skforecast_hier._panel import END
from skforecast_hier.cli._options import Options
from skforecast_hier.cli._reading import as_polars, open_table, read_table
from skforecast_hier.cli._source import Source
from skforecast_hier.hierarchy import Hierarchy


def open_nodes(path: Path, options: Options, values: Sequence[str]) -> Source:
    """Find the table in a file with a row per node."""
    return open_table(path, options, _naming_columns(options), values)


def _naming_columns(options: Options) -> list[str]:
    return ["unique_id", "level", *options.keys]


def read_nodes(
    source: Source, options: Options, values: Sequence[str], like: pl.Series | None
) -> pl.DataFrame:
    """Read a file whose rows name their node by its label, or by its key columns."""
    frame = read_table(
        source,
        options,
        keys=[],
        optional=_naming_columns(options),
        numbers=values,
        dates=["cutoff", END],
        like=like,
    )
    if not set(frame.columns) & {"unique_id", *options.keys}:
        raise ValueError(
            f"{source.path} does not say which node a row is for. "
            f"Add the column {options.ids[0]!r}."
        )
    return frame


def series_of(frame: pl.DataFrame, options: Options) -> pl.DataFrame:
    """The rows that are bottom series, as they have every key."""
    if absent := [name for name in options.keys if name not in frame.columns]:
        raise ValueError(
            f"{options.forecasts} has no column {absent[0]!r}. Add it, or pass the series' tags "
            "with --sales."
        )
    series = frame.drop_nulls(options.keys)
    if "level" in frame.columns and (series["level"] == "bottom").any():
        return series.filter(pl.col("level") == "bottom")
    return series.filter(pl.col(options.ids[0]).cast(pl.String) != "total")


def labelled(
    frame: pl.DataFrame, hierarchy: Hierarchy, options: Options, path: Path
) -> pl.DataFrame:
    """Give each row its node's label as ``unique_id``, in place of its keys.

    A row without a label is the node that has exactly the row's keys, and sums over the others.
    """
    nodes = as_polars(hierarchy.nodes)
    keys = [name for name in nodes.columns if name not in ("level", "unique_id")]
    absent = [
        pl.lit(None, pl.String).alias(name)
        for name in ["unique_id", *keys]
        if name not in frame.columns
    ]
    frame = frame.with_columns(absent).with_columns(pl.col("unique_id", *keys).cast(pl.String))
    nodes = nodes.with_columns(pl.col(keys).cast(pl.String)).rename({"unique_id": "_label"})
    aggregates = nodes[: hierarchy.n_aggregates].unique(
        keys or None, keep="first", maintain_order=True
    )
    matches = [(aggregates, keys)]
    if options.ids != ["unique_id"]:
        matches.insert(0, (nodes[hierarchy.n_aggregates :], options.ids))
    for candidates, on in matches:
        candidates = candidates.select("_label", *on)
        frame = (
            frame.join(candidates, on, how="left", nulls_equal=True, maintain_order="left")
            if on
            else frame.join(candidates, how="cross")
        )
        frame = frame.with_columns(pl.coalesce("unique_id", "_label")).drop("_label")
    if (unknown := frame.filter(pl.col("unique_id").is_null())).height:
        given = {
            name: value for name, value in unknown.select(keys).row(0, named=True).items() if value
        }
        raise ValueError(
            f"{path} has a row for {given}, which is not a node. Correct it, or add its --level."
        )
    return frame.drop("level", *keys, strict=False)
