"""Decides when a group in live traffic must stop trying candidates until someone has looked."""

from groningen.arms import BASELINE
from groningen.config.groups import max_failure_count
from groningen.reasons import make_reason, verbatim
from groningen.scoring.reasons import BLAMELESS, why_invalid
from groningen.services.console.conductor.state import GroupState
from groningen.v1 import trial_pb2 as pb
from groningen.v1.reason_pb2 import Reason

_RECENT_COUNT = 10


def reason_to_pause(state: GroupState) -> Reason | None:
    """Return why the trials since the last pause call for another pause, if they do."""
    if not state.canaries:
        return None
    since = state.group.resumed_after_trial_number
    trials = [each for each in state.trials if each.number > since and each.HasField("validity")]
    for trial in trials:
        if trial.execution.ending == pb.ENDING_RESTORED_BY_HAND:
            return verbatim(trial.execution.detail)
    judged = [each for each in trials if each.validity.reason not in BLAMELESS]
    for trial in judged:
        is_control = trial.arm_id == BASELINE and trial.purpose > pb.PURPOSE_CALIBRATION
        if is_control and not trial.validity.valid:
            cause = why_invalid(trial.validity)
            return make_reason("CONTROL_FAILED", index=trial.subject_index, cause=cause)
    recent = [each for each in judged if each.arm_id != BASELINE][-_RECENT_COUNT:]
    failed = [each for each in recent if not each.validity.valid]
    is_searching = state.group.progress.stage != pb.PURPOSE_CONFIRMATION
    if is_searching and len(failed) > max_failure_count(state.config):
        cause = why_invalid(failed[-1].validity)
        return make_reason("CANARIES_FAILED", count=len(failed), total=len(recent), cause=cause)
    return None
