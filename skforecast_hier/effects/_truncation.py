"""Learning from only the cells with a sale, where an export gives no price for the others.

The prices that are drawn for those say nothing about their zeros, and would hide a slow seller's
response. So only the cells with a sale are compared. Given a sale, Poisson counts of rate r have
the mean ``r / (1 - exp(-r))``, which moves less than r does (Cameron and Trivedi, 2013, *Regression
Analysis of Count Data*, section 4.3).
"""

import numpy as np
from scipy.special import lambertw

from skforecast_hier._panel import observed_mean, ratio
from skforecast_hier._typing import Floats

#: A series that hardly ever sells two units at once is taken to have this mean sale.
_LEAST_MEAN_SALE = 1.01


def given_a_sale(sales: Floats, log_factor: Floats) -> tuple[Floats, Floats]:
    """Give the logarithm of each cell's mean given a sale, and its derivative by `log_factor`.

    Both are NaN for the cells without a sale. Each series' rate follows from its mean sale. Sales
    that are no counts have no such rate, and are taken to move as the factor does.
    """
    sold, factor = (np.where(sales > 0, values, np.nan) for values in (sales, np.exp(log_factor)))
    mean_sale = observed_mean(sold, default=1).clip(_LEAST_MEAN_SALE).astype(np.float64)
    usual = mean_sale + lambertw(-mean_sale * np.exp(-mean_sale)).real
    rate = ratio(usual, observed_mean(factor))[:, None] * factor
    chance = np.where((sold % 1 > 0).any(axis=1, keepdims=True), 1, -np.expm1(-rate))
    return np.log(rate / chance), 1 - rate * (1 - chance) / chance
