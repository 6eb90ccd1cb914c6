"""The effects of what is known in advance: promotions, prices and holidays."""

from skforecast_hier.effects._estimator import KnownEffects

__all__ = ["KnownEffects"]
