"""Adds JVM flags to the user's command or environment, where a verdict says to put them."""

import re
from collections.abc import Mapping, Sequence

from groningen.hotspot.options import LAUNCHER_OPTIONS, STRONGEST_OPTIONS, end_of_options, is_java
from groningen.v1 import verdict_pb2 as pb
from groningen.v1.jvm_pb2 import JvmProfile
from groningen.v1.launch_pb2 import INJECTION_WRAPPER

# HotSpot treats these differently if they come from a variable, unlike short forms such as -Xmx.
_SIZING = re.compile(r"-XX:(New(Ratio|Size)|MaxNewSize|MaxHeapSize|MaxRAMPercentage)=")
_IGNORING_THE_SOURCE = {"-XX:+UseSerialGC", "-XX:+UseParallelGC"}


def is_in_environment(profile: JvmProfile) -> bool:
    """Return whether flags must go in _JAVA_OPTIONS, to reach every JVM and take precedence."""
    has_several_jvms = profile.other_jvm_count or profile.start_count > 1
    is_needed = has_several_jvms or profile.has_overriding_options
    return bool(is_needed) and profile.injection != INJECTION_WRAPPER


def flag_location(profile: JvmProfile) -> pb.FlagLocation.ValueType:
    if is_in_environment(profile):
        return pb.FLAG_LOCATION_ENVIRONMENT
    return pb.FLAG_LOCATION_COMMAND_LINE


def needs_command_line(flags: Sequence[str]) -> bool:
    """Return whether HotSpot may treat the flags differently if they come from a variable."""
    return any(map(_SIZING.match, flags)) and _IGNORING_THE_SOURCE.isdisjoint(flags)


def shows_all_options(command: Sequence[str]) -> bool:
    """Return whether the command is `java`, with no argument file that could hide later options."""
    after_options = command[end_of_options(command) :][:1] if command else ()
    return bool(after_options) and is_java(command) and not after_options[0].startswith("@")


def flags_index(command: Sequence[str]) -> int:
    """Return where to insert flags in a `java` command so that they follow its JVM options."""
    end = end_of_options(command)
    return end - 1 if command[end - 1] == "-jar" else end


def on_command_line(command: Sequence[str], flags: Sequence[str]) -> list[str]:
    """Return a `java` command with the flags after its own options."""
    end = flags_index(command)
    return [*command[:end], *flags, *command[end:]]


def variables_for(flags: Sequence[str], environment_only: bool) -> list[str]:
    """Return the environment variables that must carry the flags to a start script's JVM.

    JDK_JAVA_OPTIONS counts as a command line, but only _JAVA_OPTIONS beats the script's own flags.
    """
    needs_both = needs_command_line(flags) and not environment_only
    return [STRONGEST_OPTIONS, LAUNCHER_OPTIONS] if needs_both else [STRONGEST_OPTIONS]


def in_variables(
    environment: Mapping[str, str], flags: Sequence[str], environment_only: bool
) -> dict[str, str]:
    """Return a copy of the environment with the flags appended to the JVM's option variables."""
    names = variables_for(flags, environment_only) if flags else []
    values = {name: f"{environment.get(name, '')} {options_text(flags)}".strip() for name in names}
    return {**environment, **values}


def options_text(flags: Sequence[str], separator: str = " ") -> str:
    """Join flags into one text, quoted as option variables and argument files need it."""
    return separator.join(f"'{flag}'" if re.search(r'[\s"#]', flag) else flag for flag in flags)


def with_flags(
    command: Sequence[str],
    environment: Mapping[str, str],
    instrumentation: Sequence[str],
    flags: Sequence[str],
    environment_only: bool,
) -> tuple[list[str], dict[str, str]]:
    """Return a trial's command and environment, with the instrumentation and the flags added."""
    if environment_only or not shows_all_options(command):
        watched = in_variables(environment, instrumentation, environment_only=True)
        return list(command), in_variables(watched, flags, environment_only)
    if STRONGEST_OPTIONS in environment:
        # The owner's _JAVA_OPTIONS could override instrumentation on the command line.
        watched = in_variables(environment, instrumentation, environment_only=True)
        return on_command_line(command, flags), watched
    return on_command_line(command, [*instrumentation, *flags]), dict(environment)
