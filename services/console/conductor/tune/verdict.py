"""Completes a verdict with its flags, and with what was tested."""

import collections

from groningen.arms import BASELINE
from groningen.containers.resources import genes_of
from groningen.delivery.launch import flag_location
from groningen.delivery.pods import change_of
from groningen.hotspot.candidates import Genome
from groningen.hotspot.flags import HEAP
from groningen.scoring.reasons import explain, reason_words
from groningen.services.console.conductor.conditions import conditions
from groningen.services.console.conductor.state import GroupState, is_candidates_failure
from groningen.services.console.conductor.tune import history
from groningen.sizes import megabytes
from groningen.v1 import verdict_pb2 as pb
from groningen.v1.trial_pb2 import PURPOSE_CONFIRMATION, Arm
from groningen.v1.validator_pb2 import BlockMetrics, JudgeConfirmationRequest
from groningen.v1.verdict_pb2 import Tested, Verdict


def confirmation_so_far(state: GroupState, out_of_time: bool) -> JudgeConfirmationRequest:
    plan = state.group.block_plan
    request = JudgeConfirmationRequest(
        scoring=state.config.scoring,
        planned_block_count=plan.block_count,
        out_of_time=out_of_time,
        stopped=state.is_stopping,
        candidate_failure=state.arms[plan.arm_id].rejection,
    )
    blocks: dict[int, BlockMetrics] = collections.defaultdict(BlockMetrics)
    for trial in state.trials:
        if trial.purpose == PURPOSE_CONFIRMATION:
            block = blocks[trial.block_number]
            side = block.candidate if trial.arm_id == plan.arm_id else block.baseline
            side.update(trial.validity.metrics)
            if is_candidates_failure(trial):
                request.candidate_failure = explain(trial.validity)
    request.blocks.extend(block for block in blocks.values() if block.baseline and block.candidate)
    return request


def nothing_to_confirm(state: GroupState) -> Verdict:
    """Return the verdict of a search with no contender. With no blocks, it bounds no gain."""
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
    return Verdict(outcome=pb.OUTCOME_KEEP_CURRENT, reason=reason)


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
    if verdict.outcome != pb.OUTCOME_KEEP_CURRENT and (veto := _veto(state, arm, verdict.tested)):
        verdict.outcome, verdict.deciding_block_count = pb.OUTCOME_KEEP_CURRENT, 0
        verdict.reason = veto
    if verdict.outcome != pb.OUTCOME_KEEP_CURRENT:
        verdict.flags.extend(arm.args.flags)
        verdict.replaced_flags.extend(arm.args.replaced_flags)
        verdict.flag_location = flag_location(state.profile)
        if state.profile.HasField("container"):
            change = change_of(state.profile.container, arm.args, state.config.kubernetes)
            verdict.workload_change.CopyFrom(change)
    return verdict


def _veto(state: GroupState, arm: Arm, tested: Tested) -> str:
    """Return why a candidate can't be recommended whatever it gains, or nothing if it can."""
    assert state.space is not None
    genome = Genome(state.space)
    if genome.takes_room(arm.candidate.settings):
        return "The candidate leaves the program less room than it has. Tune again."
    heap, floor = tested.candidate_max_heap_bytes, tested.heap_floor_bytes
    if genome.clears_floor(heap, floor):
        return ""
    return (
        f"The candidate's heap of {megabytes(heap)} is below the heap floor of "
        f"{megabytes(floor)}, as its runs showed a live set of {megabytes(tested.live_set_bytes)}"
        + (" that keeps growing." if tested.live_set_growing else ".")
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
