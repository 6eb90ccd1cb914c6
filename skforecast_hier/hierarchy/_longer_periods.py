"""Sum the rows of a long frame over longer periods, fold by fold."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np

from skforecast_hier._panel import (
    END,
    Coded,
    Keys,
    Periods,
    Rows,
    Table,
    Times,
    as_table,
    gather,
    group,
    labelled_calendar,
    new_frame,
)
from skforecast_hier._typing import Floats, Ints


@dataclass(frozen=True, eq=False)
class LongerPeriods:
    """The user's ``period=``, and what is needed to read the dates of a frame for it."""

    period: Any
    time_col: str
    freq: str | int | None
    label: str

    def sum_rows(
        self,
        table: Table,
        values: Mapping[str, Floats],
        fold: Ints,
        keys: Sequence[str],
        carried: Sequence[str] = (),
    ) -> Table:
        """Sum `values` over each period, for the rows that share their fold and their `keys`.

        The result has the keys, the `carried` columns from any of those rows, the period's
        columns, its number in the fold as ``step``, and the sums.
        """
        if END in table.columns:
            raise ValueError(
                f"The frame has {END!r}, so its rows are longer periods already. Leave out "
                "period=, or pass the rows of single periods."
            )
        codes = [Coded.read(table[name]).codes + 1 for name in keys]
        unit, _ = group([fold, *codes], len(table))
        first = np.unique(unit, return_index=True)[1]
        order = np.lexsort((first, fold[first]))  # within a fold, they stay in the order they came
        unit, example = np.argsort(order)[unit], first[order]
        times = Times.read(table, self.time_col)
        calendar = labelled_calendar(times, unit, self.freq, self.label)
        labels = Coded.read(table["unique_id"]).text()[example]
        rows = Rows.place(Keys(labels, {}, ("unique_id",)), unit, calendar, times)
        frames = []
        for number in np.unique(fold):
            chosen, units = np.flatnonzero(fold == number), np.flatnonzero(fold[example] == number)
            own = Rows(
                Keys(labels[units], {}, ("unique_id",)),
                calendar,
                unit[chosen] - units[0],
                rows.period[chosen],
            ).shifted(rows.period[chosen].min())
            own.check_unique(self.time_col)
            periods = Periods.cut(self.period, own.calendar, own.shape[1], time_col=self.time_col)
            kept, period = np.nonzero((periods.shares @ own.present.T).T)
            columns = {
                name: gather(table[name], example[units[kept]]) for name in [*keys, *carried]
            }
            columns |= periods.columns(period, self.time_col, table.implementation)
            sums = {
                name: periods.sum(own.grid(column[chosen]).T)[period, kept]
                for name, column in values.items()
            }
            frames.append(new_frame(columns | {"step": period + 1} | sums, table.implementation))
        return nw.maybe_reset_index(nw.concat(map(as_table, frames)))
