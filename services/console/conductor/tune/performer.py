"""Carries out the search, the finals and the confirmation."""

import asyncio
import math
from collections.abc import Sequence

from groningen.arms import BASELINE, arm_id
from groningen.rpc.peers import Peers
from groningen.rpc.services import EXECUTOR, GENERATOR, HYPOTHESIZER, VALIDATOR
from groningen.services.console.conductor import actions, notices, subjects
from groningen.services.console.conductor.blocks import add_block
from groningen.services.console.conductor.budget import Budget
from groningen.services.console.conductor.state import Change, GroupState
from groningen.services.console.conductor.tune import verdict as verdicts
from groningen.services.console.conductor.tune.estimates import (
    add_estimates,
    note_leaders,
    note_standings,
)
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
from groningen.v1.trial_pb2 import Arm, Purpose
from groningen.v1.verdict_pb2 import Verdict


class TuningPerformer:
    def __init__(self, peers: Peers, state: GroupState, change: Change) -> None:
        self._peers = peers
        self._state = state
        self._change = change
        self._records = self._change.records
        self._group = self._records.group

    async def perform(self, action: actions.TuningAction) -> None:
        match action:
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

    async def _breed(self, max_candidate_count: int) -> None:
        request = ProposeGenerationRequest(history=self._state.history())
        proposal = await self._peers.call(
            HYPOTHESIZER, lambda stub: stub.ProposeGeneration, request
        )
        best = next(iter(proposal.leaders), Estimate())
        self._show_best(best, self._state.arms.get(best.arm_id))
        note_standings(self._group, self._state, proposal)
        if proposal.notice:
            self._change.events.append(notices.notice(proposal.notice))
        if not proposal.candidates:
            self._end_search(proposal.stop_reason)
            return
        count = subjects.most_candidates(self._state, max_candidate_count)
        arms = await self._arms_for(proposal.candidates[:count])
        number = len(self._state.generations) + 1
        self._records.generations.append(
            Generation(
                number=number,
                arm_ids=[arm.id for arm in arms],
                config_revision=self._group.config_revision,
                start_offset=self._group.progress.elapsed,
            )
        )
        self._change.events.append(
            Event(kind=pipeline_pb2.EVENT_KIND_GENERATION_STARTED, generation_number=number)
        )
        runnable = [arm.id for arm in arms if not arm.rejection]
        self._add_block(trial_pb2.PURPOSE_SEARCH, [*subjects.baselines(self._state), *runnable])
        self._records.blocks[-1].cutoffs.update(proposal.cutoffs)

    async def note_leader(self) -> None:
        """For a wait between generations, as otherwise only breeding estimates it."""
        if self._state.has_measured_a_candidate():
            request = EstimateCandidatesRequest(history=self._state.history(), max_result_count=5)
            answer = await self._peers.call(
                HYPOTHESIZER, lambda stub: stub.EstimateCandidates, request
            )
            for best in answer.estimates[:1]:
                self._show_best(best, self._state.arms[best.arm_id])
            note_leaders(self._group, self._state, answer.estimates)

    def _end_search(self, why: str) -> None:
        self._group.progress.stage = trial_pb2.PURPOSE_FINALS
        count = len(self._state.generations)
        self._change.events.append(
            notices.notice(f"The search ends after {count} generation(s): {why}.")
        )
        self._change.events += notices.on_untried_candidates(self._state)

    async def _hold_finals(self, among: Sequence[str], count: int) -> None:
        ranked = await self._rank(among, count)
        if len(ranked) == 1 and ranked[0].estimate.trial_count:
            await self._confirm(ranked[0])
            return
        arms = await self._arms_for([each.candidate for each in ranked])
        if runnable := [arm.id for arm in arms if not arm.rejection]:
            self._show_best(ranked[0].estimate, arms[0])
            self._add_block(trial_pb2.PURPOSE_FINALS, [*subjects.baselines(self._state), *runnable])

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
        self._group.block_plan.CopyFrom(BlockPlan(arm_id=arm.id, block_count=block_count))
        self._group.progress.stage = trial_pb2.PURPOSE_CONFIRMATION
        self._group.progress.best_flags[:] = arm.args.flags
        message = f"Confirming in up to {block_count} fresh blocks: {' '.join(arm.args.flags)}"
        if not self._state.is_stopping:
            self._change.events.append(notices.notice(message))

    async def _judge_confirmation(self, out_of_time: bool) -> None:
        request = verdicts.confirmation_so_far(self._state, out_of_time)
        judged = await self._peers.call(VALIDATOR, lambda stub: stub.JudgeConfirmation, request)
        self._group.progress.complete_block_count = len(request.blocks)
        if judged.HasField("verdict"):
            await self._finish(judged.verdict)
        else:
            self._add_block(
                trial_pb2.PURPOSE_CONFIRMATION, [BASELINE, self._group.block_plan.arm_id]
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
        if self._state.is_stopping:
            # It won't be run, and a stop mustn't wait for an executor.
            return Arm(id=name, candidate=candidate, args=args)
        request = DryRunRequest(
            profile=self._state.brief_profile, args=args, config=self._state.config
        )
        answer = await self._peers.call(
            EXECUTOR, lambda stub: stub.DryRun, request, replica=self._group.executor
        )
        return Arm(id=name, candidate=candidate, args=args, rejection=answer.rejection)

    def _add_block(self, purpose: Purpose.ValueType, arm_ids: Sequence[str]) -> None:
        add_block(self._state, self._change, purpose, arm_ids)

    def _show_best(self, best: Estimate, arm: Arm | None) -> None:
        progress = self._group.progress
        progress.ClearField("best")
        progress.ClearField("best_flags")
        if arm and best.fitness > 1:
            progress.best.CopyFrom(best)
            progress.best_flags.extend(arm.args.flags)

    async def _finish(self, verdict: Verdict) -> None:
        self._change.finish(verdicts.completed(self._state, verdict))
        if self._state.generations or self._state.earlier:
            await add_estimates(self._peers, self._state, self._group)
