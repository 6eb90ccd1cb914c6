"""Regressors for demand, and meta-regressors that weight and stop them."""

from skforecast_hier.regression._demand import DemandRegressor
from skforecast_hier.regression._early_stopping import EarlyStoppingRegressor
from skforecast_hier.regression._hefs import HEFSRegressor, HEFSRegressorK3
from skforecast_hier.regression._tweedie import estimate_tweedie_power, tweedie_profile
from skforecast_hier.regression._weighter import TweedieSampleWeighter

__all__ = [
    "DemandRegressor",
    "EarlyStoppingRegressor",
    "HEFSRegressor",
    "HEFSRegressorK3",
    "TweedieSampleWeighter",
    "estimate_tweedie_power",
    "tweedie_profile",
]
