"""The findings about a sales table, without fitting anything."""

from collections.abc import Mapping, Sequence
from numbers import Integral
from typing import Any

from skforecast_hier._params import COUNT, PANEL_COLUMNS, Constraints, StrOptions, validate_params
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
    "label": [StrOptions({"start", "end"})],
    "rules": [SalesRules, None],
    "partition_by": [str, list, tuple, None],
    "gaps": [StrOptions({"zero", "missing"})],
    "season_length": [COUNT, None],
    **PANEL_COLUMNS,
    "n_jobs": [Integral, None],
}


@validate_params(READING_CONSTRAINTS, prefer_skip_nested_validation=False)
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

    The parameters are those of :class:`HierarchicalForecaster` and its ``fit``.

    Returns
    -------
    DataFrame
        The ``kind`` of each finding, the ``unique_id`` of its series or group, its ``start`` and
        ``end``, and a ``message`` that also says how to overrule it. Each kind has its five largest
        findings, and one row that counts the rest. A forecaster refuses a table with a finding of
        the kind ``total`` or ``known_afterwards``.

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
