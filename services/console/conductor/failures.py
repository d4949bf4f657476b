"""Describes the failures that can end any kind of pipeline, with advice on what to change."""

import re
from collections.abc import Sequence

from groningen.config.drivers import driver_of
from groningen.config.groups import is_server
from groningen.formatting.reasons import render, text_of
from groningen.scoring.reasons import BLAMELESS, why_invalid
from groningen.v1 import trial_pb2 as pb
from groningen.v1.config_pb2 import PipelineConfig
from groningen.v1.launch_pb2 import INJECTION_WRAPPER
from groningen.v1.pipeline_pb2 import Failure
from groningen.v1.trial_pb2 import Run, Trial

_OUTPUT_LINE_COUNT = 15
_DEEP_FRAMES = re.compile(r"((?:\n\tat .*){3})(?:\n\t(?:at|\.\.\.) .*){2,}")
NOT_JAVA = (
    "Groningen measures HotSpot JVMs that the command starts on this host, with _JAVA_OPTIONS "
    "passed on to them. JDK 8 ignores that variable if it has 1,024 bytes or more, with our flags."
)
NOT_READY = (
    "It must listen on {port}, which is also in GRONINGEN_PORT, or on the port that --server-port "
    "names. If it needs longer, raise --ready-timeout."
)
PREPARE = (
    "If a run leaves a cache, an output file or a lock behind, give --prepare a command that "
    "removes it, as in --prepare 'rm -f out.txt'."
)
_PICKED_UP = (
    "It checks Java's version, and a JVM first prints a line, 'Picked up _JAVA_OPTIONS'. Have the "
    "script skip that line, or find `java` through the PATH or JAVA_HOME."
)
_GOES_BY_VARIABLE = (
    "It must pass _JAVA_OPTIONS on, and go neither by that nor by the 'Picked up' line that a JVM "
    "then prints on standard error."
)
HINTS = {
    pb.ENDING_NO_JVM: f"{NOT_JAVA} If it needs longer to start one, raise --start-timeout.",
    pb.ENDING_DEADLINE: "The command must come to its end by itself, within --deadline.",
}


def of_wrapper(trial: Trial) -> Failure | None:
    """Return the failure if a script started no JVM when we gave it a stand-in for `java`."""
    execution = trial.execution
    if trial.injection == INJECTION_WRAPPER and not execution.runs and not execution.exit_status:
        return Failure(message=f"the command fails under our instrumentation.\n{_PICKED_UP}")
    return None


def ran_out_of_time(trial: Trial, config: PipelineConfig) -> bool:
    """Return whether a probe was ended because it alone would use up the time budget."""
    is_overdue = trial.purpose == pb.PURPOSE_PROBE and trial.execution.ending == pb.ENDING_DEADLINE
    is_owners_deadline = trial.deadline == config.command.deadline
    return is_overdue and config.budget.HasField("max_time") and not is_owners_deadline


def of_lost_trial(trial: Trial) -> Failure:
    detail = text_of(trial.validity, "detail")
    return Failure(message=f"a trial couldn't be measured, however often it was run: {detail}")


def not_repeated(finding: str) -> Failure:
    return Failure(message=f"{finding}.\n{PREPARE}")


def disturbed(difference: str, plain: Trial, has_checked_version: bool) -> Failure:
    """Describe a start script that behaves differently under our instrumentation."""
    hint = _PICKED_UP if has_checked_version else _GOES_BY_VARIABLE
    if plain.execution.exit_status and plain.execution.ending == pb.ENDING_EXITED:
        hint = f"That was its second run. {PREPARE}"
    message = f"the command doesn't run the same each time: {difference}.\n{hint}"
    return Failure(message=message, output=output_of(plain))


def of_run(name: str, trial: Trial, config: PipelineConfig) -> Failure:
    """Describe a failed trial, calling it `name` in the message."""
    validity, ending = trial.validity, trial.execution.ending
    if validity.reason in BLAMELESS:
        return Failure(message=f"{name} can't be measured: {text_of(validity, 'detail')}")
    message = f"{name} failed in trial {trial.number} ({render(why_invalid(validity))})"
    ran_no_java = not trial.execution.runs and not trial.execution.exit_status
    hints = HINTS | ({pb.ENDING_NOT_READY: NOT_READY} if driver_of(config).assigns_ports else {})
    if hint := hints.get(ending, NOT_JAVA if ran_no_java and not is_server(config) else ""):
        message += f".\n{hint}"
    return Failure(message=message, output=output_of(trial))


def output_of(trial: Trial) -> str:
    """Return a trial's last lines, with each stack trace cut short so that its exception shows."""
    tail = trial.execution.stderr_tail or trial.execution.stdout_tail
    lines = _DEEP_FRAMES.sub(r"\1\n\t...", tail).splitlines()
    return "\n".join(lines[-_OUTPUT_LINE_COUNT:])


def no_such_jvm(wanted: str, runs: Sequence[Run]) -> Failure:
    mains = ", ".join(dict.fromkeys(run.main for run in runs))
    return Failure(message=f"no JVM matches {wanted!r}; the command runs {mains}", bad_input=True)
