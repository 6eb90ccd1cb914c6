"""The model of known effects, as an estimator of long frames."""

from collections.abc import Sequence
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from skforecast_hier._panel import Rows, as_list, as_table, require_columns
from skforecast_hier._params import Constraints, one_of, validated
from skforecast_hier._typing import Floats, Frame
from skforecast_hier.effects._effects import response_frame
from skforecast_hier.effects._fitting import EffectSpec, fit_effects
from skforecast_hier.hierarchy._levels import Levels
from skforecast_hier.sales import SalesRules
from skforecast_hier.sales._check import READING_CONSTRAINTS
from skforecast_hier.sales._findings import refuse
from skforecast_hier.sales._reading import read_sales
from skforecast_hier.sales._schema import Schema

#: The parameters that say which effects to look for. The others say how to read a table.
OWN_PARAMETERS = ("siblings", "dips", "easter")
#: The ways of reading a table that only the forecaster has.
_UNUSED = "available_col", "predecessor_col", "partition_by", "season_length", "n_jobs"


class KnownEffects(BaseEstimator):
    """The factors by which promotions, prices, holidays and other covariates multiply sales.

    :class:`HierarchicalForecaster` divides the sales by these factors, forecasts what is left, and
    multiplies them back in. Pass it as ``effects=`` to set `siblings`, `dips` or `easter` there.
    The other parameters are for use on its own, and mean what they do in the forecaster.

    Parameters
    ----------
    siblings : "auto", list of str or None, default="auto"
        The tags that substitutes have in common, such as ``["store", "category"]``. A promotion may
        take sales from them. ``"auto"`` takes the tag or pair of tags that shows that most clearly,
        if any does.
    dips : bool, default=True
        Whether sales may dip after a promotion, and its lift change while it lasts.
    easter : bool, default=True
        Whether Easter is a candidate, which is kept as far as the sales move with its date.
    levels : list of lists of str, or dict, default=()
        Their tags are the groups that a series borrows from.
    covariates : list of str, optional
        The columns that are known in advance. By default, all that have no other role.
    price_col : str, default="price"
        The column of prices.
    holidays : str, DataFrame or list of them, optional
        A country's code, a tag that holds such codes, or a frame of dates and their ``name``.
    label : {"start", "end"}, default="start"
        Whether a week's date is its first or its last day.
    rules : SalesRules, optional
        The rules for closures, outages, spikes and so on. By default all are on.
    gaps : {"zero", "missing"}, default="zero"
        Whether a period without a row had no sales, or is unobserved.
    id_col : str or list of str, default="unique_id"
        The columns that identify a series.
    time_col : str, default="ds"
        The column of dates or integer periods.
    freq : str or int, optional
        The length of a period. It is inferred by default.

    Attributes
    ----------
    effects_ : DataFrame
        The ``unique_id``, the ``covariate`` or holiday, and its ``effect``. For a price that is the
        elasticity, and otherwise the factor for a flag or for one more unit.

    Notes
    -----
    Sales have the mean ``level[i, t] * exp(x[i, t] @ b[i])``, and a variance in proportion to it.
    Each period is compared with seven others nearby, on the same weekday, which removes the level.
    ``b[i]`` is a sum of normal terms for the panel, for each of the series' groups and for itself,
    whose variances are learned. So a series that was never promoted has the lift of its like.

    References
    ----------
    Armstrong, Gasparrini and Tobias (2014), "Conditional Poisson models". Blattberg and George
    (1991), "Shrinkage estimation of price and promotional elasticities".

    Examples
    --------
    >>> import pandas as pd
    >>> X = pd.DataFrame({"unique_id": "tea", "ds": range(24), "promo": [0, 0, 1, 0, 0, 0] * 4})
    >>> model = KnownEffects().fit(X, 10 + 20 * X["promo"])
    >>> model.effects_.round(1)
      unique_id covariate  effect
    0       tea     promo     3.0
    >>> model.predict(pd.DataFrame({"unique_id": "tea", "ds": [24, 25], "promo": [0, 1]})).round(1)
    array([1., 3.])
    """

    _parameter_constraints: ClassVar[Constraints] = {
        "siblings": [one_of({"auto"}), list, tuple, None],
        "dips": ["boolean"],
        "easter": ["boolean"],
        **{name: own for name, own in READING_CONSTRAINTS.items() if name not in _UNUSED},
    }

    def __init__(
        self,
        *,
        siblings: str | Sequence[str] | None = "auto",
        dips: bool = True,
        easter: bool = True,
        levels: Levels = (),
        covariates: Sequence[str] | None = None,
        price_col: str | None = "price",
        holidays: Any = None,
        label: str = "start",
        rules: SalesRules | None = None,
        gaps: str = "zero",
        id_col: str | Sequence[str] = "unique_id",
        time_col: str = "ds",
        freq: str | int | None = None,
    ) -> None:
        self.siblings = siblings
        self.dips = dips
        self.easter = easter
        self.levels = levels
        self.covariates = covariates
        self.price_col = price_col
        self.holidays = holidays
        self.label = label
        self.rules = rules
        self.gaps = gaps
        self.id_col = id_col
        self.time_col = time_col
        self.freq = freq

    @validated
    def fit(self, X: Frame, y: Any) -> Self:
        """Learn the effects from a long table, and its sales `y`.

        Parameters
        ----------
        X : DataFrame
            A row for each series and period, with the id, the date, the tags and the covariates.
        y : array-like of shape (n_rows,)
            The sales. An empty value is unobserved.
        """
        columns = list(as_table(X).columns)
        schema = Schema.resolve(self.get_params(deep=False), columns, self.required_tags())
        assortment = read_sales(X, y, schema)
        refuse(assortment.findings)
        if assortment.signed:
            raise ValueError(
                "Effects are factors, which mean nothing for sales that are really signed. If the "
                "negative values are returns, pass rules=SalesRules(signed=False)."
            )
        (partition,) = assortment.partitions.parts.values()
        self._effects, _ = fit_effects(
            partition.evidence(schema.holidays), effect_spec(self, schema)
        )
        self._panel, self._schema = partition.panel, schema
        self.feature_names_in_, self.n_features_in_ = np.array(columns, dtype=object), len(columns)
        return self

    def predict(self, X: Frame) -> Floats:
        """Give the factor of each row, which may lie in the history or after it.

        A row of the history has the factor of the covariates that were fitted on.

        Parameters
        ----------
        X : DataFrame
            A row for each series and period, with the id, the date, the tags and the covariates.
        """
        check_is_fitted(self)
        table, past = as_table(X), self._panel
        require_columns(table, self._schema.covariates, "It was a covariate in fit.")
        rows = Rows.locate(table, past.keys.only(), past.calendar, self.time_col)
        if (is_new := rows.series >= past.n_series).any():
            raise ValueError(
                f"The effects of {rows.describe(is_new.argmax())} are not known, as that series "
                "was not in fit. Leave it out, or fit with it."
            )
        rows.check_within(0, 2 * past.n_periods + 1000, "the span around the dates seen in fit")
        later = np.flatnonzero(rows.period >= past.n_periods)
        n_ahead = max(rows.period.max() + 1 - past.n_periods, 0)
        if n_ahead:
            past = past.with_future(n_ahead, table[later], rows.take(later).shifted(past.n_periods))
        factors = self._effects.factors(past, past.n_periods + n_ahead)
        return factors[rows.series, rows.period].astype(np.float64)

    @property
    def effects_(self) -> Frame:
        """Each series' response to each covariate and holiday."""
        panel = self._panel
        return response_frame(
            [(panel.keys.labels, self._effects.responses(panel))], panel.calendar.backend
        )

    def required_tags(self) -> list[str]:
        """Name the columns that say which series are substitutes."""
        return [] if self.siblings == "auto" else as_list(self.siblings)

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_effects")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        tags.input_tags.allow_nan = tags.input_tags.string = tags.input_tags.categorical = True
        return tags


def effect_spec(model: KnownEffects, schema: Schema) -> EffectSpec:
    """Say which effects a model looks for in a table."""
    siblings: Any = model.siblings if model.siblings in ("auto", None) else model.required_tags()
    return EffectSpec(schema.price, schema.holidays, siblings, model.dips, model.easter)
