"""The confirmation of simulated tunings, when the search's favourite disappoints."""

import pytest

from groningen.v1 import trial_pb2 as pb
from groningen.v1.verdict_pb2 import OUTCOME_IMPROVED, OUTCOME_KEEP_CURRENT, OUTCOME_UNCONFIRMED
from tests.support.simulation import Subject, simulate

SERIAL, PARALLEL = "-XX:+UseSerialGC", "-XX:+UseParallelGC"
PICKED = {"search": {"candidates": [{"flags": [SERIAL]}, {"flags": [PARALLEL]}]}}


def serial_then_parallel(flags):
    if flags.get("UseSerialGC") == "true":
        return 0.95, 0.4
    return (0.9, 0.6) if flags.get("UseParallelGC") == "true" else (1.0, 1.0)


def tuned(change, **sections):
    """`change` edits each trial of a candidate in the confirmation."""

    def tamper(trial):
        if trial.purpose == pb.PURPOSE_CONFIRMATION and trial.execution.requested_flags:
            change(trial)

    subject = Subject(serial_then_parallel, 0.02, 0.01, tamper=tamper)
    return simulate(subject, 1, **PICKED | sections)


def slowed(factor, candidate_count=3):
    """Only the first few candidates that come to be confirmed are slowed."""
    seen = {}

    def change(trial):
        if seen.setdefault(trial.arm_id, len(seen)) < candidate_count:
            trial.execution.wall_seconds *= factor

    return change


def test_a_clear_winner_takes_the_fewest_blocks():
    verdict = tuned(slowed(0.8)).group.verdict
    assert (verdict.outcome, verdict.block_count) == (OUTCOME_IMPROVED, 4)
    assert SERIAL in verdict.flags and not verdict.tested.other_candidate_count


def test_a_candidate_that_breaks_a_guardrail_gives_way_to_the_next():
    state = tuned(slowed(1.4, candidate_count=1))
    verdict = state.group.verdict
    assert verdict.outcome == OUTCOME_IMPROVED
    assert verdict.tested.other_candidate_count == 1
    # The verdict rests on none of the earlier candidates' blocks.
    own = [t for t in state.trials if t.arm_id == state.group.block_plan.arm_id]
    own = [t for t in own if t.purpose == pb.PURPOSE_CONFIRMATION]
    assert verdict.block_count == len(own)
    assert next(e.change for e in verdict.metrics if e.metric == "wall_time") < 0


def test_all_the_candidates_share_one_chance_of_a_false_verdict():
    group = tuned(slowed(1.4)).group
    assert (group.verdict.outcome, group.verdict.flags) == (OUTCOME_KEEP_CURRENT, [])
    plans = [*group.other_block_plans, group.block_plan]
    assert len(plans) > 1
    assert sum(each.significance for each in plans) <= 0.05 + 1e-9


@pytest.mark.parametrize("budget", [{"max_trial_count": 60}, {"max_time": {"seconds": 150}}])
def test_an_undecided_candidate_is_not_left_while_there_is_budget(budget):
    def at_the_guardrail(trial):
        trial.execution.wall_seconds = 2.08 * (1.15 if trial.block_number % 2 else 1 / 1.15)

    state = tuned(at_the_guardrail, budget=budget)
    assert state.group.verdict.outcome == OUTCOME_UNCONFIRMED
    assert len(state.trials) >= 59
    assert state.group.progress.elapsed.seconds in range(120, 151)


def test_a_stalled_candidate_is_taken_up_again_without_anothers_estimate():
    seen = {}

    def the_first_stalls_and_the_others_fail(trial):
        if seen.setdefault(trial.arm_id, len(seen)):
            trial.execution.wall_seconds *= 1.6
        else:
            trial.execution.wall_seconds = 2.08 * (1.15 if trial.block_number % 2 else 1 / 1.15)

    group = tuned(the_first_stalls_and_the_others_fail).group
    assert group.other_block_plans and seen[group.block_plan.arm_id] == 0
    assert group.progress.best.arm_id in ("", group.block_plan.arm_id)
