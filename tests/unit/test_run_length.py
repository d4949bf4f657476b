"""The quick compiler alone: when it is tried, and how far its gain is claimed to hold."""

import pytest

from groningen.formatting.verdicts import answer_notes
from groningen.sizes import MIB
from groningen.v1.jvm_pb2 import JvmFlag
from groningen.v1.verdict_pb2 import OUTCOME_IMPROVED, OUTCOME_KEEP_CURRENT
from tests.support.simulation import Subject, as_a_server, make_profile, simulate

QUICK = "-XX:TieredStopAtLevel=1"


def subject(factor, tamper):
    profile = make_profile()
    profile.flags["TieredStopAtLevel"].CopyFrom(JvmFlag(value="4"))
    profile.flags["ReservedCodeCacheSize"].CopyFrom(JvmFlag(value=str(240 * MIB)))

    def truth(flags):
        return (factor if flags.get("TieredStopAtLevel") == "1" else 1, 1)

    return Subject(truth=truth, profile=profile, tamper=tamper, time_noise=0.01)


def compiling(share):
    def tamper(trial):
        parts = trial.execution.breakdown
        parts.cpu_seconds = trial.execution.cpu_seconds
        parts.optimizing_compile_seconds = share * parts.cpu_seconds

    return tamper


def test_a_job_that_mostly_compiles_starts_without_c2_and_is_told_its_limit():
    state = simulate(subject(0.5, compiling(0.5)), 1, scoring={"goal": "GOAL_CPU"})
    verdict = state.group.verdict
    assert QUICK in state.arms[state.generations[0].arm_ids[0]].args.flags
    assert (verdict.outcome, QUICK in verdict.flags) == (OUTCOME_IMPROVED, True)
    # After 1 s it leads by 1 s, which code of twice the speed makes up in 2 s more.
    assert verdict.max_run_seconds == pytest.approx(3, rel=0.05)
    assert any("holds for runs of up to about" in each for each in answer_notes(verdict))


def test_a_job_that_is_warm_does_not_start_without_c2():
    state = simulate(subject(1.5, compiling(0.02)), 1)
    assert not any(QUICK in state.arms[e].args.flags for e in state.generations[0].arm_ids)
    assert not state.group.verdict.max_run_seconds


@pytest.mark.parametrize(
    ("settles", "outcome"), [(True, OUTCOME_IMPROVED), (False, OUTCOME_KEEP_CURRENT)]
)
def test_a_server_loses_c2_only_against_a_baseline_that_has_settled(settles, outcome):
    def tamper(trial):
        as_a_server(trial)
        trial.execution.window.settled = settles or QUICK in trial.execution.requested_flags

    search = {"candidates": [{"flags": [QUICK]}], "confirm_only_block_count": 6}
    state = simulate(subject(0.5, tamper), 1, server={"load_command": ["wrk"]}, search=search)
    assert state.group.verdict.outcome == outcome
