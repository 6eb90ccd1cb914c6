"""What drives a forecast, in a planner's words."""

import re
from typing import Any

from skforecast_hier._panel import as_table
from skforecast_hier.inspection import forecast_drivers

#: The report lists this many drivers, of those with at least this share of all their effects.
_MOST_DRIVERS, _LEAST_SHARE = 8, 0.005
#: What the default features are about. Those without a name say nothing to a planner.
_DRIVERS = {
    r"exponential smoothing|(smoothed|lag|mean)\d+|.*_level|lifetime.*": "Recent sales and trend",
    r"seasonal.*|last_year.*|two_years_ago": "The same season in earlier years",
    r"season\d+_mean\d+|day_of_week|hour": "The weekday or the hour",
    r"day_of_.*|month": "The time of the month and the year",
    r"selling_share|since_sale|age|level": "How much and how often a series sells",
    r"_step|trees' baseline|estimator": "",
}


def drivers(forecast: Any, columns: list[str]) -> list[tuple[str, float]]:
    """Add the features' effects up by what they are about."""
    effects: dict[str, float] = {}
    for term, effect in as_table(forecast_drivers(forecast, detail=True)).iter_rows():
        own = [
            name
            for name in columns
            if re.fullmatch(re.sub(r"\\?\W", ".", re.escape(name)) + "([_= ].*)?", term)
        ]
        known = [name for pattern, name in _DRIVERS.items() if re.fullmatch(pattern, term)]
        name = max(own, key=len) if own and (term in own or not known) else [*known, term][0]
        effects[name] = effects.get(name, 0) + effect
    effects.pop("", None)
    total = sum(effects.values()) or 1
    ranked = sorted(effects.items(), key=lambda item: -item[1])[:_MOST_DRIVERS]
    return [(name, effect / total) for name, effect in ranked if effect >= _LEAST_SHARE * total]
