"""The command line: arguments, files in and out, and the report."""

import sys
import warnings

from skforecast_hier._extras import require_extra
from skforecast_hier.cli._messages import for_the_command_line


def main() -> None:
    """Run a command. Bad input ends it with one message and a non-zero exit."""
    try:
        with warnings.catch_warnings():
            warnings.showwarning = _show_warning
            require_extra("skforecast_hier.cli._app", "cli").app(prog_name="skforecast-hier")
    except (ValueError, TypeError, OSError, MemoryError, ImportError, RuntimeError) as error:
        sys.exit(f"Error: {for_the_command_line(error)}")


def _show_warning(message: Warning | str, *_: object, **__: object) -> None:
    """Print a warning without the line of code that gave it."""
    print(f"Warning: {for_the_command_line(message)}", file=sys.stderr)
