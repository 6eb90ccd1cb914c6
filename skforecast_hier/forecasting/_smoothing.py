"""Exponential smoothing of the seasonally adjusted sales, for all series at once."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.signal import lfilter

from skforecast_hier._panel._calendar import Calendar
from skforecast_hier._panel._grids import blocks, ratio, running_sum, zero_filled
from skforecast_hier._panel._panel import Panel
from skforecast_hier._threads import in_threads
from skforecast_hier._typing import Floats, Ints
from skforecast_hier.features._trailing import SalesAsOf, spans

#: Errors grow with this power of the forecast, between Poisson's 1/2 and proportion's 1.
NOISE_POWER = 0.75
_SHARPNESS = 6
#: The share of the long-run slope that is kept; up to all of it, as far as a line fits the past.
_DAMPING = 0.3


def half_lives(calendar: Calendar) -> Floats:
    """Five memories, from under a period or two to most of a year or more."""
    year = spans(calendar).year
    return np.geomspace(0.5 * max(year / 20, 1) ** 0.45, max(0.6 * year, 24 + year / 4), 5)


def discounted(values: Floats, half_life: float) -> Floats:
    """The running sum in which older periods count for less."""
    return np.asarray(lfilter([1], [1, -(0.5 ** (1 / half_life))], values, axis=1))


def steadied(sold: Floats, exposure: Floats, memories: Floats, usual: Floats) -> Floats:
    """Divide discounted sales by discounted exposure, for each half-life along the first axis.

    After an off-season or a closure, a short memory holds next to no evidence. What it lacks of
    half its `usual` exposure is made up at the level of the next longer memory.
    """
    levels = np.empty_like(sold)
    levels[-1] = ratio(sold[-1], exposure[-1], 0)
    for k in reversed(range(len(memories) - 1)):
        enough = np.maximum(exposure[k], 0.5 * usual / (1 - 0.5 ** (1 / memories[k])))
        levels[k] = (sold[k] + (enough - exposure[k]) * levels[k + 1]) / enough
    return levels


def _usual_exposure(season: Floats) -> Floats:
    """The index of a typical unit sold: about 1, but far more for an item with a short season."""
    return (season.astype(np.float64) ** 2).sum(axis=1) / season.sum(axis=1, dtype=np.float64)


def adjusted_levels(panel: Panel, sales: SalesAsOf, series: Ints) -> Floats:
    """Each row's seasonally adjusted level at its origin, for each half-life."""
    season = panel.season[:, : panel.n_periods]  # type: ignore[index]
    sold = zero_filled(panel.sales)
    exposure = np.where(np.isnan(panel.sales), 0, season).astype(float)
    origin, resumed = sales.origin, sales.last_sale.clip(0)
    memories = half_lives(panel.calendar)
    sums = np.empty((2, len(memories), len(series)))
    for k, half_life in enumerate(memories):
        sums[:, k] = [discounted(values, half_life)[series, origin] for values in (sold, exposure)]
        if sales.outage is not None:
            lost = discounted(exposure * sales.outage, half_life)[series, resumed]
            sums[1, k] -= lost * 0.5 ** ((origin - resumed) / half_life)
    return steadied(sums[0], sums[1], memories, _usual_exposure(season)[series])


@dataclass(frozen=True, eq=False)
class Smoothed:
    """Forecasts of shape (n_origins, horizon, n_series), and the size of their past errors.

    Attributes
    ----------
    noise : ndarray of shape (2, n_series)
        The mean absolute error at the first and the last step, over the forecast's `NOISE_POWER`.
    """

    forecast: Floats
    noise: Floats


def smooth(panel: Panel, origins: Sequence[int], horizon: int, signed: bool) -> Smoothed:
    """Forecast from each origin, with the memory that has served each series best until then."""
    result = Smoothed(
        np.empty((len(origins), horizon, panel.n_series)), np.empty((2, panel.n_series))
    )

    def fill(block: slice) -> None:
        part = panel.take(block)
        result.forecast[..., block], result.noise[:, block] = _smooth(
            part, origins, horizon, signed
        )

    in_threads(fill, blocks(*panel.sales.shape))
    return result


def _smooth(
    panel: Panel, origins: Sequence[int], horizon: int, signed: bool
) -> tuple[Floats, Floats]:
    n_periods = panel.n_periods
    year = spans(panel.calendar).year
    memories = half_lives(panel.calendar)
    season = np.ones((1, n_periods + horizon)) if panel.season is None else panel.season
    observed = ~np.isnan(panel.sales)
    usable = observed if panel.outage is None else observed & ~panel.outage
    sold = zero_filled(panel.sales)
    exposure = np.where(usable, season[:, :n_periods], 0).astype(float)
    sums = np.array([[discounted(values, h) for h in memories] for values in (sold, exposure)])
    levels = steadied(sums[0], sums[1], memories, _usual_exposure(season)[:, None])
    total_sold, total_exposure = running_sum(sold), running_sum(exposure)
    begun = total_exposure[:, 1:] > 0

    forecast = np.empty((len(origins), horizon, panel.n_series))
    for number, origin in enumerate(origins):
        past = np.arange(origin + 1)
        recency = 0.5 ** ((origin - past) / (2 * year))
        end = np.minimum(past + horizon, origin) + 1
        then_sold, then_exposed = (
            v[:, end] - v[:, 1 : origin + 2] for v in (total_sold, total_exposure)
        )
        errors = (then_sold - levels[..., : origin + 1] * then_exposed) * begun[:, : origin + 1]
        errors = errors**2 @ recency
        trust = ratio(errors.min(axis=0), errors, 1) ** _SHARPNESS
        trust /= trust.sum(axis=0)

        weight = exposure[:, : origin + 1] * recency
        time = past - ratio(weight @ past, weight.sum(axis=1), 0)[:, None]
        spread = (weight * (time**2 + (year / 4) ** 2)).sum(axis=1)
        slope = ratio((sold[:, : origin + 1] * time) @ recency, spread, 0)
        adjusted = ratio(sold[:, : origin + 1], exposure[:, : origin + 1], 0)
        adjusted -= ratio((weight * adjusted).sum(axis=1), weight.sum(axis=1), 0)[:, None]
        straightness = ratio(slope**2 * spread, (weight * adjusted**2).sum(axis=1), 0)
        slope *= _DAMPING + (1 - _DAMPING) * straightness
        lead = np.arange(0.5, horizon)[:, None] + memories @ trust / np.log(2)
        level = (trust * levels[..., origin]).sum(axis=0) + slope * lead
        ahead = np.minimum(np.arange(origin + 1, origin + 1 + horizon), season.shape[1] - 1)
        forecast[number] = level * season[:, ahead].T

    level, noise = np.einsum("ks,kst->st", trust, levels), np.empty((2, panel.n_series))
    for row, step in enumerate(np.minimum([1, horizon], max(n_periods // 2, 1))):
        expected = level[:, :-step] * exposure[:, step:]
        counted = (usable[:, step:] & begun[:, :-step]) * 0.5 ** (
            np.arange(n_periods - step, 0, -1) / (year / 2)
        )
        size = 1 if signed else np.maximum(expected, 0) ** NOISE_POWER
        noise[row] = ratio(
            (counted * np.abs(sold[:, step:] - expected)).sum(1), (counted * size).sum(1)
        )
    return forecast if signed else forecast.clip(0), noise
