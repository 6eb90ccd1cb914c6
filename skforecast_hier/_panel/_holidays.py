"""Named days, from the ``holidays`` package or from a user's frame."""

import re
from collections.abc import Sequence
from difflib import get_close_matches
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from skforecast_hier._extras import require_extra
from skforecast_hier._panel._columns import Coded, Table, require_columns
from skforecast_hier._panel._times import Times
from skforecast_hier._typing import Array, Mask

#: How the package, in English, names a day that is free in place of another or as a bridge.
_DAY_OFF = re.compile(r"\((observed|in lieu)[^)]*\)$|^day off\b", re.IGNORECASE)
#: A lunar holiday's date is estimated in some years only, and it is the same holiday in all.
_ESTIMATED = re.compile(r"\s*\(estimated\)$")


class HolidayDays(NamedTuple):
    """A calendar, with a value in each array for each day of each holiday.

    Attributes
    ----------
    is_day_off : ndarray
        Whether the day is only free because of a holiday, as an observed Monday is.
    places : dict
        By tag, the value for which each day holds, or "" for all.
    """

    days: Array
    names: Array
    is_day_off: Mask
    places: dict[str, Array]


@lru_cache
def public_holidays(code: str, first_year: int, last_year: int) -> HolidayDays:
    """Look up a country's holidays, or with a code such as "DE-BY" a subdivision's."""
    holidays = require_extra("holidays", "holidays")
    country, _, subdivision = code.strip().partition("-")
    try:
        known = holidays.country_holidays(country.upper(), subdivision.upper() or None)
    except NotImplementedError as error:
        raise ValueError(
            f"The holidays of {code!r} are not known. The nearest are "
            f"{', '.join(_near_codes(holidays, code))}. Use a code such as 'US' or 'DE-BY', as "
            "text, or pass the days in a frame."
        ) from error
    # Without a language, the names would follow the machine's locale.
    language = "en_US" if "en_US" in known.supported_languages else known.default_language
    free, kept = (
        holidays.country_holidays(
            known.country,
            known.subdiv,
            range(first_year, last_year + 1),
            observed=observed,
            language=language,
        )
        for observed in (True, False)
    )
    rows = [(day, name) for day in sorted(free) for name in free.get_list(day)]
    is_day_off = [
        name not in kept.get_list(day) or bool(_DAY_OFF.search(name)) for day, name in rows
    ]
    return HolidayDays(
        np.array([day for day, _ in rows], dtype="M8[D]"),
        np.array([_ESTIMATED.sub("", name) for _, name in rows], dtype=object),
        np.array(is_day_off, dtype=bool),
        {},
    )


def _near_codes(holidays: Any, code: str) -> list[str]:
    """Spell the codes that a user may have meant, by the code itself or by a country's name."""
    spelled: dict[str, str] = {}
    for name, (_, short, long, *_) in holidays.registry.COUNTRIES.items():
        name = name.replace("_", " ").title()
        spelled |= dict.fromkeys([short, long, name.upper()], f"{short!r} ({name})")
    country = code.strip().upper().partition("-")[0]
    if country in spelled and "-" in code:
        subdivisions = holidays.list_supported_countries().get(country, [])
        spelled = {f"{country}-{own}": f"'{country}-{own}'" for own in subdivisions} | {
            country: spelled[country]
        }
    near = get_close_matches(code.strip().upper(), spelled, n=6, cutoff=0)
    return list(dict.fromkeys(spelled[key] for key in near))[:4]


def listed_days(table: Table, time_col: str, places: Sequence[str]) -> HolidayDays:
    """Read a user's frame of days, with their ``name`` and the tags in `places` if it has them."""
    require_columns(table, [time_col], "A frame of holidays needs their dates.")
    times = Times.read(table, time_col)
    if not times.dated:
        raise ValueError(f"The holidays' column {time_col!r} must hold dates, but has integers.")

    def text(name: str, empty: str) -> Array:
        if name not in table.columns:
            return np.full(len(table), empty, dtype=object)
        coded = Coded.read(table[name])
        return np.array([*(own.strip() or empty for own in coded.names), empty], dtype=object)[
            coded.codes
        ]

    names = text("name", "event")
    is_day_off = np.array([bool(_DAY_OFF.search(name)) for name in names], dtype=bool)
    days = times.wall.astype("M8[D]")[times.codes]
    return HolidayDays(days, names, is_day_off, {tag: text(tag, "") for tag in places})
