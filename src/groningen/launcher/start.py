import os
import re
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from groningen.delivery.launch import with_flags
from groningen.hotspot.options import end_of_options
from groningen.launcher.files import InvalidSettingsError, SubjectFiles, run_folder, start_count
from groningen.v1.jvm_pb2 import ExperimentArgs, LaunchTerms
from groningen.v1.launch_pb2 import LaunchReport


@dataclass
class Start:
    command: list[str]
    environment: dict[str, str]
    report: LaunchReport
    # The trial that the settings file named, even if the settings were refused.
    considered: str = ""
    # The trial's terms as last read from the settings file. None outside a trial.
    terms: LaunchTerms | None = None
    run_folder: Path | None = None


def plan_start(
    files: SubjectFiles, command: Sequence[str], environment: Mapping[str, str]
) -> Start:
    """Return what to run: the command with the settings file's flags if valid, else unchanged."""
    report = LaunchReport(start_id=os.urandom(8).hex(), start_unix_seconds=time.time())
    start = Start(list(command), dict(environment), report)
    try:
        if (args := files.read_settings()) is not None:
            start.considered = args.terms.trial_folder
            start.report.refusal = _apply(start, files, args)
    except InvalidSettingsError as error:
        start.report.refusal = str(error)
    except OSError as error:
        start.report.refusal = f"its trial's folder can't be written: {error.strerror}"
    return start


def has_expired(args: ExperimentArgs) -> bool:
    return not time.time() < args.terms.expire_unix_seconds


def _apply(start: Start, files: SubjectFiles, args: ExperimentArgs) -> str:
    """Apply the settings to `start` and return "", or return the reason for refusing them."""
    terms = args.terms
    if has_expired(args):
        return "it has expired"
    trial_folder = files.settings.with_name(Path(terms.trial_folder).name or "trial")
    number = start_count(trial_folder) + 1
    if number > terms.max_restart_count + 1:
        return f"the JVM has ended {number - 1} time(s) on these flags"
    folder = run_folder(trial_folder, number)
    command, environment = applied(start.command, start.environment, args, str(folder))
    files.make_folder(folder)
    start.command, start.environment = command, environment
    start.run_folder, start.terms = folder, terms
    start.report.trial_folder, start.report.run_number = terms.trial_folder, number
    start.report.flags.extend(args.flags)
    return ""


def applied(
    command: Sequence[str], environment: Mapping[str, str], args: ExperimentArgs, folder: str
) -> tuple[list[str], dict[str, str]]:
    """Return the command and environment with the settings applied. Raises InvalidSettingsError."""
    flags = list(args.flags)
    if not all(flag.startswith("-") and flag.isprintable() for flag in flags):
        raise InvalidSettingsError("it has something other than flags")
    ours = [flag.replace("{folder}", folder) for flag in args.terms.instrumentation]
    end = end_of_options(command)
    kept = [command[0], *_kept(command[1:end], args.tuned_arg), *command[end:]]
    return with_flags(kept, environment, ours, flags, args.terms.environment_only)


def _kept(options: Sequence[str], patterns: Sequence[str]) -> list[str]:
    try:
        return [each for each in options if not any(re.fullmatch(p, each) for p in patterns)]
    except re.error as error:
        raise InvalidSettingsError(f"one of its patterns is wrong: {error}") from None
