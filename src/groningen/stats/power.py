"""Estimates how many blocks a one-sided paired test needs, and what effect it can detect.

Each `deviation` here is the standard deviation of the paired differences.
"""

import itertools
import math
from collections.abc import Sequence
from statistics import NormalDist

SIGNIFICANCE = 0.05
# The first look of a confirmation is after this many blocks. A comparison waits for more, as its
# arms may be different programs, and a fault may show in only some of their runs.
MIN_CONFIRMATION_BLOCK_COUNT = 4
MIN_BLOCK_COUNT = 6
# Candidates are compared by their chances of clearing the guardrails in this many more blocks.
QUICK_BLOCK_COUNT = 8
MAX_BLOCK_COUNT = 1000

NORMAL = NormalDist()


def blocks_needed(
    deviation: float, effect: float, power: float = 0.8, level: float = SIGNIFICANCE
) -> int:
    if effect <= 0:
        return MAX_BLOCK_COUNT
    ratio = min(deviation / effect, MAX_BLOCK_COUNT)
    critical = NORMAL.inv_cdf(1 - level)
    # The last term is Guenther's correction, as a t-test must also estimate the deviation.
    count = ((critical + NORMAL.inv_cdf(power)) * ratio) ** 2 + critical**2 / 2
    return max(MIN_CONFIRMATION_BLOCK_COUNT, min(MAX_BLOCK_COUNT, math.ceil(count)))


def detectable_effect(deviation: float, block_count: int, level: float) -> float:
    """Return the smallest effect that a test at this level finds four times in five."""
    critical = NORMAL.inv_cdf(1 - level)
    effective_count = max(1.0, block_count - critical**2 / 2)
    return (critical + NORMAL.inv_cdf(0.8)) * deviation / math.sqrt(effective_count)


def neighbour_deviation(series: Sequence[float]) -> float:
    """Return the root mean square of successive differences: noise without any slow drift."""
    steps = [after - before for before, after in itertools.pairwise(series)]
    return math.sqrt(sum(step * step for step in steps) / len(steps)) if steps else 0.0
