"""From the ways in which people spell a covariate to numbers that mean the same for all of them."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Self

import narwhals.stable.v2 as nw
import numpy as np

from skforecast_hier._panel._columns import Coded, Column, is_number, positions, to_compact_floats
from skforecast_hier._typing import Array, Floats, Ints
from skforecast_hier._wording import rule

OFF_WORDS = frozenset("0 0.0 no n false f off none nein non closed regular normal -".split())
ON_WORDS = frozenset("1 1.0 yes y true t on x ja j oui si sí open".split())
_EMPTY_WORDS = frozenset(["", "nan", "n/a", "#n/a", "null", "<na>"])
_NUMBER = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)(e[-+]?\d+)?|[-+]?inf")
#: A number with a decimal comma, a currency or a percent sign.
_DRESSED_NUMBER = re.compile(r"\W*\d[\d.,' ]*\W*")
#: Codes such as "1 for none, 2 for a flyer, 3 for a display" go no higher than this.
_LARGEST_CODE = 9
#: With three or more codes, the lowest means "none" if it has at least this share of the rows.
_NONE_SHARE = 0.6


@dataclass(frozen=True, eq=False)
class Spelling:
    """How one column is written. Text is compared without its case and its outer spaces.

    Attributes
    ----------
    words : ndarray or None
        For text, what the numbers 0, 1 and so on stand for.
    is_flag : bool
        Whether those are only "off" and "on", which then count as numbers and not as categories.
    off, step : float
        For numbers, a value v is read as ``(v - off) / step``, so that codes of 1 and 2 are a flag.
    """

    words: Array | None = None
    is_flag: bool = False
    off: float = 0
    step: float = 1

    @classmethod
    def learn(cls, column: Column, kind: str | None = None) -> Self:
        """Find out how a column of the history is written. Its `kind` may be declared."""
        is_amount = kind in ("price", "quantity")
        if is_number(column) and kind != "category":
            return cls() if is_amount else cls._of_numbers(to_compact_floats(column))
        coded = Coded.read(column)
        folded = _folded(coded.names)
        words, first, code = np.unique(folded, return_index=True, return_inverse=True)
        counts = np.bincount(np.append(code, len(words))[coded.codes], minlength=len(words) + 1)
        n_empty, used = (
            counts[-1] + counts[:-1][words == ""].sum(),
            (words != "") & (counts[:-1] > 0),
        )
        words, spelled, counts = words[used], coded.names[first][used], counts[:-1][used]
        if kind == "category" or column.dtype.is_temporal():
            return cls(spelled)
        n_numbers = sum(bool(_NUMBER.fullmatch(word)) for word in words)
        is_coded = column.dtype in (nw.Categorical, nw.Enum) and all(map(str.isdigit, words))
        if is_amount or (
            n_numbers == len(words) and not (is_coded and len(words) > 2 and kind is None)
        ):
            return cls() if is_amount else cls._of_numbers(cls().read(column))
        is_off, is_on = (np.isin(words, list(known)) for known in (OFF_WORDS, ON_WORDS))
        if (is_off | is_on).all():
            off = spelled[is_off][:1].tolist() or ["" if n_empty else "no"]
            return cls(np.array(off + (spelled[is_on][:1].tolist() or ["yes"]), dtype=object), True)
        if len(words) == 1 and n_empty:
            return cls(np.array(["", *spelled], dtype=object), True)
        if len(words) == 2 and (is_off.any() or not n_empty):
            off = is_off.argmax() if is_off.any() else counts.argmax()
            return cls(spelled[[off, 1 - off]], True)
        n_dressed = sum(bool(_DRESSED_NUMBER.fullmatch(word)) for word in words)
        has_fractions = any(re.search(r"\d[.,]\d", word) for word in words)
        if has_fractions and n_dressed > 0.8 * len(words) and kind is None:
            cls().read(column)  # these are meant as numbers, so this names one that is not
        return cls(spelled)

    @classmethod
    def _of_numbers(cls, values: Floats) -> Self:
        low, high = np.fmin.reduce(values), np.fmax.reduce(values)
        if low in (-1, 1) and low < high <= _LARGEST_CODE and not np.any(values > np.floor(values)):
            n_low, n_high, n_given = (
                (values == low).sum(),
                (values == high).sum(),
                (values >= low).sum(),
            )
            if n_low + n_high == n_given and (low, high) in ((1, 2), (-1, 1)):
                off, on = (low, high) if n_low >= n_high else (high, low)
                return cls(off=float(off), step=float(on - off))
            if low == 1 and n_low >= _NONE_SHARE * n_given:
                return cls(off=1)
        return cls()

    @property
    def categories(self) -> Array | None:
        """What the codes stand for, if they are categories."""
        return None if self.is_flag else self.words

    def read(self, column: Column) -> Floats:
        """Read a column as numbers, with NaN where it is empty or holds a new category."""
        if self.words is None and is_number(column):
            values = to_compact_floats(column)
            return (values - self.off) / self.step if self.off else values
        coded = Coded.read(column)
        folded = np.append(_folded(coded.names), "")
        found = np.full(len(folded), np.nan)
        if self.categories is None:
            found[np.isin(folded, list(OFF_WORDS))], found[np.isin(folded, list(ON_WORDS))] = 0, 1
        if self.words is None:
            numbers = np.array([bool(_NUMBER.fullmatch(word)) for word in folded])
            found[numbers] = (folded[numbers].astype(np.float64) - self.off) / self.step
        else:
            known = positions(folded, _folded(self.words))
            found[known >= 0] = known[known >= 0]
        if self._is_closed and (unknown := np.isnan(found) & (folded != "")).any():
            raise ValueError(
                f"The column {column.name!r} must hold "
                f"{'yes or no' if self.is_flag else 'numbers'}, but has "
                f"{coded.names[unknown.argmax()]!r}. Correct it or leave it empty, or if "
                "the values are names, pass "
                + rule("covariate_kinds", {column.name: "category"})
                + "."
            )
        return found[coded.codes]

    def widened(self, column: Column, was_ever_on: bool) -> Self:
        """Take in the new words of a later column, so that an update loses none.

        A flag with a further word becomes a category. Only yes or no, and numbers, stay as they
        are, unless they were never on and so did not show what they are.
        """
        if is_number(column) and self.categories is None:
            return self
        names = Coded.read(column).names
        folded, first = np.unique(_folded(names), return_index=True)
        is_new = ~np.isin(folded, ["", *_folded(() if self.words is None else self.words)])
        if self.categories is not None:
            return replace(self, words=np.append(self.categories, names[first[is_new]]))
        is_new &= ~np.isin(folded, list(OFF_WORDS | ON_WORDS))
        if self.words is None:
            is_new &= np.array([not _DRESSED_NUMBER.fullmatch(word) for word in folded], dtype=bool)
        if not is_new.any() or (was_ever_on and self._is_closed):
            return self
        known = (
            np.array([""], dtype=object) if self.words is None else self.words[: 1 + was_ever_on]
        )
        words = np.append(known, names[first[is_new]])
        return type(self)(words, is_flag=len(words) == 2)

    @property
    def _is_closed(self) -> bool:
        """Whether this is numbers or yes and no, so that any other word is a mistake."""
        return self.words is None or (self.is_flag and _folded(self.words)[1] in ON_WORDS)

    def unknown(self, column: Column) -> Array:
        """Give the distinct text that `read` takes for absent, though it is not empty."""
        coded = Coded.read(column)
        names = coded.names[
            np.unique(coded.codes[np.isnan(self.read(column)) & (coded.codes >= 0)])
        ]
        return names[_folded(names) != ""]

    def write(self, values: Floats) -> Floats | Coded:
        """Spell numbers as the column did."""
        if self.words is None:
            return values * self.step + self.off if self.off else values
        codes: Ints = np.nan_to_num(values, nan=-1).astype(np.intp)
        return Coded(np.where(np.append(self.words, "")[codes] == "", -1, codes), self.words)

    def off_code(self) -> float | None:
        """Give the code of a category such as "none", if there is one."""
        found = np.flatnonzero(np.isin(_folded(self.words), list(OFF_WORDS)))  # type: ignore[arg-type]
        return float(found[0]) if len(found) else None


def _folded(names: Iterable[str]) -> Array:
    words = (name.strip().casefold() for name in names)
    return np.array(["" if word in _EMPTY_WORDS else word for word in words], dtype=object)
