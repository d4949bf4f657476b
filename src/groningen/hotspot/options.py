"""Finds a JVM's options in a `java` command line and in environment variables."""

import re
from collections.abc import Mapping, Sequence
from pathlib import PurePath

from groningen.hotspot.flags import is_tuning_flag
from groningen.v1.jvm_pb2 import ExperimentArgs

OPTIONS_WITH_A_VALUE = {
    *("-cp", "-classpath", "--class-path", "-p", "--module-path", "--upgrade-module-path"),
    *("--add-modules", "--limit-modules", "--add-exports", "--add-opens", "--add-reads"),
    *("--patch-module", "--enable-native-access", "--source"),
}
# The only one of the three that beats a start script's own flags.
STRONGEST_OPTIONS = "_JAVA_OPTIONS"
# Counts as the command line. JDK 8 ignores it.
LAUNCHER_OPTIONS = "JDK_JAVA_OPTIONS"
TOOL_OPTIONS = "JAVA_TOOL_OPTIONS"
OPTION_VARIABLES = (TOOL_OPTIONS, LAUNCHER_OPTIONS, STRONGEST_OPTIONS)
_WORD = re.compile(r"""[^\s"']+""")


def is_java(command: Sequence[str]) -> bool:
    return PurePath(command[0]).name == "java"


def end_of_options(command: Sequence[str]) -> int:
    """Return the index of the first word after the JVM's options, or 1 for a start script."""
    index = 1
    while is_java(command) and index < len(command) and command[index].startswith("-"):
        if command[index].partition("=")[0] in ("-m", "--module"):
            break
        index += 2 if command[index] in OPTIONS_WITH_A_VALUE else 1
    return min(index, len(command))


def without_tuning_flags(command: Sequence[str]) -> list[str]:
    end = end_of_options(command)
    return [each for index, each in enumerate(command) if index >= end or not is_tuning_flag(each)]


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
    return [name for name in OPTION_VARIABLES if environment.get(name, "").strip()]
