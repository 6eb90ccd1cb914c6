"""Values as JSON and arrays in a ZIP archive, from which reading runs no code."""

from skforecast_hier._storage._reading import Reader
from skforecast_hier._storage._trust import UntrustedError
from skforecast_hier._storage._writing import Writer

__all__ = ["Reader", "UntrustedError", "Writer"]
