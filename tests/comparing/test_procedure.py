"""The comparison procedure and the real validator, on simulated arms."""

import collections
import itertools

import numpy as np
import pytest
from junitparser import Error, Failure, JUnitXml, Skipped

from groningen.config.checks.pipeline import check_config
from groningen.config.defaults import with_defaults
from groningen.errors import ConfigError
from groningen.formatting import comparisons
from groningen.formatting.junit import as_junit
from groningen.sizes import MIB
from groningen.stats.paired import Differences, adjusted_p_values
from groningen.v1 import verdict_pb2 as pb
from groningen.v1.config_pb2 import PipelineConfig
from groningen.v1.pipeline_pb2 import Pipeline
from groningen.v1.trial_pb2 import PURPOSE_COMPARISON
from tests.support.simulation import Subject, as_a_server, only_with, simulate, simulate_comparison

PARALLEL = {"flags": ["-XX:+UseParallelGC"]}


def compared(time=1.0, memory=1.0, noise=0.01, seed=1, **comparison):
    subject = Subject(only_with("UseParallelGC", time, memory), noise, noise)
    return simulate_comparison(subject, seed, **comparison)


def findings(verdict):
    return {row.metric: row.outcome for row in verdict.metrics if row.HasField("margin")}


@pytest.mark.parametrize(
    ("time", "memory", "outcome"),
    [
        (1.0, 1.0, pb.OUTCOME_UNCHANGED),
        (1.02, 1.05, pb.OUTCOME_UNCHANGED),
        (1.2, 1.0, pb.OUTCOME_REGRESSED),
        (0.5, 1.2, pb.OUTCOME_REGRESSED),
        (0.8, 1.0, pb.OUTCOME_IMPROVED),
        (20.0, 1.0, pb.OUTCOME_REGRESSED),
    ],
)
def test_a_clear_case_ends_at_the_first_look(time, memory, outcome):
    verdict = compared(time, memory).group.verdict
    assert (verdict.outcome, verdict.block_count, list(verdict.flags)) == (outcome, 6, [])


def test_a_regression_names_its_metric_and_no_other():
    verdict = compared(memory=1.3).group.verdict
    assert findings(verdict) == {
        "wall_time": pb.OUTCOME_UNCHANGED,
        "cpu_time": pb.OUTCOME_UNCHANGED,
        "peak_memory": pb.OUTCOME_REGRESSED,
    }
    (row,) = (each for each in verdict.metrics if each.metric == "peak_memory")
    assert row.low < 0.3 < row.high
    assert (row.mann_whitney_u, row.cliffs_delta, row.effect_size) == (36, 1, "large")
    assert "peak memory" in verdict.reason
    assert "wall time" not in verdict.reason


def test_each_block_has_both_arms_in_a_random_order():
    blocks = compared().blocks_for(PURPOSE_COMPARISON)
    assert {tuple(each.arm_ids) for each in blocks} == {("before", "after"), ("after", "before")}


def test_noise_leaves_it_open_and_the_blocks_that_it_names_decide():
    first = compared(noise=0.07, seed=2, block_count=8).group.verdict
    assert first.outcome == pb.OUTCOME_INCONCLUSIVE
    assert f"--max-blocks {first.deciding_block_count}" in comparisons.as_markdown(first)
    again = compared(noise=0.07, seed=3, block_count=first.deciding_block_count).group.verdict
    assert again.outcome == pb.OUTCOME_UNCHANGED


def test_margins_can_be_changed_and_lifted():
    margins = [{"metric": "throughput", "max_change": 0.5}, {"metric": "cpu_time"}]
    verdict = compared(time=1.2, margins=margins).group.verdict
    assert verdict.outcome == pb.OUTCOME_UNCHANGED
    assert list(findings(verdict)) == ["wall_time", "peak_memory"]


@pytest.mark.parametrize("flags", [[], PARALLEL["flags"]])
def test_the_collectors_work_decides_only_between_like_jvms(flags):
    def leak(trial):
        log = trial.gc_summaries[1]
        log.allocated_bytes, log.heap_after_max_bytes = 500 * MIB, 40 * MIB
        log.heap_after_max_bytes *= 2 if trial.arm_id == "after" else 1

    subject = Subject(time_noise=0.01, memory_noise=0.01, tamper=leak)
    verdict = simulate_comparison(subject, 1, after={"label": "v2", "flags": flags}).group.verdict
    assert findings(verdict).get("live_set") == (None if flags else pb.OUTCOME_REGRESSED)
    assert verdict.comparison.collector_changes[0].startswith("Live set rose from 40 MiB to 80 MiB")


@pytest.mark.parametrize("arm_id", ["before", "after"])
def test_an_arm_that_fails_once_is_an_error_that_names_it(arm_id):
    def crash(trial):
        trial.execution.exit_status = int(trial.arm_id == arm_id and trial.block_number == 4)

    group = simulate_comparison(Subject(tamper=crash), 1).group
    assert not group.HasField("verdict")
    assert group.failure.arm_id == arm_id
    assert f"the {arm_id} arm failed" in group.failure.message
    (case,) = next(iter(JUnitXml.fromstring(as_junit(Pipeline(groups=[group])).encode())))
    assert isinstance(case.result[0], Error)


def test_when_time_runs_out_it_judges_what_it_has():
    def within(seconds):
        subject = Subject(only_with("UseParallelGC", 1.5, 1), 0.01, 0.01)
        budget = {"max_time": {"seconds": seconds}}
        return simulate(subject, 1, comparison={"after": PARALLEL}, budget=budget).group

    short, enough = within(20), within(45)
    assert "6 blocks are needed, and 3 fitted" in short.failure.message
    assert enough.verdict.outcome == pb.OUTCOME_REGRESSED and enough.verdict.block_count < 10


@pytest.mark.parametrize("before", [{}, {"flags": ["-Xmx1g"]}])
def test_live_arms_swap_subjects(before):
    state = simulate(
        Subject(only_with("UseParallelGC", 1.3, 1), 0.01, 0.01, tamper=as_a_server),
        1,
        managed={"settings_directory": "/settings"},
        server={"first_port": 8000},
        subjects={"count": 2},
        comparison={"before": before, "after": PARALLEL},
    )
    seats = collections.Counter((t.arm_id, t.subject_index) for t in state.measured_trials())
    assert list(seats.values()) == [3] * 4
    found = findings(state.group.verdict)
    assert found["request_cost"] == found["latency"] == pb.OUTCOME_REGRESSED


def test_a_default_margin_does_not_lapse_when_some_runs_lack_its_metric():
    numbers = itertools.count(-2)

    def serve(trial):
        as_a_server(trial)
        if trial.arm_id == "after" or next(numbers) > 0:
            trial.execution.window.metrics["error_share"] = 0.2 * (trial.arm_id == "after")

    sections = {"managed": {"settings_directory": "/settings"}, "server": {"first_port": 8000}}
    comparison = {"after": PARALLEL, "block_count": 6}
    subject = Subject(time_noise=0.001, memory_noise=0.001, tamper=serve)
    state = simulate(subject, 1, subjects={"count": 2}, comparison=comparison, **sections)
    assert state.group.verdict.outcome == pb.OUTCOME_INCONCLUSIVE
    assert "Not every run showed error_share" in state.group.verdict.reason


def test_junit_has_a_case_for_each_metric_that_decides():
    margins = [{"metric": "peak_memory", "max_change": 0.001}]
    group = compared(time=1.2, margins=margins).group
    group.verdict.comparison.after.label = "<v2> & \x1b"
    (suite,) = JUnitXml.fromstring(as_junit(Pipeline(id="p", groups=[group])).encode())
    assert {case.name: [type(each) for each in case.result] for case in suite} == {
        "both arms run": [],
        "wall_time": [Failure],
        "cpu_time": [Failure],
        "peak_memory": [Skipped],
    }
    assert (suite.tests, suite.failures, suite.skipped) == (4, 2, 1)


def test_many_metrics_share_one_chance_of_a_false_alarm():
    rng = np.random.default_rng(1)
    families = ([*map(Differences, rng.standard_t(2, size=(8, 10)))] for _ in range(600))
    alarms = sum(min(map(abs, adjusted_p_values(each))) <= 0.05 for each in families)
    assert 15 <= alarms <= 42


def test_a_stray_run_hides_no_steady_change():
    steady = [0.04, 0.05, 0.06] * 5
    assert 0 < adjusted_p_values([Differences([*steady, -0.8]), Differences([0.0] * 16)])[0] < 0.01


@pytest.mark.parametrize(
    ("sections", "words"),
    [
        ({"comparison": {"after": {"image": "shop:2"}}}, "after.image: it takes the kubernetes"),
        ({"comparison": {"after": {"flags": ["-javaagent:x"]}}}, "after.flags: only -Xmx"),
        ({"comparison": {"before": {"java_home": "jdk"}}}, "must be an absolute path"),
        ({"comparison": {"block_count": 5}}, "blocks must be from 6"),
        ({"comparison": {"margins": [{"metric": "liveset"}]}}, "did you mean live_set"),
        ({"comparison": {"block_count": 9}, "budget": {"max_trial_count": 9}}, "at least 20"),
        ({"comparison": {"after": PARALLEL}, "search": {"candidates": [PARALLEL]}}, "no search"),
        (
            {"comparison": {"after": {"args": ["java"]}}, "command": {"working_directory": "/"}},
            "before.args: there is no command",
        ),
    ],
)
def test_a_wrong_comparison_is_refused(sections, words):
    command = {"command": {"args": ["java", "Job"], "working_directory": "/"}}
    with pytest.raises(ConfigError, match=words):
        check_config(with_defaults(PipelineConfig(**command | sections)))


def test_a_named_margin_that_was_not_measured_is_no_pass():
    margins = [{"metric": "allocation", "max_change": 0.1}]
    verdict = compared(margins=margins).group.verdict
    assert verdict.outcome == pb.OUTCOME_INCONCLUSIVE and "allocation" in verdict.reason


@pytest.mark.parametrize(
    ("status", "outcome"), [(201, pb.OUTCOME_IMPROVED), (302, pb.OUTCOME_REGRESSED)]
)
def test_a_release_that_is_quick_only_as_it_redirects_has_regressed(status, outcome):
    def serve(trial):
        as_a_server(trial)
        replies = trial.execution.window.replies
        replies.count = replies.status_counts[status if trial.arm_id == "after" else 200] = 6000

    subject = Subject(only_with("UseParallelGC", 0.5, 1), 0.01, 0.01, tamper=serve)
    state = simulate(subject, 1, comparison={"after": PARALLEL}, server={"first_port": 8000})
    assert state.group.verdict.outcome == outcome
