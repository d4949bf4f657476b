import ast
import math
import random
from pathlib import Path

import pytest

from groningen.formatting.reasons import fill_texts
from groningen.reasons import verbatim
from groningen.scoring.metrics import METRICS
from groningen.services.console.conductor.tune.verdict import hypothesis
from groningen.services.validator.judge import judge as decide
from groningen.v1 import verdict_pb2 as pb
from groningen.v1.pipeline_pb2 import BlockPlan
from groningen.v1.validator_pb2 import BlockMetrics, JudgeRequest
from tests.support.simulation import make_config

ONES = dict.fromkeys(METRICS, 1.0) | {"stall_total": 0.0}


def judge(count, memory, time=1.0, time_wobble=0.01, planned=None, **fields):
    """Each block's ratios are the given ones, a little up or down in turn."""
    blocks = []
    for index in range(count):
        sign = 1 if index % 2 else -1
        ratios = {
            "peak_memory": memory * 1.001**sign,
            "wall_time": time * (1 + time_wobble) ** sign,
        }
        blocks.append(BlockMetrics(baseline=ONES, candidate=ONES | ratios))
    scoring = make_config(scoring={"goal": "GOAL_FOOTPRINT"}).scoring
    request = JudgeRequest(
        hypothesis=hypothesis(scoring, BlockPlan(block_count=planned or count)),
        blocks=blocks,
        **fields,
    )
    response = decide(request)
    return fill_texts(response.verdict) if response.HasField("verdict") else None


def test_a_clear_gain_within_the_guardrails_is_improved():
    verdict = judge(6, memory=0.5)
    assert verdict.outcome == pb.OUTCOME_IMPROVED
    assert verdict.gain.low < verdict.gain.change == pytest.approx(1.0)
    memory = next(row for row in verdict.metrics if row.metric == "peak_memory")
    assert (memory.change, memory.mann_whitney_u, memory.cliffs_delta) == (
        pytest.approx(-0.5),
        0,
        -1,
    )
    assert "stall_total" not in [row.metric for row in verdict.metrics]


def test_a_certain_gain_under_two_percent_is_not_worth_shipping():
    verdict = judge(10, memory=0.985)
    assert verdict.gain.p_value < 0.01
    assert verdict.outcome == pb.OUTCOME_KEEP_CURRENT
    assert verdict.detectable_gain > 0


def test_a_broken_guardrail_keeps_the_current_flags():
    verdict = judge(6, memory=0.5, time=1.2)
    assert verdict.outcome == pb.OUTCOME_KEEP_CURRENT
    assert "wall time by +20.0%" in verdict.reason


def test_an_open_guardrail_is_unconfirmed_and_says_what_would_decide():
    verdict = judge(6, memory=0.5, time_wobble=0.15)
    assert verdict.outcome == pb.OUTCOME_UNCONFIRMED
    decided = judge(verdict.deciding_block_count, memory=0.5, time_wobble=0.15)
    assert decided.outcome == pb.OUTCOME_IMPROVED


def test_a_large_gain_is_proven_at_the_first_look_however_high_the_ceiling():
    assert judge(3, memory=0.5, planned=1000) is None
    assert judge(4, memory=0.5, time=0.9, planned=1000).outcome == pb.OUTCOME_IMPROVED


def test_more_looks_need_stronger_evidence_at_each():
    assert judge(10, memory=0.5, time_wobble=0.05, planned=10).outcome == pb.OUTCOME_IMPROVED
    assert judge(10, memory=0.5, time_wobble=0.05, planned=100) is None


@pytest.mark.parametrize("ratios", [{"memory": 1.0}, {"memory": 0.5, "time": 1.1}])
def test_a_hopeless_confirmation_stops_at_its_first_look(ratios):
    assert judge(4, planned=30, **ratios).outcome == pb.OUTCOME_KEEP_CURRENT


def test_an_undecided_candidate_goes_on_until_the_budget_is_spent():
    noisy = {"memory": 0.5, "time": 1.04, "time_wobble": 0.2, "planned": 30}
    assert judge(20, spare_block_count=1, **noisy) is None
    verdict = judge(20, spare_block_count=0, **noisy)
    assert verdict.outcome == pb.OUTCOME_UNCONFIRMED
    assert "The budget ran out after 20 of 30 blocks. 20 fresh blocks prove" in verdict.reason


@pytest.mark.parametrize("count", [0, 1, 2, 3])
def test_running_out_of_time_before_the_first_look_never_improves(count):
    verdict = judge(count, memory=0.5, planned=30, spare_block_count=0)
    assert verdict.outcome == pb.OUTCOME_UNCONFIRMED
    assert verdict.deciding_block_count >= 6


def test_one_failure_of_the_candidate_outweighs_any_gain():
    verdict = judge(10, memory=0.5, fault_count=1, fault=verbatim("out of memory"))
    assert verdict.outcome == pb.OUTCOME_KEEP_CURRENT
    assert "out of memory" in verdict.reason


def test_an_objection_outweighs_any_gain_but_waits_for_a_look():
    assert judge(3, memory=0.5, planned=30, objection=verbatim("too small a heap")) is None
    verdict = judge(10, memory=0.5, planned=30, objection=verbatim("too small a heap"))
    assert (verdict.outcome, verdict.reason) == (pb.OUTCOME_KEEP_CURRENT, "too small a heap")


def test_only_the_validator_sets_an_outcome():
    """A watch's step copies its verdict's outcome, and a check of traces has no blocks."""
    root, setters = Path(__file__).parents[2], set()
    for path in [*root.glob("services/**/*.py"), *root.glob("src/groningen/**/*.py")]:
        if "outcome" not in (text := path.read_text()) or "validator" in path.parts:
            continue
        for node in ast.walk(ast.parse(text)):
            match node:
                case ast.Attribute(attr="outcome", ctx=ast.Store()):
                    setters.add(f"{path.parent.name}: {ast.unparse(node)}")
                case ast.Call(func=ast.Name(id="Verdict") | ast.Attribute(attr="Verdict")):
                    if any(each.arg == "outcome" for each in node.keywords):
                        setters.add(f"{path.parent.name}: Verdict")
    assert setters == {"watcher: ended.outcome", "tracing: Verdict"}


def confirms_server(true_cost, rng, has_covariate=True):
    """Run a test of up to 8 blocks, whose cost varies by 7% with the host and by 1.5% besides."""
    given = {"goal": "GOAL_FOOTPRINT", "throughput_metric": "request_cost"}
    request = JudgeRequest(
        hypothesis=hypothesis(make_config(scoring=given).scoring, BlockPlan(block_count=8))
    )
    while not (response := decide(request)).HasField("verdict"):
        slowness = rng.gauss(0, 0.07)
        cost = true_cost * math.exp(slowness + rng.gauss(0, 0.015))
        request.blocks.add(
            baseline={"peak_memory": 1, "request_cost": 1, "wall_time": 1},
            candidate={"peak_memory": 0.5, "request_cost": cost, "wall_time": 1},
            covariate=slowness * has_covariate,
        )
    return response.verdict.outcome == pb.OUTCOME_IMPROVED


def test_allowing_for_the_host_proves_a_guardrail_sooner_and_no_more_often_falsely():
    rng = random.Random(1)
    assert sum(confirms_server(1.01, rng) for _ in range(20)) >= 18
    assert sum(confirms_server(1.01, rng, has_covariate=False) for _ in range(20)) <= 10
    assert sum(confirms_server(1.051, rng) for _ in range(60)) <= 3
