"""The errors that Groningen reports to people. Anything else that is raised is a bug."""

import difflib
from collections.abc import Iterable, Sequence
from typing import NamedTuple

_MAX_VIOLATIONS = 10


class GroningenError(Exception):
    """Work failed. The message names the cause."""

    exit_status = 1


class InputError(GroningenError):
    """An option, a configuration or a file is wrong."""

    exit_status = 2


class Violation(NamedTuple):
    # A path such as clusters[0].groups[1].name; empty for the whole.
    field: str
    description: str

    def __str__(self) -> str:
        return f"{self.field}: {self.description}" if self.field else self.description


class ConfigError(InputError):
    """Fields of a configuration are wrong. `origin` is its file."""

    def __init__(self, violations: Sequence[Violation], origin: str = "") -> None:
        self.violations = list(violations[:_MAX_VIOLATIONS])
        lines = [f"{origin}: {each}" if origin else str(each) for each in self.violations]
        super().__init__("\n".join(lines))


class NotFoundError(InputError):
    """No such record."""


class ExistsError(InputError):
    """The id or the subject is another pipeline's."""


class MeasurementError(GroningenError):
    """A server couldn't be measured, through no fault of its flags."""


class PluginError(GroningenError):
    """A user's plug-in raised, hung or gave nonsense."""


class UnauthenticatedError(GroningenError):
    """The caller showed no valid token."""


class DeniedError(GroningenError):
    """The caller's token doesn't allow it."""


class LimitError(GroningenError):
    """A limit on a rate or a count has been reached."""


class UnavailableError(GroningenError):
    """A service or the store can't be reached. Trying again later may help."""


class ConflictError(GroningenError):
    """A write was refused because another process now owns the record."""


def suggestion(misspelt: str, names: Iterable[str], least_likeness: float = 0.75) -> str:
    """The end of a message that offers the nearest name; empty if none is near."""
    nearest = difflib.get_close_matches(misspelt, list(names), n=1, cutoff=least_likeness)
    return f"; did you mean {nearest[0]}?" if nearest else ""


def either(choices: Iterable[str]) -> str:
    """Join the choices for a message, as in "a, b or c"."""
    *others, last = choices
    return f"{', '.join(others)} or {last}" if others else last
