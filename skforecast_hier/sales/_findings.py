"""What the rules saw and did, in a form that stays short however many series there are."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np

from skforecast_hier._errors import warn
from skforecast_hier._panel import Calendar, Column, gather, new_column, new_frame
from skforecast_hier._typing import Array, Floats, Frame
from skforecast_hier._wording import joined

#: Of each kind, only this many of the largest findings are spelled out.
MOST_FINDINGS = 5
#: A kind changes the plan materially if its sizes add up to more than this share of a period's
#: sales. A spike moves a forecast by only a fraction of its size, and assortments always turn over.
_MATERIAL_SHARES = {
    "incomplete_period": 0.02,
    "spike": 0.25,
    "stopped_series": 0.2,
    "stray_date": 0,
    "mistyped_id": 0,
    "unknown_category": 0,
    "uncovered_period": 0,
    "holidays": 0,
    "odd_price": 0,
}
#: The other kinds, in the order in which they are listed.
_NOTES = "signed returns covariate gate closed outage moved_series new_series ended_series".split()
#: The kinds for which a forecaster refuses the table.
REFUSED = ("total", "known_afterwards")


class SalesDataWarning(UserWarning):
    """A finding about the sales table has changed the plan materially.

    ``fit``, ``update`` and ``forecast`` each give it at most once. The details are in
    ``findings_``.

    Examples
    --------
    >>> import warnings
    >>> with warnings.catch_warnings():
    ...     warnings.simplefilter("error", SalesDataWarning)  # a nightly job then stops
    """


class Finding(NamedTuple):
    """One thing that was seen. Without a message, it stands for `count` others of its kind."""

    kind: str
    label: str | None
    start: int | None
    end: int | None
    message: str
    size: float = 0.0  # the sales per period that it concerns
    count: int = 1  # type: ignore[assignment]

    @property
    def text(self) -> str:
        """The message, or else the number of findings that this one stands for."""
        return self.message or f"There are {self.count:,} more of this kind, none larger."


def largest(
    kind: str, sizes: Floats, describe: Callable[[int], tuple[Any, Any, Any, str]]
) -> list[Finding]:
    """Spell the largest cases out with `describe`: a label, two periods and a message."""
    order = np.argsort(-sizes, kind="stable")
    found = [Finding(kind, *describe(i), float(sizes[i])) for i in order[:MOST_FINDINGS]]
    if len(rest := order[MOST_FINDINGS:]):
        found.append(Finding(kind, None, None, None, "", float(sizes[rest].sum()), len(rest)))
    return found


def condensed(findings: Iterable[Finding]) -> list[Finding]:
    """Join the findings of several partitions, with those that matter most to the plan first."""
    kinds: dict[str, list[Finding]] = {kind: [] for kind in (*REFUSED, *_MATERIAL_SHARES, *_NOTES)}
    for finding in findings:
        kinds.setdefault(finding.kind, []).append(finding)
    result = []
    for kind, own in kinds.items():
        distinct: dict[Any, Finding] = {}
        for finding in filter(lambda f: f.message, own):
            same = distinct.get(finding[:5], finding._replace(size=0))
            distinct[finding[:5]] = same._replace(size=same.size + finding.size)
        spelled = sorted(distinct.values(), key=lambda finding: -finding.size)
        n_kept = len(spelled) if kind == "covariate" else MOST_FINDINGS
        result += spelled[:n_kept]
        if rest := spelled[n_kept:] + [finding for finding in own if not finding.message]:
            size, count = sum(f.size for f in rest), sum(f.count for f in rest)
            result.append(Finding(kind, None, None, None, "", size, count))
    return result


def findings_frame(findings: Sequence[Finding], calendar: Calendar) -> Frame:
    """Write ``kind``, ``unique_id``, ``start``, ``end`` and ``message``."""

    def column(values: list[Any], write: Callable[[Array], Column], blank: Any) -> Column:
        rows = np.array([-1 if v is None else i + 1 for i, v in enumerate(values)], dtype=np.intp)
        return gather(write(np.array([blank, *(blank if v is None else v for v in values)])), rows)

    def text(values: Array) -> Column:
        return new_column(values.astype(object), calendar.backend)

    messages = [str(finding.text) for finding in findings]
    columns = {
        "kind": column([f.kind for f in findings], text, ""),
        "unique_id": column([f.label for f in findings], text, ""),
        "start": column([f.start for f in findings], calendar.write, 0),
        "end": column([f.end for f in findings], calendar.write, 0),
        "message": column(messages, text, ""),
    }
    return new_frame(columns, calendar.backend)


def refuse(findings: Iterable[Finding]) -> None:
    """Raise an error for the findings with which no plan can be right."""
    if refused := [finding.text for finding in findings if finding.kind in REFUSED]:
        raise ValueError(joined("\n", refused))


def material_kinds(findings: Sequence[Finding], volume: float) -> list[str]:
    """Name the kinds that change the plan materially, given the usual `volume` of a period."""
    return [
        kind
        for kind, share in _MATERIAL_SHARES.items()
        if any(finding.message for finding in findings if finding.kind == kind)
        and sum(finding.size for finding in findings if finding.kind == kind) > share * volume
    ]


def warn_if_material(findings: Sequence[Finding], volume: float, where: str) -> None:
    """Give one warning, with the largest finding of each kind that matters against `volume`."""
    lines = []
    for kind in material_kinds(findings, volume):
        first, *others = (finding for finding in findings if finding.kind == kind)
        count = sum(finding.count for finding in others)
        lines.append(first.text + (f" There are {count:,} more of this kind." if count else ""))
    if lines:
        message = joined("\n", [*lines, f"For all findings, see {where}."])
        warn(message, SalesDataWarning)
