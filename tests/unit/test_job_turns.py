"""When the conductor lets a batch job's runs take turns, on a simulated program."""

import pytest

from groningen.arms import BASELINE
from groningen.formatting.reasons import render
from groningen.services.console.conductor.overlap import obstacle
from groningen.sizes import GIB
from groningen.v1 import trial_pb2 as pb
from groningen.v1.verdict_pb2 import OUTCOME_IMPROVED, OUTCOME_UNCHANGED
from groningen.v1.work_pb2 import Sharing
from tests.support.simulation import Subject, only_with, simulate

COMPARISON = {"after": {"flags": ["-XX:+UseParallelGC"]}}


def busy(trial):
    """Make the program never idle, and its time vary by a tenth between runs without turns."""
    run = trial.execution
    run.idle_seconds = 0
    run.suspended_seconds = run.wall_seconds * trial.takes_turns
    if trial.purpose == pb.PURPOSE_PROBE:
        run.sharing.SetInParent()
    elif not trial.takes_turns and trial.arm_id not in ("before", BASELINE):
        run.wall_seconds *= 1.08 ** (-1) ** trial.block_number


def compared(edit=lambda trial: None, **sections):
    def tamper(trial):
        busy(trial)
        edit(trial)

    subject = Subject(time_noise=0.005, memory_noise=0.005, tamper=tamper)
    return simulate(
        subject, 1, **{"comparison": COMPARISON, "command": {"overlap": True}} | sections
    )


def turns_of(state):
    """Return whether each trial that counts took turns, after the six blocks that never do."""
    turns = [each.takes_turns for each in state.measured_trials()]
    assert not any(turns[:12])
    return turns[12:]


def test_turns_decide_the_time_sooner_and_measure_nothing_else():
    def shrink(trial):
        if trial.takes_turns and trial.arm_id == "before":
            trial.execution.peak_memory_bytes //= 2

    state, alone = compared(shrink), compared(command={"overlap": False}).group.verdict
    verdict = state.group.verdict
    assert (verdict.outcome, set(turns_of(state))) == (OUTCOME_UNCHANGED, {True})
    assert 0 < verdict.tested.turn_block_count == verdict.block_count - 6 < alone.block_count - 6
    changes = {row.metric: row.change for row in verdict.metrics}
    assert abs(changes["peak_memory"]) < 0.01
    assert "pause_total" in changes


@pytest.mark.parametrize(
    "edit",
    [
        lambda run, block: setattr(run, "wall_seconds", run.wall_seconds * 1.07),
        lambda run, block: setattr(
            run, "peak_memory_bytes", round(run.peak_memory_bytes * 1.3 ** (-1) ** block)
        ),
    ],
)
def test_no_turns_while_the_time_looks_worse_or_memory_is_open(edit):
    def edit_after(trial):
        if trial.arm_id == "after":
            edit(trial.execution, trial.block_number)

    state = compared(edit_after, comparison=COMPARISON | {"block_count": 10})
    assert set(turns_of(state)) == {False}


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


def test_a_tuning_takes_turns_only_for_the_guardrail_on_time():
    subject = Subject(only_with("UseSerialGC", 1, 0.5), 0.005, 0.005, tamper=busy)
    search = {"candidates": [{"flags": ["-XX:+UseSerialGC"]}], "confirm_only_block_count": 20}
    state = simulate(subject, 1, command={"overlap": True}, search=search)
    assert state.group.verdict.outcome == OUTCOME_IMPROVED
    turns = [t.takes_turns for t in state.trials if t.purpose == pb.PURPOSE_CONFIRMATION]
    assert (set(turns[:8]), set(turns[8:])) == ({False}, {True})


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
        if trial.takes_turns and trial.arm_id == "after" and trial.block_number >= 9:
            harm(trial.execution)

    state = compared(edit)
    assert state.group.verdict.outcome == OUTCOME_UNCHANGED
    assert turns_of(state)[:2] == [True, True]
    assert set(turns_of(state)[2:]) == {False}


def test_turns_end_if_a_timer_gives_one_program_more_work_in_them():
    def checkpoint(trial):
        if trial.takes_turns and trial.arm_id == "after":
            trial.execution.cpu_seconds *= 1.35

    state = compared(checkpoint, comparison={"after": {"args": ["java", "-jar", "new.jar"]}})
    assert any(each.takes_turns for each in state.trials)
    assert state.group.verdict.outcome == OUTCOME_UNCHANGED


def test_both_runs_are_repeated_if_one_is_lost():
    def lose(trial):
        if trial.number == 15:
            trial.execution.ending = pb.ENDING_LOST

    state = compared(lose)
    assert [each.number for each in state.measured_trials()][12:14] == [16, 17]
    assert set(turns_of(state)) == {True}
