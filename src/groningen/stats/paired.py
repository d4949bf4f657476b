"""Provides significance tests and confidence intervals for paired measurements."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np
from scipy import special

# The lowest Cliff's delta for each effect size, after Romano and others.
_EFFECT_SIZES = ((0.474, "large"), (0.33, "medium"), (0.147, "small"), (0.0, "negligible"))
# A difference is clipped to this many times the median, so that one outlier can't hide a change.
_MAX_MEDIANS = 2.5
# A p-value of 0 would have no sign.
_MIN_P_VALUE = 1e-15
# A covariate is unbalanced if its mean differs from 0 with this one-sided p-value.
_BALANCE_TAIL = 0.025
_Alternative = Literal["two-sided", "greater"]


@dataclass(frozen=True)
class Differences:
    """Holds two or more paired differences, one for each block.

    With a covariate that varies over three or more blocks, the mean is the intercept of a linear
    regression on it (ANCOVA): the difference to expect where the covariate is 0.
    """

    values: Sequence[float]
    covariate: Sequence[float] = ()

    @cached_property
    def _is_adjusted(self) -> bool:
        return len(self.covariate) > 2 and len(set(self.covariate)) > 1

    @cached_property
    def _estimate(self) -> tuple[float, float]:
        plain = float(np.mean(self.values))
        if not self._is_adjusted:
            return plain, float(np.std(self.values, ddof=1))
        line, covariance = np.polyfit(self.covariate, self.values, 1, cov=True)
        mean, variance = float(line[1]), covariance[1, 1]
        if abs(Differences(self.covariate).p_value() - 0.5) > 0.5 - _BALANCE_TAIL:
            # The arms seem to move the covariate themselves, so either mean may be the true one.
            mean, variance = (mean + plain) / 2, variance + ((mean - plain) / 2) ** 2
        return mean, math.sqrt(variance * len(self.values))

    @property
    def mean(self) -> float:
        return self._estimate[0]

    @property
    def deviation(self) -> float:
        """Return the mean's standard error times the square root of the number of blocks."""
        return self._estimate[1]

    @property
    def degrees_of_freedom(self) -> int:
        return len(self.values) - 1 - self._is_adjusted

    def margin(self, tail: float) -> float:
        """Return the distance from the mean to its one-sided t-bound, with error rate `tail`."""
        critical = float(special.stdtrit(self.degrees_of_freedom, 1 - tail))
        return critical * self.deviation / math.sqrt(len(self.values))

    def p_value(self) -> float:
        """Return the p-value of a one-sided t-test that the mean is above 0."""
        if not self.deviation:
            return float(self.mean <= 0)
        statistic = self.mean * math.sqrt(len(self.values)) / self.deviation
        return float(special.stdtr(self.degrees_of_freedom, -statistic))

    def clipped(self) -> "Differences":
        """Return the differences with outliers capped, after allowing for the covariate."""
        explained = np.zeros(len(self.values))
        if self._is_adjusted:
            explained = np.polyfit(self.covariate, self.values, 1)[0] * np.array(self.covariate)
        rest = self.values - explained
        limit = _MAX_MEDIANS * np.median(np.abs(rest[rest != 0]))
        return Differences((np.clip(rest, -limit, limit) + explained).tolist(), self.covariate)

    def distance_below(self, limit: float) -> "Differences":
        """Return how far each difference is below a limit."""
        return Differences([limit - each for each in self.values], self.covariate)


@dataclass(frozen=True)
class RankComparison:
    u: float
    p_value: float
    cliffs_delta: float

    @property
    def effect_size(self) -> str:
        return next(word for bound, word in _EFFECT_SIZES if abs(self.cliffs_delta) >= bound)


def compare_ranks(
    first: Sequence[float], second: Sequence[float], alternative: _Alternative = "two-sided"
) -> RankComparison:
    """Run a Mann-Whitney U test. Cliff's delta is positive if the first sample is higher."""
    # scipy.stats takes a second to import, and only a verdict needs it.
    from scipy import stats

    result = stats.mannwhitneyu(first, second, alternative=alternative)
    u, p_value = float(result.statistic), float(result.pvalue)
    all_tied = math.isnan(p_value)
    return RankComparison(u, 1.0 if all_tied else p_value, 2 * u / (len(first) * len(second)) - 1)


def adjusted_p_values(differences: Sequence[Differences]) -> list[float]:
    """Return a two-sided p-value for each metric's paired differences, adjusted for all metrics.

    Each is from a t-test with the outliers clipped, and is negated if the metric's differences are
    negative on the whole. Holm's adjustment controls the family-wise error rate.
    """
    one_sided = np.array(
        [each.clipped().p_value() if any(each.values) else 0.5 for each in differences]
    )
    two_sided = np.maximum(2 * np.minimum(one_sided, 1 - one_sided), _MIN_P_VALUE)
    order, adjusted = np.argsort(two_sided), np.empty(len(differences))
    adjusted[order] = np.maximum.accumulate(two_sided[order] * np.arange(len(order), 0, -1))
    return [float(each) for each in np.copysign(np.minimum(adjusted, 1), 0.5 - one_sided)]
