"""Finds the JVM's options in a `java` command line, apart from the program's arguments."""

from collections.abc import Sequence
from pathlib import PurePath

from groningen.hotspot.flags import is_tuning_flag

OPTIONS_WITH_A_VALUE = {
    *("-cp", "-classpath", "--class-path", "-p", "--module-path", "--upgrade-module-path"),
    *("--add-modules", "--limit-modules", "--add-exports", "--add-opens", "--add-reads"),
    *("--patch-module", "--enable-native-access", "--source"),
}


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
