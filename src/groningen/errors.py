"""The errors that Groningen reports to people. Anything else that is raised is a bug."""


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
