"""Decides when a group in live traffic must stop trying candidates until someone has looked."""

from groningen.arms import BASELINE
from groningen.config.groups import max_failure_count
from groningen.formatting.reasons import render
from groningen.scoring.reasons import BLAMELESS, why_invalid
from groningen.services.console.conductor.state import GroupState
from groningen.v1 import trial_pb2 as pb

_RECENT_COUNT = 10


def reason_to_pause(state: GroupState) -> str:
    """Return why the trials since the last pause call for another pause, or "" if they don't."""
    if not state.canaries:
        return ""
    since = state.group.resumed_after_trial_number
    trials = [each for each in state.trials if each.number > since and each.HasField("validity")]
    for trial in trials:
        if trial.execution.ending == pb.ENDING_RESTORED_BY_HAND:
            return trial.execution.detail
    judged = [each for each in trials if each.validity.reason not in BLAMELESS]
    for trial in judged:
        is_control = trial.arm_id == BASELINE and trial.purpose > pb.PURPOSE_CALIBRATION
        if is_control and not trial.validity.valid:
            who = f"subject {trial.subject_index}"
            return f"{who} failed on the owner's own flags ({render(why_invalid(trial.validity))})"
    recent = [each for each in judged if each.arm_id != BASELINE][-_RECENT_COUNT:]
    failed = [each for each in recent if not each.validity.valid]
    is_searching = state.group.progress.stage != pb.PURPOSE_CONFIRMATION
    if is_searching and len(failed) > max_failure_count(state.config):
        return (
            f"{len(failed)} of the last {len(recent)} canaries have failed "
            f"(the latest: {render(why_invalid(failed[-1].validity))})"
        )
    return ""
