"""Builds the environment of a subject's JVM, and keeps its values out of stored output."""

import os
import re
from collections.abc import Mapping

from groningen.hotspot.options import OPTION_VARIABLES
from groningen.masking import known
from groningen.telemetry.variables import given_environment

_PICKED_UP = re.compile(rf"^(NOTE: )?Picked up ({'|'.join(OPTION_VARIABLES)}):.*\n?", re.M)
# Any variable may hold a secret, but a shorter value is too likely to be there by chance.
_SHORTEST_VALUE = 6


def subject_environment(cwd: str) -> dict[str, str]:
    """Return this process's environment without the GRONINGEN_ variables, which hold secrets."""
    inherited = {k: v for k, v in given_environment().items() if not k.startswith("GRONINGEN_")}
    return inherited | {"PWD": cwd}


def bare_environment() -> dict[str, str]:
    """Return this process's environment without GRONINGEN_ variables or those with JVM options."""
    return {
        k: v for k, v in subject_environment("/").items() if k not in (*OPTION_VARIABLES, "PWD")
    }


def without_option_echoes(output: str) -> str:
    return _PICKED_UP.sub("", output)


def redact(output: str) -> str:
    """Mask the secrets in a program's output, and replace variables' values with their names."""
    variables = {
        name: value
        for name, value in given_environment().items()
        if value in output
        if not os.path.exists(value)  # noqa: PTH110 - Path.exists raises for a very long value
    }
    return redact_variables(without_option_echoes(output), variables).strip("\n")


def redact_variables(text: str, variables: Mapping[str, str]) -> str:
    """Mask the known secrets in a text, and replace these variables' values with their names."""
    text = known.text(text)
    # The longest first, as one may contain another.
    for name, value in sorted(variables.items(), key=lambda each: -len(each[1])):
        if len(value) >= _SHORTEST_VALUE:
            text = text.replace(value, f"${name}")
    return text
