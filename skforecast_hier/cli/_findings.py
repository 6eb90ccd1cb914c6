"""The findings, as the commands print them and the report shows them."""

import sys
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import groupby
from typing import NamedTuple

from skforecast_hier.cli._console import say
from skforecast_hier.cli._messages import for_the_command_line
from skforecast_hier.sales import SalesDataWarning
from skforecast_hier.sales._findings import REFUSED, Finding, condensed, material_kinds


class Remark(NamedTuple):
    """The findings of one kind: the largest one's message, their number, and those of the next."""

    kind: str
    message: str
    n_cases: int
    is_material: bool
    further: tuple[str, ...] = ()

    @property
    def title(self) -> str:
        """The kind in words, and how often it occurs."""
        return self.kind.replace("_", " ").capitalize() + f" ({self.n_cases:,})" * (
            self.n_cases > 1
        )

    @property
    def texts(self) -> list[str]:
        """The messages, which name options. What they all go on to say is said once."""
        first, *further = map(for_the_command_line, (self.message, *self.further))
        remedy = first.partition(". ")[2]
        return [first, *(text.removesuffix(remedy).strip() for text in further)]


def remarks_on(findings: Sequence[Finding], volume: float) -> list[Remark]:
    """Group findings by kind, given the usual `volume` of a period."""
    material, remarks = [*REFUSED, *material_kinds(findings, volume)], []
    for kind, group in groupby(condensed(findings), key=lambda finding: finding.kind):
        first, *others = own = list(group)
        if first.message:
            further = tuple(finding.text for finding in others)
            count = sum(finding.count for finding in own)
            remarks.append(Remark(kind, first.message, count, kind in material, further))
    return remarks


def print_findings(remarks: Sequence[Remark], in_full: bool = False) -> None:
    """Warn of what changes the plan, and list the rest. A kind has one case unless `in_full`."""
    for remark in remarks:
        if remark.is_material:
            text = "\n  ".join(remark.texts[: None if in_full else 1])
            print(f"Warning: {remark.title}: {text}", file=sys.stderr)
    notes = [remark for remark in remarks if not remark.is_material]
    if notes or not remarks:
        say("Findings" if notes else "Findings: none.")
    for remark in notes:
        say(f"- {remark.title}: " + "\n  ".join(remark.texts[: None if in_full else 1]))
    say()


@contextmanager
def without_warnings() -> Iterator[None]:
    """Keep the library from warning of the findings, which are printed."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", SalesDataWarning)
        yield
