"""Builds the arguments and the environment with which one trial runs its command."""

from collections.abc import Sequence
from pathlib import Path

from groningen.delivery.launch import is_in_environment, with_flags
from groningen.delivery.wrapper import through_wrapper
from groningen.hotspot.options import without_tuning_flags, without_tuning_flags_in
from groningen.hotspot.probing.environment import subject_environment
from groningen.services.executor.drivers.command.jdk import on_jdk
from groningen.v1.executor_pb2 import TrialSpec
from groningen.v1.launch_pb2 import INJECTION_NONE, INJECTION_WRAPPER


def launch_of(
    spec: TrialSpec, instrumentation: Sequence[str], folder: Path
) -> tuple[list[str], dict[str, str]]:
    command, flags = spec.config.command, spec.args.flags
    args, environment = on_jdk(
        command, command.args, subject_environment(command.working_directory)
    )
    if spec.args.drop_owner_flags:
        args, environment = without_tuning_flags(args), without_tuning_flags_in(environment)
    args, environment = [*args, *spec.args.arguments], {**environment, **spec.args.variables}
    injection = spec.trial.injection or spec.profile.injection
    if injection == INJECTION_NONE:
        return args, environment
    if injection == INJECTION_WRAPPER:
        return args, through_wrapper(environment, [*instrumentation, *flags], folder / "wrapper")
    # A probe must show every JVM that the command starts.
    environment_only = not spec.HasField("profile") or is_in_environment(spec.profile)
    return with_flags(args, environment, instrumentation, flags, environment_only)
