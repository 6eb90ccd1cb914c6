"""Stand-in residuals for forecasts that come without any."""

import numpy as np

from skforecast_hier._panel import as_table, new_frame, require_columns, since_first
from skforecast_hier._params import COUNT, validate_params
from skforecast_hier._typing import Frame
from skforecast_hier._wording import parameter
from skforecast_hier.hierarchy import Hierarchy
from skforecast_hier.hierarchy._aggregate import series_rows


@validate_params({"hierarchy": [Hierarchy], "season_length": [COUNT], "n_periods": [COUNT, None]})
def naive_residuals(
    history: Frame,
    hierarchy: Hierarchy,
    *,
    season_length: int = 1,
    n_periods: int | None = None,
    value_col: str = "y",
    time_col: str = "ds",
    freq: str | int | None = None,
) -> Frame:
    """Compute the errors of a naive or seasonal naive forecast at every node.

    Parameters
    ----------
    history : DataFrame
        The series' sales. After a series' first row, an absent row counts as zero.
    hierarchy : Hierarchy
        The nodes, and how they add up.
    season_length : int, default=1
        How many periods back the forecast is taken from.
    n_periods : int, optional
        How many of the latest periods to return. By default, all.
    value_col : str, default="y"
        The column of sales.
    time_col : str, default="ds"
        The column of dates or integer periods.
    freq : str or int, optional
        The length of a period. It is inferred by default.

    Returns
    -------
    DataFrame
        The columns ``unique_id``, `time_col` and ``residual``, as :func:`reconcile` takes them.

    Examples
    --------
    >>> import pandas as pd
    >>> from skforecast_hier import Hierarchy
    >>> sales = pd.DataFrame({"unique_id": list("aabb"), "ds": [1, 2, 1, 2], "y": [3, 5, 2, 1]})
    >>> naive_residuals(sales, Hierarchy.from_frame(sales, [[]]))
      unique_id  ds  residual
    0     total   2       1.0
    1         a   2       2.0
    2         b   2      -1.0
    """
    table = as_table(history, "history")
    require_columns(
        table, [value_col], "Name the column of sales with " + parameter("value_col") + "."
    )
    rows = series_rows(hierarchy, table, time_col, freq)
    if rows.shape[1] <= season_length:
        raise ValueError(
            f"history has {rows.shape[1]} periods, too few for season_length={season_length}. "
            "Pass more, or use season_length=1."
        )
    sales = rows.grid(rows.target(table[value_col]), 0.0)
    sales[~since_first(rows.present)] = np.nan
    changes = (sales[:, season_length:] - sales[:, :-season_length])[:, -(n_periods or 0) :]
    errors = hierarchy.sum_up(changes.T).T
    node, period = np.nonzero(~np.isnan(errors))
    columns = {
        "unique_id": hierarchy.node_columns(node)["unique_id"],
        time_col: rows.calendar.write(period + rows.shape[1] - errors.shape[1]),
        "residual": errors[node, period],
    }
    return new_frame(columns, table.implementation)
