"""The options of every command, in one place."""

import codecs
from dataclasses import dataclass
from pathlib import Path


def names(text: str | None) -> list[str]:
    """Split a list that is written with commas."""
    return [name.strip() for name in (text or "").split(",") if name.strip()]


@dataclass(frozen=True)
class Options:
    """What the user asked for. See ``--help`` for the meaning of each."""

    sales: Path | None = None
    forecasts: Path | None = None
    future: Path | None = None
    overrides: Path | None = None
    residuals: Path | None = None
    out: Path | None = None
    report: Path | None = None
    horizon: int = 8
    level: list[str] | None = None
    id_cols: str = "unique_id"
    time: str = "ds"
    target: str = "y"
    value: str = "forecast"
    covariates: str | None = None
    holidays: list[str] | None = None
    label: str = "start"
    quantiles: str | None = None
    partition_by: str | None = None
    scheduler: str | None = None
    origins: int = 3
    method: str = "wls_struct"
    fixed: list[str] | None = None
    period: str | None = None
    price: str = "price"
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
        if not self.ids:
            raise ValueError("--id must name at least one column.")
        if clash := {self.time, self.target} & set(self.keys):
            raise ValueError(f"The column {clash.pop()!r} cannot also be an id or a level.")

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
        paths = (self.sales, self.forecasts, self.future, self.overrides, self.residuals)
        return [path for path in (*paths, self.period_file) if path] + self.holiday_files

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
