"""Which of a group's subjects runs each trial of a block, and which may run together."""

from collections.abc import Sequence

from groningen.arms import BASELINE
from groningen.config.canaries import Canaries
from groningen.config.checks.pipeline import min_trial_count
from groningen.config.comparisons import BEFORE
from groningen.config.limits import CALIBRATION_TRIAL_COUNT
from groningen.hotspot.options import changes_the_flags
from groningen.services.console.conductor.state import GroupState
from groningen.v1 import trial_pb2 as pb
from groningen.v1.trial_pb2 import Block, Trial

# A verdict rests on how the trials of each of these blocks differ.
PAIRED = (pb.PURPOSE_CONFIRMATION, pb.PURPOSE_COMPARISON, pb.PURPOSE_TRACE)


def free_subject(state: GroupState, place: int, open_trials: Sequence[Trial]) -> int | None:
    """For a place in the last block; None if it must wait."""
    block, busy = state.blocks[-1], {trial.subject_index for trial in open_trials}
    # A server's restart would disturb the windows of the others, so they go in waves.
    if state.config.HasField("server") and any(t.HasField("execution") for t in open_trials):
        return None
    if canaries := state.canaries:
        arms = [state.arms[each] for each in block.arm_ids]
        is_risky = block.purpose == pb.PURPOSE_COMPARISON and all(
            changes_the_flags(each.args) for each in arms
        )
        if is_risky and open_trials and canaries.candidate_count < len(arms):
            return None
        index = _managed_subject(canaries, block, place)
        return None if index in busy else index
    # On one host, a candidate that takes more CPU would slow the very baseline that it meets.
    count = 1 if block.purpose in PAIRED else state.config.subjects.count
    return min(set(range(count)) - busy, default=None)


def calibration_trial_count(state: GroupState) -> int:
    """Every managed subject that will be used is tried on its own flags first."""
    used_count = len(_in_use(state.canaries)) if state.canaries else 0
    spare_count = state.config.budget.max_trial_count - min_trial_count(state.config)
    return max(CALIBRATION_TRIAL_COUNT, min(used_count, CALIBRATION_TRIAL_COUNT + spare_count))


def baselines(state: GroupState) -> list[str]:
    """Of a generation or a round of the finals: one for each control, and at least one."""
    return [BASELINE] * (state.canaries.baseline_count if state.canaries else 1)


def most_candidates(state: GroupState, wanted: int) -> int:
    """So that a managed generation costs each subject one restart."""
    if not (canaries := state.canaries) or canaries.subject_count == 1:
        return wanted
    return max(1, min(wanted - canaries.baseline_count + 1, canaries.candidate_count))


def _managed_subject(canaries: Canaries, block: Block, place: int) -> int:
    """The arms move round from block to block, so that no subject's quirks go to one of them."""
    used, is_baseline = _in_use(canaries), block.arm_ids[place] in (BASELINE, BEFORE)
    if block.purpose in (pb.PURPOSE_PROBE, pb.PURPOSE_CALIBRATION):
        return used[place % len(used)]
    if block.purpose in PAIRED:
        return (block.number + is_baseline) % min(2, canaries.changeable_count)
    rank = sum((arm == BASELINE) == is_baseline for arm in block.arm_ids[:place])
    count = canaries.candidate_count
    if canaries.changeable_count < canaries.subject_count:
        return canaries.changeable_count + rank if is_baseline else (block.number + rank) % count
    return (block.number + (count if is_baseline else rank % count)) % len(used)


def _in_use(canaries: Canaries) -> list[int]:
    controls = list(range(canaries.changeable_count, canaries.subject_count))
    count = canaries.candidate_count + (not controls)
    return [*range(min(count, canaries.changeable_count)), *controls]
