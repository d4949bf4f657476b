"""Computes quantiles of Prometheus's classic histograms."""

import math
from collections.abc import Mapping


def histogram_quantile(quantile: float, counts: Mapping[float, float]) -> float:
    """Estimate a quantile from cumulative counts by upper bound, as PromQL's function does.

    Return NaN if there are no observations. Within the +Inf bucket the answer is the highest finite
    bound, which is too low.
    """
    rank = quantile * max(counts.values(), default=0)
    lower, count_below = 0.0, 0.0
    for upper, count in sorted(counts.items()):
        if count >= rank and count > count_below:
            if math.isinf(upper):
                return lower if len(counts) > 1 else math.nan
            return lower + (upper - lower) * (rank - count_below) / (count - count_below)
        # Counts can fall where series with different bounds were summed.
        lower, count_below = upper, max(count, count_below)
    return math.nan
