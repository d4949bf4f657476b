"""Why a pipeline can't go on, in words that say what to mend."""

import math
import re
import shlex
from collections.abc import Sequence

from groningen.config.checks.pipeline import min_trial_count
from groningen.config.comparisons import format_arm
from groningen.config.groups import is_server
from groningen.messages import seconds_of
from groningen.scoring.metrics import ERROR_SHARE
from groningen.scoring.reasons import BLAMELESS, explain
from groningen.services.console.conductor.budget import Budget
from groningen.services.console.conductor.state import GroupState
from groningen.stats.power import MIN_BLOCK_COUNT
from groningen.v1 import trial_pb2 as pb
from groningen.v1.config_pb2 import PipelineConfig
from groningen.v1.launch_pb2 import INJECTION_WRAPPER
from groningen.v1.pipeline_pb2 import Failure
from groningen.v1.trial_pb2 import Run, Trial

_OUTPUT_LINE_COUNT = 15
_DEEP_FRAMES = re.compile(r"((?:\n\tat .*){3})(?:\n\t(?:at|\.\.\.) .*){2,}")
_NOT_JAVA = (
    "Groningen measures HotSpot JVMs that the command starts on this host, with _JAVA_OPTIONS "
    "passed on to them. JDK 8 ignores that variable if it has 1,024 bytes or more, with our flags."
)
_NOT_READY = (
    "It must listen on {port}, which is also in GRONINGEN_PORT, or on the port that --server-port "
    "names. If it needs longer, raise --ready-timeout."
)
_PREPARE = (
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
_HINTS = {
    pb.ENDING_NO_JVM: f"{_NOT_JAVA} If it needs longer to start one, raise --start-timeout.",
    pb.ENDING_DEADLINE: "The command must come to its end by itself, within --deadline.",
}


def of_trial(trial: Trial, config: PipelineConfig) -> Failure:
    execution, validity = trial.execution, trial.validity
    if trial.injection == INJECTION_WRAPPER and not execution.runs and not execution.exit_status:
        return Failure(message=f"the command fails under our instrumentation.\n{_PICKED_UP}")
    is_overdue = trial.purpose == pb.PURPOSE_PROBE and execution.ending == pb.ENDING_DEADLINE
    is_out_of_time = (
        is_overdue
        and config.budget.HasField("max_time")
        and trial.deadline != config.command.deadline
    )
    if config.HasField("comparison"):
        return too_few_blocks(0) if is_out_of_time else of_arm(trial, config)
    if config.HasField("trace") and validity.reason != pb.INVALID_REASON_LOST:
        return _of_run(f"the run of {trial.input!r}" if trial.input else "the run", trial, config)
    if is_out_of_time:
        return Failure(
            message=(
                f"the time budget is too small to confirm anything: {min_trial_count(config)} "
                f"runs are needed, and in the first {validity.detail}"
            ),
            bad_input=True,
        )
    if validity.reason in (pb.INVALID_REASON_LOST, pb.INVALID_REASON_UNTRUSTED_LOG):
        return Failure(
            message=f"a trial couldn't be measured, however often it was run: {validity.detail}"
        )
    if is_server(config):
        return _of_server(trial, config)
    return _of_job(trial)


def _of_job(trial: Trial) -> Failure:
    execution, validity = trial.execution, trial.validity
    if validity.reason in BLAMELESS:
        return Failure(message=f"the command can't be measured: {validity.detail}")
    if execution.work.check_failure:
        return Failure(message=f"on the command's own flags, {execution.work.check_failure}")
    if validity.reason == pb.INVALID_REASON_DIFFERENT_WORK:
        return not_repeated(f"its runs no longer do what the earlier ones did: {validity.detail}")
    hint = _HINTS.get(
        execution.ending, "" if execution.runs or execution.exit_status else _NOT_JAVA
    )
    if trial.purpose != pb.PURPOSE_PROBE:
        message = f"the command failed three times in a row on its own flags ({explain(validity)})"
        hint = hint or f"Its first run went well. {_PREPARE}"
    elif validity.reason in (pb.INVALID_REASON_NO_START, pb.INVALID_REASON_DEADLINE) and not (
        execution.runs or trial.injection
    ):
        message = f"the command can't be tuned: {validity.detail}"
    else:
        message = f"the command fails on its own flags ({explain(validity)})"
        if execution.ending == pb.ENDING_EXITED and execution.exit_status > 0:
            status = execution.exit_status
            hint = f"{_PREPARE} If that status means success, give --ok-status {status}."
    return Failure(message=message + (hint and f".\n{hint}"), output=_output_of(trial))


def not_repeated(finding: str) -> Failure:
    return Failure(message=f"{finding}.\n{_PREPARE}")


def disturbed(difference: str, plain: Trial, has_checked_version: bool) -> Failure:
    """Describe a start script that does something else when it is watched."""
    hint = _PICKED_UP if has_checked_version else _GOES_BY_VARIABLE
    if plain.execution.exit_status and plain.execution.ending == pb.ENDING_EXITED:
        hint = f"That was its second run. {_PREPARE}"
    message = f"the command doesn't run the same each time: {difference}.\n{hint}"
    return Failure(message=message, output=_output_of(plain))


def of_arm(trial: Trial, config: PipelineConfig) -> Failure:
    """Of a comparison. What is no arm's fault names none."""
    failure = _of_run(format_arm(config, trial.arm_id), trial, config)
    failure.arm_id = "" if trial.validity.reason in BLAMELESS else trial.arm_id
    return failure


def _of_run(name: str, trial: Trial, config: PipelineConfig) -> Failure:
    validity, ending = trial.validity, trial.execution.ending
    if validity.reason in BLAMELESS:
        return Failure(message=f"{name} can't be measured: {validity.detail}")
    message = f"{name} failed in trial {trial.number} ({explain(validity)})"
    ran_no_java = not trial.execution.runs and not trial.execution.exit_status
    hints = _HINTS | ({pb.ENDING_NOT_READY: _NOT_READY} if config.HasField("command") else {})
    if hint := hints.get(ending, _NOT_JAVA if ran_no_java and not is_server(config) else ""):
        message += f".\n{hint}"
    return Failure(message=message, output=_output_of(trial))


def _of_server(trial: Trial, config: PipelineConfig) -> Failure:
    validity, ending = trial.validity, trial.execution.ending
    who = f"subject {trial.subject_index}" if config.HasField("managed") else "the server"
    often = "" if trial.purpose == pb.PURPOSE_PROBE else ", three times in a row"
    if validity.reason in BLAMELESS:
        return Failure(message=f"{who} can't be measured{often}: {validity.detail}")
    if ending == pb.ENDING_NOT_EXECUTABLE and config.HasField("kubernetes"):
        return Failure(message=f"the workload can't be tuned: {validity.detail}")
    message = f"{who} fails on its own flags{often} ({explain(validity)})"
    if ending == pb.ENDING_NO_JVM:
        message += f".\n{_HINTS[ending]}"
    elif ending == pb.ENDING_NOT_READY and config.HasField("command"):
        message += f".\n{_NOT_READY}"
    elif config.server.load_command and trial.execution.window.metrics.get(ERROR_SHARE):
        load = shlex.join(config.server.load_command)
        message += f".\nCheck the address and the path in its load command: {load}"
    return Failure(message=message, output=_output_of(trial))


def _output_of(trial: Trial) -> str:
    """Return its last lines, with each stack trace cut short so that its exception shows."""
    tail = trial.execution.stderr_tail or trial.execution.stdout_tail
    lines = _DEEP_FRAMES.sub(r"\1\n\t...", tail).splitlines()
    return "\n".join(lines[-_OUTPUT_LINE_COUNT:])


def no_such_jvm(wanted: str, runs: Sequence[Run]) -> Failure:
    mains = ", ".join(dict.fromkeys(run.main for run in runs))
    return Failure(message=f"no JVM matches {wanted!r}; the command runs {mains}", bad_input=True)


def too_few_blocks(count: int) -> Failure:
    """No outcome, lest an arm pass by being so slow that the time runs out."""
    return Failure(
        message=(
            f"the time budget is too small to compare anything: {MIN_BLOCK_COUNT} blocks are "
            f"needed, and {count} fitted"
        ),
        bad_input=True,
    )


def too_little_time(state: GroupState, budget: Budget) -> Failure:
    needed = min_trial_count(state.config)
    elapsed = seconds_of(state.group.progress.elapsed)
    seconds = elapsed + budget.seconds_for(needed - state.spent_trial_count)
    return Failure(
        message=(
            f"the time budget is too small to confirm anything: a run takes "
            f"{budget.baseline_seconds:,.1f} s and at least {needed} are needed, "
            f"so allow {math.ceil(seconds):,} s or more"
        ),
        bad_input=True,
    )
