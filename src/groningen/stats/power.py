"""Estimates how many blocks a one-sided paired test needs, and what effect it can detect.

Each `deviation` here is the standard deviation of the paired differences.
"""

import itertools
import math
from collections.abc import Sequence
from statistics import NormalDist

SIGNIFICANCE = 0.05
# With fewer blocks, a permutation test can hardly reach 5%.
MIN_BLOCK_COUNT = 6
MAX_BLOCK_COUNT = 1000

NORMAL = NormalDist()
CRITICAL_VALUE = NORMAL.inv_cdf(1 - SIGNIFICANCE)
# The extra blocks that a t-test needs over a test whose deviation is known (Guenther's correction).
_UNKNOWN_DEVIATION_BLOCKS = CRITICAL_VALUE**2 / 2


def blocks_needed(
    deviation: float, effect: float, power: float = 0.8, level: float = SIGNIFICANCE
) -> int:
    if effect <= 0:
        return MAX_BLOCK_COUNT
    ratio = min(deviation / effect, MAX_BLOCK_COUNT)
    critical = NORMAL.inv_cdf(1 - level)
    count = ((critical + NORMAL.inv_cdf(power)) * ratio) ** 2 + critical**2 / 2
    return max(MIN_BLOCK_COUNT, min(MAX_BLOCK_COUNT, math.ceil(count)))


def detectable_effect(deviation: float, block_count: int, power: float = 0.8) -> float:
    effective_count = max(1.0, block_count - _UNKNOWN_DEVIATION_BLOCKS)
    return (CRITICAL_VALUE + NORMAL.inv_cdf(power)) * deviation / math.sqrt(effective_count)


def neighbour_deviation(series: Sequence[float]) -> float:
    """Return the root mean square of successive differences: noise without any slow drift."""
    steps = [after - before for before, after in itertools.pairwise(series)]
    return math.sqrt(sum(step * step for step in steps) / len(steps)) if steps else 0.0
