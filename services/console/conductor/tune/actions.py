"""The updates that search, run the best candidates again (the finals), and confirm the winner."""

import asyncio
import functools
import math
from collections.abc import Sequence

from groningen.arms import BASELINE, arm_id
from groningen.reasons import make_reason
from groningen.rpc.services import EXECUTOR, GENERATOR, HYPOTHESIZER, VALIDATOR
from groningen.services.console.conductor.actions import Needs, UpdateContext, update
from groningen.services.console.conductor.tune import history
from groningen.services.console.conductor.tune import verdict as verdicts
from groningen.services.console.conductor.tune.budget import (
    TuningBudget,
    baselines,
    max_candidate_count,
)
from groningen.services.console.conductor.tune.estimates import (
    add_estimates,
    note_leaders,
    note_standings,
)
from groningen.services.console.conductor.updates import append_block
from groningen.stats.power import MIN_BLOCK_COUNT
from groningen.v1 import pipeline_pb2, trial_pb2
from groningen.v1.executor_pb2 import DryRunRequest
from groningen.v1.generator_pb2 import GenerateArgsRequest
from groningen.v1.hypothesizer_pb2 import (
    EstimateCandidatesRequest,
    ProposeGenerationRequest,
    RankCandidatesRequest,
    RankedCandidate,
)
from groningen.v1.jvm_pb2 import Candidate, ExperimentArgs
from groningen.v1.pipeline_pb2 import BlockPlan, Estimate, Event, Generation
from groningen.v1.reason_pb2 import Reason
from groningen.v1.trial_pb2 import Arm
from groningen.v1.verdict_pb2 import Verdict


@update(Needs.HOST)
async def breed(context: UpdateContext, max_count: int) -> None:
    """Get the next generation of candidates and add its block, or end the search if it is empty."""
    request = ProposeGenerationRequest(history=history.search_history(context.state))
    proposal = await context.peers.call(HYPOTHESIZER, lambda stub: stub.ProposeGeneration, request)
    best = next(iter(proposal.leaders), Estimate())
    _show_best(context, best, context.state.arms.get(best.arm_id))
    note_standings(context.group, context.state, proposal)
    if proposal.HasField("notice"):
        context.notify(proposal.notice)
    if not proposal.candidates:
        _end_search(context, proposal.stop_reason)
        return
    count = max_candidate_count(context.state, max_count)
    arms = await _arms_for(context, proposal.candidates[:count])
    number = len(context.state.generations) + 1
    context.records.generations.append(
        Generation(
            number=number,
            arm_ids=[arm.id for arm in arms],
            config_revision=context.group.config_revision,
            start_offset=context.group.progress.elapsed,
        )
    )
    context.events.append(
        Event(kind=pipeline_pb2.EVENT_KIND_GENERATION_STARTED, generation_number=number)
    )
    runnable = [arm.id for arm in arms if not arm.rejection]
    append_block(context, trial_pb2.PURPOSE_SEARCH, [*baselines(context.state), *runnable])


@update()
async def estimate_leaders(context: UpdateContext) -> None:
    """Refresh the best candidates that the group's progress shows, before the group waits."""
    if history.has_measured_a_candidate(context.state):
        request = EstimateCandidatesRequest(
            history=history.search_history(context.state), max_result_count=5
        )
        answer = await context.peers.call(
            HYPOTHESIZER, lambda stub: stub.EstimateCandidates, request
        )
        for best in answer.estimates[:1]:
            _show_best(context, best, context.state.arms[best.arm_id])
        note_leaders(context.group, context.state, answer.estimates)


@update()
async def end_search(context: UpdateContext) -> None:
    _end_search(context, make_reason("SEARCH_BUDGET_SPENT"))


def _end_search(context: UpdateContext, why: Reason) -> None:
    context.group.progress.stage = trial_pb2.PURPOSE_FINALS
    count = len(context.state.generations)
    context.notify(make_reason("SEARCH_ENDED", generation_count=count, cause=why))
    picked = context.state.space.hand_picked if context.state.space else []
    if untried := sum(arm_id(each.settings) not in context.state.arms for each in picked):
        context.warn(make_reason("CANDIDATES_UNTRIED", count=untried))


@update(Needs.HOST)
async def hold_finals(context: UpdateContext, among: Sequence[str], count: int) -> None:
    """Add a block that reruns the best `count` arms of `among`, or of all if it is empty.

    If only one candidate is left and it has been measured, plan its confirmation instead.
    """
    ranked = await _rank(context, among, count)
    if len(ranked) == 1 and ranked[0].estimate.trial_count:
        await _confirm(context, ranked[0])
        return
    arms = await _arms_for(context, [each.candidate for each in ranked])
    if runnable := [arm.id for arm in arms if not arm.rejection]:
        _show_best(context, ranked[0].estimate, arms[0])
        append_block(context, trial_pb2.PURPOSE_FINALS, [*baselines(context.state), *runnable])


@update(Needs.HOST)
async def choose_winner(context: UpdateContext, among: Sequence[str]) -> None:
    """Plan the confirmation of the best arm of `among`, or of all arms if it is empty."""
    for winner in await _rank(context, among, 1):
        await _confirm(context, winner)


async def _confirm(context: UpdateContext, winner: RankedCandidate) -> None:
    (arm,) = await _arms_for(context, [winner.candidate])
    if arm.rejection:
        return
    _show_best(context, winner.estimate, arm)
    budget = TuningBudget(context.state, arm.id)
    needed = budget.blocks_needed(expected_gain=math.log(winner.estimate.fitness))
    planned = max(MIN_BLOCK_COUNT, min(needed, budget.trials_left // 2))
    _plan_confirmation(
        context, arm, context.state.config.search.confirm_only_block_count or planned
    )


async def _rank(
    context: UpdateContext, among: Sequence[str], count: int
) -> Sequence[RankedCandidate]:
    """Return the best candidates. If none is worth confirming, end the group with a verdict."""
    request = RankCandidatesRequest(
        history=history.search_history(context.state),
        arm_ids=among,
        block_count=TuningBudget(context.state).reserved_block_count,
        max_result_count=count,
    )
    ranking = await context.peers.call(HYPOTHESIZER, lambda stub: stub.RankCandidates, request)
    if not ranking.candidates and among:
        return await _rank(context, [], count)
    if not ranking.candidates:
        empty = verdicts.judge_request(context.state)
        judged = await context.peers.call(VALIDATOR, lambda stub: stub.Judge, empty)
        await _finish(context, judged.verdict)
    return ranking.candidates


@update(Needs.HOST)
async def confirm_hand_picked(context: UpdateContext) -> None:
    assert context.state.space is not None
    (arm,) = await _arms_for(context, context.state.space.hand_picked)
    _plan_confirmation(context, arm, context.state.config.search.confirm_only_block_count)


def _plan_confirmation(context: UpdateContext, arm: Arm, block_count: int) -> None:
    context.group.block_plan.CopyFrom(BlockPlan(arm_id=arm.id, block_count=block_count))
    context.group.progress.stage = trial_pb2.PURPOSE_CONFIRMATION
    context.group.progress.best_flags[:] = arm.args.flags
    flags = " ".join(arm.args.flags)
    message = make_reason("CONFIRMATION_BEGINS", block_count=block_count, flags=flags)
    if not context.state.is_stopping:
        context.notify(message)


@update()
async def judge_confirmation(context: UpdateContext, out_of_time: bool) -> None:
    """End the group with a verdict, or add another block if the judge needs one."""
    request = verdicts.judge_request(context.state, out_of_time)
    judged = await context.peers.call(VALIDATOR, lambda stub: stub.Judge, request)
    context.group.progress.complete_block_count = len(request.blocks)
    if judged.HasField("verdict"):
        await _finish(context, judged.verdict)
    else:
        append_block(
            context, trial_pb2.PURPOSE_CONFIRMATION, [BASELINE, context.group.block_plan.arm_id]
        )


async def _arms_for(context: UpdateContext, candidates: Sequence[Candidate]) -> list[Arm]:
    """Return an arm for each candidate, creating and dry-running the arms that are new."""
    state = context.state
    by_id = {arm_id(each.settings): each for each in candidates}
    new = {name: each for name, each in by_id.items() if name not in state.arms}
    if new:
        request = GenerateArgsRequest(
            space=state.space, profile=state.profile, candidates=new.values()
        )
        generated = await context.peers.call(GENERATOR, lambda stub: stub.GenerateArgs, request)
        context.records.arms += await asyncio.gather(
            *map(functools.partial(_dry_run, context), new, new.values(), generated.args)
        )
    for arm in context.records.arms:
        if arm.rejection:
            flags = " ".join(arm.args.flags)
            message = make_reason("CANDIDATE_REJECTED", flags=flags, cause=arm.rejection)
            context.notify(message, pipeline_pb2.EVENT_KIND_CANDIDATE_REJECTED)
    known = state.arms | {arm.id: arm for arm in context.records.arms}
    return [known[name] for name in by_id]


async def _dry_run(
    context: UpdateContext, name: str, candidate: Candidate, args: ExperimentArgs
) -> Arm:
    if context.state.is_stopping:
        # It won't be run, and a stop mustn't wait for an executor.
        return Arm(id=name, candidate=candidate, args=args)
    request = DryRunRequest(
        profile=context.state.brief_profile, args=args, config=context.state.config
    )
    answer = await context.peers.call(
        EXECUTOR, lambda stub: stub.DryRun, request, replica=context.group.executor
    )
    return Arm(id=name, candidate=candidate, args=args, rejection=answer.rejection)


def _show_best(context: UpdateContext, best: Estimate, arm: Arm | None) -> None:
    progress = context.group.progress
    progress.ClearField("best")
    progress.ClearField("best_flags")
    if arm and best.fitness > 1:
        progress.best.CopyFrom(best)
        progress.best_flags.extend(arm.args.flags)


async def _finish(context: UpdateContext, verdict: Verdict) -> None:
    context.finish(verdicts.completed(context.state, verdict))
    if context.state.generations or context.state.earlier:
        await add_estimates(context.peers, context.state, context.group)
