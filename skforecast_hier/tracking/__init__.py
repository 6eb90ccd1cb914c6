"""Past plans beside what happened."""

from skforecast_hier.tracking._track import track

__all__ = ["track"]
