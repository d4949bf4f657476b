"""The planned looks at a confirmation, which share the 5% between them."""

import math

from groningen.stats.power import SIGNIFICANCE

EARLY_LEVEL = 0.005
# Fewer blocks have too few sign patterns to reach the early level.
_FIRST_POSSIBLE_LOOK = math.ceil(-math.log2(EARLY_LEVEL))


def planned_looks(block_count: int) -> dict[int, float]:
    """The significance level at each number of blocks where a verdict may be given."""
    thirds = (math.ceil(block_count / 3), math.ceil(2 * block_count / 3))
    looks = {count: EARLY_LEVEL for count in thirds if _FIRST_POSSIBLE_LOOK <= count < block_count}
    return looks | {block_count: SIGNIFICANCE - sum(looks.values())}
