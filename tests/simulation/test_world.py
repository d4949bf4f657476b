import itertools
import math
from collections import defaultdict
from dataclasses import replace

import pytest

from groningen.placement.policy import Policy
from groningen.placement.timing import (
    EXPIRY_SECONDS,
    GRACE_SECONDS,
    LEASE_SECONDS,
    RENEWAL_SECONDS,
)
from groningen.simulation.outcome import simulate
from groningen.simulation.scenario import Failure, Scenario, Size
from groningen.simulation.world import World
from groningen.sizes import GIB

SMALL = Scenario(cluster_count=4, host_count=24, scheduler_count=3, trial_count=300)
TROUBLED = replace(
    SMALL,
    trial_count=501,
    trials_per_block=2,
    user_count=2,
    imbalance=(3, 1),
    trial_sizes=(Size(1, 12 * GIB), Size(3, 2 * GIB), Size(6, 20 * GIB)),
    failures=(Failure("scheduler"), Failure("cluster"), Failure("host", 20)),
)
ONE_SLOT = Scenario(1, 1, 1, trial_seconds=(10, 10), trial_sizes=(Size(8, GIB),))


@pytest.fixture(scope="module")
def troubled():
    world = World(TROUBLED)
    world.play()
    return world


def test_each_block_completes_once_and_on_a_live_host(troubled):
    jobs = troubled.jobs.values()
    assert sum(job.trial_count for job in jobs) == 501
    assert any(len(job.runs) > 1 for job in jobs)
    for job in jobs:
        *lost, last = job.runs
        assert [run.is_complete for run in job.runs] == [False] * len(lost) + [True]
        assert last.start + job.seconds <= troubled.deaths.get(last.host.name, math.inf)
        assert all(troubled.deaths[run.host.name] < last.start for run in lost)


def test_no_host_is_ever_overbooked(troubled):
    changes = defaultdict(list)
    for job in troubled.jobs.values():
        cpus, memory = job.block.request.cpu_count, job.block.request.memory_bytes
        for run in job.runs:
            end = run.start + job.seconds if run.is_complete else math.inf
            changes[run.host.name] += [(run.start, cpus, memory), (end, -cpus, -memory)]
    for each in changes.values():
        _, cpus, memory = zip(*sorted(each), strict=True)
        assert max(itertools.accumulate(cpus)) <= 8
        assert max(itertools.accumulate(memory)) <= 32 * GIB


def test_recovery_takes_as_long_as_leases_and_the_registry_say():
    report = simulate(replace(SMALL, failures=(Failure("scheduler"), Failure("cluster")))).report
    scheduler, cluster = report.failures

    assert (report.completed_trial_count, report.unfinished_trial_count) == (300, 0)
    assert abs(scheduler.recovery_seconds - LEASE_SECONDS) <= RENEWAL_SECONDS
    assert cluster.recovery_seconds >= EXPIRY_SECONDS + GRACE_SECONDS
    assert cluster.restored_share == 1
    assert cluster.affected_block_count >= report.rerun_count > 0


@pytest.mark.parametrize("seed", range(4))
def test_the_last_scheduler_ends_up_with_every_cluster(seed):
    failures = (Failure("scheduler", 1), Failure("scheduler", 1 + seed / 2))
    report = simulate(replace(SMALL, trial_count=30, failures=failures, seed=seed)).report

    assert report.completed_trial_count == 30
    assert [each.HasField("recovery_seconds") for each in report.failures] == [True, True]


def test_sharing_cuts_waiting_when_half_the_clusters_get_everything():
    uneven = replace(SMALL, imbalance=(5, 0))
    shared = simulate(uneven).report
    alone = simulate(replace(uneven, policy=Policy(share_threshold=None))).report

    assert shared.waiting.mean_seconds < alone.waiting.mean_seconds / 4
    assert shared.move_count > alone.move_count == 0
    assert alone.peak_cpu_utilization <= 0.5 < shared.peak_cpu_utilization


def test_a_burst_on_one_slot_gives_the_figures_of_arithmetic():
    report, timeline = simulate(replace(ONE_SLOT, trial_count=5, given_arrival_rate=1e6))

    waiting = report.waiting
    figures = report.length_seconds, waiting.mean_seconds, waiting.max_seconds
    assert figures == pytest.approx((50, 20, 40), abs=1e-3)
    assert (report.cpu_utilization, report.memory_utilization) == pytest.approx((1, 1 / 32))
    assert timeline.waiting_counts[20::40] == pytest.approx([4, 3, 2, 1, 0])


def test_the_mean_wait_on_one_slot_is_that_of_queueing_theory():
    report = simulate(replace(ONE_SLOT, trial_count=2500, given_arrival_rate=0.05)).report

    # Pollaczek and Khinchine's, for M/D/1 at half load: half of the service time.
    assert report.waiting.mean_seconds == pytest.approx(5, rel=0.15)
    assert report.cpu_utilization == pytest.approx(report.offered_load, rel=0.05)


def test_years_of_simulated_time_cost_nothing():
    week = 7 * 86400
    scenario = replace(ONE_SLOT, trial_count=100, trial_seconds=(week, week))
    assert simulate(scenario, real_seconds=20).report.completed_trial_count == 100
