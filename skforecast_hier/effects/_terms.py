"""What the effects are made of: terms, in sets whose coefficients are fitted together."""

from collections.abc import Callable
from typing import NamedTuple, TypeAlias

import numpy as np

from skforecast_hier._panel import Panel
from skforecast_hier._typing import Floats, Mask

#: Gives some series' values, of shape (n_series or 1, n_terms, n_periods).
Columns: TypeAlias = Callable[[slice], Floats]


class Term(NamedTuple):
    """One column x, which multiplies sales by ``exp(coefficient * x)``. A typical x is about 1.

    Attributes
    ----------
    name : str
        What an explanation calls it. Several terms may share a name.
    sign : int
        The sign that the coefficient must have, or 0 for either.
    least_spread : float
        The least prior standard deviation of the panel's coefficient. With 0, the term is kept only
        as far as the data shows it.
    per_unit : float
        The change in x for one more unit of the covariate, or for a price one more unit of its
        logarithm. It is 0 for a term that is no part of a covariate's response in ``effects_``.
    """

    name: str
    sign: int = 0
    least_spread: float = 0
    per_unit: float = 0


class TermSet:
    """Base class of the sets of terms.

    Attributes
    ----------
    terms : list of Term
    is_dated : bool
        Whether the terms are on for a few dates a year, which many series share.
    must_move : bool
        Whether only a change of date from year to year is evidence. What recurs is the season's.
    """

    terms: list[Term]
    is_dated: bool = False
    must_move: bool = False

    def columns(self, panel: Panel, n_periods: int) -> Columns:
        """Prepare the values of the first `n_periods`, which may run past the sales."""
        raise NotImplementedError

    def active_periods(self, panel: Panel) -> Mask:
        """Flag the periods of the history in which any term may be on."""
        return np.ones(panel.n_periods, dtype=bool)

    def bounded(self, coefficients: Floats) -> Floats:
        """Apply any limits besides the signs, to coefficients of shape (n_series, n_terms)."""
        return coefficients
