"""Fitted effects, and what follows from them for any period."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from skforecast_hier._panel import Backend, Panel, blocks, new_frame
from skforecast_hier._threads import in_threads
from skforecast_hier._typing import Array, Floats, Frame, Ints
from skforecast_hier.effects._covariates import CovariateTerms
from skforecast_hier.effects._holidays import DayOffTerms, HolidayTerms
from skforecast_hier.effects._pooling import Pooled
from skforecast_hier.effects._terms import TermSet

#: All effects together multiply sales by at most 50, and by at least a millionth.
_LOG_LIMITS = np.log([1e-6, 50]).astype(np.float32)


class FittedSet(NamedTuple):
    """A set of terms with each series' coefficients, of which the share `credit` has been kept."""

    terms: TermSet
    pooled: Pooled
    credit: Floats | float = 1.0

    @classmethod
    def start(cls, terms: TermSet, n_series: int, variances: Floats) -> Self:
        """Begin with no effect."""
        none = np.zeros((n_series, len(terms.terms)), dtype=np.float32)
        return cls(terms, Pooled(none, variances, none[0], none))

    def widened(self, wider: Self) -> Self:
        """Write what is known into a new set, whose terms begin with these."""
        k = len(self.terms.terms)
        wider.pooled.coefficients[:, :k], wider.pooled.variances[:, :k] = self.pooled[:2]
        return wider

    def discounted(self, shares: Floats | float) -> Self:
        """Keep a share of each term's effect, and so its square of the doubts."""
        coefficients, variances, shared, own = self.pooled
        kept = self.terms.bounded(coefficients * shares)
        pooled = Pooled(kept, variances, shared * shares**2, own * shares**2)
        return type(self)(self.terms, pooled, self.credit * shares)

    @property
    def is_kept(self) -> bool:
        """Whether the data, or a prior, leaves any term room for an effect."""
        return bool(self.pooled.variances.any())

    @staticmethod
    def combine(columns: Floats, weights: Floats) -> Floats:
        """Sum columns of shape (n_series or 1, k, n_periods) with each series' `weights`."""
        weights = weights.astype(np.float32)
        return weights @ columns[0] if len(columns) == 1 else (weights[:, None] @ columns)[:, 0]


@dataclass(frozen=True, eq=False)
class Effects:
    """The effects of one panel. Each method takes that panel, with any future covariates.

    Attributes
    ----------
    explained : frozenset
        The columns that models should not learn from again, as the effects stand for them.
    """

    sets: list[FittedSet]
    explained: frozenset[str] = frozenset()

    @property
    def prices(self) -> list[str]:
        """The columns of the series' own price, and then of other prices of the same goods."""
        found = [own.terms for own in self.sets if isinstance(own.terms, CovariateTerms)]
        return found[0].prices if found else []

    def factors(self, panel: Panel, n_periods: int) -> Floats:
        """Give the factor on each series' sales in the first `n_periods`."""
        if not self.sets:
            return np.broadcast_to(np.float32(1), (panel.n_series, n_periods))
        logs = self._sum(
            panel,
            0,
            n_periods,
            lambda x, own, series: own.combine(x, own.pooled.coefficients[series])[None],
        )
        return as_factors(logs[0])

    def outlook(self, panel: Panel, n_ahead: int) -> Floats:
        """Stack the factors after the history, and two variances of their logarithms.

        The first variance is of an error that all series share, and the second of each one's own.
        """

        def parts(columns: Floats, fitted: FittedSet, series: slice) -> Floats:
            coefficients, _, shared, own = fitted.pooled
            doubts = np.broadcast_to(shared, own[series].shape), own[series]
            return np.array(
                [
                    fitted.combine(columns, coefficients[series]),
                    *(fitted.combine(columns**2, d) for d in doubts),
                ]
            )

        found = self._sum(panel, panel.n_periods, panel.n_periods + n_ahead, parts, 3)
        as_factors(found[0])
        return found

    def _sum(
        self,
        panel: Panel,
        start: int,
        stop: int,
        function: Callable[[Floats, FittedSet, slice], Floats],
        n_parts: int = 1,
    ) -> Floats:
        """Add up a function of each set's columns, a block of series at a time."""
        columns = [fitted.terms.columns(panel, stop) for fitted in self.sets]
        total = np.zeros((n_parts, panel.n_series, stop - start), dtype=np.float32)

        def fill(series: slice) -> None:
            for fitted, own in zip(self.sets, columns, strict=True):
                total[:, series] += function(own(series)[..., start:], fitted, series)

        in_threads(fill, blocks(panel.n_series, stop))
        return total

    def log_terms(self, panel: Panel, series: Ints, periods: Ints) -> dict[str, Floats]:
        """Split the logarithm of some cells' factors by name. A day off is its holiday's."""
        found: dict[str, Floats] = defaultdict(lambda: np.zeros(len(series)))
        nearness, stop = {}, int(periods.max()) + 1
        for terms, pooled, _ in self.sets:
            columns, values = terms.columns(panel, stop), np.zeros((len(series), len(terms.terms)))
            for block in blocks(panel.n_series, stop):
                if (cells := (series >= block.start) & (series < block.stop)).any():
                    own = columns(block)
                    values[cells] = own[(series[cells] - block.start) % len(own), :, periods[cells]]
            for term, amounts in zip(
                terms.terms, (values * pooled.coefficients[series]).T, strict=True
            ):
                found[term.name] += amounts
            if isinstance(terms, HolidayTerms) and terms.holidays is not None:
                nearness[terms.name] = values @ 0.5 ** np.arange(len(terms.terms))
        for terms in [
            own.terms for own in self.sets if isinstance(own.terms, DayOffTerms) and nearness
        ]:
            near = np.array(list(nearness.values()))
            for number, name in enumerate(nearness):
                is_nearest = (near.argmax(axis=0) == number) & (near[number] > 0)
                found[name] += found[terms.name] * is_nearest
                found[terms.name] *= ~is_nearest
        return dict(found)

    def responses(self, panel: Panel) -> dict[str, Floats]:
        """Give each series' elasticity for each price, and its factor for everything else."""
        slopes: dict[str, Floats] = defaultdict(lambda: np.zeros(panel.n_series))
        day_off = next((own for own in self.sets if isinstance(own.terms, DayOffTerms)), None)
        for terms, pooled, _ in self.sets:
            for term, coefficients in zip(terms.terms, pooled.coefficients.T, strict=True):
                if term.per_unit:
                    slopes[term.name] += term.per_unit * coefficients
            if isinstance(terms, HolidayTerms):  # a week holds some of the days around it too
                slopes[terms.name] += (terms.on_its_periods(panel) * pooled.coefficients).sum(
                    axis=1
                )
                if day_off is not None and terms.holidays is not None:
                    slopes[terms.name] += day_off.pooled.coefficients[:, 0] * terms.workday_share(
                        panel
                    )
        return {
            name: slope if name in self.prices else np.exp(slope.clip(-50, 50))
            for name, slope in slopes.items()
        }


def as_factors(logs: Floats) -> Floats:
    """Turn the logarithms of all effects together into factors within their limits, in place."""
    return np.exp(logs.clip(*_LOG_LIMITS, out=logs), out=logs)


def response_frame(parts: Iterable[tuple[Array, dict[str, Floats]]], backend: Backend) -> Frame:
    """Write ``effects_``, from each partition's labels and their :meth:`Effects.responses`."""
    blocks = [(labels, name, values) for labels, found in parts for name, values in found.items()]
    labels, names, values = zip((np.empty(0, object), "", np.empty(0)), *blocks, strict=True)
    which = np.repeat(np.arange(len(names)), [len(own) for own in labels])
    columns = {
        "unique_id": np.concatenate(labels),
        "covariate": np.array(names, dtype=object)[which],
        "effect": np.concatenate(values),
    }
    return new_frame(columns, backend)
