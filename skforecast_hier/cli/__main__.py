"""``python -m skforecast_hier.cli``."""

from skforecast_hier.cli import main

main()
