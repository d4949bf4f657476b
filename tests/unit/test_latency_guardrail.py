"""The default guardrail on a server's p99, which allows a few milliseconds."""

import asyncio
import random

import pytest

from groningen.v1 import verdict_pb2 as pb
from tests.support.simulation import FormulaHost, Subject, as_a_server, conduct, new_state

SMALL = "-XX:+UseSerialGC"


def verdict_on(p99, candidates_p99, **scoring):
    """Confirm a candidate that halves the memory, with a p99 that varies by 15% between windows."""
    rng = random.Random(1)

    def serve(trial):
        is_candidate = SMALL in trial.execution.requested_flags
        trial.execution.peak_memory_bytes //= 1 + is_candidate
        as_a_server(trial)
        usual = candidates_p99 if is_candidate else p99
        trial.execution.window.metrics["latency"] = usual * rng.lognormvariate(0, 0.15)

    state = new_state(
        seed=1,
        server={"load_command": ["wrk", "http://localhost:{port}/"]},
        search={"candidates": [{"flags": [SMALL]}], "confirm_only_block_count": 6},
        scoring={"goal": "GOAL_FOOTPRINT"} | scoring,
    )
    # A real pipeline keeps only what its owner gave, and its group has the defaults.
    del state.pipeline.config.scoring.guardrails[len(scoring.get("guardrails", [])) :]
    host = FormulaHost(Subject(time_noise=0.005, memory_noise=0.01, tamper=serve), 1)
    return asyncio.run(conduct(state, host)).group.verdict


def guardrail_of(verdict):
    return next(each for each in verdict.guardrails if each.metric == "latency")


def test_a_short_p99_that_is_noisy_but_unchanged_is_cleared():
    verdict = verdict_on(0.003, 0.003)
    assert (verdict.outcome, guardrail_of(verdict).max_worsening) == (pb.OUTCOME_IMPROVED, 1)


@pytest.mark.parametrize(("p99", "candidates_p99"), [(0.001, 0.004), (0.01, 0.025), (0.1, 0.15)])
def test_a_real_rise_still_breaks_it(p99, candidates_p99):
    assert guardrail_of(verdict_on(p99, candidates_p99)).status == pb.GUARDRAIL_STATUS_BROKEN


def test_the_owners_own_guardrail_holds_exactly():
    verdict = verdict_on(0.003, 0.0045, guardrails=[{"metric": "latency", "max_worsening": 0.1}])
    assert guardrail_of(verdict).max_worsening == pytest.approx(0.1)
    assert guardrail_of(verdict).status == pb.GUARDRAIL_STATUS_BROKEN
