"""The command line: arguments, files in and out, and the report."""

import sys

from skforecast_hier._extras import require_extra


def main() -> None:
    """Run a command. Bad input ends it with one message and a non-zero exit."""
    try:
        require_extra("skforecast_hier.cli._app", "cli").app(prog_name="skforecast-hier")
    except (ValueError, TypeError, OSError, MemoryError, ImportError, RuntimeError) as error:
        from skforecast_hier.cli._messages import for_the_command_line

        sys.exit(f"Error: {for_the_command_line(error)}")
