"""Assigns the trials of a block to the group's subjects."""

from collections.abc import Sequence

from groningen.arms import BASELINE
from groningen.config.canaries import Canaries
from groningen.config.comparisons import BEFORE
from groningen.hotspot.options import changes_the_flags
from groningen.services.console.conductor.state import GroupState
from groningen.v1 import trial_pb2 as pb
from groningen.v1.trial_pb2 import Block, Trial

# A verdict rests on the differences between the trials within each block of these purposes.
PAIRED = (pb.PURPOSE_CONFIRMATION, pb.PURPOSE_COMPARISON, pb.PURPOSE_TRACE)


def subject_for(state: GroupState, position: int, open_trials: Sequence[Trial]) -> int | None:
    """Return the index of the subject for a position of the last block, or None if it must wait."""
    block, busy = state.blocks[-1], {trial.subject_index for trial in open_trials}
    if block.purpose in PAIRED and not state.canaries:
        # Side by side on one host, an arm that takes more CPU would slow the other arm down.
        return 0
    # Starting a server would disturb the measurement of the others, so they start together.
    if state.config.HasField("server") and any(t.HasField("execution") for t in open_trials):
        return None
    if canaries := state.canaries:
        arms = [state.arms[each] for each in block.arm_ids]
        is_risky = block.purpose == pb.PURPOSE_COMPARISON and all(
            changes_the_flags(each.args) for each in arms
        )
        if is_risky and open_trials and canaries.candidate_count < len(arms):
            return None
        index = _canary_for(canaries, block, position)
        return None if index in busy else index
    return min(set(range(state.config.subjects.count)) - busy, default=None)


def _canary_for(canaries: Canaries, block: Block, position: int) -> int:
    """Return the canary for a position. Arms rotate, so that a slow canary biases none of them."""
    used, is_baseline = used_indexes(canaries), block.arm_ids[position] in (BASELINE, BEFORE)
    if block.purpose in (pb.PURPOSE_PROBE, pb.PURPOSE_CALIBRATION):
        return used[position % len(used)]
    if block.purpose in PAIRED:
        return (block.number + is_baseline) % min(2, canaries.changeable_count)
    rank = sum((arm == BASELINE) == is_baseline for arm in block.arm_ids[:position])
    count = canaries.candidate_count
    if canaries.changeable_count < canaries.subject_count:
        return canaries.changeable_count + rank if is_baseline else (block.number + rank) % count
    return (block.number + (count if is_baseline else rank % count)) % len(used)


def used_indexes(canaries: Canaries) -> list[int]:
    """Return the indexes of the canaries that trials will run on."""
    controls = list(range(canaries.changeable_count, canaries.subject_count))
    count = canaries.candidate_count + (not controls)
    return [*range(min(count, canaries.changeable_count)), *controls]
