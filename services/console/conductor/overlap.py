"""Decides whether the servers of a block may be alive at the same time."""

from groningen.config.groups import is_server, is_sized
from groningen.hotspot.flags import is_tuning_flag
from groningen.reasons import make_reason
from groningen.services.console.conductor.state import GroupState, is_host_probe
from groningen.v1.launch_pb2 import INJECTION_NONE
from groningen.v1.reason_pb2 import Reason
from groningen.v1.trial_pb2 import PURPOSE_PROBE, Execution, Trial


def may_overlap(state: GroupState) -> bool:
    """Return whether two copies of the group's program can run without harming each other."""
    command = state.config.command
    return command.overlap if command.HasField("overlap") else obstacle(state) is None


def obstacle(state: GroupState) -> Reason | None:
    """Return why the probes don't show that two copies would share nothing, or None if they do."""
    command, arms = state.config.command, state.config.comparison
    if command.prepare_command or command.check_command:
        return make_reason("SHARES_BY_COMMAND", is_prepare=bool(command.prepare_command))
    if command.templates:
        return make_reason("SHARES_FILE", path=command.templates[0].output_file)
    # A probe runs without its arm's flags, and a flag such as -Xlog can name a file or a port.
    if not any(all(map(is_tuning_flag, arm.flags)) for arm in (arms.before, arms.after)):
        return make_reason("SHARES_BY_FLAGS")
    probes = {t.arm_id: t.execution for t in state.trials if _is_evidence(t) and t.validity.valid}
    return next(filter(None, map(_shared_by, probes.values() or [Execution()])), None)


def should_record(state: GroupState, trial: Trial) -> bool:
    """Return whether the executor is to record what this trial shares."""
    if not _is_evidence(trial) or state.config.command.HasField("overlap"):
        return False
    was_harmed = any(each.execution.sharing.privileged_program for each in state.trials)
    return is_server(state.config) and not (was_harmed or is_sized(state.config))


def _is_evidence(trial: Trial) -> bool:
    is_first_probe = trial.purpose == PURPOSE_PROBE and not is_host_probe(trial)
    return is_first_probe and trial.injection != INJECTION_NONE


def _shared_by(probe: Execution) -> Reason | None:
    sharing = probe.sharing
    if sharing.bound_addresses:
        return make_reason("SHARES_PORT", address=sharing.bound_addresses[0])
    if sharing.written_paths:
        return make_reason("SHARES_FILE", path=sharing.written_paths[0])
    if sharing.locked_paths:
        return make_reason("SHARES_LOCK", path=sharing.locked_paths[0])
    if sharing.called_addresses:
        return make_reason("SHARES_SERVICE", address=sharing.called_addresses[0])
    if sharing.uses_ipc:
        return make_reason("SHARES_IPC")
    is_known = probe.HasField("sharing") and not sharing.incomplete
    return None if is_known else make_reason("SHARING_UNKNOWN")
