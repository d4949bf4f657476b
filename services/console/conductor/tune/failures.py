"""Describes why a tuning can't go on, with advice on what to change."""

import math
import shlex

from groningen.config.checks.pipeline import min_trial_count
from groningen.config.drivers import driver_of
from groningen.config.groups import is_server
from groningen.formatting.reasons import render, text_of
from groningen.messages import seconds_of
from groningen.scoring.metrics import ERROR_SHARE
from groningen.scoring.reasons import BLAMELESS, why_invalid
from groningen.services.console.conductor import failures
from groningen.services.console.conductor.budget import Budget
from groningen.services.console.conductor.state import GroupState
from groningen.v1 import trial_pb2 as pb
from groningen.v1.config_pb2 import PipelineConfig
from groningen.v1.pipeline_pb2 import Failure
from groningen.v1.trial_pb2 import Trial


def of_trial(trial: Trial, config: PipelineConfig) -> Failure:
    if failures.ran_out_of_time(trial, config):
        return Failure(
            message=(
                f"the time budget is too small to confirm anything: {min_trial_count(config)} "
                f"runs are needed, and in the first {text_of(trial.validity, 'detail')}"
            ),
            bad_input=True,
        )
    if trial.validity.reason in (pb.INVALID_REASON_LOST, pb.INVALID_REASON_UNTRUSTED_LOG):
        return failures.of_lost_trial(trial)
    return _of_server(trial, config) if is_server(config) else _of_job(trial)


def _of_job(trial: Trial) -> Failure:
    execution, validity = trial.execution, trial.validity
    if validity.reason in BLAMELESS:
        return Failure(message=f"the command can't be measured: {text_of(validity, 'detail')}")
    if execution.work.check_failure:
        return Failure(message=f"on the command's own flags, {execution.work.check_failure}")
    if validity.reason == pb.INVALID_REASON_DIFFERENT_WORK:
        return failures.not_repeated(
            f"its runs no longer do what the earlier ones did: {text_of(validity, 'detail')}"
        )
    hint = failures.HINTS.get(
        execution.ending, "" if execution.runs or execution.exit_status else failures.NOT_JAVA
    )
    if trial.purpose != pb.PURPOSE_PROBE:
        cause = render(why_invalid(validity))
        message = f"the command failed three times in a row on its own flags ({cause})"
        hint = hint or f"Its first run went well. {failures.PREPARE}"
    elif validity.reason in (pb.INVALID_REASON_NO_START, pb.INVALID_REASON_DEADLINE) and not (
        execution.runs or trial.injection
    ):
        message = f"the command can't be tuned: {text_of(validity, 'detail')}"
    else:
        message = f"the command fails on its own flags ({render(why_invalid(validity))})"
        if execution.ending == pb.ENDING_EXITED and execution.exit_status > 0:
            status = execution.exit_status
            hint = f"{failures.PREPARE} If that status means success, give --ok-status {status}."
    return Failure(message=message + (hint and f".\n{hint}"), output=failures.output_of(trial))


def _of_server(trial: Trial, config: PipelineConfig) -> Failure:
    validity, ending = trial.validity, trial.execution.ending
    driver = driver_of(config)
    who = f"subject {trial.subject_index}" if driver.has_permanent_subjects else "the server"
    often = "" if trial.purpose == pb.PURPOSE_PROBE else ", three times in a row"
    if validity.reason in BLAMELESS:
        return Failure(message=f"{who} can't be measured{often}: {text_of(validity, 'detail')}")
    if ending == pb.ENDING_NOT_EXECUTABLE and driver.runs_in_container:
        return Failure(message=f"the workload can't be tuned: {text_of(validity, 'detail')}")
    message = f"{who} fails on its own flags{often} ({render(why_invalid(validity))})"
    if ending == pb.ENDING_NO_JVM:
        message += f".\n{failures.HINTS[ending]}"
    elif ending == pb.ENDING_NOT_READY and driver.assigns_ports:
        message += f".\n{failures.NOT_READY}"
    elif config.server.load_command and trial.execution.window.metrics.get(ERROR_SHARE):
        load = shlex.join(config.server.load_command)
        message += f".\nCheck the address and the path in its load command: {load}"
    return Failure(message=message, output=failures.output_of(trial))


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
