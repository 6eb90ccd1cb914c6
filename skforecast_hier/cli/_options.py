"""The options of every command, in one place."""

import codecs
from dataclasses import dataclass
from pathlib import Path
from typing import Any

#: How the name of a saved forecaster ends.
SAVED_SUFFIX = ".skh"
_WORDS = {"true": True, "false": False, "none": None}


def names(text: str | None) -> list[str]:
    """Split a list that is written with commas."""
    return [name.strip() for name in (text or "").split(",") if name.strip()]


def number_or_name(text: str) -> float | str:
    """Read a setting that is a number, or else a word such as the name of a column."""
    try:
        return float(text)
    except ValueError:
        return text


def _pairs(option: str, texts: list[str] | None) -> dict[str, str]:
    if wrong := [text for text in texts or [] if "=" not in text]:
        raise ValueError(f"{option} takes a name, an equals sign and a value, not {wrong[0]!r}.")
    return dict(text.rsplit("=", 1) for text in texts or [])


@dataclass(frozen=True)
class Options:
    """What the user asked for. See ``--help`` for the meaning of each."""

    sales: Path | None = None
    saved: Path | None = None
    plans: list[Path] | None = None
    stock: Path | None = None
    forecasts: Path | None = None
    future: Path | None = None
    overrides: Path | None = None
    residuals: Path | None = None
    out: Path | None = None
    report: Path | None = None
    save: Path | None = None
    history: Path | None = None
    exceptions: Path | None = None
    horizon: int | None = None
    level: list[str] | None = None
    id_cols: str = "unique_id"
    time: str = "ds"
    target: str = "y"
    value: str = "forecast"
    covariates: str | None = None
    available: str | None = None
    predecessor: str | None = None
    kind: list[str] | None = None
    rule: list[str] | None = None
    season_length: int | None = None
    holidays: list[str] | None = None
    label: str = "start"
    quantiles: str | None = None
    partition_by: str | None = None
    scheduler: str | None = None
    origins: int = 3
    method: str = "wls_struct"
    fixed: list[str] | None = None
    period: str | None = None
    price: str | None = None
    lead_time: str | None = None
    review_period: str | None = None
    service_level: str | None = None
    fill_rate: str | None = None
    holding_cost: str | None = None
    shortage_cost: str | None = None
    pack_size: str | None = None
    min_order: str | None = None
    refit: bool = False
    restate: bool = False
    revenue: bool = False
    transactions: bool = False
    uplift: bool = False
    whole_units: bool = False
    allow_negative: bool = False
    gaps_missing: bool = False
    freq: str | None = None
    date_order: str | None = None
    decimal: str | None = None
    sheet: str | None = None
    encoding: str | None = None
    open_days: str | None = None
    further_tags: tuple[str, ...] = ()  # not an option: a saved forecaster or a plan has them

    def __post_init__(self) -> None:
        if self.decimal not in (None, ".", ","):
            raise ValueError(f"--decimal must be '.' or ',', not {self.decimal!r}.")
        try:
            codecs.lookup(self.encoding or "utf-8")
        except LookupError:
            raise ValueError(
                f"--encoding {self.encoding} is unknown. Use a name like cp1250."
            ) from None
        if self.transactions and (self.scheduler or not self.freq):
            raise ValueError(
                "--transactions needs the periods to add the lines up to, such as --freq W, and "
                "does not work with --scheduler."
            )
        if self.uplift and not self.future:
            raise ValueError(
                "--uplift needs the planned promotions and prices. Pass them with --future."
            )
        _ = self.probabilities, self.rule_settings  # so that they are refused before any work
        if not self.ids:
            raise ValueError("--id must name at least one column.")
        if clash := {self.time, self.target} & set(self.keys):
            raise ValueError(f"The column {clash.pop()!r} cannot also be an id or a level.")

    def X_and_y(self, sales: Any) -> tuple[Any, Any]:
        """Split a polars or a Dask frame into the two that ``fit`` takes."""
        return sales[[name for name in sales.columns if name != self.target]], sales[self.target]

    @property
    def ids(self) -> list[str]:
        """The columns that identify a series."""
        return names(self.id_cols)

    @property
    def levels(self) -> list[list[str]]:
        """The aggregate levels, with the total."""
        return [[], *map(names, self.level or [])]

    @property
    def keys(self) -> list[str]:
        """The ids and the tags, which are read as text."""
        tags = [name for level in self.levels for name in level]
        return list(dict.fromkeys([*self.ids, *tags, *names(self.partition_by)]))

    @property
    def price_col(self) -> str:
        """The name of the price, if there is one."""
        return self.price or "price"

    @property
    def optional_tags(self) -> list[str]:
        """The tags that are read if a file has them."""
        return [*self.holiday_names, *self.further_tags]

    @property
    def rule_settings(self) -> dict[str, Any]:
        """The parameters of the sales rules."""
        settings: dict[str, Any] = {
            name.replace("-", "_"): _WORDS.get(text.lower(), number_or_name(text))
            for name, text in _pairs("--rule", self.rule).items()
        }
        return settings | ({"covariate_kinds": _pairs("--kind", self.kind)} if self.kind else {})

    @property
    def probabilities(self) -> list[float]:
        """The quantiles."""
        try:
            values = [float(text) for text in names(self.quantiles)]
        except ValueError:
            values = [0]
        if not all(0 < value < 1 for value in values):
            raise ValueError(
                f"--quantiles must lie between 0 and 1, such as 0.1,0.9: {self.quantiles}"
            )
        return values

    @property
    def frequency(self) -> str | int | None:
        """The frequency, which is a number for integer time."""
        if self.transactions:  # the lines are added up by then
            return None
        return int(self.freq) if self.freq and self.freq.isdigit() else self.freq

    @property
    def inputs(self) -> list[Path]:
        """The files that are read."""
        paths = [
            self.sales,
            self.saved,
            self.forecasts,
            self.future,
            self.overrides,
            self.residuals,
        ]
        paths += [self.stock, self.period_file, *(self.plans or []), *self.holiday_files]
        return [path for path in paths if path]

    @property
    def period_file(self) -> Path | None:
        """The fiscal calendar, which unlike the name of a period has an extension."""
        return Path(self.period) if self.period and Path(self.period).suffix else None

    @property
    def holiday_files(self) -> list[Path]:
        """The user's own calendars, which unlike codes and columns have an extension."""
        return [Path(text) for text in self.holidays or [] if Path(text).suffix]

    @property
    def holiday_names(self) -> list[str]:
        """The codes of countries, and the columns that hold such codes."""
        return [
            name for text in self.holidays or [] if not Path(text).suffix for name in names(text)
        ]
