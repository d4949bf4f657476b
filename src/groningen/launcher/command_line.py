import re
from collections.abc import Mapping, Sequence

from groningen.delivery.launch import with_flags
from groningen.hotspot.command_line import end_of_options
from groningen.launcher.files import InvalidSettingsError
from groningen.v1.jvm_pb2 import ExperimentArgs


def flags_of(args: ExperimentArgs) -> list[str]:
    """Return the settings' JVM flags. Raises InvalidSettingsError if one of them isn't a flag."""
    flags = list(args.flags)
    if not all(flag.startswith("-") and flag.isprintable() for flag in flags):
        raise InvalidSettingsError("it has something other than flags")
    return flags


def applied(
    command: Sequence[str], environment: Mapping[str, str], args: ExperimentArgs, folder: str
) -> tuple[list[str], dict[str, str]]:
    """Return the command and environment with the settings applied. Raises InvalidSettingsError."""
    flags = flags_of(args)
    ours = [flag.replace("{folder}", folder) for flag in args.terms.instrumentation]
    end = end_of_options(command)
    kept = [command[0], *_kept(command[1:end], args.tuned_arg), *command[end:]]
    return with_flags(kept, environment, ours, flags, args.terms.environment_only)


def _kept(options: Sequence[str], patterns: Sequence[str]) -> list[str]:
    try:
        return [each for each in options if not any(re.fullmatch(p, each) for p in patterns)]
    except re.error as error:
        raise InvalidSettingsError(f"one of its patterns is wrong: {error}") from None
