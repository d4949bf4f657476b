"""The tuning procedure for servers and canaries, on a simulated subject."""

import collections
import itertools
import math
from datetime import UTC, datetime

import pytest

from groningen.arms import BASELINE
from groningen.config.syntax.schedules import allows_restarts
from groningen.hotspot.collectors import COLLECTOR
from groningen.hotspot.flags import HEAP
from groningen.hotspot.runtime import HOTSPOT
from groningen.scoring.terms import settled
from groningen.sizes import GIB
from groningen.v1 import trial_pb2 as pb
from groningen.v1.config_pb2 import ManagedConfig
from groningen.v1.verdict_pb2 import OUTCOME_IMPROVED
from tests.support.simulation import (
    Subject,
    as_a_server,
    make_config,
    only_with,
    simulate,
)


def canaries(subject, count=6, control_count=0, **managed):
    return simulate(
        subject,
        1,
        managed={"settings_directory": "/settings", **managed},
        server={"first_port": 8000},
        subjects={"count": count, "control_count": control_count},
        budget={"max_trial_count": 44},
    )


@pytest.fixture(scope="module", params=[0, 2])
def tuned(request):
    subject = Subject(only_with("UseParallelGC", 0.6, 0.8), 0.01, 0.01, tamper=as_a_server)
    return canaries(subject, control_count=request.param)


def test_each_block_restarts_a_subject_once_and_spares_the_least_healthy(tuned):
    assert tuned.group.verdict.outcome == OUTCOME_IMPROVED
    assert tuned.config.scoring.throughput_metric == "request_cost"
    blocks, first_control = collections.defaultdict(list), 6 - tuned.config.subjects.control_count
    for trial in tuned.trials:
        blocks[trial.block_number].append(trial)
    for trials in blocks.values():
        exposed = [each.subject_index for each in trials if each.arm_id != BASELINE]
        assert len({each.subject_index for each in trials}) == len(trials)
        assert len(exposed) <= 3
        assert all(index < first_control for index in exposed)


def test_the_arms_swap_places_in_the_confirmation(tuned):
    confirming = [each for each in tuned.trials if each.purpose == pb.PURPOSE_CONFIRMATION]
    places = [each.subject_index for each in confirming if each.arm_id == BASELINE]
    assert len(places) >= 4
    assert all(a != b for a, b in itertools.pairwise(places))


def test_the_first_candidates_are_one_step_from_the_owners_flags(tuned):
    own = HOTSPOT.load_space(tuned.space).baseline
    first = next(each for each in tuned.blocks if each.purpose == pb.PURPOSE_SEARCH)
    for name in set(first.arm_ids) - {BASELINE}:
        settings = dict(tuned.arms[name].candidate.settings)
        changed = {key for key, value in settings.items() if own.get(key) != value}
        # A collector with fixed generations needs NewRatio to keep the room.
        is_switch = changed - {"NewRatio"} == {COLLECTOR}
        assert is_switch or (len(changed) <= 2 and COLLECTOR not in changed)
        assert settings[HEAP] == 4 * GIB


@pytest.mark.parametrize(
    ("fails", "words"),
    [
        (lambda trial: trial.arm_id != BASELINE, "canaries have failed"),
        (lambda trial: trial.arm_id == BASELINE, "failed on the owner's own flags"),
    ],
)
def test_a_pipeline_pauses_itself_when_it_may_be_doing_harm(fails, words):
    def tamper(trial):
        as_a_server(trial)
        if trial.purpose == pb.PURPOSE_SEARCH and fails(trial):
            trial.execution.ending = pb.ENDING_UNHEALTHY

    state = canaries(Subject(tamper=tamper), max_failure_count=2)
    assert words in state.group.pause_reason
    assert len(state.generations) == 1


@pytest.mark.parametrize(
    ("window", "metric"),
    [
        (
            {"cpu_seconds": 30, "load_cpu_seconds": 5, "metrics": {"request_rate": 9}},
            "request_rate",
        ),
        ({"cpu_seconds": 9, "load_cpu_seconds": 1, "metrics": {"request_rate": 9}}, "request_cost"),
        ({"cpu_seconds": 39, "metrics": {"request_rate": 9}}, "request_cost"),
        ({"cpu_seconds": 30, "load_cpu_seconds": 5}, "cpu_load"),
    ],
)
def test_the_baseline_decides_what_throughput_means(window, metric):
    scoring = settled(make_config(server={}).scoring, [pb.Window(seconds=10, **window)], 4)
    assert scoring.throughput_metric == metric
    assert math.isclose({g.metric: g.max_worsening for g in scoring.guardrails}[metric], 0.05)


@pytest.mark.parametrize(
    ("hours", "utc", "is_allowed"),
    [
        ("Mon-Fri 22:00-06:00", "2026-07-04 03:59", True),
        ("Mon-Fri 22:00-06:00", "2026-07-04 04:00", False),
        ("Mon-Fri 22:00-06:00", "2026-07-06 01:00", False),
        ("Sat-Mon 00:00-24:00", "2026-07-05 12:00", True),
        ("9:00-17:00", "2026-07-01 07:00", True),
        ("9:00-17:00", "2026-01-01 07:00", False),
    ],
)
def test_allowed_hours_are_local_and_may_pass_midnight(hours, utc, is_allowed):
    managed = ManagedConfig(allowed_hours=[hours], time_zone="Europe/Amsterdam")
    assert allows_restarts(managed, datetime.fromisoformat(utc).replace(tzinfo=UTC)) == is_allowed
