"""When the conductor lets a batch job's runs take turns, on a simulated program."""

import pytest

from groningen.formatting.reasons import render
from groningen.hotspot.tuning.catalogue import CATALOGUE
from groningen.services.console.conductor.overlap import obstacle
from groningen.sizes import GIB
from groningen.v1 import trial_pb2 as pb
from groningen.v1.verdict_pb2 import OUTCOME_IMPROVED, OUTCOME_UNCHANGED
from groningen.v1.work_pb2 import Sharing
from tests.support.simulation import Subject, only_with, simulate

COMPARISON = {"after": {"flags": ["-XX:+UseParallelGC"]}}


def busy(trial):
    trial.execution.idle_seconds = 0
    trial.execution.suspended_seconds = trial.execution.wall_seconds * trial.takes_turns
    if trial.purpose == pb.PURPOSE_PROBE:
        trial.execution.sharing.SetInParent()


def compared(edit=lambda trial: None, **sections):
    def tamper(trial):
        busy(trial)
        edit(trial)

    subject = Subject(time_noise=0.005, memory_noise=0.005, tamper=tamper)
    return simulate(
        subject, 1, **{"comparison": COMPARISON, "command": {"overlap": True}} | sections
    )


def turns_of(state):
    """Return whether each trial that counts took turns."""
    return [each.takes_turns for each in state.measured_trials()]


def test_a_busy_job_takes_turns_and_reports_no_pauses():
    state = compared()
    verdict = state.group.verdict
    assert set(turns_of(state)) == {True}
    assert verdict.tested.turn_block_count == verdict.block_count
    assert {row.metric for row in verdict.metrics} >= {"wall_time", "cpu_time", "peak_memory"}
    assert not [row for row in verdict.metrics if "pause" in row.metric or row.metric == "latency"]


@pytest.mark.parametrize(
    ("sharing", "command", "cause"),
    [
        ({}, {}, None),
        ({"written_paths": ["out/report.xml"]}, {}, "it writes out/report.xml"),
        ({"called_addresses": ["port 5432"]}, {}, "it connects to port 5432"),
        ({"incomplete": True}, {}, "couldn't be recorded"),
        ({}, {"prepare_command": ["./reset"]}, "its prepare command"),
    ],
)
def test_without_the_owners_word_the_probe_decides(sharing, command, cause):
    def edit(trial):
        trial.execution.sharing.MergeFrom(Sharing(**sharing))

    state = compared(edit, command=command)
    assert set(turns_of(state)) == {cause is None}
    assert cause is None or cause in render(obstacle(state))


def test_only_the_confirmation_of_a_tuning_takes_turns():
    subject = Subject(only_with("UseSerialGC", 0.8, 0.5), tamper=busy)
    # The answer's pauses are known only if it has run alone, as the only candidate must have.
    kept = [{"name": name, "keep": True} for name in CATALOGUE]
    space = {"collectors": ["COLLECTOR_SERIAL"], "flags": kept}
    state = simulate(subject, 1, command={"overlap": True}, search_space=space)
    assert state.group.verdict.tested.HasField("candidate_pause_max_seconds")
    assert state.group.verdict.outcome == OUTCOME_IMPROVED
    assert all(t.takes_turns == (t.purpose == pb.PURPOSE_CONFIRMATION) for t in state.trials)


@pytest.mark.parametrize(
    "sections",
    [
        {"command": {"overlap": False}},
        {"comparison": COMPARISON | {"margins": [{"metric": "pause_total", "max_change": 0.5}]}},
        {"scoring": {"safety_limits": [{"metric": "pause_max", "worst_value": 1}]}},
        {"placement": {"cpu_count": 1}},
        {"edit": lambda trial: setattr(trial.execution, "idle_seconds", 2)},
        {"edit": lambda trial: setattr(trial.execution, "peak_memory_bytes", 7 * GIB)},
    ],
)
def test_no_turns_where_they_would_mislead_or_not_fit(sections):
    assert not any(each.takes_turns for each in compared(**sections).trials)


@pytest.mark.parametrize(
    "harm",
    [
        lambda run: setattr(run, "exit_status", 1),
        lambda run: setattr(run.work, "check_failure", "the report is garbled"),
        lambda run: run.work.uncaught_exceptions.update({"TimeoutException": "timed out"}),
        lambda run: setattr(run, "cpu_seconds", run.cpu_seconds / 2),
        lambda run: setattr(run, "idle_seconds", run.wall_seconds / 2),
    ],
)
def test_harm_in_turns_blames_no_arm_and_ends_the_turns(harm):
    def edit(trial):
        if trial.takes_turns and trial.arm_id == "after" and trial.block_number >= 3:
            harm(trial.execution)

    state = compared(edit)
    assert state.group.verdict.outcome == OUTCOME_UNCHANGED
    assert turns_of(state)[:2] == [True, True]
    assert set(turns_of(state)[2:]) == {False}


def test_turns_end_if_they_change_how_much_memory_an_arm_takes():
    def shrink(trial):
        if trial.takes_turns and trial.arm_id == "before":
            trial.execution.peak_memory_bytes //= 2

    state = compared(shrink)
    assert (state.group.verdict.outcome, set(turns_of(state))) == (OUTCOME_UNCHANGED, {False})


def test_turns_end_if_a_timer_gives_one_program_more_work_in_them():
    def checkpoint(trial):
        if trial.takes_turns and trial.arm_id == "after":
            trial.execution.cpu_seconds *= 1.35

    state = compared(checkpoint, comparison={"after": {"args": ["java", "-jar", "new.jar"]}})
    assert any(each.takes_turns for each in state.trials)
    assert state.group.verdict.outcome == OUTCOME_UNCHANGED


def test_both_runs_are_repeated_if_one_is_lost():
    def lose(trial):
        if trial.number == 3:
            trial.execution.ending = pb.ENDING_LOST

    state = compared(lose)
    assert [each.number for each in state.measured_trials()][:2] == [4, 5]
    assert set(turns_of(state)) == {True}
