"""The errors that Groningen reports to people. Anything else that is raised is a bug."""

import difflib
from collections.abc import Iterable, Sequence
from typing import NamedTuple

_MAX_VIOLATIONS = 10


class GroningenError(Exception):
    """The base class of errors that are shown to the user. The message names the cause."""

    exit_status = 1


class InputError(GroningenError):
    """An option, a configuration or a file is wrong."""

    exit_status = 2


class Violation(NamedTuple):
    # A path such as clusters[0].groups[1].name; empty for the whole configuration.
    field: str
    description: str

    def __str__(self) -> str:
        return f"{self.field}: {self.description}" if self.field else self.description


class ConfigError(InputError):
    """Fields of a configuration are invalid. `origin` names the file that it came from."""

    def __init__(self, violations: Sequence[Violation], origin: str = "") -> None:
        self.violations = list(violations[:_MAX_VIOLATIONS])
        lines = [f"{origin}: {each}" if origin else str(each) for each in self.violations]
        super().__init__("\n".join(lines))


class NotFoundError(InputError):
    """The requested record doesn't exist."""


class ExistsError(InputError):
    """The id or the subject already belongs to another pipeline."""


class MeasurementError(GroningenError):
    """A server couldn't be measured, through no fault of its flags."""


class PluginError(GroningenError):
    """A user's plug-in raised an exception, hung or returned an invalid answer."""


class UnauthenticatedError(GroningenError):
    """The caller sent no valid token."""


class DeniedError(GroningenError):
    """The caller's token doesn't allow the call."""


class LimitError(GroningenError):
    """A limit on a rate or a count has been reached."""


class UnavailableError(GroningenError):
    """A service or the store can't be reached. Trying again later may help."""


class ConflictError(GroningenError):
    """A write was refused because another process now owns the record."""


def suggestion(misspelt: str, names: Iterable[str], min_similarity: float = 0.75) -> str:
    """Return "; did you mean X?" with the closest of the names, or "" if none is close."""
    nearest = difflib.get_close_matches(misspelt, list(names), n=1, cutoff=min_similarity)
    return f"; did you mean {nearest[0]}?" if nearest else ""


def either(choices: Iterable[str]) -> str:
    """Join the choices for a message, as in "a, b or c"."""
    *others, last = choices
    return f"{', '.join(others)} or {last}" if others else last
