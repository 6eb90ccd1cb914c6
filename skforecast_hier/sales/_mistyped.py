"""Keys in later tables that are known ones, spelled another way."""

from functools import partial

import narwhals.stable.v2 as nw
import numpy as np

from skforecast_hier._panel import Coded, Keys, Table, group, listing, positions
from skforecast_hier._typing import Array, Mask
from skforecast_hier._wording import rule
from skforecast_hier.sales._findings import Finding, largest


def respelled(table: Table, keys: Keys, time_col: str) -> tuple[Table, list[Finding]]:
    """Give a table's ids and tags the spelling of the known ones that they stand for."""
    findings: list[Finding] = []
    for name in (name for name in keys.columns if name in table.columns):
        coded, known = Coded.read(table[name]), keys.columns[name].names
        new = np.flatnonzero(positions(coded.names, known) < 0)
        if not len(new):
            continue
        plain = _plain(known)
        found = positions(_plain(coded.names[new]), plain)
        new, found = new[found >= 0], found[found >= 0]
        if len(new) and name in keys.id_cols:
            others = [
                own for own in (*keys.id_cols, time_col) if own != name and own in table.columns
            ]
            is_apart = _stand_side_by_side(coded, [Coded.read(table[own]) for own in others])[new]
            new, found = new[~is_apart], found[~is_apart]
        distinct, counts = np.unique(plain, return_counts=True) if len(new) else (plain, plain)
        if len(new) and (is_ambiguous := counts[np.searchsorted(distinct, plain[found])] > 1).any():
            at = is_ambiguous.argmax()
            raise ValueError(
                f"The column {name!r} has {coded.names[new[at]]!r}, which could be "
                f"{listing(known[plain == plain[found[at]]])}. Spell it as in fit or, if "
                "it is new, pass " + rule("match_ids", False) + "."
            )
        if len(new):
            findings += largest(
                "mistyped_id",
                np.ones(len(new)),
                partial(_describe, name, coded.names[new], known[found]),
            )
            names = coded.names.copy()
            names[new] = known[found]
            column = Coded(coded.codes, names).write(table.implementation)
            table = nw.maybe_reset_index(table).with_columns(
                nw.maybe_reset_index(column).alias(name)
            )
    return table, findings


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
