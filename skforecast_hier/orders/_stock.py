"""The stock of each series, the terms on which it is supplied, and the aim of its orders."""

import re
from collections.abc import Mapping
from copy import copy
from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from skforecast_hier._errors import warn
from skforecast_hier._panel import Table, as_table, listing, require_columns, to_floats
from skforecast_hier._typing import Floats, Frame, Mask
from skforecast_hier._wording import argument, parameter
from skforecast_hier.hierarchy import Hierarchy
from skforecast_hier.sales import SalesDataWarning

AIMS = ("service_level",), ("fill_rate",), ("holding_cost", "shortage_cost")
_DEFAULTS = {"review_period": 1, "pack_size": 1, "min_order": 0}
_SHARE = "lie between 0 and 1, such as 0.95", lambda v: (v > 0) & (v < 1)
#: What each setting must be, in words and as a test.
_RULES: dict[str, Any] = {
    "lead_time": ("be a whole number of periods, from 0", lambda v: (v >= 0) & (v == v.round())),
    "review_period": (
        "be a whole number of periods, from 1",
        lambda v: (v >= 1) & (v == v.round()),
    ),
    "pack_size": ("be above 0", lambda v: v > 0),
    "min_order": ("be 0 or more", lambda v: v >= 0),
    "holding_cost": ("be above 0", lambda v: v > 0),
    "shortage_cost": ("be 0 or more", lambda v: v >= 0),
    "periods_of_cover": ("be above 0", lambda v: v > 0),
    "service_level": _SHARE,
    "fill_rate": _SHARE,
}
#: An order that is over a whole number of packs by under this share of one has only rounding error.
_ROUNDING = 1e-6


class Terms(NamedTuple):
    """How each series is supplied."""

    lead_time: Floats
    review_period: Floats
    pack_size: Floats
    min_order: Floats

    def take(self, rows: Any) -> "Terms":
        """Select series."""
        return Terms(*(values[rows] for values in self))

    @property
    def least_order(self) -> Floats:
        """The smallest order that can be placed."""
        return np.ceil(self.min_order / self.pack_size - _ROUNDING).clip(1) * self.pack_size

    def nearest(self, wanted: Floats) -> Floats:
        """Round to the nearest number of packs, and up to the minimum."""
        return self.rounded_up(wanted - self.pack_size / 2)

    def rounded_up(self, wanted: Floats) -> Floats:
        """Give the least order that can be placed and is at least `wanted`."""
        packs = np.ceil(wanted / self.pack_size - _ROUNDING)
        return np.where(packs > 0, np.maximum(packs * self.pack_size, self.least_order), 0)


class StockTable:
    """A frame with a row for each series, and the settings that may be its columns.

    Attributes
    ----------
    series : ndarray of shape (n_rows,)
        Each row's position among the hierarchy's series.
    """

    def __init__(self, frame: Frame, hierarchy: Hierarchy, is_needed: Mask) -> None:
        self.table: Table = as_table(frame, "stock")
        nodes = hierarchy.find_rows(self.table)
        self.labels, self.series = hierarchy.labels[nodes], nodes - hierarchy.n_aggregates
        self.refuse(self.series < 0, "is an aggregate. Give the stock of its series instead")
        counts = np.bincount(self.series, minlength=hierarchy.n_series)
        self.refuse(counts[self.series] > 1, "has several rows. Add them up to one")
        if (is_absent := is_needed & (counts == 0)).any():
            absent = hierarchy.labels[hierarchy.is_series][is_absent]
            raise ValueError(
                f"stock has no row for the series {listing(absent)}, {len(absent):,} in all. Add a "
                "row for each, also for one that is new, with an on_hand of 0 if there is none."
            )

    def sorted(self) -> "StockTable":
        """Put the rows in the order of the series."""
        other, order = copy(self), np.argsort(self.series)
        other.table, other.labels, other.series = (
            self.table[order],
            self.labels[order],
            self.series[order],
        )
        return other

    def refuse(self, is_wrong: Mask, problem: str) -> None:
        """Raise an error that names the series of the rows which are wrong, if there are any."""
        if is_wrong.any():
            raise ValueError(
                f"In stock, {listing(dict.fromkeys(self.labels[is_wrong]))} {problem}."
            )

    def setting(self, name: str, given: Any) -> Floats:
        """Read a number, a column's name, or for None the column of the setting's own name."""
        if given is None:
            given = name if name in self.table.columns else _DEFAULTS.get(name)
        words, test = _RULES[name]
        if isinstance(given, str):
            require_columns(self.table, [given], "It is named in " + parameter(name) + ".")
            values = np.nan_to_num(
                to_floats(self.table[given]), nan=_DEFAULTS.get(name, -1), posinf=-1
            )
            self.refuse(~test(values), f"has a wrong or empty {given!r}, which must {words}")
            return values
        if given is None:
            raise ValueError(
                argument(name) + " is required. Pass a number, or name a column of stock."
            )
        if not (
            isinstance(given, Real) and np.isfinite(value := np.float64(given)) and test(value)
        ):
            raise ValueError(
                argument(name) + f" must {words}, or name a column of stock. Got {given!r}."
            )
        return np.full(len(self.series), float(given))

    def terms(self, given: Mapping[str, Any], horizon: int) -> Terms:
        """Read the terms, and check that a forecast of `horizon` periods reaches far enough."""
        terms = Terms(*(self.setting(name, given[name]) for name in Terms._fields))
        if (needed := terms.lead_time + terms.review_period).max() > horizon:
            row = needed.argmax()
            raise ValueError(
                f"The series {self.labels[row]!r} has a lead time of "
                f"{terms.lead_time[row]:g} and a review period of "
                f"{terms.review_period[row]:g}, but the forecast has only {horizon} "
                "periods. Fit with " + parameter("horizon", int(needed[row])) + " or more."
            )
        return terms

    def due(self, n_steps: int) -> Floats:
        """Give what can first be sold in each step, by row. The stock on hand is in the first."""
        require_columns(self.table, ["on_hand"], "It must hold each series' stock at the origin.")
        due, on_hand = np.zeros((n_steps, len(self.series))), to_floats(self.table["on_hand"])
        self.refuse(~np.isfinite(on_hand), "has no 'on_hand'. Fill it in, with 0 if there is none")
        if (is_negative := on_hand < 0).any():
            message = (
                f"'on_hand' is negative for {listing(self.labels[is_negative])}, "
                f"{is_negative.sum():,} series in all, and counts as 0. Check their book stock."
            )
            warn(message, SalesDataWarning)
        due[0] = on_hand.clip(0)
        for name in (name for name in self.table.columns if str(name).startswith("due_")):
            if not (period := re.fullmatch(r"due_0*([1-9]\d*)", name)):
                raise ValueError(
                    f"The column {name!r} of stock names no period. Call it due_1 if it can be "
                    "sold in the first period, due_2 in the second, and so on, or else rename it."
                )
            values = np.nan_to_num(to_floats(self.table[name]), posinf=-1)
            self.refuse(values < 0, f"has a {name!r} that is negative or infinite. Correct it")
            if int(period[1]) <= n_steps:
                due[int(period[1]) - 1] += values
        return due
