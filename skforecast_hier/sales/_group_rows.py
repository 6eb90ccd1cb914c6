"""Rows of ``X_future`` that speak of a group, such as an item in every store."""

from typing import Any

import numpy as np
from scipy import sparse

from skforecast_hier._panel import (
    Coded,
    Keys,
    Rows,
    Table,
    Times,
    group,
    indicator,
    positions,
    require_columns,
)
from skforecast_hier._typing import Ints, Mask
from skforecast_hier._wording import argument, row_numbers
from skforecast_hier.sales._assortment import Assortment


def is_group_row(table: Table, assortment: Assortment) -> Mask:
    """Flag the rows whose id is empty or absent, or is the label of an aggregate."""
    id_cols, hierarchy = assortment.keys.id_cols, assortment.hierarchy
    if not set(id_cols) <= set(table.columns):
        if not set(assortment.keys.columns) & set(
            table.columns
        ):  # more likely a slip than the total
            require_columns(
                table, id_cols, "Add it, with empty values for rows that hold for every series."
            )
        return np.ones(len(table), dtype=bool)
    is_empty = np.any([Coded.read(table[name]).codes < 0 for name in id_cols], axis=0)
    return (
        is_empty | (_aggregate_nodes(table, assortment) >= 0)
        if hierarchy.n_aggregates
        else is_empty
    )


def _aggregate_nodes(table: Table, assortment: Assortment) -> Ints:
    """Give the aggregate that each row names in ``unique_id``, or -1."""
    if "unique_id" not in table.columns:
        return np.full(len(table), -1)
    labels, hierarchy = Coded.read(table["unique_id"]), assortment.hierarchy
    return np.append(positions(labels.names, hierarchy.labels[: hierarchy.n_aggregates]), -1)[
        labels.codes
    ]


def match_group_rows(
    table: Table, is_group: Mask, own: Rows, assortment: Assortment, n_steps: int
) -> tuple[tuple[Ints, Ints, Ints], Ints]:
    """Give the row, the series and the period of every cell that any row covers, and its rank.

    `own` are the other rows, which are of single series and rank first. Then the fewer series a
    row covers, the sooner it ranks. A group's row launches no series that has not begun.
    """
    numbers, time_col = np.flatnonzero(is_group), assortment.schema.time_col
    table, keys = table[numbers], own.keys
    _refuse_unknown_keys(table, assortment)
    members, pattern = _members(table, keys, assortment)
    names = Keys(np.array([f"row {number}" for number in numbers], dtype=object), {}, keys.id_cols)
    dates = Rows.place(names, np.arange(len(table)), own.calendar, Times.read(table, time_col))
    dates.check_horizon(0, n_steps, start=0)
    row, series = members.nonzero()
    rank, period = (
        (np.diff(members.indptr) * (pattern.max() + 1) + pattern + 1)[row],
        dates.period[row],
    )
    claim, example = group([series, period, rank], len(row))
    if len(example) < len(row):
        twice = (example[claim] != np.arange(len(row))).argmax()
        raise ValueError(
            "Duplicate rows: the "
            + row_numbers(numbers[row[twice]], numbers[row[example[claim[twice]]]])
            + " of "
            + argument("X_future")
            + f" are for the same group at {own.calendar.show(period[twice])}. Join them "
            "into one."
        )
    begins = np.where(
        np.append(assortment.has_sold, [False] * (len(keys) - len(assortment.keys))), 0, n_steps
    )
    np.minimum.at(begins, own.series, own.period)
    kept = period >= begins[series]
    covered = zip(
        (np.flatnonzero(~is_group), own.series, own.period),
        (numbers[row], series, period),
        strict=True,
    )
    row, series, period = (np.append(single, grouped[kept]) for single, grouped in covered)
    return (row, series, period), np.append(np.zeros(len(own), dtype=np.intp), rank[kept])


def _members(table: Table, keys: Keys, assortment: Assortment) -> tuple[sparse.csr_array, Ints]:
    """Give a matrix of the series that each row covers, and a number for the keys that it fills."""
    given = {
        name: keys.columns[name].extended(Coded.read(table[name]))
        for name in keys.columns
        if name in table.columns
    }
    node = _aggregate_nodes(table, assortment)
    if "unique_id" in given and len(keys.id_cols) == 1:
        del given["unique_id"]
    filled = [(column.codes >= 0) & (node < 0) for column in given.values()]
    pattern, example = group([(node >= 0) * 1, *(mask * 1 for mask in filled)], len(table))
    pairs = []
    for number, row in enumerate(example):
        rows = np.flatnonzero(pattern == number)
        if node[row] >= 0:
            covered = assortment.hierarchy.aggregation_matrix[node[rows]]
        else:
            names = [name for name, mask in zip(given, filled, strict=True) if mask[row]]
            groups = group(
                [np.append(keys.columns[n].codes, given[n].codes[rows]) for n in names],
                len(keys) + len(rows),
            )[0]
            covered = indicator(groups)[:, : len(keys)][groups[len(keys) :]]
            if (is_empty := np.diff(covered.indptr) == 0).any():
                values = {n: given[n].take(rows[[is_empty.argmax()]]).text()[0] for n in names}
                raise ValueError(
                    "A row of "
                    + argument("X_future")
                    + f" is for {values}, but no series has those keys. Correct them, or give a "
                    "new series a row with its id."
                )
        within, series = covered.nonzero()
        pairs.append([rows[within], series])
    row, series = np.hstack(pairs)
    return sparse.csr_array((np.ones(len(row)), (row, series)), (len(table), len(keys))), pattern


def _refuse_unknown_keys(table: Table, assortment: Assortment) -> None:
    """Refuse a group that is named by a column which is no tag, as it would cover every series."""
    schema = assortment.schema
    changing = dict(assortment.partitions.collect(_changing_covariates)).values()
    usable = {
        *assortment.keys.columns,
        *set().union(*changing),
        schema.time_col,
        schema.available_col,
        "unique_id",
    }
    for name in (name for name in schema.columns if name in table.columns and name not in usable):
        is_key_like = not table.schema[name].is_float() and name != schema.predecessor_col
        if is_key_like and (Coded.read(table[name]).codes >= 0).any():
            raise ValueError(
                "Rows of "
                + argument("X_future")
                + f" without an id have a value of {name!r}, which is not a tag, so they "
                f"would apply to other series too. Add [{name!r}] to levels, or leave it "
                "empty."
            )


def _changing_covariates(partition: Any) -> set[str]:
    return {
        name for name, covariate in partition.panel.covariates.items() if not covariate.is_attribute
    }
