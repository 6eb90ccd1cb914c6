"""Which cells of a sales grid hold a sale, and whether negative values are returns."""

import numpy as np

from skforecast_hier._panel._grids import since_first
from skforecast_hier._typing import Floats, Mask

#: A panel is signed if more than this share of its absolute volume is negative,
SIGNED_SHARE = 0.1
#: and this share of its values that are not zero. So a few large credits do not make it signed.
SIGNED_CELL_SHARE = 0.02


def sign_counts(values: Floats) -> Floats:
    """Give the negative and the positive volume, and the number of values of each sign."""
    negative, positive = values < 0, values > 0
    volume = -values[negative].sum(dtype=float), values.sum(where=positive, dtype=float)
    return np.array([*volume, np.count_nonzero(negative), np.count_nonzero(positive)])


def counts_are_signed(counts: Floats) -> bool:
    """Whether negative values are part of the quantity, rather than occasional returns."""
    returned, sold, n_returned, n_sold = counts
    is_common = n_returned > SIGNED_CELL_SHARE * (n_returned + n_sold)
    return bool(is_common and returned > SIGNED_SHARE * (returned + sold))


def is_signed(values: Floats) -> bool:
    """Apply `counts_are_signed` to the values themselves."""
    return counts_are_signed(sign_counts(values))


def has_sale(sales: Floats) -> Mask:
    """Which cells are observed and not zero."""
    return (sales > 0) | (sales < 0)


def since_first_sale(sales: Floats) -> Mask:
    """Which cells come at or after their series' first sale."""
    return since_first(has_sale(sales))
