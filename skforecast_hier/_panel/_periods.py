"""The longer periods that ``period=`` asks for, and sums over them."""

import re
from dataclasses import dataclass, replace
from numbers import Integral
from typing import Any, Self

import numpy as np
from scipy import sparse

from skforecast_hier._panel._calendar import Calendar
from skforecast_hier._panel._columns import Backend, as_table, is_frame, require_columns
from skforecast_hier._panel._frequency import infer_calendar
from skforecast_hier._panel._grids import zero_filled
from skforecast_hier._panel._reserved import COMPLETE, END
from skforecast_hier._panel._spans import Spans, name_rows, read_ends
from skforecast_hier._panel._times import DAY, STAMP, Times, instants_of, write_stamps
from skforecast_hier._typing import Floats, Frame, Ints, Mask
from skforecast_hier._wording import parameter

_WORDS = {"day": "D", "week": "W", "month": "MS", "quarter": "QS", "year": "YS"}
_MONTHS_IN = {"M": 1, "Q": 3, "Y": 12}
#: pandas' anchors, which are English whatever the locale. Day 0, 1 January 1970, was a Thursday.
_WEEKDAYS = "THU FRI SAT SUN MON TUE WED".split()
_MONTHS = "JAN FEB MAR APR MAY JUN JUL AUG SEP OCT NOV DEC".split()
_NAME = re.compile(
    rf"D|W(?:-(?P<day>{'|'.join(_WEEKDAYS)}))?"
    rf"|(?P<unit>[MQY])(?P<edge>[SE]?)(?:-(?P<month>{'|'.join(_MONTHS)}))?"
)


@dataclass(frozen=True, eq=False)
class Periods:
    """The longer periods that touch some steps, which are periods of `calendar` from 0 on.

    Attributes
    ----------
    shares : sparse array of shape (n_periods, n_steps)
        The share of each step's days that lies in each period.
    past_shares : sparse array of shape (n_periods, n_past_steps)
        The same for the steps just before, as far back as a period has begun.
    complete : ndarray of shape (n_periods,)
        Whether those steps together cover the whole period.
    """

    spans: Spans
    calendar: Calendar
    shares: sparse.csr_array
    past_shares: sparse.csr_array
    complete: Mask

    @classmethod
    def cut(
        cls, period: Any, calendar: Calendar, n_steps: int, n_past: int = 0, time_col: str = "ds"
    ) -> Self:
        """Read ``period=``, for `n_steps` that follow `n_past` known ones."""
        steps = Spans.of_periods(calendar, np.arange(n_steps))
        if is_frame(period):
            spans = _fiscal(period, time_col, calendar, steps)
        elif isinstance(period, Integral) and int(period) > 0:
            start = steps.start[:: int(period)]
            after = Spans.of_periods(calendar, int(period) * np.arange(1, len(start) + 1))
            spans = replace(steps, start=start, stop=after.start)
        elif isinstance(period, str) and period == "horizon":
            spans = replace(steps, start=steps.start[:1], stop=steps.stop[-1:])
        else:
            spans = _named(period, calendar, steps)
        return cls.of_spans(spans, calendar, n_steps, n_past)

    @classmethod
    def of_spans(cls, spans: Spans, calendar: Calendar, n_steps: int, n_past: int) -> Self:
        """Take any spans, which may overlap."""
        known = Spans.of_periods(calendar, np.arange(-n_past, n_steps))
        past, steps = known.take(slice(n_past)), known.take(slice(n_past, None))
        past = past.take(past.stop > spans.start.min(initial=steps.start[0]))
        complete = (spans.start >= known.start[0]) & (spans.stop <= known.stop[-1])
        return cls(spans, calendar, spans.shares(steps), spans.shares(past), complete)

    def __len__(self) -> int:
        return len(self.spans)

    @property
    def n_past(self) -> int:
        """The number of past steps that the periods reach back to."""
        return int(self.past_shares.shape[1])

    def sum(self, values: Floats) -> Floats:
        """Sum a row for each step to one for each period. A sum of nothing but NaN is NaN."""
        if not (is_empty := np.isnan(values)).any():
            return np.asarray(self.shares @ values)
        return np.where(self.shares @ ~is_empty > 0, self.shares @ zero_filled(values), np.nan)

    def so_far(self, past: Floats) -> Floats:
        """Sum what each period already has, from a row for each of the latest past steps."""
        return np.asarray(self.past_shares @ zero_filled(past[len(past) - self.n_past :]))

    def columns(self, rows: Ints, time_col: str, backend: Backend) -> dict[str, Any]:
        """Give the first day, the last day and the completeness of the periods numbered `rows`."""
        calendar = self.calendar
        first, last = self.spans.start, self.spans.stop - calendar.step
        if calendar.dated:
            first, last = first.astype(STAMP), ((self.spans.stop - 1) // DAY * DAY).astype(STAMP)
        if calendar.zoned:
            first, last = (
                instants_of(own, calendar.dtype, calendar.backend) for own in (first, last)
            )
        return {
            time_col: write_stamps(first[rows], calendar.dtype, backend),
            END: write_stamps(last[rows], calendar.dtype, backend),
            COMPLETE: self.complete[rows],
        }


def labelled_calendar(times: Times, series: Ints | None, freq: Any, label: str) -> Calendar:
    """Infer a calendar whose weeks are dated by their ``"start"`` or their ``"end"``."""
    if label not in ("start", "end"):
        raise ValueError(f"label must be 'start' or 'end', not {label!r}.")
    return replace(infer_calendar(times, series, freq), dated_by_end=label == "end")


def period_name(period: Any) -> re.Match[str] | None:
    """Take a name such as ``"month"`` or ``"QS-FEB"`` apart, or give None if it is none."""
    return _NAME.fullmatch(_WORDS.get(period, period)) if isinstance(period, str) else None


def _named(period: Any, calendar: Calendar, steps: Spans) -> Spans:
    """Give the days, weeks, months, quarters or years that touch the steps."""
    name = period_name(period)
    if name is None:
        raise ValueError(
            parameter("period", period)
            + " is not understood. Use 'D', 'W', 'MS', 'QS' or 'YS', an anchored name such "
            "as 'W-SAT' or 'YS-APR', 'horizon', a number of periods, or a frame of each "
            f"period's first day and its {END!r}."
        )
    if not calendar.dated:
        raise ValueError(
            parameter("period", period)
            + " needs dates, but the periods are integers. Use 'horizon', a number of "
            f"periods, or a frame of each longer period's first one and its {END!r}."
        )
    if name["unit"]:
        unit, size, anchor = "month", _MONTHS_IN[name["unit"]], name["month"]
        # As in pandas, 'QS-FEB' names a first month, and 'Q-JAN' or 'QE-JAN' a last one.
        start = _MONTHS.index(anchor) + (name["edge"] != "S") if anchor else 0
    elif name[0] == "W" and calendar.days == 7:
        return steps
    else:
        unit, size = "day", 1 if name[0] == "D" else 7
        start = _WEEKDAYS.index(name["day"] or "SUN") + 1
    longer = Calendar(unit, size, start, None, None)  # type: ignore[arg-type]
    if longer.days < calendar.days:
        raise ValueError(
            parameter("period", period)
            + f" is shorter than the periods of the sales, which come {calendar}. Choose a "
            "longer one."
        )
    edges = np.array([steps.start[0], steps.stop[-1] - 1]).astype(STAMP)
    first, last = (
        edges.astype("M8[M]" if name["unit"] else "M8[D]").astype(np.int64) - start
    ) // size
    return Spans.of_periods(longer, np.arange(first, last + 1))


def _fiscal(frame: Frame, time_col: str, calendar: Calendar, steps: Spans) -> Spans:
    """Give the periods of the user's own calendar that touch the steps."""
    table = as_table(frame, "period")
    time_col = time_col if time_col in table.columns else "ds"
    require_columns(table, [time_col, END], "A calendar has each period's first and last day.")
    if not (has_end := read_ends(table)[0]).all():
        rows = name_rows(np.flatnonzero(~has_end), "period")
        raise ValueError(rows + f": {END!r} is empty. Fill in the period's last day.")
    spans = Spans.read(table, time_col, calendar, "period")
    order = np.argsort(spans.start, kind="stable")
    spans = spans.take(order)
    if (overlaps := spans.stop[:-1] > spans.start[1:]).any():
        rows = name_rows(order[overlaps.argmax() :][:2], "period")
        raise ValueError(rows + " overlap. End each period on the day before the next one starts.")
    if not (touches := (spans.stop > steps.start[0]) & (spans.start < steps.stop[-1])).any():
        raise ValueError(
            "The calendar in "
            + parameter("period")
            + f" runs {spans.show()}, but periods are needed {steps.show()}. Add them."
        )
    return spans.take(touches)
