"""Carries out the procedure's actions by calling the other services. It stores nothing."""

import asyncio
import math
from collections.abc import Sequence

from groningen.jvm.candidates import BASELINE, arm_id
from groningen.rpc.peers import Peers
from groningen.rpc.services import EXECUTOR, GENERATOR, HYPOTHESIZER, VALIDATOR
from groningen.scoring.metrics import PEAK_MEMORY
from groningen.scoring.pressure import pressure_of
from groningen.services.console.conductor import actions, notices, verdicts
from groningen.services.console.conductor.blocks import new_block
from groningen.services.console.conductor.budget import Budget
from groningen.services.console.conductor.estimates import search_estimates
from groningen.services.console.conductor.state import Change, TuningState
from groningen.stats.power import MIN_BLOCK_COUNT
from groningen.v1 import pipeline_pb2, trial_pb2
from groningen.v1.executor_pb2 import DryRunRequest, ProbeJvmRequest
from groningen.v1.generator_pb2 import BaselineUsage, BuildSearchSpaceRequest, GenerateArgsRequest
from groningen.v1.hypothesizer_pb2 import (
    ProposeGenerationRequest,
    RankCandidatesRequest,
    RankedCandidate,
)
from groningen.v1.jvm_pb2 import Candidate, ExperimentArgs, JvmProfile, SearchSpace
from groningen.v1.pipeline_pb2 import ConfirmationPlan, Estimate, Event, Generation
from groningen.v1.trial_pb2 import Arm, Purpose
from groningen.v1.verdict_pb2 import Verdict


class Performer:
    """For one action on one state."""

    def __init__(self, peers: Peers, state: TuningState) -> None:
        self._peers = peers
        self._state = state
        self._change = state.change()
        self._records = self._change.records
        self._pipeline = self._records.pipeline

    async def perform(self, action: actions.PlanAction) -> Change:
        match action:
            case actions.AddBaselineBlock(purpose, trial_count):
                self._add_block(purpose, [BASELINE] * trial_count)
            case actions.AddTrial(trial):
                self._records.trials.append(trial)
            case actions.ProbeJvm():
                await self._probe_jvm(action)
            case actions.BuildSpace():
                await self._build_space()
            case actions.Breed(max_candidate_count):
                await self._breed(max_candidate_count)
            case actions.EndSearch():
                self._end_search("its share of the budget is spent")
            case actions.HoldFinals(among, finalist_count):
                await self._hold_finals(among, finalist_count)
            case actions.ChooseWinner(among):
                await self._choose_winner(among)
            case actions.ConfirmHandPicked():
                await self._confirm_hand_picked()
            case actions.JudgeConfirmation(out_of_time):
                await self._judge_confirmation(out_of_time)
            case actions.Fail(failure):
                self._pipeline.failure.CopyFrom(failure)
                self._end(pipeline_pb2.PIPELINE_STATE_FAILED)
        return self._change

    async def _probe_jvm(self, action: actions.ProbeJvm) -> None:
        request = ProbeJvmRequest(run=action.run)
        profile = await self._peers.call(
            EXECUTOR, lambda stub: stub.ProbeJvm, request, replica=self._pipeline.executor
        )
        others = [run for run in action.finished_runs if run.main != profile.main]
        profile.start_count = len(action.finished_runs) - len(others)
        profile.other_jvm_count = len(others)
        profile.other_jvm_flags.extend(dict.fromkeys(flag for run in others for flag in run.flags))
        await self._space_for(profile, usage=None)
        self._records.profile = profile
        if action.finished_runs:
            self._change.events.append(notices.on_profile(profile))

    async def _build_space(self) -> None:
        state = self._state
        logs = state.calibration_logs()
        usage = BaselineUsage(
            heap_floor_bytes=state.heap_floor_bytes(),
            heap_capacity_bytes=max(log.heap_capacity_max_bytes for log in logs),
            peak_memory_bytes=int(max(each[PEAK_MEMORY] for each in state.metrics_of(BASELINE))),
            allocated_bytes=round(
                max(log.allocation_bytes_per_second * log.elapsed_seconds for log in logs)
            ),
            stopped_share=max(pressure_of(each).stopped_share for each in state.measured_trials()),
        )
        self._records.space = await self._space_for(state.profile, usage)
        self._change.events += notices.on_calibration(state, self._records.space)

    async def _space_for(
        self, profile: JvmProfile | None, usage: BaselineUsage | None
    ) -> SearchSpace:
        request = BuildSearchSpaceRequest(config=self._state.config, profile=profile, usage=usage)
        return await self._peers.call(GENERATOR, lambda stub: stub.BuildSearchSpace, request)

    async def _breed(self, max_candidate_count: int) -> None:
        request = ProposeGenerationRequest(history=self._state.history())
        proposal = await self._peers.call(
            HYPOTHESIZER, lambda stub: stub.ProposeGeneration, request
        )
        self._show_best(proposal.best, self._state.arms.get(proposal.best.arm_id))
        if proposal.notice:
            self._change.events.append(notices.notice(proposal.notice))
        if not proposal.candidates:
            self._end_search(proposal.stop_reason)
            return
        arms = await self._arms_for(proposal.candidates[:max_candidate_count])
        number = len(self._state.generations) + 1
        self._records.generations.append(
            Generation(number=number, arm_ids=[arm.id for arm in arms])
        )
        self._add_block(
            trial_pb2.PURPOSE_SEARCH, [BASELINE, *(a.id for a in arms if not a.rejection)]
        )
        self._records.blocks[-1].cutoffs.update(proposal.cutoffs)

    def _end_search(self, why: str) -> None:
        self._pipeline.progress.stage = trial_pb2.PURPOSE_FINALS
        count = len(self._state.generations)
        self._change.events.append(
            notices.notice(f"The search ends after {count} generation(s): {why}.")
        )

    async def _hold_finals(self, among: Sequence[str], count: int) -> None:
        ranked = await self._rank(among, count)
        if len(ranked) == 1 and ranked[0].estimate.trial_count:
            await self._confirm(ranked[0])
            return
        arms = await self._arms_for([each.candidate for each in ranked])
        if runnable := [arm.id for arm in arms if not arm.rejection]:
            self._show_best(ranked[0].estimate, arms[0])
            self._add_block(trial_pb2.PURPOSE_FINALS, [BASELINE, *runnable])

    async def _choose_winner(self, among: Sequence[str]) -> None:
        for winner in await self._rank(among, 1):
            await self._confirm(winner)

    async def _confirm(self, winner: RankedCandidate) -> None:
        (arm,) = await self._arms_for([winner.candidate])
        if arm.rejection:
            return
        self._show_best(winner.estimate, arm)
        budget = Budget(self._state, arm.id)
        needed = budget.blocks_needed(expected_gain=math.log(winner.estimate.fitness))
        planned = max(MIN_BLOCK_COUNT, min(needed, budget.trials_left // 2))
        self._plan_confirmation(arm, self._state.config.search.confirm_only_block_count or planned)

    async def _rank(self, among: Sequence[str], count: int) -> Sequence[RankedCandidate]:
        """Ends the pipeline if no candidate is worth confirming."""
        request = RankCandidatesRequest(
            history=self._state.history(),
            arm_ids=among,
            block_count=Budget(self._state).reserved_block_count,
            max_result_count=count,
        )
        ranking = await self._peers.call(HYPOTHESIZER, lambda stub: stub.RankCandidates, request)
        if not ranking.candidates and among:
            return await self._rank([], count)
        if not ranking.candidates:
            await self._finish(verdicts.nothing_to_confirm(self._state))
        return ranking.candidates

    async def _confirm_hand_picked(self) -> None:
        assert self._state.space is not None
        (arm,) = await self._arms_for(self._state.space.hand_picked)
        self._plan_confirmation(arm, self._state.config.search.confirm_only_block_count)

    def _plan_confirmation(self, arm: Arm, block_count: int) -> None:
        self._pipeline.confirmation.CopyFrom(
            ConfirmationPlan(arm_id=arm.id, block_count=block_count)
        )
        self._pipeline.progress.stage = trial_pb2.PURPOSE_CONFIRMATION
        self._pipeline.progress.best_flags[:] = arm.args.flags
        message = f"Confirming in up to {block_count} fresh blocks: {' '.join(arm.args.flags)}"
        self._change.events.append(notices.notice(message))

    async def _judge_confirmation(self, out_of_time: bool) -> None:
        request = verdicts.confirmation_so_far(self._state, out_of_time)
        judged = await self._peers.call(VALIDATOR, lambda stub: stub.JudgeConfirmation, request)
        self._pipeline.progress.confirmation_block_count = len(request.blocks)
        if judged.HasField("verdict"):
            await self._finish(judged.verdict)
        else:
            self._add_block(
                trial_pb2.PURPOSE_CONFIRMATION, [BASELINE, self._pipeline.confirmation.arm_id]
            )

    async def _arms_for(self, candidates: Sequence[Candidate]) -> list[Arm]:
        """Makes and dry-runs those that are new."""
        state = self._state
        by_id = {arm_id(each.settings): each for each in candidates}
        new = {name: each for name, each in by_id.items() if name not in state.arms}
        if new:
            request = GenerateArgsRequest(
                space=state.space, profile=state.profile, candidates=new.values()
            )
            generated = await self._peers.call(GENERATOR, lambda stub: stub.GenerateArgs, request)
            self._records.arms += await asyncio.gather(
                *map(self._dry_run, new, new.values(), generated.args)
            )
        for arm in self._records.arms:
            if arm.rejection:
                message = f"A dry run refused {' '.join(arm.args.flags)}: {arm.rejection}"
                self._change.events.append(
                    Event(kind=pipeline_pb2.EVENT_KIND_CANDIDATE_REJECTED, message=message)
                )
        known = state.arms | {arm.id: arm for arm in self._records.arms}
        return [known[name] for name in by_id]

    async def _dry_run(self, name: str, candidate: Candidate, args: ExperimentArgs) -> Arm:
        request = DryRunRequest(profile=self._state.brief_profile, args=args)
        answer = await self._peers.call(
            EXECUTOR, lambda stub: stub.DryRun, request, replica=self._pipeline.executor
        )
        return Arm(id=name, candidate=candidate, args=args, rejection=answer.rejection)

    def _add_block(self, purpose: Purpose.ValueType, arm_ids: list[str]) -> None:
        self._records.blocks.append(new_block(self._state, purpose, arm_ids))
        self._pipeline.progress.stage = purpose

    def _show_best(self, best: Estimate, arm: Arm | None) -> None:
        progress = self._pipeline.progress
        progress.ClearField("best")
        progress.ClearField("best_flags")
        if arm and best.fitness > 1:
            progress.best.CopyFrom(best)
            progress.best_flags.extend(arm.args.flags)

    async def _finish(self, verdict: Verdict) -> None:
        verdict = verdicts.completed(self._state, verdict)
        if self._state.generations or self._state.earlier:
            verdict.estimates.CopyFrom(await search_estimates(self._peers, self._state, verdict))
        self._pipeline.verdict.CopyFrom(verdict)
        self._end(pipeline_pb2.PIPELINE_STATE_FINISHED)

    def _end(self, state: pipeline_pb2.PipelineState.ValueType) -> None:
        self._pipeline.state = state
        self._change.events.append(Event(kind=pipeline_pb2.EVENT_KIND_PIPELINE_ENDED))
