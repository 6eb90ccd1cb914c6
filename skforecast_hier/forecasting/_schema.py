"""The roles of a sales table's columns, and what is asked of it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

from sklearn.base import clone

from skforecast_hier._panel._columns import as_list, listing
from skforecast_hier._panel._reserved import NOT_COVARIATES
from skforecast_hier.hierarchy._levels import Levels, tag_columns

AGGREGATIONS = ("weighted_mean", "mean", "sum")


@dataclass(frozen=True, eq=False)
class Schema:
    """Which columns are keys, tags and covariates, and how their rows are read."""

    id_cols: list[str]
    time_col: str
    levels: Levels
    partition_by: list[str]
    tags: list[str]
    covariates: list[str]
    aggregation: dict[str, str]
    gaps: str
    horizon: int
    postprocessor: Any

    @classmethod
    def of(cls, forecaster: Any, columns: Sequence[str]) -> Self:
        """Resolve a forecaster's parameters against a table's columns."""
        id_cols, partition_by = as_list(forecaster.id_col), as_list(forecaster.partition_by)
        tags = sorted({*tag_columns(forecaster.levels), *partition_by} - set(id_cols))
        taken = {*id_cols, *tags, forecaster.time_col, "unique_id", *NOT_COVARIATES}
        covariates = [name for name in columns if name not in taken]
        if forecaster.covariates is not None:
            covariates = as_list(forecaster.covariates)
            if clash := taken & set(covariates):
                raise ValueError(
                    f"covariates lists {listing(clash)}, which is a key or a tag. Drop it."
                )
        aggregation = dict(forecaster.covariate_aggregation or {})
        for name, rule in aggregation.items():
            if name not in covariates or rule not in AGGREGATIONS:
                raise ValueError(
                    f"covariate_aggregation maps {name!r} to {rule!r}, but must map a covariate "
                    f"({listing(covariates)}) to one of {listing(AGGREGATIONS)}."
                )
        return cls(
            id_cols,
            forecaster.time_col,
            forecaster.levels,
            partition_by,
            tags,
            covariates,
            aggregation,
            forecaster.gaps,
            forecaster.horizon,
            clone(forecaster.postprocessor, safe=False),
        )

    @property
    def key_cols(self) -> list[str]:
        """The columns that identify and describe a series."""
        return self.id_cols + self.tags
