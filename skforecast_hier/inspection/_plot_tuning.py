"""Plots of splits and of searches."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from sklearn.utils.validation import check_is_fitted

from skforecast_hier._typing import Array, Floats, Ints
from skforecast_hier.feature_selection import MOLSSelector
from skforecast_hier.inspection._display import BLUE, GREY, ORANGE, Display, concise_dates
from skforecast_hier.model_selection._periods import row_periods
from skforecast_hier.regression import estimate_tweedie_power, tweedie_profile


@dataclass(eq=False)
class SplitDisplay(Display):
    """The share of each period's rows that each split trains and tests on.

    Examples
    --------
    >>> from skforecast_hier import PanelTimeSeriesSplit, make_retail_panel
    >>> display = SplitDisplay.from_splitter(PanelTimeSeriesSplit(horizon=8), make_retail_panel())
    >>> display.test.sum(axis=1)
    array([8., 8., 8.])
    """

    dates: Array
    train: Floats
    test: Floats

    @classmethod
    def from_splitter(cls, cv: Any, X: Any, groups: Any = None, *, ax: Any = None) -> Self:
        """Plot the splits that `cv` makes of `X`.

        Parameters
        ----------
        cv : splitter
            The splitter to show.
        X : DataFrame or array-like
            The rows to split.
        groups : array-like of shape (n_samples,), optional
            Each row's date, if `X` has none.
        ax : matplotlib.axes.Axes, optional
            Where to draw. By default, on a new figure.
        """
        period, calendar = row_periods(
            X, groups, getattr(cv, "time_col", "ds"), getattr(cv, "freq", None)
        )
        rows = np.bincount(period)
        counts = [
            [np.bincount(period[side], minlength=len(rows)) for side in split]
            for split in cv.split(X, None, groups)
        ]
        train, test = np.moveaxis(np.array(counts) / rows.clip(1), 1, 0)
        edges = np.arange(len(rows) + 1)
        return cls(calendar.dates(edges) if calendar else edges, train, test).plot(ax)

    def _draw(self, ax: Any) -> None:
        for row, sides in enumerate(zip(self.train, self.test, strict=True), 1):
            for share, color, label, edge in zip(
                sides, (BLUE, ORANGE), ("train", "test"), (1, -1), strict=True
            ):
                start = row + 0.4 * edge
                end = start - 0.8 * edge * np.append(share, share[-1])
                ax.fill_between(
                    self.dates,
                    start,
                    end,
                    step="post",
                    color=color,
                    linewidth=0,
                    label=label if row == 1 else None,
                )
        ax.set(
            yticks=range(1, len(self.train) + 1), ylim=(len(self.train) + 0.5, 0.5), ylabel="split"
        )
        ax.legend(frameon=False, ncols=2, loc="lower left", bbox_to_anchor=(0, 1))
        concise_dates(ax, self.dates)


@dataclass(eq=False)
class ParetoFrontDisplay(Display):
    """The size and the CODEC of every mask that a :class:`MOLSSelector` kept, and its front.

    Examples
    --------
    >>> import numpy as np
    >>> from skforecast_hier import MOLSSelector
    >>> X = np.random.default_rng(0).normal(size=(300, 9))
    >>> ParetoFrontDisplay.from_selector(MOLSSelector().fit(X, X[:, 0] + X[:, 1])).chosen[0]
    2
    """

    population: tuple[Ints, Floats]
    front: tuple[Ints, Floats]
    chosen: tuple[int, float]

    @classmethod
    def from_selector(cls, selector: MOLSSelector, *, ax: Any = None) -> Self:
        """Plot a fitted selector.

        Parameters
        ----------
        selector : MOLSSelector
            A fitted selector.
        ax : matplotlib.axes.Axes, optional
            Where to draw. By default, on a new figure.
        """
        check_is_fitted(selector)
        masks, scores = (
            np.concatenate([g[name] for g in selector.generations_]) for name in ("masks", "scores")
        )
        front = selector.pareto_front_.sum(axis=1), selector.pareto_scores_
        return cls(
            (masks.sum(axis=1), scores), front, (int(selector.support_.sum()), selector.score_)
        ).plot(ax)

    def _draw(self, ax: Any) -> None:
        ax.scatter(*self.population, s=10, color=GREY, alpha=0.3, label="all generations")
        ax.plot(*self.front, color=BLUE, marker="o", label="front")
        ax.scatter(
            *self.chosen, s=180, facecolor="none", edgecolor=ORANGE, linewidth=2, label="selected"
        )
        ax.set(xlabel="columns", ylabel="CODEC")
        ax.xaxis.get_major_locator().set_params(integer=True)
        ax.legend(frameon=False)


@dataclass(eq=False)
class TweedieProfileDisplay(Display):
    """The likelihood of each Tweedie power, and the best one.

    Examples
    --------
    >>> import numpy as np
    >>> rng = np.random.default_rng(0)
    >>> round(TweedieProfileDisplay.from_sales(rng.gamma(rng.poisson(2, 20_000))).best, 1)
    1.5
    """

    powers: Floats
    log_likelihood: Floats
    best: float

    @classmethod
    def from_sales(cls, y: Any, mean: Any = None, *, ax: Any = None) -> Self:
        """Plot the profile of the sales `y`, with `mean` as in :func:`estimate_tweedie_power`.

        Parameters
        ----------
        y : array-like of shape (n_samples,)
            The sales.
        mean : array-like of shape (n_samples,), optional
            Each row's expected sales, as in :func:`estimate_tweedie_power`.
        ax : matplotlib.axes.Axes, optional
            Where to draw. By default, on a new figure.
        """
        return cls(*tweedie_profile(y, mean), estimate_tweedie_power(y, mean)).plot(ax)

    def _draw(self, ax: Any) -> None:
        ax.plot(self.powers, self.log_likelihood, color=BLUE, marker=".")
        ax.axvline(self.best, color=ORANGE, linestyle="--", label=f"best: {self.best:.2f}")
        ax.set(xlabel="Tweedie power", ylabel="log-likelihood per row")
        ax.legend(frameon=False)
