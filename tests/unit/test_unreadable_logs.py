"""A gap in the log parser is Groningen's failure, and no candidate's."""

import pytest

from groningen.v1 import trial_pb2 as pb
from groningen.v1.verdict_pb2 import OUTCOME_IMPROVED
from tests.support.simulation import Subject, only_with, simulate


def tuned(has_gap):
    def tamper(trial):
        if has_gap(trial):
            trial.gc_summaries[1].unparsed_line_count = 30
            trial.gc_summaries[1].unparsed_samples.append("GC(1) Pause Novel")

    subject = Subject(truth=only_with("UseSerialGC", 0.7, 0.7), tamper=tamper)
    return simulate(subject, 1, budget={"max_trial_count": 40})


def test_a_gap_in_one_trial_of_the_confirmation_does_not_cost_the_answer():
    spoiled = []

    def once(trial):
        if trial.purpose == pb.PURPOSE_CONFIRMATION and trial.execution.requested_flags:
            spoiled.append(trial.number)
        return spoiled == [trial.number] and trial.execution.requested_flags

    assert tuned(once).group.verdict.outcome == OUTCOME_IMPROVED
    assert spoiled


def test_the_search_goes_on_without_a_collector_whose_log_is_never_read():
    state = tuned(lambda trial: "-XX:+UseParallelGC" in trial.execution.requested_flags)
    assert any(each.validity.reason == pb.INVALID_REASON_UNTRUSTED_LOG for each in state.trials)
    assert state.group.verdict.outcome == OUTCOME_IMPROVED


@pytest.mark.parametrize(
    "has_gap",
    [
        lambda trial: True,
        lambda trial: trial.execution.requested_flags,
        lambda trial: trial.purpose == pb.PURPOSE_CONFIRMATION,
    ],
    ids=["all", "candidates", "confirmation"],
)
def test_a_gap_that_recurs_ends_the_pipeline_with_its_cause(has_gap):
    state = tuned(has_gap)
    assert state.group.failure.message == (
        "a trial couldn't be measured, however often it was run: "
        "Groningen can't read 30 lines of its GC log, such as 'GC(1) Pause Novel'"
    )
    assert len(state.trials) < 40
