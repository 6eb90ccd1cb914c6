"""The library's error messages, in the words of the command line."""

import re

_OPTIONS = {
    r"id_col=?": "--id",
    r"time_col=": "--time",
    r"value_col=": "--value",
    r"freq=": "--freq ",
    r"horizon=": "--horizon ",
    r"period=": "--period ",
    r"label='(\w+)'": r"--label \1",
    r"price_col=": "--price",
    r"method=": "--method ",
    r"residuals=": "--residuals",
    r"partition_by=": "--partition-by",
    r"with covariates=": "of the --future file",
    r"fixed=, bounds= or nonnegative=": "the overrides",
    r"n_splits": "--origins",
    r"\brow (\d+)": r"data row \1 (counted from 0)",
    r"\brows (\[[\d, ]+\])": r"data rows \1 (counted from 0)",
}


def for_the_command_line(error: Exception) -> str:
    """Name options where the message names parameters."""
    if isinstance(error, OSError) and error.filename:
        return f"{error.filename}: {error.strerror}."
    if isinstance(error, ModuleNotFoundError):
        return f'{error}. From a checkout, run: pip install ".[cli]"'
    message = str(error)
    for pattern, option in _OPTIONS.items():
        message = re.sub(pattern, option, message)
    return re.sub(r"(--\w+) (?=[ .,])", r"\1", message)
