"""Reading a sales table as it really arrives: the rules, and the findings that they report."""

from skforecast_hier.sales._check import check_sales
from skforecast_hier.sales._complete import complete_panel
from skforecast_hier.sales._findings import SalesDataWarning
from skforecast_hier.sales._rules import SalesRules
from skforecast_hier.sales._transactions import aggregate_transactions

__all__ = [
    "SalesDataWarning",
    "SalesRules",
    "aggregate_transactions",
    "check_sales",
    "complete_panel",
]
