"""Long frames to integer-coded arrays and back; calendars; input errors.

The other packages import from here. Users get only what `skforecast_hier` itself exports.
"""

from skforecast_hier._panel._calendar import Calendar
from skforecast_hier._panel._closures import Closures, recurring_closures
from skforecast_hier._panel._columns import (
    Backend,
    Coded,
    Table,
    as_list,
    as_table,
    is_frame,
    listing,
    new_column,
    new_frame,
    positions,
    require_columns,
    take_rows,
    to_floats,
)
from skforecast_hier._panel._complete import complete_panel
from skforecast_hier._panel._covariates import EVENT_SHARE, Covariate
from skforecast_hier._panel._grids import (
    blocks,
    first,
    latest,
    observed_mean,
    observed_median,
    ratio,
    running_sum,
    take_series,
    zero_filled,
)
from skforecast_hier._panel._keys import Keys, escape, group, indicator, join_keys
from skforecast_hier._panel._panel import Panel
from skforecast_hier._panel._reserved import NOT_COVARIATES, PERIOD, STEP, quantile_name
from skforecast_hier._panel._rows import Rows, physical_memory
from skforecast_hier._panel._sales import has_sale, is_signed, volumes
from skforecast_hier._panel._tables import read_weights
from skforecast_hier._panel._times import Times

__all__ = [
    "EVENT_SHARE",
    "NOT_COVARIATES",
    "PERIOD",
    "STEP",
    "Backend",
    "Calendar",
    "Closures",
    "Coded",
    "Covariate",
    "Keys",
    "Panel",
    "Rows",
    "Table",
    "Times",
    "as_list",
    "as_table",
    "blocks",
    "complete_panel",
    "escape",
    "first",
    "group",
    "has_sale",
    "indicator",
    "is_frame",
    "is_signed",
    "join_keys",
    "latest",
    "listing",
    "new_column",
    "new_frame",
    "observed_mean",
    "observed_median",
    "physical_memory",
    "positions",
    "quantile_name",
    "ratio",
    "read_weights",
    "recurring_closures",
    "require_columns",
    "running_sum",
    "take_rows",
    "take_series",
    "to_floats",
    "volumes",
    "zero_filled",
]
