"""The roles of a sales table's columns, and the rules that it is read by."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

from skforecast_hier._panel import NOT_COVARIATES, Calendar, as_list, listing
from skforecast_hier._wording import parameter
from skforecast_hier.hierarchy._levels import Levels, tag_columns
from skforecast_hier.sales._holidays import Holidays
from skforecast_hier.sales._rules import SalesRules, checked_rules, declared_kinds

#: What a table is read with if the reader, such as ``complete_panel``, has no such parameter.
_UNSET: dict[str, Any] = {"levels": [], "label": "start"} | dict.fromkeys(
    "covariates available_col predecessor_col holidays partition_by season_length n_jobs".split()
)


@dataclass(frozen=True, eq=False)
class Schema:
    """How to read a table.

    Attributes
    ----------
    covariates : dict
        The kind of each, or None if it is to be guessed.
    vouched : set
        The covariates that the user has named, and so vouches are known in advance.
    price : str or None
        The series' own price, if one is declared.
    columns : list
        All the columns of the table, used or not.
    """

    id_cols: list[str]
    time_col: str
    tags: list[str]
    covariates: dict[str, str | None]
    vouched: set[str]
    columns: list[str]
    available_col: str | None
    predecessor_col: str | None
    price: str | None
    holidays: Holidays | None
    label: str
    partition_by: list[str]
    levels: Levels
    freq: str | int | None
    season_length: int | None
    gaps: str
    rules: SalesRules
    n_jobs: int | None

    @classmethod
    def resolve(
        cls, params: Mapping[str, Any], columns: Sequence[str], more_tags: Iterable[str] = ()
    ) -> Self:
        """Resolve the parameters of a forecaster, or of ``check_sales``, against the columns."""
        params = {**_UNSET, **params}
        id_cols, partition_by = as_list(params["id_col"]), as_list(params["partition_by"])
        holidays = params["holidays"]
        if holidays is not None:
            holidays = Holidays.read(holidays, columns, params["time_col"])
            more_tags = [*more_tags, *holidays.tags]
        tags = sorted({*tag_columns(params["levels"]), *partition_by, *more_tags} - set(id_cols))
        declared = {params["available_col"], params["predecessor_col"]} - {None}
        taken = {*id_cols, *tags, *declared, params["time_col"], "unique_id", *NOT_COVARIATES}
        listed, rules = as_list(params["covariates"]), checked_rules(params["rules"])
        if clash := taken & set(listed):
            raise ValueError(
                f"covariates lists {listing(clash)}, which is a key or a tag, or has another role. "
                "Drop it."
            )
        names = (
            [name for name in columns if name not in taken]
            if params["covariates"] is None
            else listed
        )
        if unnamed := [name for name in names if not isinstance(name, str)]:
            raise ValueError(
                f"The column {listing(unnamed)} is not named by text, so it cannot be a "
                "covariate. Rename it, or leave it out with " + parameter("covariates") + "."
            )
        kinds = declared_kinds(rules, names, params["price_col"])
        prices = [name for name, kind in kinds.items() if kind == "price"]
        same = (
            "time_col",
            "available_col",
            "predecessor_col",
            "levels",
            "freq",
            "season_length",
            "gaps",
            "label",
            "n_jobs",
        )
        return cls(
            id_cols=id_cols,
            tags=tags,
            covariates=kinds,
            vouched={*listed, *(name for name, kind in kinds.items() if kind)},
            columns=list(columns),
            partition_by=partition_by,
            rules=rules,
            price=min(prices, key=lambda name: name != params["price_col"], default=None),
            holidays=holidays,
            **{name: params[name] for name in same},
        )

    def calendar(self, found: Calendar) -> Calendar:
        """Add what the user has said about time to the calendar that the dates show."""
        if self.holidays is not None and not found.dated:
            raise ValueError(
                parameter("holidays")
                + f" needs dates, but {self.time_col!r} holds integers. Pass dates, or flag "
                "each holiday in a column of its own."
            )
        return replace(found, season_length=self.season_length, dated_by_end=self.label == "end")

    @property
    def value_cols(self) -> list[str]:
        """The columns that have a value for each cell."""
        return [*self.covariates, *as_list(self.available_col)]
