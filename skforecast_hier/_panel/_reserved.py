"""The reserved columns, which carry time through a Pipeline."""

import re
from collections.abc import Iterable

import numpy as np

from skforecast_hier._typing import Mask

#: A row's date in days since 1970, or its integer period. Folds are cut on it; nothing learns it.
PERIOD = "_period"
#: How many periods after its origin a row lies.
STEP = "_step"
#: How many unobserved periods ``complete_panel`` dropped just before a row.
SKIPPED = "_skipped"
#: A forecast's origin: the last period that it may know.
CUTOFF = "cutoff"
#: What a plan with overrides would have been without them.
BEFORE_OVERRIDES = "before_overrides"
#: The last day of a row that is a sum over time.
END = "ds_end"
#: Whether the sales and forecasts in such a row cover all of its days.
COMPLETE = "complete"
NOT_COVARIATES = (CUTOFF, PERIOD, SKIPPED, STEP)


def is_reserved(names: Iterable[object], *reserved: str) -> Mask:
    """Flag the reserved names, also behind the prefix that a ``ColumnTransformer`` adds."""
    reserved = reserved or (PERIOD, STEP)
    prefixed = tuple(f"__{name}" for name in reserved)
    return np.array([name in reserved or str(name).endswith(prefixed) for name in names], bool)


def quantile_name(probability: float) -> str:
    """Name a quantile's column: ``q10`` for 0.1, and ``q97.5`` for 0.975."""
    return f"q{100 * probability:.10g}"


def quantile_columns(names: Iterable[object]) -> dict[str, float]:
    """Find the names that are quantiles', with their probabilities."""
    found = (re.fullmatch(r"q(\d\d?(\.\d+)?)", str(name)) for name in names)
    return {match[0]: float(match[1]) / 100 for match in found if match}
