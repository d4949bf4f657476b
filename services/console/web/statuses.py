"""Maps errors to HTTP status codes."""

from groningen import errors
from groningen.services.console.web.forms import TooLargeError

# Subclasses come before their bases.
_STATUSES: dict[type[Exception], int] = {
    errors.NotFoundError: 404,
    errors.ExistsError: 409,
    TooLargeError: 413,
    errors.InputError: 400,
    errors.UnauthenticatedError: 401,
    errors.DeniedError: 403,
    errors.LimitError: 429,
    errors.UnavailableError: 503,
    errors.GroningenError: 409,
}


def status_of(error: Exception) -> int:
    return next((code for kind, code in _STATUSES.items() if isinstance(error, kind)), 500)
