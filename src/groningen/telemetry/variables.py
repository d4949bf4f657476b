"""Keeps the subjects' OpenTelemetry variables apart from Groningen's own.

The SDK reads `OTEL_` variables from the process's environment, some as it is imported. Those that a
command is started with are meant for its subjects, so they are set aside before that, and each
`GRONINGEN_OTEL_` variable takes the name that the SDK knows.
"""

import os

_OWN = "GRONINGEN_"
_STANDARD = "OTEL_"

# None in a program that embeds us, whose variables are its own to arrange.
_set_aside: dict[str, str] | None = None


def use_own_variables() -> None:
    """Have the SDK see only Groningen's own variables. Call it once, before importing the SDK."""
    global _set_aside
    _set_aside = {
        name: os.environ.pop(name) for name in list(os.environ) if name.startswith(_STANDARD)
    }
    for name in list(os.environ):
        if name.startswith(_OWN + _STANDARD):
            os.environ[name.removeprefix(_OWN)] = os.environ[name]


def given_environment() -> dict[str, str]:
    """Return this process's environment, with the `OTEL_` variables that it was started with."""
    if _set_aside is None:
        return dict(os.environ)
    return {k: v for k, v in os.environ.items() if not k.startswith(_STANDARD)} | _set_aside
