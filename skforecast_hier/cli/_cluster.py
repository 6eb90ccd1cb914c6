"""A Parquet folder as a Dask frame, whose files the workers read as a local command would."""

from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import polars as pl

from skforecast_hier._extras import require_extra
from skforecast_hier.cli._files import parquet_files, read_folder
from skforecast_hier.cli._inputs import Inputs
from skforecast_hier.cli._options import Options
from skforecast_hier.cli._source import Source


def connected(options: Options) -> Any:
    """Give the client of any scheduler, for a ``with`` block."""
    if not options.scheduler:
        return nullcontext()
    return require_extra("distributed", "dask").Client(options.scheduler)


def sales_on_workers(options: Options, covariates: Sequence[str]) -> Any:
    """Give the sales with a Dask partition for each file. This machine reads only the first."""
    assert options.sales is not None
    path = options.sales.resolve(strict=True)
    files = parquet_files(path) if path.is_dir() else [path]
    files = [
        own for own in files if pl.scan_parquet(own, glob=False).select(pl.len()).collect().item()
    ]
    if not files:
        raise ValueError(f"{options.sales} has no rows.")
    read = partial(_read_part, replace(options, sales=path), covariates)
    return require_extra("dask.dataframe", "dask").from_map(read, files, enforce_metadata=False)


def _read_part(options: Options, covariates: Sequence[str], file: Path) -> Any:
    assert options.sales is not None
    folder = file.parent if file == options.sales else options.sales
    source = Source(file, read_folder(folder, [file], [*options.keys, *options.optional_tags]))
    return Inputs(options).sales(covariates, source).to_pandas()
