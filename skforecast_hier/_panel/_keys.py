"""Which series each row belongs to, and the tags of each series."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce
from typing import Any, NamedTuple, Self

import numpy as np
from scipy import sparse

from skforecast_hier._panel._blocks import blocks, take_in_threads
from skforecast_hier._panel._columns import (
    Coded,
    Table,
    gather,
    listing,
    positions,
    require_columns,
)
from skforecast_hier._panel._times import Times
from skforecast_hier._typing import Array, Ints, Mask
from skforecast_hier._wording import argument, parameter, row_numbers

_ESCAPES = str.maketrans({"\\": "\\\\", "/": "\\/", "=": "\\="})
#: A tag that changes more often than this is no move, but two series under one id or a covariate.
_MOST_MOVES = 3


def group(columns: Sequence[Ints], n_rows: int) -> tuple[Ints, Ints]:
    """Number the distinct combinations of non-negative codes, in sorted order.

    Returns each row's group, and one row of each group.
    """
    groups: Ints = np.zeros(n_rows, dtype=np.int32)
    n_groups = 1
    for codes in columns:
        width = int(codes.max(initial=0)) + 1
        combined = codes if n_groups == 1 else groups.astype(np.int64) * width + codes
        if n_groups * width > 8 * n_rows:
            distinct, groups = np.unique(combined, return_inverse=True)
            n_groups = len(distinct)
        else:  # a counting sort
            seen = np.zeros(n_groups * width, dtype=bool)
            seen[combined] = True
            n_groups = int(seen.sum())
            groups = combined if seen.all() else (np.cumsum(seen, dtype=np.int32) - 1)[combined]
    example = np.empty(n_groups, dtype=np.intp)
    for rows in blocks(n_rows, 1):
        example[groups[rows]] = np.arange(rows.start, rows.stop)
    return groups, example


def indicator(groups: Ints) -> sparse.csr_array:
    """The matrix that sums rows by group."""
    return sparse.csr_array((np.ones(len(groups), np.float32), (groups, np.arange(len(groups)))))


def stacked_indicators(groupings: Sequence[Ints]) -> tuple[sparse.csr_array, Ints]:
    """Stack the `indicator` of each grouping, and give the rows at which to split their sums."""
    matrices = [indicator(groups) for groups in groupings]
    return sparse.vstack(matrices, "csr"), np.cumsum([own.shape[0] for own in matrices])[:-1]


def escape(text: str) -> str:
    """Escape the characters that separate the parts of a label."""
    return text.translate(_ESCAPES)


def join_keys(columns: Sequence[Coded], prefixes: Sequence[str]) -> Array:
    """Join each row's keys into a label that no other combination of keys can have."""
    parts = [
        (prefix + np.fromiter(map(escape, column.names), dtype=object))[column.codes]
        for prefix, column in zip(prefixes, columns, strict=True)
    ]
    return reduce(lambda left, right: left + "/" + right, parts)


class Move(NamedTuple):
    """Series whose value of one tag changed, and what it was before."""

    tag: str
    series: Ints
    before: Array


@dataclass(frozen=True, eq=False)
class Keys:
    """A row per series: its label, and its id and tag columns.

    `moves` lists the series whose tags changed in the table that these keys were read from.
    """

    labels: Array
    columns: dict[str, Coded]
    id_cols: tuple[str, ...]
    moves: tuple[Move, ...] = ()

    @classmethod
    def read(
        cls,
        table: Table,
        id_cols: Sequence[str],
        tags: Sequence[str] = (),
        time_col: str | None = None,
    ) -> tuple[Self, Ints]:
        """Find the series of a long table, sorted by id, and the series of each row.

        With a `time_col`, a series whose tag changes takes its latest one. Without, that is an
        error.
        """
        require_columns(
            table,
            id_cols,
            "Name the column that identifies a series with " + parameter("id_col") + ".",
        )
        require_columns(
            table,
            tags,
            "Every column named in levels, partition_by or siblings must be in the frame.",
        )
        ids = {name: Coded.read(table[name]) for name in id_cols}
        for name, column in ids.items():
            if column.codes.min() < 0:
                raise ValueError(
                    f"The id column {name!r} is empty in "
                    + row_numbers(column.codes.argmin())
                    + ". Fill in the series' id, or drop the row."
                )
        if len(ids) == 1 and set(tags) <= set(ids):  # its codes already number the series
            ((name, only),) = ids.items()
            series, columns = (
                only.codes,
                {name: Coded(np.arange(len(only.values), dtype=np.int32), only.values)},
            )
        else:
            series, example = group([column.codes for column in ids.values()], len(table))
            columns = {name: column.take(example) for name, column in ids.items()}
        parts = list(columns.values())
        if len(parts) > 1:
            labels = join_keys(parts, [""] * len(parts))
        else:
            labels = parts[0].text() if parts else np.array(["all"], dtype=object)
        moves = []
        for name in [name for name in tags if name not in columns]:
            tag = Coded.read(table[name])
            _check_filled(name, tag, series, labels)
            columns[name] = tag.take(example)
            if (differs := tag.codes != take_in_threads(columns[name].codes, series)).any():
                order = Times.read(table, time_col).codes if time_col else None
                move, latest = _find_moves(name, tag, series, differs, order, labels)
                columns[name].codes[move.series] = latest
                moves.append(move)
        return cls(labels, columns, tuple(id_cols), tuple(moves)), series

    def __len__(self) -> int:
        return len(self.labels)

    @property
    def tags(self) -> list[str]:
        """The columns that say something about a series besides which one it is."""
        return [name for name in self.columns if (name,) != self.id_cols]

    def named_groupings(self) -> dict[str, Ints]:
        """Give each series' group in the total, named "", and by each tag that groups several."""
        by_tag = {
            name: group([self.columns[name].codes], len(self))[0] for name in sorted(self.tags)
        }
        useful = {
            name: groups for name, groups in by_tag.items() if 0 < groups.max() < len(self) - 1
        }
        return {"": np.zeros(len(self), np.int32), **useful}

    def groupings(self) -> list[Ints]:
        """Give `named_groupings` without their names."""
        return list(self.named_groupings().values())

    def group_label(self, tag: str, series: Any) -> str:
        """Name the group that one series has by a tag, or by "" the total, as a plan does."""
        if not tag:  # in a partition, all series are those of one store or so
            sole = [k for k in sorted(self.tags) if np.ptp(self.columns[k].codes) == 0]
            return "/".join(self.group_label(name, series) for name in sole) or "total"
        return f"{escape(tag)}={escape(self.columns[tag].take([series]).text()[0])}"

    def take(self, series: Any) -> Self:
        """Select series."""
        columns = {name: column.take(series) for name, column in self.columns.items()}
        return type(self)(self.labels[series], columns, self.id_cols)

    def in_order(self) -> Self:
        """Put series that were added later in the places that `read` would give them."""
        columns = {}
        for name, column in self.columns.items():
            values, rank = np.unique(column.values, return_inverse=True)
            columns[name] = Coded(rank[column.codes], values)
        _, order = group([columns[name].codes for name in self.id_cols], len(self))
        return type(self)(self.labels, columns, self.id_cols).take(order)

    def only(self, tags: Sequence[str] = ()) -> Self:
        """Drop the other tags."""
        columns = {name: self.columns[name] for name in (*self.id_cols, *tags)}
        return type(self)(self.labels, columns, self.id_cols)

    def read_alike(self, table: Table, time_col: str) -> tuple[Self, Ints]:
        """Read the series of another table, with those of our tags that it has."""
        tags = [name for name in self.columns if name in table.columns]
        return self.read(table, self.id_cols, tags, time_col)

    def merged(self, theirs: "Keys", retag: Mask | bool = False) -> tuple[Self, Ints]:
        """Add the series of `theirs` that are new, and give the position of each of its series.

        A known series keeps its tags, unless `retag` is true for it.
        """
        found = positions(theirs.labels, self.labels)
        new = found < 0
        if new.any() and (absent := [c for c in self.columns if c not in theirs.columns]):
            raise ValueError(
                f"The series {listing(theirs.labels[new])} is new, so its tags are needed: "
                f"add the column {listing(absent)}."
            )
        found[new] = len(self) + np.arange(new.sum())
        columns, moves = dict(self.columns), []
        for name, column in theirs.columns.items():
            recoded = self.columns[name].extended(column)
            codes = np.concatenate([self.columns[name].codes, recoded.codes[new]])
            columns[name] = Coded(codes, recoded.values)
            if (changed := (codes[found] != recoded.codes) & retag).any():
                moves.append(Move(name, found[changed], columns[name].take(found[changed]).text()))
                codes[found[changed]] = recoded.codes[changed]
        labels = np.concatenate([self.labels, theirs.labels[new]])
        return type(self)(labels, columns, self.id_cols, tuple(moves)), found


def _check_filled(name: str, tag: Coded, series: Ints, labels: Array) -> None:
    if tag.codes[row := tag.codes.argmin()] < 0:
        raise ValueError(
            f"The hierarchy column {name!r} is empty for the series {labels[series[row]]!r} "
            "("
            + row_numbers(row)
            + "). Fill it in, with a value such as 'unknown' if there is none."
        )


def _find_moves(
    name: str, tag: Coded, series: Ints, differs: Mask, order: Ints | None, labels: Array
) -> tuple[Move, Ints]:
    """Find the series whose tag changes over time, given by `order`, and their latest codes."""
    rows = np.flatnonzero(np.isin(series, series[differs]))
    time = np.zeros(len(rows)) if order is None else order[rows]
    rank = np.lexsort((time, series[rows]))
    rows, time = rows[rank], time[rank]
    changes = np.flatnonzero((np.diff(series[rows]) == 0) & (np.diff(tag.codes[rows]) != 0))
    owner = series[rows[changes]]
    if (
        wrong := (time[changes] == time[changes + 1]) | (np.bincount(owner)[owner] > _MOST_MOVES)
    ).any():
        row, other = rows[changes[wrong.argmax()] + np.arange(2)]
        first, second = tag.take([row, other]).text()
        raise ValueError(
            f"The series {labels[series[row]]!r} has two values of {name!r}: {first!r} in "
            + row_numbers(row)
            + f" and {second!r} in "
            + row_numbers(other)
            + ". Give each series one value at a "
            f"time, or add {name!r} to " + argument("id_col") + " if these are two series."
        )
    last = changes[np.diff(owner, append=-1) != 0]
    return Move(name, series[rows[last]], tag.take(rows[last]).text()), tag.codes[rows[last + 1]]


def find_tags(table: Table, names: Sequence[str], keys: Keys, series: Ints) -> Keys:
    """Add those columns of text or integers that hold one value throughout each series."""
    names = [n for n in names if n not in keys.columns and not table.schema[n].is_float()]
    if not names:
        return keys
    example, columns = group([series], len(series))[1], dict(keys.columns)
    sample = np.arange(0, len(series), 1 + len(series) // 1000)
    for name in names:
        column = table[name]
        pairs = Coded.read(gather(column, np.append(sample, example[series[sample]]))).codes
        if np.array_equal(*pairs.reshape(2, -1)):
            tag = Coded.read(column)
            if np.array_equal(tag.codes, tag.codes[example][series]) and tag.codes.min() >= 0:
                columns[name] = tag.take(example)
    return Keys(keys.labels, columns, keys.id_cols)
