"""The findings about a sales table, without fitting anything."""

from collections.abc import Mapping, Sequence
from numbers import Integral
from typing import Any

from skforecast_hier._params import COUNT, PANEL_COLUMNS, Constraints, one_of, validate_params
from skforecast_hier._typing import Frame
from skforecast_hier.hierarchy._levels import Levels
from skforecast_hier.sales._findings import findings_frame
from skforecast_hier.sales._reading import read_sales
from skforecast_hier.sales._rules import SalesRules
from skforecast_hier.sales._schema import Schema
from skforecast_hier.sales._sources import column_names

#: The parameters that say how to read a table, which the forecaster has too.
READING_CONSTRAINTS: Constraints = {
    "levels": [list, tuple, Mapping],
    "covariates": ["array-like", str, None],
    "available_col": [str, None],
    "predecessor_col": [str, None],
    "price_col": [str, None],
    "holidays": "no_validation",
    "label": [one_of({"start", "end"})],
    "rules": [SalesRules, None],
    "partition_by": [str, list, tuple, None],
    "gaps": [one_of({"zero", "missing"})],
    "season_length": [COUNT, None],
    **PANEL_COLUMNS,
    "n_jobs": [Integral, None],
}


@validate_params(READING_CONSTRAINTS)
def check_sales(
    X: Frame,
    y: Any,
    *,
    levels: Levels = (),
    covariates: Sequence[str] | None = None,
    available_col: str | None = None,
    predecessor_col: str | None = None,
    price_col: str | None = "price",
    holidays: Any = None,
    label: str = "start",
    rules: SalesRules | None = None,
    partition_by: str | Sequence[str] | None = None,
    gaps: str = "zero",
    season_length: int | None = None,
    id_col: str | Sequence[str] = "unique_id",
    time_col: str = "ds",
    freq: str | int | None = None,
    n_jobs: int | None = None,
) -> Frame:
    """Say what a forecaster would see in a sales table, and do about it. Nothing is fitted.

    Parameters
    ----------
    X : DataFrame
        A row for each series and period, with the id, the date, the tags and the covariates.
    y : array-like of shape (n_rows,)
        The sales. An empty value is unobserved.
    levels : list of lists of str, or dict, default=()
        The columns that each aggregate level groups by, where ``[]`` is the total.
    covariates : list of str, optional
        The columns that are known in advance. By default, all that have no other role.
    available_col : str, optional
        The column that says whether a series could be sold, as a flag or a share of the period.
    predecessor_col : str, optional
        The column that names the series whose history this one inherits.
    price_col : str, default="price"
        The column of prices.
    holidays : str, DataFrame or list of them, optional
        A country's code, a tag that holds such codes, or a frame of dates and their ``name``.
    label : {"start", "end"}, default="start"
        Whether a week's date is its first or its last day.
    rules : SalesRules, optional
        The rules for closures, outages, spikes and so on. By default all are on.
    partition_by : str or list of str, optional
        Tags whose groups are read apart from each other.
    gaps : {"zero", "missing"}, default="zero"
        Whether a period without a row had no sales, or is unobserved.
    season_length : int, optional
        The number of periods in a season, in place of the calendar's.
    id_col : str or list of str, default="unique_id"
        The columns that identify a series.
    time_col : str, default="ds"
        The column of dates or integer periods.
    freq : str or int, optional
        The length of a period. It is inferred by default.
    n_jobs : int, optional
        How many partitions are worked on at once.

    Returns
    -------
    DataFrame
        The ``kind`` of each finding, the ``unique_id`` of its series or group, its ``start`` and
        ``end``, and a ``message`` that also says how to overrule it. Each kind has its five largest
        findings, and one row that counts the rest. A forecaster refuses a table with a finding of
        the kind ``total`` or ``known_afterwards``.

    See Also
    --------
    SalesRules : Overrules a finding.
    complete_panel : Applies the rules to the table itself.

    Examples
    --------
    >>> import pandas as pd
    >>> X = pd.DataFrame({"unique_id": "tea", "ds": range(20)})
    >>> check_sales(X, [4, 5, 6, 5] * 4 + [4, 5000, 6, 5]).drop(columns="message")
        kind unique_id  start  end
    0  spike       tea     17   17
    """
    params = dict(locals())
    assortment = read_sales(X, y, Schema.resolve(params, column_names(X)))
    return findings_frame(assortment.findings, assortment.calendar)
