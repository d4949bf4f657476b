"""Runs a command on the JDK that its configuration names."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path

from groningen.errors import GroningenError, InputError
from groningen.hotspot.options import is_java
from groningen.v1.config_pb2 import CommandConfig
from groningen.v1.trial_pb2 import Run


def check_jdk(command: CommandConfig) -> None:
    """Raise InputError if the configured java_home has no `bin/java`."""
    if command.java_home and not os.access(_java(command), os.X_OK):
        raise InputError(f"{command.java_home} is no JDK: it has no bin/java")


def on_jdk(
    command: CommandConfig, args: Sequence[str], environment: Mapping[str, str]
) -> tuple[list[str], dict[str, str]]:
    """Return the arguments and the environment, changed to use the configured java_home."""
    if not command.java_home:
        return list(args), dict(environment)
    path = os.pathsep.join([str(_java(command).parent), environment.get("PATH", os.defpath)])
    program = str(_java(command)) if is_java(args) else args[0]
    return [program, *args[1:]], {**environment, "JAVA_HOME": command.java_home, "PATH": path}


def check_jdk_was_used(command: CommandConfig, run: Run) -> None:
    """Raise GroningenError if a start script ran another JDK than the configured java_home."""
    home = _java(command).resolve().parent.parent
    if command.java_home and not Path(run.java_home).resolve().is_relative_to(home):
        raise GroningenError(
            f"its command ran the JVM in {run.java_home}, and ignored the JAVA_HOME and the PATH "
            f"that led to {command.java_home}"
        )


def _java(command: CommandConfig) -> Path:
    return Path(command.java_home, "bin", "java")
