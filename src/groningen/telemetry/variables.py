"""Keeps the tuned programs' OpenTelemetry variables apart from Groningen's own.

The SDK reads `OTEL_` variables from the environment, some of them at import. The ones that
Groningen is started with are meant for the tuned programs, so they are set aside first, and each
`GRONINGEN_OTEL_` variable is copied to the name that the SDK knows.
"""

import os

_OWN = "GRONINGEN_"
_STANDARD = "OTEL_"

# None if Groningen is embedded in another program, which manages its own variables.
_set_aside: dict[str, str] | None = None


def use_own_variables() -> None:
    """Replace the `OTEL_` variables with the `GRONINGEN_OTEL_` ones.

    Call this once, before the OpenTelemetry SDK is imported.
    """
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
