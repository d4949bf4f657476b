"""Simulated tunings of a long job that search on a small input."""

import pytest

from groningen.config.launches import with_launch
from groningen.errors import ConfigError
from groningen.sizes import MIB
from groningen.v1 import trial_pb2 as pb
from groningen.v1.verdict_pb2 import OUTCOME_IMPROVED, OUTCOME_KEEP_CURRENT
from groningen.v1.watch_pb2 import Release
from tests.support.simulation import ANY_HEAP, Subject, make_config, only_with, simulate
from tests.unit.test_room import memory_follows_heap

SAMPLE = {"sample_args": ["java", "Job", "small"], "check_command": ["./check"]}
SERIAL_IS_BETTER = only_with("UseSerialGC", 0.8, 0.5)
REAL = (pb.PURPOSE_PROBE, pb.PURPOSE_CONFIRMATION)


def tuned(truth=SERIAL_IS_BETTER, change=lambda trial: None, **sections):
    """The real input takes 40 minutes where the sample takes 2 s, and holds five times the data."""

    def tamper(trial):
        if trial.purpose in REAL:
            trial.execution.wall_seconds *= 1200
            trial.gc_summaries[1].heap_after_max_bytes *= 5
        change(trial)

    return simulate(Subject(truth, tamper=tamper), 1, command=SAMPLE, **sections)


def test_only_the_probe_and_the_confirmation_run_the_real_input():
    state = tuned(budget={"max_time": {"seconds": 8 * 3600}})
    for trial in state.trials:
        command = state.config_for(trial).command
        is_real = trial.purpose in REAL
        assert ("small" not in command.args, bool(command.check_command)) == (is_real, is_real)
        assert trial.deadline.seconds > 7000 or trial.purpose != pb.PURPOSE_CONFIRMATION
    verdict = state.group.verdict
    assert (verdict.outcome, verdict.block_count) == (OUTCOME_IMPROVED, 4)
    assert next(e for e in verdict.metrics if e.metric == "wall_time").baseline > 2000
    assert "small" in verdict.tested.sample_command and "small" not in verdict.tested.command


def test_flags_that_suit_only_the_sample_are_not_recommended():
    def slow_on_the_real_input(trial):
        if trial.purpose in REAL and trial.execution.requested_flags:
            trial.execution.wall_seconds *= 1.8

    assert tuned(change=slow_on_the_real_input).group.verdict.outcome == OUTCOME_KEEP_CURRENT


def test_the_heap_floor_is_that_of_the_real_input():
    verdict = tuned(
        lambda flags: (0.8, memory_follows_heap(flags)[1]), search_space=ANY_HEAP
    ).group.verdict
    assert verdict.outcome == OUTCOME_IMPROVED
    assert verdict.tested.candidate_max_heap_bytes >= verdict.tested.heap_floor_bytes == 150 * MIB


def test_a_sample_with_other_flags_is_refused():
    def with_a_small_heap(trial):
        if trial.purpose not in REAL:
            trial.execution.runs[0].flags.append("-Xmx64m")

    failure = tuned(change=with_a_small_heap).group.failure
    assert failure.bad_input and "same JDK and JVM flags" in failure.message


def test_a_sample_that_fails_is_named():
    def fail(trial):
        trial.execution.exit_status = int(trial.purpose not in REAL)

    assert "the sample failed" in tuned(change=fail).group.failure.message


def test_a_server_has_no_sample():
    with pytest.raises(ConfigError, match="only a batch job"):
        simulate(Subject(), 1, command=SAMPLE, server={"first_port": 8000})


def test_a_release_with_another_command_drops_the_sample_of_the_old_one():
    config = make_config(command=SAMPLE)
    assert with_launch(config, Release(java_home="/jdk")).command.sample_args
    assert not with_launch(config, Release(args=["java", "New"])).command.sample_args
