"""Holds the stopping rule: when the judge may decide, and at which significance level.

A look is a test of the blocks so far. The significance levels of all looks add up to 5%.
"""

import math
from dataclasses import dataclass

from groningen.stats.power import MIN_BLOCK_COUNT, SIGNIFICANCE
from groningen.v1.validator_pb2 import JudgeRequest

# With fewer blocks, a permutation test has too few sign patterns to reach an early look's level.
_FIRST_POSSIBLE_LOOK = 8


@dataclass(frozen=True)
class Look:
    level: float
    # False if the plan doesn't allow for a test at this point, so that nothing can be proven.
    can_prove: bool
    # True if no more blocks will be run, so that there must be a verdict.
    is_last: bool
    # True if all planned blocks have been run.
    is_complete: bool


def planned_looks(block_count: int, early_level: float) -> dict[int, float]:
    """Return the significance level for each number of blocks after which a test is planned."""
    thirds = (math.ceil(block_count / 3), math.ceil(2 * block_count / 3))
    looks = {count: early_level for count in thirds if _FIRST_POSSIBLE_LOOK <= count < block_count}
    return looks | {block_count: SIGNIFICANCE - sum(looks.values())}


def current_look(request: JudgeRequest) -> Look | None:
    """Return the significance test that is due after this many blocks, or None if none is due."""
    plan, count = request.hypothesis.looks, len(request.blocks)
    levels = planned_looks(plan.block_count, plan.early_level)
    is_complete = count >= plan.block_count
    is_over = is_complete or request.out_of_time or request.stopped
    is_last = is_over or request.fault_count > plan.max_fault_count
    if not (is_last or count in levels):
        return None
    if not plan.moves_last_look:
        return Look(levels.get(count, SIGNIFICANCE), count in levels, is_last, is_complete)
    if count in levels and not is_over:
        return Look(levels[count], True, is_last, is_complete)
    unspent = SIGNIFICANCE - sum(level for at, level in levels.items() if at < count)
    # An owner who stops the pipeline may have seen its trials, which would bias the test.
    can_prove = is_over and count >= MIN_BLOCK_COUNT and not request.stopped
    return Look(unspent, can_prove, is_last, is_complete)
