"""From the user's ``levels`` to aggregate nodes and their labels."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

from skforecast_hier._panel import Keys, as_list, escape, group, join_keys
from skforecast_hier._typing import Array, Ints

Levels: TypeAlias = Sequence[Sequence[str]] | Mapping[str, Sequence[str]]
TOTAL, BOTTOM = "total", "bottom"


@dataclass(frozen=True, eq=False)
class Level:
    """One grouping of the series: the node of each series, and a series of each node."""

    name: str
    columns: tuple[str, ...]
    node: Ints
    example: Ints
    labels: Array


def name_levels(levels: Levels) -> dict[str, tuple[str, ...]]:
    """Give each level a name: its columns joined by slashes, unless the user chose one."""
    if isinstance(levels, Mapping):
        return {str(name): tuple(as_list(columns)) for name, columns in levels.items()}
    if not isinstance(levels, list | tuple) or any(isinstance(level, str) for level in levels):
        raise ValueError(
            "levels must be a list of column lists, such as [[], ['store'], ['store', 'dept']] "
            f"where [] is the total, or a mapping of names to such lists. Got {levels!r}."
        )
    named: dict[str, tuple[str, ...]] = {}
    for level in levels:
        if set(level) not in map(set, named.values()):
            name = "/".join(map(escape, level))
            named[f"by {name}" if name in (TOTAL, BOTTOM) else name or TOTAL] = tuple(level)
    return named


def tag_columns(levels: Levels) -> list[str]:
    """The columns that `levels` names, sorted."""
    return sorted({column for level in name_levels(levels).values() for column in level})


def build_levels(keys: Keys, levels: Levels) -> tuple[list[Level], str]:
    """Group the series by each aggregate level, coarsest first, and name the bottom level."""
    built: list[Level] = []
    bottom = BOTTOM
    for name, columns in sorted(name_levels(levels).items()):
        if set(columns) == set(keys.id_cols):
            bottom = name if isinstance(levels, Mapping) else BOTTOM
            continue
        node, example = group([keys.columns[c].codes for c in columns], len(keys))
        if columns:
            parts = [keys.columns[column].take(example) for column in columns]
            labels = join_keys(parts, [f"{escape(column)}=" for column in columns])
        else:
            labels = np.array([TOTAL], dtype=object)
        built.append(Level(name, columns, node, example, labels))
    if any(level.name == bottom for level in built):
        raise ValueError(f"The level name {bottom!r} is taken by the series. Choose another.")
    return sorted(built, key=lambda level: (len(level.example), len(level.columns))), bottom


def distinct_labels(levels: Sequence[Level], series: Array) -> Array:
    """Stack the labels. An aggregate's label that is taken gets primes until it is not."""
    labels = np.concatenate([level.labels for level in levels] + [series])
    while len(set(labels.tolist())) < len(labels):
        taken = np.ones(len(labels), dtype=bool)
        taken[::-1][np.unique(labels[::-1], return_index=True)[1]] = False
        labels[taken] += "'"
    return labels
