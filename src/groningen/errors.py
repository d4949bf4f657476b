"""The errors that Groningen reports to people. Anything else that is raised is a bug."""

import difflib
from collections.abc import Iterable


class GroningenError(Exception):
    """Work failed. The message names the cause."""

    exit_status = 1


class InputError(GroningenError):
    """An option, a configuration or a file is wrong."""

    exit_status = 2


class NotFoundError(InputError):
    """No such record."""


class UnavailableError(GroningenError):
    """A service or the store can't be reached. Trying again later may help."""


class ConflictError(GroningenError):
    """A write was refused because another process now owns the record."""


def suggestion(misspelt: str, names: Iterable[str]) -> str:
    """The end of a message that offers the nearest name; empty if none is near."""
    nearest = difflib.get_close_matches(misspelt, list(names), n=1, cutoff=0.75)
    return f"; did you mean {nearest[0]}?" if nearest else ""
