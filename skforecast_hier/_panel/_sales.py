"""Which cells of a sales grid hold a sale, and whether negative values are returns."""

import numpy as np

from skforecast_hier._panel._grids import first
from skforecast_hier._typing import Floats, Mask

#: A panel is signed if more than this share of its absolute volume is negative.
SIGNED_SHARE = 0.1


def volumes(values: Floats) -> Floats:
    """The negative and the positive volume."""
    return np.array([values.sum(where=values < 0), values.sum(where=values > 0)])


def is_signed(values: Floats) -> bool:
    """Whether negative values are part of the quantity, rather than occasional returns."""
    negative, positive = np.abs(volumes(values))
    return bool(negative > SIGNED_SHARE * (negative + positive))


def has_sale(sales: Floats) -> Mask:
    """Which cells are observed and not zero."""
    return (sales > 0) | (sales < 0)


def since_first_sale(sales: Floats) -> Mask:
    """Which cells come at or after their series' first sale."""
    return np.arange(sales.shape[1]) >= first(has_sale(sales))[:, None]
