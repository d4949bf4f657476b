import numpy as np
import pytest
from scipy import stats

from groningen.stats.paired import Differences, compare_ranks
from groningen.stats.power import blocks_needed, neighbour_deviation
from groningen.stats.sequential import look_level, passing_probability, sequential_blocks_needed


def test_the_p_value_is_that_of_a_one_sided_t_test():
    values = [0.1, -0.2, 0.4, 0.3, 0.0]
    expected = stats.ttest_1samp(values, 0, alternative="greater").pvalue
    assert Differences(values).p_value() == pytest.approx(expected)
    assert Differences([0] * 6).p_value() == 1


def test_the_margin_is_that_of_a_t_interval():
    values = [0.1, -0.2, 0.4, 0.3, 0.0]
    differences = Differences(values)
    high = stats.ttest_1samp(values, 0).confidence_interval().high
    assert differences.mean + differences.margin(0.025) == pytest.approx(high)


def test_cliffs_delta_counts_pairs():
    assert compare_ranks([1, 2, 5], [3, 4, 6]).cliffs_delta == pytest.approx((2 - 7) / 9)
    assert compare_ranks([1, 1], [1, 1]).p_value == 1


@pytest.mark.parametrize("noise", [0.05, 0.10, 0.15])
def test_the_planned_blocks_have_the_power_asked_for(noise):
    deviation, effect = noise * 2**0.5, 0.0488
    count = blocks_needed(deviation, effect)
    critical = stats.t.ppf(0.95, count - 1)
    assert 0.79 < stats.nct.sf(critical, count - 1, effect / deviation * count**0.5) < 0.84


def test_slow_drift_is_not_taken_for_noise():
    assert neighbour_deviation([0.01 * step for step in range(100)]) == pytest.approx(0.01)


def t_statistics(count, mean=0.0):
    """Each row has one simulated test's statistic after 2, 3, ... `count` blocks."""
    draws, n = np.random.default_rng(1).normal(mean, 1, (20_000, count)), np.arange(1, count + 1)
    means = draws.cumsum(axis=1) / n
    variances = ((draws**2).cumsum(axis=1) - n * means**2)[:, 1:] / (n[1:] - 1)
    return means[:, 1:] / np.sqrt(variances / n[1:])


def share_proven(first, last, significance, mean=0.0):
    critical = stats.t.ppf(1 - look_level(significance, first, last), np.arange(first - 1, last))
    return (t_statistics(last, mean)[:, first - 2 :] > critical).any(axis=1).mean()


@pytest.mark.parametrize("significance", [0.05, 0.035, 0.01])
@pytest.mark.parametrize(("first", "last"), [(4, 4), (4, 7), (4, 22), (6, 60), (4, 150)])
def test_all_the_looks_together_err_as_often_as_is_allowed(first, last, significance):
    error = 3 * (significance / 20_000) ** 0.5
    assert 0.85 * significance - error < share_proven(first, last, significance)
    assert share_proven(first, last, significance) < significance + error


def test_a_sequential_test_of_the_suggested_length_has_the_power():
    assert 0.8 < share_proven(4, sequential_blocks_needed(1, 0.6, 0.05, 4), 0.05, mean=0.6) < 0.92


def test_passing_is_an_even_chance_if_the_estimate_is_just_what_the_last_look_needs():
    needed = stats.t.ppf(0.99, 19) / 20**0.5 * np.std([1, -1, 1, -1], ddof=1)
    room = Differences([needed + each for each in (1, -1, 1, -1)])
    assert passing_probability(room, 0.01, 20) == pytest.approx(0.5)
    assert passing_probability(room, 0.01, 4) == 0
