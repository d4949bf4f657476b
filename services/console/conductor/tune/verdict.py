"""Completes a verdict with its flags, and with what was tested."""

import collections

from groningen.arms import BASELINE
from groningen.config.drivers import driver_of
from groningen.containers.resources import genes_of
from groningen.delivery.launch import flag_location
from groningen.delivery.pods import change_of
from groningen.hotspot.candidates import Genome
from groningen.hotspot.flags import HEAP
from groningen.scoring.fitness import MIN_GAIN
from groningen.scoring.reasons import explain, reason_words
from groningen.services.console.conductor.conditions import conditions
from groningen.services.console.conductor.state import GroupState, is_candidates_failure
from groningen.services.console.conductor.tune import history
from groningen.sizes import megabytes
from groningen.v1 import verdict_pb2 as pb
from groningen.v1.config_pb2 import ScoringConfig
from groningen.v1.trial_pb2 import PURPOSE_CONFIRMATION, Arm
from groningen.v1.validator_pb2 import BlockMetrics, Hypothesis, JudgeRequest, LookPlan
from groningen.v1.verdict_pb2 import Tested, Verdict

_EARLY_LEVEL = 0.005


def hypothesis(scoring: ScoringConfig, block_count: int) -> Hypothesis:
    """Return the claim that a candidate gains in fitness and stays within the guardrails."""
    return Hypothesis(
        scoring=scoring,
        min_gain=MIN_GAIN,
        looks=LookPlan(block_count=block_count, early_level=_EARLY_LEVEL),
        rejected_outcome=pb.OUTCOME_KEEP_CURRENT,
        undecided_outcome=pb.OUTCOME_UNCONFIRMED,
    )


def judge_request(state: GroupState, out_of_time: bool = False) -> JudgeRequest:
    """Build the request to judge the confirmation, or a search that found nothing to confirm."""
    plan = state.group.block_plan
    request = JudgeRequest(
        hypothesis=hypothesis(state.config.scoring, plan.block_count),
        out_of_time=out_of_time,
        stopped=state.is_stopping,
    )
    if not state.group.HasField("block_plan"):
        request.objection = _why_no_candidate(state)
        return request
    arm = state.arms[plan.arm_id]
    faults = [arm.rejection] if arm.rejection else []
    blocks: dict[int, BlockMetrics] = collections.defaultdict(BlockMetrics)
    for trial in state.trials:
        if trial.purpose == PURPOSE_CONFIRMATION:
            block = blocks[trial.block_number]
            side = block.candidate if trial.arm_id == arm.id else block.baseline
            side.update(trial.validity.metrics)
            if is_candidates_failure(trial):
                faults.append(explain(trial.validity))
    request.blocks.extend(block for block in blocks.values() if block.baseline and block.candidate)
    request.objection, request.fault_count = _objection(state, arm), len(faults)
    if faults:
        request.fault = f"The candidate failed when run again ({faults[-1]})."
    return request


def _why_no_candidate(state: GroupState) -> str:
    failed = [trial.validity for trial in state.trials if is_candidates_failure(trial)]
    rejected = [arm.rejection for arm in state.arms.values() if arm.rejection]
    tried = {trial.arm_id for trial in state.trials if trial.validity.valid} - {BASELINE}
    if state.config.search.confirm_only_block_count:
        reason = "None of the earlier candidates is likely to win within these bounds."
    elif not (tried or failed or rejected):
        reason = "The rules leave no candidate that differs from the current flags."
        reason = "No candidate was run." if len(state.arms) > 1 else reason
    elif tried:
        has_floor = state.space and not state.space.HasField("room")
        reason = (
            f"None of the {len(tried)} candidates tried beat the current flags within "
            f"the guardrails{' and the heap floor' if has_floor else ''}."
        )
    else:
        reason = (
            f"No candidate ran successfully ({explain(failed[-1]) if failed else rejected[-1]})."
        )
    return reason


def completed(state: GroupState, verdict: Verdict) -> Verdict:
    assert state.profile is not None
    verdict.pipeline_id, verdict.group = state.pipeline.id, state.group.name
    verdict.tested.CopyFrom(_tested(state))
    if not state.group.HasField("block_plan"):
        return verdict
    arm = state.arms[state.group.block_plan.arm_id]
    verdict.tested.candidate_flags.extend(arm.args.flags)
    if genes := genes_of(arm.candidate.settings):
        verdict.tested.container_genes.CopyFrom(genes)
    verdict.tested.candidate_max_heap_bytes = arm.candidate.settings[HEAP]
    if verdict.outcome != pb.OUTCOME_KEEP_CURRENT:
        verdict.flags.extend(arm.args.flags)
        verdict.replaced_flags.extend(arm.args.replaced_flags)
        verdict.flag_location = flag_location(state.profile)
        if state.profile.HasField("container"):
            section = driver_of(state.config).section(state.config)
            change = change_of(state.profile.container, arm.args, section)
            verdict.workload_change.CopyFrom(change)
    return verdict


def _objection(state: GroupState, arm: Arm) -> str:
    """Return why a candidate can't be recommended whatever it gains, or nothing if it can."""
    assert state.space is not None
    genome = Genome(state.space)
    if genome.takes_room(arm.candidate.settings):
        return "The candidate leaves the program less room than it has. Tune again."
    heap, floor = arm.candidate.settings[HEAP], history.heap_floor_bytes(state)
    if genome.clears_floor(heap, floor):
        return ""
    return (
        f"The candidate's heap of {megabytes(heap)} is below the heap floor of "
        f"{megabytes(floor)}, as its runs showed a live set of "
        f"{megabytes(history.live_set_bytes(state))}"
        + (" that keeps growing." if history.is_live_set_growing(state) else ".")
    )


def _tested(state: GroupState) -> Tested:
    assert state.profile is not None
    tested = Tested(
        command=state.config.command.args,
        java_version=state.profile.version,
        java_home=state.profile.java_home,
        baseline_flags=state.profile.owner_flags,
        live_set_bytes=history.live_set_bytes(state),
        heap_floor_bytes=history.heap_floor_bytes(state),
        baseline_max_heap_bytes=int(state.profile.flags[HEAP].value),
        generation_count=len(state.generations),
        invalid_trial_counts=collections.Counter(
            reason_words(trial.validity) for trial in state.trials if is_candidates_failure(trial)
        ),
        rejected_candidate_count=sum(bool(arm.rejection) for arm in state.arms.values()),
        cut_off_trial_count=sum(bool(trial.validity.lower_bounds) for trial in state.trials),
        live_set_growing=history.is_live_set_growing(state),
    )
    tested.MergeFrom(conditions(state))
    return tested
