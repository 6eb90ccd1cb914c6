"""From a forecast to today's orders, and a replay of that policy on the past."""

from skforecast_hier.orders._planning import plan_orders
from skforecast_hier.orders._replay import replay_orders

__all__ = ["plan_orders", "replay_orders"]
