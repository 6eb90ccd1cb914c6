"""The geometry of the report's charts, which the template draws as SVG."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from skforecast_hier._typing import Floats

#: A chart's margins in pixels, which leave room for its labels.
LEFT, RIGHT, TOP, BOTTOM = 46, 10, 8, 22


@dataclass(frozen=True)
class Chart:
    """Paths in pixels: the sales, and for each run of forecasts a line, a band and any baseline."""

    width: int
    height: int
    sales: str
    lines: list[str]
    bands: list[str]
    baselines: list[str]
    x_ticks: list[tuple[float, str, str]]
    y_ticks: list[tuple[float, str]]
    origin: float | None


def short(value: float | None) -> str:
    """Spell an amount in about three digits."""
    if value is None or not np.isfinite(value):
        return "–"
    for size, suffix in ((1e9, "bn"), (1e6, "M"), (1e3, "k"), (1, "")):
        if abs(value) >= 0.9995 * size:
            return f"{float(f'{value / size:.3g}'):g}{suffix}"
    return f"{round(value, 2) + 0.0:g}"


def draw(sales: pl.DataFrame, runs: list[pl.DataFrame], width: int, height: int) -> Chart:
    """Lay out frames whose first column is time: `sales` has one more.

    Each run has the forecast, the two ends of its interval, and perhaps the baseline.
    """
    frames = [sales, *runs]
    times = pl.concat([frame[:, 0].cast(sales[:, 0].dtype) for frame in frames]).unique().sort()
    clock = times.to_physical().to_numpy().astype(float)
    values = np.concatenate([frame[:, 1:].to_numpy().ravel() for frame in frames]).astype(float)
    ticks = _round_ticks(
        np.nanmin(values, initial=0), np.nanmax(values, initial=0), 4 if height > 200 else 2
    )

    def x(frame: pl.DataFrame) -> Floats:
        at = frame[:, 0].cast(times.dtype).to_physical().to_numpy().astype(float)
        at = np.repeat(at, 2) if len(at) == 1 else at
        pixels = np.interp(at, clock[[0, -1]], [LEFT, width - RIGHT])
        return pixels + np.array([-3, 3]) if len(frame) == 1 else pixels

    def y(values: Floats) -> Floats:
        return np.interp(values, ticks[[0, -1]], [height - BOTTOM, TOP])

    def points(frame: pl.DataFrame, column: int) -> list[str]:
        heights = np.resize(y(frame[:, column].to_numpy().astype(float)), max(len(frame), 2))
        return [
            f"{a:.1f},{b:.1f}" for a, b in zip(x(frame), heights, strict=True) if np.isfinite(b)
        ]

    marks = np.unique(np.linspace(0, len(times) - 1, 6 if width > 500 else 2).round().astype(int))
    anchors = ["start", *["middle"] * (len(marks) - 2), "end"]
    places = np.interp(clock[marks], clock[[0, -1]], [LEFT, width - RIGHT])
    is_future = len(runs) == 1 and len(sales) and runs[0][:, 0].cast(times.dtype)[0] > sales[-1, 0]
    return Chart(
        width,
        height,
        " ".join(points(sales, 1)) if len(sales) else "",
        [" ".join(points(run, 1)) for run in runs],
        [" ".join(points(run, 2) + points(run, 3)[::-1]) for run in runs],
        [" ".join(points(run, 4)) for run in runs if run.width > 4],
        [
            (round(at, 1), str(times[int(i)])[:16], side)
            for at, i, side in zip(places, marks, anchors, strict=False)
        ],
        [(round(float(y(tick)), 1), short(tick)) for tick in ticks],
        round(float(x(sales)[-1]), 1) if is_future else None,
    )


def _round_ticks(low: float, high: float, count: int) -> Floats:
    rough = (high - low or 1) / count
    steps = 10 ** np.floor(np.log10(rough)) * np.array([1, 1.5, 2, 2.5, 3, 4, 5, 10])
    step = steps[steps >= rough * (1 - 1e-9)][0]
    return (
        np.arange(np.floor(low / step), max(np.ceil(high / step), np.floor(low / step) + 1) + 1)
        * step
    )
