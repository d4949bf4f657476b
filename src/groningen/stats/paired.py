"""Provides significance tests and confidence intervals for paired measurements."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
from scipy import special

# Up to this many sign patterns are all counted; beyond it, this many are drawn.
_PERMUTATION_COUNT = 1 << 14
# The lowest Cliff's delta for each effect size, after Romano and others.
_EFFECT_SIZES = ((0.474, "large"), (0.33, "medium"), (0.147, "small"), (0.0, "negligible"))


@dataclass(frozen=True)
class Differences:
    """Holds two or more paired differences, one for each block."""

    values: Sequence[float]

    @property
    def mean(self) -> float:
        return float(np.mean(self.values))

    @property
    def deviation(self) -> float:
        return float(np.std(self.values, ddof=1))

    def margin(self, tail: float) -> float:
        """Return the distance from the mean to its one-sided t-bound at the level `tail`."""
        count = len(self.values)
        return float(special.stdtrit(count - 1, 1 - tail)) * self.deviation / math.sqrt(count)

    def permutation_p_value(self) -> float:
        """Return the probability of a mean at least this high if each sign were random."""
        # scipy.stats takes a second to import, and only a verdict needs it.
        from scipy import stats

        result = stats.permutation_test(
            (np.asarray(self.values),),
            np.mean,
            permutation_type="samples",
            alternative="greater",
            n_resamples=_PERMUTATION_COUNT,
            vectorized=True,
            rng=np.random.default_rng(0),
        )
        return float(result.pvalue)


@dataclass(frozen=True)
class RankComparison:
    u: float
    p_value: float
    cliffs_delta: float

    @property
    def effect_size(self) -> str:
        return next(word for bound, word in _EFFECT_SIZES if abs(self.cliffs_delta) >= bound)


def compare_ranks(
    first: Sequence[float],
    second: Sequence[float],
    alternative: Literal["two-sided", "greater"] = "two-sided",
) -> RankComparison:
    """Run a Mann-Whitney U test. Cliff's delta is positive if the first sample is higher."""
    from scipy import stats

    result = stats.mannwhitneyu(first, second, alternative=alternative)
    u, p_value = float(result.statistic), float(result.pvalue)
    all_tied = math.isnan(p_value)
    return RankComparison(u, 1.0 if all_tied else p_value, 2 * u / (len(first) * len(second)) - 1)
