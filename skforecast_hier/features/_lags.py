"""Features of past sales, counted back from each row's origin."""

from collections.abc import Sequence
from dataclasses import replace
from numbers import Integral
from typing import Any, ClassVar

import numpy as np
from sklearn.utils import Tags

from skforecast_hier._panel import (
    CUTOFF,
    STEP,
    Covariate,
    Panel,
    Rows,
    Table,
    Times,
    check_target_absent,
    find_tags,
    first,
    for_blocks,
    has_sale,
    hashed,
    is_number,
    listing,
    narrowed,
    other_columns,
    sales_grid,
    skipped_cells,
)
from skforecast_hier._params import COUNT, PANEL_COLUMNS, Constraints, one_of
from skforecast_hier._typing import Ints
from skforecast_hier.features import _lag_columns as formulas
from skforecast_hier.features._base import PanelFeatures
from skforecast_hier.features._examples import Examples, Features
from skforecast_hier.features._trailing import usual_lengths

EXTRAS = ("seasons", "events", "activity")


class LagFeatures(PanelFeatures):
    """Turn a long sales frame into a table from which any regressor can forecast.

    Every feature counts back from the row's origin, and the step ahead is a feature, so one model
    serves the whole horizon and nothing after an origin leaks. A training row's step comes from a
    hash of its series and period, or from a ``cutoff`` column. The origin of a later row is the
    last period of `fit`.

    Text and keys become integer codes, and other columns pass through. The reserved columns
    ``_period`` and ``_step`` carry time to the next steps. Lags before a series began are NaN.

    Parameters
    ----------
    horizon : int
        How many periods after the last one of `fit` can be transformed.
    lags : list of int, optional
        Lag 1 is the origin's own sales. By default, 1 to 3.
    windows : list of int, optional
        The lengths of the means up to the origin. By default they suit the length of a period.
    extras : list of str, optional
        Further groups of features; by default, all of them.

        - ``"seasons"``: the same weekday or hour; the same period in past years, as it was and
          carried to this year's level. A year back is 52 weeks, or 12 months.
        - ``"events"``: for each promotion flag, the mean sales in periods like the row's.
        - ``"activity"``: the lifetime mean, the share of periods with a sale, the observed
          periods since the last one, and the age.
    gaps : {"error", "missing"}, default="error"
        What a period without a row inside a series is. A transformer cannot add the zeros that an
        export omits, and training without them gives forecasts that are far too high: add them
        with :func:`complete_panel`. ``"missing"`` says that such periods are unobserved.
    season_length : int, optional
        The length of the season, in place of the calendar's. Integer time has none by default.
    id_col : str or list of str, default="unique_id"
        The columns that identify a series.
    time_col : str, default="ds"
        The column of dates or integer periods.
    freq : str or int, optional
        The length of a period. It is inferred by default.

    Attributes
    ----------
    lags_, windows_ : list of int

    See Also
    --------
    complete_panel : Adds the zero rows that this transformer needs.
    PanelTimeSeriesSplit : Cuts its tables on dates.

    Examples
    --------
    >>> import pandas as pd
    >>> X, y = pd.DataFrame({"unique_id": "tea", "ds": [1, 2, 3]}), [4, 8, 6]
    >>> lags = LagFeatures(horizon=2, lags=[1], windows=[2], extras=[]).fit(X, y)
    >>> lags.transform(pd.DataFrame({"unique_id": "tea", "ds": [4, 5]}))
       unique_id  lag1  mean2  _step  _period
    0          0   6.0    7.0    1.0        4
    1          0   6.0    7.0    2.0        5
    """

    _parameter_constraints: ClassVar[Constraints] = {
        "horizon": [COUNT],
        "lags": ["array-like", None],
        "windows": ["array-like", None],
        "extras": [list, tuple, None],
        "gaps": [one_of({"error", "missing"})],
        "season_length": [COUNT, None],
        **PANEL_COLUMNS,
    }

    def __init__(
        self,
        horizon: int,
        *,
        lags: Sequence[int] | None = None,
        windows: Sequence[int] | None = None,
        extras: Sequence[str] | None = None,
        gaps: str = "error",
        season_length: int | None = None,
        id_col: str | Sequence[str] = "unique_id",
        time_col: str = "ds",
        freq: str | int | None = None,
    ) -> None:
        self.horizon = horizon
        self.lags = lags
        self.windows = windows
        self.extras = extras
        self.gaps = gaps
        self.season_length = season_length
        self.id_col = id_col
        self.time_col = time_col
        self.freq = freq

    @property
    def history_(self) -> Panel:
        """The sales up to the origin, which :func:`hierarchical_scorer` scales errors by."""
        return self._past

    @property
    def _extras(self) -> Sequence[str]:
        return EXTRAS if self.extras is None else self.extras

    def _read_history(self, table: Table, rows: Rows, y: Any) -> Panel:
        target = rows.target(y)
        others = other_columns(table, self.time_col, *rows.keys.id_cols)
        check_target_absent(table, others, target)
        if self.gaps == "error":
            _refuse_gaps(table, rows)
        keys = find_tags(table, others, rows.keys, rows.series)
        changing = [name for name in others if name not in keys.columns and is_number(table[name])]
        covariates = {
            name: Covariate.read(table[name], rows, has_sale(target))
            for name in (changing if "events" in self._extras else [])
        }
        calendar = replace(rows.calendar, season_length=self.season_length)
        flags = {name: covariate for name, covariate in covariates.items() if _is_flag(covariate)}
        return Panel(keys, calendar, sales_grid(table, rows, narrowed(target), "missing"), flags)

    def fit_panel(self, panel: Panel) -> None:
        panel = self._with_own_season(panel)
        self.lags_ = [1, 2, 3] if self.lags is None else list(self.lags)
        self.windows_ = list(
            usual_lengths(panel.calendar).windows if self.windows is None else self.windows
        )
        if not all(isinstance(n, Integral) and n > 0 for n in self.lags_ + self.windows_):
            raise ValueError(
                "lags and windows must be positive integers; lag 1 is the origin itself."
            )
        if unknown := set(self._extras) - set(EXTRAS):
            raise ValueError(f"extras has {listing(unknown)}. Choose from {listing(EXTRAS)}.")
        self._reach = panel.n_periods - self.horizon - 2  # further back, columns would be empty
        flags = [name for name, covariate in panel.covariates.items() if _is_flag(covariate)]
        self._events = flags if "events" in self._extras else []

    def _examples(self, table: Table, rows: Rows) -> tuple[Panel, Examples]:
        panel = self._past.extended(rows.keys)
        end = panel.n_periods
        rows.check_horizon(end, self.horizon, start=0)
        if CUTOFF in table.columns:
            origin = self._cutoffs(table, rows)
        else:
            origin = self._drawn_origins(rows, end)
        if (later := np.flatnonzero(rows.period >= end)).size:
            ahead = rows.take(later).shifted(end)
            flags = {
                name: flag.ahead(table[name][later], ahead, self.horizon)
                for name, flag in panel.covariates.items()
            }
            panel = replace(panel, covariates=flags)
        return panel, Examples(rows.series, rows.period, origin)

    def _drawn_origins(self, rows: Rows, end: int) -> Ints:
        """Draw an origin for each row before `end`. That of later rows is the last before it."""
        by_series, by_period = (
            (hashed(seed, np.arange(n)) % self.horizon).astype(np.int32)
            for seed, n in enumerate(rows.shape)
        )
        back = np.tile(np.arange(1, self.horizon + 1, dtype=np.int32), 2)
        origin = np.empty_like(rows.period)

        def draw(block: slice) -> None:
            period = rows.period[block]
            step = back.take(by_series.take(rows.series[block]) + by_period.take(period))
            origin[block] = np.where(period >= end, end - 1, period - step)

        for_blocks(draw, len(rows), 1)
        return origin

    def _with_own_season(self, panel: Panel) -> Panel:
        length = self.season_length or panel.calendar.season_length
        return replace(panel, calendar=replace(panel.calendar, season_length=length))

    def _cutoffs(self, table: Table, rows: Rows) -> Ints:
        origin = Rows.place(rows.keys, rows.series, rows.calendar, Times.read(table, CUTOFF)).period
        steps = rows.period - origin
        if (wrong := (steps < 1) | (steps > self.horizon) | (origin >= self._past.n_periods)).any():
            raise ValueError(
                f"The {CUTOFF!r} of {rows.describe(wrong.argmax())} must lie 1 to {self.horizon} "
                "periods before that date, and not after the last date of fit. Correct it, or drop "
                "the column."
            )
        return origin

    def transform_panel(self, panel: Panel, examples: Examples) -> Features:
        panel = self._with_own_season(panel)
        sales = examples.sales_as_of(panel.sales, panel.outage)
        amounts = {f"lag{lag}": sales.lag(lag) for lag in self.lags_}
        amounts |= {f"mean{width}": sales.mean(examples.origin, width) for width in self.windows_}
        others = {}
        if "seasons" in self._extras:
            amounts |= formulas.short_seasons(sales, panel.calendar, examples)
            amounts |= formulas.past_years(sales, panel.calendar, examples, self._reach)
        amounts |= formulas.like_events(panel, examples, self._events)
        if "activity" in self._extras:
            amounts["lifetime_mean"] = sales.mean(examples.origin, panel.n_periods)
            others = formulas.activity(sales, panel.calendar)
        if np.ndim(examples.scale):
            amounts = {name: values / examples.scale for name, values in amounts.items()}
        return amounts | others | {STEP: examples.period - examples.origin}

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        return tags


def _is_flag(covariate: Covariate) -> bool:
    """Whether this marks events of single series, such as promotions."""
    return covariate.rest is not None and covariate.categories is None and not covariate.shared


def _refuse_gaps(table: Table, rows: Rows) -> None:
    covered = rows.present.copy()
    covered.reshape(-1)[skipped_cells(table, rows)] = True
    start, stop = first(covered), covered.shape[1] - first(covered[:, ::-1])
    if (gappy := covered.sum(axis=1) < stop - start).any():
        series = gappy.argmax()
        period = start[series] + covered[series, start[series] :].argmin()
        raise ValueError(
            f"The series {rows.keys.labels[series]!r} has no row for "
            f"{rows.calendar.show(period)}, and {gappy.sum():,} series in all have gaps. If those "
            "periods had no sales, add their zeros with complete_panel(frame) before splitting it "
            'into X and y. If they are really unobserved, pass gaps="missing".'
        )
