"""Provides the boundary of a sequential t-test, which looks at the data after every block."""

import math

from scipy import special

from groningen.stats.paired import Differences
from groningen.stats.power import NORMAL, blocks_needed


def look_level(significance: float, first_count: int, last_count: int) -> float:
    """Return the one-sided level at which every look may test, for this error rate over them all.

    This is Pocock's boundary for a look after each block from `first_count` to `last_count`. The
    formula is fitted to simulated t-tests, and the tests check it against new simulations.
    """
    span = math.log(max(1.0, last_count / first_count))
    return significance / (1 + NORMAL.inv_cdf(1 - significance) * span * (1.2 + 0.2 * span))


def sequential_blocks_needed(
    deviation: float, effect: float, significance: float, first_count: int
) -> int:
    """Return the ceiling with which a new sequential test finds the effect four times in five."""
    count = first_count
    while count < (
        needed := blocks_needed(
            deviation, effect, level=look_level(significance, first_count, count)
        )
    ):
        count = needed
    return count


def passing_probability(room: Differences, level: float, last_count: int) -> float:
    """Return the predictive probability that the mean is proven above 0 after `last_count` blocks.

    It assumes nothing about the true mean but what the blocks so far show.
    """
    count, freedom = len(room.values), room.degrees_of_freedom
    needed = float(special.stdtrit(last_count - 1, 1 - level)) / math.sqrt(last_count)
    lead = room.mean - needed * room.deviation
    spread = room.deviation * math.sqrt(max(0.0, 1 / count - 1 / last_count))
    return float(special.stdtr(freedom, lead / spread)) if spread else float(lead > 0)
