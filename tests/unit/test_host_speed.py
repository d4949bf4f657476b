"""Allowing for the host's speed, on simulated programs."""

import random

import pytest

from groningen.stats.paired import Differences
from groningen.v1.verdict_pb2 import OUTCOME_INCONCLUSIVE, OUTCOME_REGRESSED, OUTCOME_UNCHANGED
from tests.support.simulation import Subject, only_with, simulate_comparison


@pytest.mark.parametrize(
    ("time", "is_sampled", "outcome"),
    [
        (1.0, True, OUTCOME_UNCHANGED),
        (1.08, True, OUTCOME_REGRESSED),
        (1.0, False, OUTCOME_INCONCLUSIVE),
    ],
)
def test_the_reference_loop_lets_few_blocks_decide_on_a_noisy_host(time, is_sampled, outcome):
    rng = random.Random(1)

    def slow_down(trial):
        run, slowness = trial.execution, rng.lognormvariate(0, 0.15)
        run.wall_seconds *= slowness**0.6
        run.cpu_seconds *= slowness**0.6
        run.reference_loop_seconds = 1e-4 * slowness * is_sampled

    subject = Subject(only_with("UseParallelGC", time, 1), 0.01, 0.01, tamper=slow_down)
    assert simulate_comparison(subject, 1, block_count=10).group.verdict.outcome == outcome


def test_an_arm_that_slows_the_loop_itself_is_not_excused():
    rng = random.Random(1)
    host = [rng.gauss(0, 0.05) for _ in range(20)]
    # The arm is 10% slower, and makes the loop 10% slower too.
    times = [0.1 + each + rng.gauss(0, 0.005) for each in host]
    changes = Differences(times, [0.1 + each for each in host])
    assert changes.mean + changes.margin(0.025) > 0.1
