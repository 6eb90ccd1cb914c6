"""Messages that know which parameters they name, so that the command line can name its options.

A message is put together with ``+``, and is then ordinary text in Python's words::

    raise ValueError("The dates are irregular. Pass " + parameter("freq", "W") + ".")
"""

from collections.abc import Callable, Iterable
from typing import Any, NamedTuple, Self


class Mention(NamedTuple):
    """A parameter in a message: its name, any value that is advised, and how Python writes that."""

    name: str
    values: tuple[Any, ...]  # none or one
    python: str


class Message(str):
    """Text that is made of `parts`, of which some are mentions of parameters."""

    parts: tuple[str | Mention, ...]

    def __new__(cls, *parts: str | Mention) -> Self:
        self = super().__new__(cls, "".join(getattr(part, "python", part) for part in parts))  # type: ignore[arg-type]
        self.parts = tuple(own for part in parts for own in getattr(part, "parts", [part]))
        return self

    def __getnewargs__(self) -> tuple[Any, ...]:
        return self.parts

    def __add__(self, other: str) -> "Message":
        return Message(self, other)

    def __radd__(self, other: str) -> "Message":
        return Message(other, self)

    def reworded(self, spell: Callable[[Mention], str]) -> str:
        """Give the text with each parameter as `spell` writes it."""
        return "".join(spell(part) if isinstance(part, Mention) else part for part in self.parts)


def parameter(name: str, *value: Any) -> Message:
    """Mention ``name=``, or ``name=value``."""
    return Message(Mention(name, value, f"{name}={''.join(map(repr, value))}"))


def argument(name: str) -> Message:
    """Mention a parameter by its name alone, as a table such as ``X_future`` is."""
    return Message(Mention(name, (), name))


def rule(name: str, value: Any) -> Message:
    """Mention a setting of the sales rules."""
    return Message(Mention("rules", ({name: value},), f"rules=SalesRules({name}={value!r})"))


def row_numbers(*rows: Any) -> Message:
    """Mention some rows of a table, which Python counts from 0."""
    numbers = [int(row) for row in rows]
    text = f"row{'s' * (len(rows) > 1)} {', '.join(map(str, numbers))}"
    return Message(Mention("rows", (numbers,), text))


def joined(separator: str, messages: Iterable[str]) -> Message:
    """Join messages as ``str.join`` does, but keep their mentions."""
    return Message(*[part for message in messages for part in (separator, message)][1:])


def message_of(error: BaseException) -> Message:
    """Give the message of an error or a warning, with any mentions that it has."""
    is_worded = len(error.args) == 1 and isinstance(error.args[0], Message)
    return error.args[0] if is_worded else Message(str(error))
