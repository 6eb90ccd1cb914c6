"""The history in the plain form that saved files hold, and as a sales table again.

The form is documented, and every later release must still read it. It names none of our classes.
"""

from typing import Any

import narwhals.stable.v2 as nw
import numpy as np

from skforecast_hier._panel import (
    Coded,
    Covariate,
    Spelling,
    gather,
    new_frame,
    since_first_sale,
    write_stamps,
    zero_filled,
)
from skforecast_hier._typing import Array, Frame, Ints
from skforecast_hier.sales._assortment import Assortment
from skforecast_hier.sales._partition import SalesPartition
from skforecast_hier.sales._schema import Schema


def stored_history(assortment: Assortment) -> dict[str, Any]:
    """Describe all the sales in dictionaries and arrays, which mostly are the partitions' own."""
    calendar, schema = assortment.calendar, assortment.schema
    found = assortment.partitions.collect(_stored_partition, lambda _: (schema,))
    return {
        "library": nw.Implementation.from_backend(calendar.backend).value,
        "time_col": schema.time_col,
        "time_type": calendar.dtype,
        "times": calendar.instants(np.arange(assortment.n_periods)),
        "partitions": [partition for _, partition in found],
    }


def _stored_partition(partition: SalesPartition, schema: Schema) -> dict[str, Any]:
    panel, declared = partition.panel, partition.declared
    has_row = declared.has_row
    if schema.gaps == "zero":  # an unobserved cell needs a row, or it would be read as a zero
        is_lacking = ~has_row & np.isnan(panel.sales) & since_first_sale(panel.sales)
        has_row = has_row | is_lacking if is_lacking.any() else has_row  # the same is stored once
    keys = dict(panel.keys.columns)
    if schema.predecessor_col:
        successors, predecessors = declared.pairs(panel.keys)
        codes = np.full(panel.n_series, -1)
        codes[successors] = np.arange(len(successors))
        keys[schema.predecessor_col] = Coded(codes, panel.keys.labels[predecessors])
    columns = dict(panel.covariates)
    if schema.available_col and declared.available is not None:
        columns[schema.available_col] = Covariate(declared.available)
    return {
        "keys": {name: {"codes": key.codes, "values": key.values} for name, key in keys.items()},
        "has_row": has_row,
        "sales": panel.sales,
        "columns": {
            name: {
                "values": column.values,
                "known": column.known,
                "words": column.spelling.words,
                "off": column.spelling.off,
                "step": column.spelling.step,
            }
            for name, column in columns.items()
        },
    }


def sales_table(history: dict[str, Any]) -> tuple[Frame, Array]:
    """Make the X and y of ``fit`` from a stored history."""
    library, parts = history["library"], history["partitions"]
    cells = [np.nonzero(part["has_row"]) for part in parts]
    keys = {
        name: Coded.end_to_end(
            [
                Coded(**part["keys"][name]).take(series)
                for part, (series, _) in zip(parts, cells, strict=True)
            ]
        )
        for name in parts[0]["keys"]
    }
    times = write_stamps(history["times"], history["time_type"], library)
    X: dict[str, Any] = keys | {
        history["time_col"]: gather(times, np.concatenate([period for _, period in cells]))
    }
    for name in parts[0]["columns"]:
        pieces = [
            _values(part["columns"][name], *own) for part, own in zip(parts, cells, strict=True)
        ]
        if any(isinstance(piece, Coded) for piece in pieces):
            X[name] = Coded.end_to_end([_as_coded(piece) for piece in pieces]).categorical(library)
        else:
            X[name] = np.concatenate(pieces)
    y = [  # the periods before the first sale are stored as unobserved, but had no sales
        np.where(since_first_sale(part["sales"]), part["sales"], 0)[own]
        for part, own in zip(parts, cells, strict=True)
    ]
    return new_frame(X, library), np.concatenate(y)


def _values(column: dict[str, Any], series: Ints, period: Ints) -> Any:
    """Give some cells of a column as it was written, without any values that were drawn."""
    values = column["values"][series % len(column["values"]), period]
    if column["known"] is not None:
        values[~column["known"][series, period]] = np.nan
    return Spelling(column["words"], off=column["off"], step=column["step"]).write(values)


def _as_coded(values: Any) -> Coded:
    """Take a piece of a column of text, which a partition with only empty cells has as numbers."""
    if isinstance(values, Coded):
        return values
    distinct, codes = np.unique(zero_filled(values), return_inverse=True)
    return Coded(np.where(np.isnan(values), -1, codes), distinct)
