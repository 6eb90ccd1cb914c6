"""Service against stock, from a replay of orders."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from skforecast_hier._panel import Coded, as_table, listing, require_columns, to_floats
from skforecast_hier._typing import Floats, Frame
from skforecast_hier.inspection._display import BLUE, GREY, ORANGE, Display, plain

#: Each policy's name in the legend, its colour, and how its targets are written and placed.
_STYLES = {
    "service_level": ("orders for a service level", BLUE, "{:.0%}", (-5, 4)),
    "fill_rate": ("orders for a fill rate", ORANGE, "{:.0%}", (-5, 4)),
    "cost": ("orders for the least cost", "black", "", (0, 0)),
    "periods_of_cover": ("periods of recent sales", GREY, "{:g}", (5, -11)),
    "periods_of_forecast": ("periods of the forecast", "#a3a9b5", "{:g}", (5, -11)),
}


@dataclass(eq=False)
class ServiceDisplay(Display):
    """What each policy's stock bought in service. Further up and to the left is better.

    Attributes
    ----------
    curves : dict
        For each policy, a row each of its targets, its mean stock and its service.

    Examples
    --------
    >>> from skforecast_hier import HierarchicalForecaster, make_retail_panel, replay_orders
    >>> sales = make_retail_panel(n_items=8, n_stores=2, n_periods=80)
    >>> forecaster = HierarchicalForecaster(levels=[[], ["store"]], horizon=4)
    >>> X, y = sales.drop(columns="y"), sales["y"]
    >>> replay = replay_orders(forecaster, X, y, lead_time=1, n_periods=6)
    >>> list(ServiceDisplay.from_replay(replay, "store=S1").curves)
    ['service_level', 'periods_of_cover', 'periods_of_forecast']
    """

    curves: dict[str, Floats]
    measure: str
    title: str

    @classmethod
    def from_replay(
        cls, replay: Frame, node: str | None = None, *, measure: str = "fill_rate", ax: Any = None
    ) -> Self:
        """Plot the result of :func:`replay_orders`.

        Parameters
        ----------
        replay : DataFrame
            The result of :func:`replay_orders`.
        node : str, optional
            The label of a node. By default the first, which is the total if there is one.
        measure : {"fill_rate", "service_level"}, default="fill_rate"
            The measure of service on the vertical axis.
        ax : matplotlib.axes.Axes, optional
            Where to draw. By default, on a new figure.
        """
        table = as_table(replay, "replay")
        if measure not in ("fill_rate", "service_level"):
            raise ValueError(f"measure must be 'fill_rate' or 'service_level', not {measure!r}.")
        require_columns(table, ["policy", "mean_stock"], "Pass the result of replay_orders.")
        labels, policies = (Coded.read(table[name]).text() for name in ("unique_id", "policy"))
        node = labels[0] if node is None else str(node)
        if not (is_own := labels == node).any():
            raise ValueError(f"The replay has no node {node!r}. Its labels are {listing(labels)}.")
        values = np.array([to_floats(table[name]) for name in ("target", "mean_stock", measure)])
        curves = {name: values[:, is_own & (policies == name)] for name in dict.fromkeys(policies)}
        curves = {name: own[:, np.argsort(own[0])] for name, own in curves.items()}
        return cls(curves, measure, node).plot(ax)

    def _draw(self, ax: Any) -> None:
        for name, (targets, stock, service) in self.curves.items():
            label, color, form, offset = _STYLES[name]
            line = "-" if len(stock) > 1 else ""
            ax.plot(
                stock,
                service,
                "D" if name == "cost" else "o",
                linestyle=line,
                color=color,
                label=label,
            )
            for target, *point in zip(targets, stock, service, strict=True):
                if np.isfinite([target, *point]).all():
                    side = "right" if offset[0] < 0 else "left"
                    ax.annotate(
                        form.format(target),
                        point,
                        offset,
                        textcoords="offset points",
                        color=color,
                        ha=side,
                        fontsize=9,
                    )
        ax.set(xlabel="mean stock", ylabel=self.measure.replace("_", " "), title=plain(self.title))
        ax.set_xlim(left=0)
        ax.yaxis.set_major_formatter(lambda value, _: f"{round(100 * value, 2):g}%")
        ax.legend(frameon=False, loc="lower right")
