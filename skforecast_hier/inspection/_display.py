"""What the plots share."""

from typing import Any, Self

from skforecast_hier._extras import require_extra

BLUE, ORANGE, GREY = "#2563a8", "#d9771e", "#6b7280"


class Display:
    """Base class of the plots. They need the ``plot`` extra.

    Attributes
    ----------
    ax_ : matplotlib.axes.Axes
    figure_ : matplotlib.figure.Figure
    """

    def plot(self, ax: Any = None) -> Self:
        """Draw on `ax`, or on a new figure.

        Parameters
        ----------
        ax : matplotlib.axes.Axes, optional
            Where to draw. By default, on a new figure.
        """
        if ax is None:
            _, ax = require_extra("matplotlib.pyplot", "plot").subplots(
                figsize=(8, 4.5), layout="constrained"
            )
        self.ax_, self.figure_ = ax, ax.figure
        ax.spines[["top", "right"]].set_visible(False)
        self._draw(ax)
        return self

    def _draw(self, ax: Any) -> None:
        raise NotImplementedError


def grouped_bars(ax: Any, groups: list[str], bars: dict[str, Any]) -> None:
    """Draw a cluster of horizontal bars for each group, from the top down."""
    height = 0.8 / len(bars)
    for number, (label, values) in enumerate(bars.items()):
        ax.barh(
            [row - 0.4 + (number + 0.5) * height for row in range(len(groups))],
            values,
            height,
            label=plain(label),
        )
    ax.set_yticks(range(len(groups)), [plain(group) for group in groups])
    ax.invert_yaxis()


def legend_below(ax: Any) -> None:
    """Put the legend in one row, clear of the dates and their year whatever the axes' size."""
    ax.legend(frameon=False, ncols=5, loc="upper center", bbox_to_anchor=(0.5, 0), borderaxespad=3)


def plain(text: object) -> str:
    """Keep matplotlib from reading a user's name as a formula."""
    return str(text).replace("$", r"\$")


def concise_dates(ax: Any, dates: Any) -> None:
    """Label the horizontal axis without overlaps, if it holds dates."""
    if dates.dtype.kind == "M":
        formatter = require_extra("matplotlib.dates", "plot").ConciseDateFormatter
        ax.xaxis.set_major_formatter(formatter(ax.xaxis.get_major_locator()))
