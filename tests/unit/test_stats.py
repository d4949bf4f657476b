import pytest
from scipy import stats

from groningen.services.validator.looks import planned_looks
from groningen.stats.paired import Differences, compare_ranks
from groningen.stats.power import blocks_needed, neighbour_deviation


def test_the_permutation_test_counts_sign_patterns():
    assert Differences([1, 2, 3, 4, 5, 6]).permutation_p_value() == pytest.approx(1 / 64)
    assert Differences([-1, 2, 3, 4, 5, 6]).permutation_p_value() == pytest.approx(2 / 64)
    assert Differences([0] * 6).permutation_p_value() == 1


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


@pytest.mark.parametrize("block_count", [6, 11, 12, 24, 55, 1000])
def test_the_looks_share_five_percent_and_can_each_succeed(block_count):
    looks = planned_looks(block_count, early_level=0.005)
    assert sum(looks.values()) == pytest.approx(0.05)
    assert max(looks) == block_count
    assert all(0.5**count <= level for count, level in looks.items())
