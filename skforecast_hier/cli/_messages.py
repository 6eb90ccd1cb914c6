"""The library's messages, with options in the place of the parameters that they mention."""

from collections.abc import Mapping
from dataclasses import fields

from skforecast_hier._wording import Mention, Message, message_of
from skforecast_hier.cli._options import Options

#: The parameters whose option has another name. Any other has its own, if it has one at all.
_OPTIONS = {
    "id_col": "--id",
    "time_col": "--time",
    "target_col": "--target",
    "value_col": "--value",
    "price_col": "--price",
    "available_col": "--available",
    "predecessor_col": "--predecessor",
    "n_splits": "--origins",
    "X_future": "the --future file",
} | {field.name: "--" + field.name.replace("_", "-") for field in fields(Options)}


def for_the_command_line(problem: BaseException | str) -> str:
    """Word an error, a warning or a finding."""
    if isinstance(problem, OSError) and problem.filename:
        return f"{problem.filename}: {problem.strerror}."
    if isinstance(problem, ModuleNotFoundError):
        return f'{problem}. From a checkout, run: pip install ".[cli]"'
    message = Message(problem) if isinstance(problem, str) else message_of(problem)
    return message.reworded(_as_option)


def _as_option(mention: Mention) -> str:
    if mention.name == "rows":
        (rows,) = mention.values
        return f"data row{'s' * (len(rows) > 1)} {', '.join(str(row + 1) for row in rows)}"
    if mention.name == "rules":
        ((name, value),) = mention.values[0].items()
        if isinstance(value, Mapping):
            ((column, kind),) = value.items()
            return f"--kind {column}={kind}"
        return f"--rule {name}={str(value).lower()}"
    if mention.name not in _OPTIONS:
        return mention.python
    return " ".join([_OPTIONS[mention.name], *map(str, mention.values)])
