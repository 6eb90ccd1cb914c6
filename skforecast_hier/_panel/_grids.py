"""Operations along time on grids of series by periods."""

from typing import Any

import numpy as np

from skforecast_hier._panel._blocks import in_series_blocks
from skforecast_hier._typing import Array, Floats, Ints, Mask

#: Discounted sums take this many periods at a time. Longer chunks multiply too many zeros.
_CHUNK = 16


def latest(mask: Mask) -> Ints:
    """The latest period up to each cell in which `mask` holds, or -1."""
    periods = np.arange(1, mask.shape[1] + 1, dtype=np.int32)
    return np.maximum.accumulate(mask * periods, axis=1) - 1


def first(mask: Mask) -> Ints:
    """The first period of each series in which `mask` holds, or the number of periods."""
    return np.where(mask.any(axis=1), mask.argmax(axis=1), mask.shape[1])


def since_first(mask: Mask) -> Mask:
    """Flag the cells at or after the first of their series in which `mask` holds."""
    return np.arange(mask.shape[1]) >= first(mask)[:, None]


def differ(ours: Floats, theirs: Floats) -> Mask:
    """Flag the cells whose values differ. Two that are both NaN do not."""
    return (ours != theirs) & ~(np.isnan(ours) & np.isnan(theirs))


def is_on(values: Floats, rest: float) -> Mask:
    """Flag the cells in which an event has a value, and not the one at which it is at `rest`."""
    return ~np.isnan(values) & (values != rest)


def carry_forward(values: Floats) -> Floats:
    """Replace each NaN by the latest value before it, if there is one."""
    return np.take_along_axis(values, latest(~np.isnan(values)).clip(0), axis=1)


def running_sum(values: Array, dtype: Any = np.float64) -> Array:
    """Sums along time with a leading 0, so that ``[:, b] - [:, a]`` sums the periods a to b - 1."""
    sums = np.zeros((len(values), values.shape[1] + 1), dtype=dtype)
    sums[:, 1:] = values
    return np.cumsum(sums, axis=1, out=sums)


def window_sums(values: Floats, width: int) -> Floats:
    """Sum `width` periods in a row, with a column for each first period from which they fit.

    Sums of 2, 4, 8 and so on periods are each one addition of the last, and those that the binary
    digits of `width` call for make up the window. So zeros sum to exactly 0, whatever came before.
    """
    n_series, n_periods = values.shape
    doubled = np.append(values.ravel(), np.zeros(width, values.dtype))
    sums, covered = np.zeros(values.size, values.dtype), 0
    for digit in range(width.bit_length()):
        length = 2**digit
        if width & length:
            sums += doubled[covered : covered + values.size]
            covered += length
        if covered < width:
            doubled = doubled[:-length] + doubled[length:]
    return sums.reshape(n_series, n_periods)[:, : max(n_periods - width + 1, 0)]


def discounted_sums(values: Floats, half_lives: Any) -> Floats:
    """Stack ``sum(d ** (t - u) * values[u] for u <= t)`` at every period t, by half-life.

    Here ``d = 0.5 ** (1 / half_life)``. A recursion over time would wait for each period's result.
    Instead, time is cut into short chunks, each of which is a product with a triangular matrix once
    it has what was carried in.
    """
    (n_series, n_periods), dtype = values.shape, np.result_type(values, np.float32)
    decays, n_chunks = 0.5 ** (1 / np.atleast_1d(half_lives)), -(-n_periods // _CHUNK)
    padded = np.zeros((n_series, n_chunks * _CHUNK), dtype)
    padded[:, :n_periods] = values
    chunks, within = padded.reshape(-1, _CHUNK), _decay_matrices(decays, _CHUNK).astype(dtype)
    ends = (within[..., -1] @ chunks.T).reshape(len(decays), n_series, n_chunks)
    for chunk in range(1, n_chunks):
        ends[..., chunk] += decays[:, None] ** _CHUNK * ends[..., chunk - 1]
    firsts, sums = padded[:, _CHUNK::_CHUNK].copy(), np.empty((len(decays), *chunks.shape), dtype)
    for decay, carried, matrix, own in zip(decays, ends, within, sums, strict=True):
        padded[:, _CHUNK::_CHUNK] = firsts + decay * carried[:, :-1]
        np.matmul(chunks, matrix, out=own)
    return sums.reshape(len(decays), *padded.shape)[..., :n_periods]


def discounted_sums_at(values: Floats, half_lives: Floats, series: Ints, period: Ints) -> Floats:
    """Give the `discounted_sums` of some cells, with a row for each half-life."""
    wanted = np.flatnonzero(np.bincount(period))
    if len(wanted) > _CHUNK:
        return discounted_sums(values, half_lives)[:, series, period]
    lags = wanted[:, None] - np.arange(values.shape[1])  # a few periods are a few weighted sums
    weights = (lags >= 0) * 0.5 ** (np.abs(lags) / half_lives[:, None, None])
    sums = weights.reshape(-1, values.shape[1]) @ values.T
    return sums.reshape(len(half_lives), len(wanted), len(values))[
        :, np.searchsorted(wanted, period), series
    ]


def _decay_matrices(decays: Floats, size: int) -> Floats:
    """Give ``decay ** (t - u)`` in row u and column t, and 0 where t comes before u."""
    lags = np.arange(size) - np.arange(size)[:, None]
    return np.triu(decays[:, None, None] ** np.abs(lags))


def zero_filled(values: Floats) -> Floats:
    """Replace NaN by 0."""
    filled = np.array(values)
    filled[np.isnan(values)] = 0
    return filled


def ratio(numerator: Any, denominator: Any, default: Any = np.nan) -> Floats:
    """Divide, with `default` where the denominator is zero."""
    with np.errstate(divide="ignore", invalid="ignore"):
        return np.where(denominator != 0, np.true_divide(numerator, denominator), default)


def narrowed(values: Floats) -> Floats:
    """Give the values in single precision if that loses nothing, as it does not for counts."""
    with np.errstate(over="ignore"):
        narrow = values.astype(np.float32, copy=False)
    return narrow if ((narrow == values) | np.isnan(narrow)).all() else values


def observed_mean(values: Floats, axis: int = 1, default: Any = np.nan) -> Floats:
    """Average the values that are not NaN, with `default` where there are none."""

    def mean(own: Floats) -> Floats:
        return ratio(zero_filled(own).sum(axis=axis), (~np.isnan(own)).sum(axis=axis))

    means = in_series_blocks(mean, values) if axis == 1 else mean(values)
    return np.where(np.isnan(means), default, means)


def observed_median(values: Floats) -> Floats:
    """The lower median of each row's values that are not NaN."""
    middle = ((~np.isnan(values)).sum(axis=1, keepdims=True) - 1).clip(0) // 2
    return np.take_along_axis(np.sort(values, axis=1), middle, axis=1)[:, 0]


def take_series(values: Array, series: Ints, fill: Any = np.nan) -> Array:
    """Select along the last axis, with `fill` for each negative position."""
    return np.where(series < 0, fill, values[..., np.maximum(series, -1)])


def hashed(*keys: Any) -> Ints:
    """Mix integers into well-spread ones below 2**31, the same on every machine."""
    state: Any = np.uint64(0)
    for key in keys:
        state = (state + np.atleast_1d(key).astype(np.uint64)) * np.uint64(0x9E3779B97F4A7C15)
        state ^= state >> np.uint64(31)
    return (state * np.uint64(0xBF58476D1CE4E5B9) >> np.uint64(33)).view(np.int64)
