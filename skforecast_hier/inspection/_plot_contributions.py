"""Plots of the features' contributions."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from scipy.cluster import hierarchy
from scipy.spatial.distance import squareform
from scipy.stats import rankdata

from skforecast_hier._panel import select_rows
from skforecast_hier._typing import Array, Floats
from skforecast_hier.feature_selection._duplicates import unit_ranks
from skforecast_hier.inspection._contributions import Contributions
from skforecast_hier.inspection._display import BLUE, GREY, Display, grouped_bars, plain


@dataclass(eq=False)
class ContributionDisplay(Display):
    """The SHAP values of a LightGBM model's most important features, in one of three views.

    ``"beeswarm"`` shows each row's contribution, coloured by the feature's value. ``"cohort"``
    shows the mean absolute contribution in each group of rows. ``"correlation"`` clusters the
    features by their rank correlation. Set `kind` and call `plot` again for another view.

    Examples
    --------
    >>> import numpy as np
    >>> from skforecast_hier import DemandRegressor
    >>> X = np.random.default_rng(0).random((300, 3))
    >>> ContributionDisplay.from_estimator(DemandRegressor().fit(X, 9 * X[:, 1]), X).names[0]
    'x1'
    """

    names: list[str]
    values: Floats
    contributions: Floats
    cohorts: Array
    log: bool
    kind: str = "beeswarm"

    @classmethod
    def from_estimator(
        cls,
        model: Any,
        X: Any,
        *,
        kind: str = "beeswarm",
        cohorts: Any = None,
        max_features: int = 12,
        max_rows: int = 2000,
        ax: Any = None,
    ) -> Self:
        """Plot a model that :func:`feature_contributions` takes, on evenly spaced rows of `X`.

        Parameters
        ----------
        model : regressor or Pipeline
            A fitted model that :func:`feature_contributions` takes.
        X : array-like or DataFrame of shape (n_samples, n_features)
            The features, with a row for each sample.
        kind : {"beeswarm", "cohort", "correlation"}, default="beeswarm"
            The view to draw.
        cohorts : array-like of shape (n_samples,), optional
            A label for each row, such as its series' selling class.
        max_features : int, default=12
            How many of the most important features to show.
        max_rows : int, default=2000
            The most rows to explain.
        ax : matplotlib.axes.Axes, optional
            Where to draw. By default, on a new figure.
        """
        rows = np.arange(0, len(X), 1 + (len(X) - 1) // max_rows)
        found = Contributions.of(model, select_rows(X, rows))
        top = np.argsort(-np.abs(found.terms).mean(axis=0), kind="stable")[:max_features]
        labels = (
            np.full(len(rows), "all") if cohorts is None else np.asarray(cohorts).astype(str)[rows]
        )
        names = [found.names[column] for column in top]
        return cls(names, found.values[:, top], found.terms[:, top], labels, found.log, kind).plot(
            ax
        )

    def _draw(self, ax: Any) -> None:
        views = {
            "beeswarm": self._beeswarm,
            "cohort": self._cohort,
            "correlation": self._correlation,
        }
        if self.kind not in views:
            raise ValueError(f"kind must be one of {list(views)}, not {self.kind!r}.")
        views[self.kind](ax, "contribution to the forecast" + "'s logarithm" * self.log)

    def _beeswarm(self, ax: Any, label: str) -> None:
        rng, edges = np.random.default_rng(0), np.histogram_bin_edges(self.contributions, 120)
        for row, (values, terms) in enumerate(
            zip(self.values.T, self.contributions.T, strict=True)
        ):
            bins = np.digitize(terms, edges)
            crowd = np.sqrt(np.bincount(bins)[bins])
            height = row + 0.4 * crowd / crowd.max() * rng.uniform(-1, 1, len(terms))
            rank = rankdata(values, nan_policy="omit") / max(np.isfinite(values).sum(), 1)
            ax.scatter(terms[np.isnan(rank)], height[np.isnan(rank)], s=5, color=GREY, linewidth=0)
            dots = ax.scatter(
                terms, height, s=5, c=rank, cmap="coolwarm", vmin=0, vmax=1, linewidth=0
            )
        ax.figure.colorbar(dots, ax=ax, label="feature's value", aspect=40).set_ticks(
            [0, 1], labels=["low", "high"]
        )
        ax.set_yticks(range(len(self.names)), map(plain, self.names))
        ax.axvline(0, color=GREY, linewidth=0.8)
        ax.invert_yaxis()
        ax.set_xlabel(label)

    def _cohort(self, ax: Any, label: str) -> None:
        sizes = {
            name: np.abs(self.contributions[self.cohorts == name]).mean(axis=0)
            for name in np.unique(self.cohorts)
        }
        grouped_bars(ax, self.names, sizes)
        ax.set_xlabel(f"mean absolute {label}")
        ax.legend(frameon=False)

    def _correlation(self, ax: Any, label: str) -> None:
        if len(self.names) < 2:
            raise ValueError("Correlations need at least two features.")
        ranks = unit_ranks(self.values.astype(np.float64))
        distances = squareform((1 - np.abs(ranks.T @ ranks)).clip(0), checks=False)
        options = {"orientation": "right", "link_color_func": lambda _: BLUE, "leaf_font_size": 10}
        hierarchy.dendrogram(
            hierarchy.linkage(distances, "average"),
            labels=list(map(plain, self.names)),
            ax=ax,
            **options,
        )
        ax.set_xlabel("1 - absolute rank correlation")
