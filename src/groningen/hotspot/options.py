"""The environment variables that a JVM takes options from."""

import re
from collections.abc import Mapping

from groningen.hotspot.flags import is_tuning_flag
from groningen.v1.jvm_pb2 import ExperimentArgs

# The only one of the three that beats a start script's own flags.
STRONGEST_OPTIONS = "_JAVA_OPTIONS"
# Counts as the command line. JDK 8 ignores it.
LAUNCHER_OPTIONS = "JDK_JAVA_OPTIONS"
TOOL_OPTIONS = "JAVA_TOOL_OPTIONS"
OPTION_VARIABLES = (TOOL_OPTIONS, LAUNCHER_OPTIONS, STRONGEST_OPTIONS)
_WORD = re.compile(r"""[^\s"']+""")


def without_tuning_flags_in(environment: Mapping[str, str]) -> dict[str, str]:
    names = environment.keys() & OPTION_VARIABLES
    return {**environment, **{name: text_without_tuning_flags(environment[name]) for name in names}}


def text_without_tuning_flags(text: str) -> str:
    """Remove the size and -XX flags from a variable's value or from a shell line."""
    return _WORD.sub(lambda word: "" if is_tuning_flag(word[0]) else word[0], text)


def changes_the_flags(args: ExperimentArgs) -> bool:
    return bool(args.flags or args.drop_owner_flags)


def has_overriding_options(environment: Mapping[str, str]) -> bool:
    return any(map(is_tuning_flag, environment.get(STRONGEST_OPTIONS, "").split()))


def variables_in_use(environment: Mapping[str, str]) -> list[str]:
    """Return the names of the JVM option variables that have a value in the environment."""
    return [name for name in OPTION_VARIABLES if environment.get(name, "").strip()]
