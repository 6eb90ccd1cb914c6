"""Keys in later tables that are known ones, spelled another way."""

from functools import partial

import narwhals.stable.v2 as nw
import numpy as np

from skforecast_hier._panel import Coded, Keys, Table, group, listing, positions
from skforecast_hier._typing import Array, Mask
from skforecast_hier._wording import rule
from skforecast_hier.sales._findings import Finding, largest
from skforecast_hier.sales._schema import Schema

#: By column, the known key that each mistyped one stands for.
Respellings = dict[str, dict[str, str]]


def find_respellings(table: Table, keys: Keys, schema: Schema) -> tuple[Respellings, list[Finding]]:
    """Find a table's ids and tags that stand for known ones, if the rules allow it."""
    spellings: Respellings = {}
    findings: list[Finding] = []
    for name in (name for name in keys.columns if name in table.columns and schema.rules.match_ids):
        typed, known = _mistyped(respelled(table, spellings), name, keys, schema.time_col)
        if len(typed):
            spellings[name] = dict(zip(typed, known, strict=True))
            describe = partial(_describe, name, typed, known)
            findings += largest("mistyped_id", np.ones(len(typed)), describe)
    return spellings, findings


def respelled(table: Table, spellings: Respellings) -> Table:
    """Give a table's keys their known spellings."""
    for name, known in spellings.items():
        coded = Coded.read(table[name])
        names = np.array([known.get(typed, typed) for typed in coded.names], dtype=object)
        column = nw.maybe_reset_index(Coded(coded.codes, names).write(table.implementation))
        table = nw.maybe_reset_index(table).with_columns(column.alias(name))
    return table


def _mistyped(table: Table, name: str, keys: Keys, time_col: str) -> tuple[Array, Array]:
    """Give a column's values that are not known as they stand, and the known one of each."""
    coded, known = Coded.read(table[name]), keys.columns[name].names
    new = np.flatnonzero(positions(coded.names, known) < 0)
    if not len(new):
        return new, new
    plain = _plain(known)
    found = positions(_plain(coded.names[new]), plain)
    is_mistyped = found >= 0
    if is_mistyped.any() and name in keys.id_cols:
        others = [own for own in (*keys.id_cols, time_col) if own != name and own in table.columns]
        is_mistyped &= ~_stand_side_by_side(coded, [Coded.read(table[own]) for own in others])[new]
    typed, found = coded.names[new[is_mistyped]], found[is_mistyped]
    if len(found):
        _, alike, counts = np.unique(plain, return_inverse=True, return_counts=True)
        if (is_ambiguous := counts[alike[found]] > 1).any():
            at = is_ambiguous.argmax()
            raise ValueError(
                f"The column {name!r} has {typed[at]!r}, which could be "
                f"{listing(known[plain == plain[found[at]]])}. Spell it as in fit or, if "
                "it is new, pass " + rule("match_ids", False) + "."
            )
    return typed, known[found]


def _stand_side_by_side(ids: Coded, others: list[Coded]) -> Mask:
    """Flag the ids that share a cell with another spelling of them, and so are not mistyped."""
    alike = np.append(np.unique(_plain(ids.names), return_inverse=True)[1], -1)[ids.codes]
    cell, example = group([alike + 1, *(own.codes + 1 for own in others)], len(alike))
    is_shared = np.bincount(cell, ids.codes != ids.codes[example][cell])[cell] > 0
    return np.isin(np.arange(len(ids.names)), ids.codes[is_shared])


def _plain(names: Array) -> Array:
    """Drop outer spaces, case, leading zeros, and the ".0" that a spreadsheet adds to a number."""
    return np.array(
        [name.strip().casefold().removesuffix(".0").lstrip("0") for name in names], dtype=object
    )


def _describe(column: str, typed: Array, known: Array, i: int) -> tuple[str, None, None, str]:
    return (
        known[i],
        None,
        None,
        (
            f"The column {column!r} has {typed[i]!r}, which is taken for the known "
            f"{known[i]!r}. If it is really new, pass " + rule("match_ids", False) + "."
        ),
    )
