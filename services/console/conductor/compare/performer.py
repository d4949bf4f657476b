"""Carries out a comparison's own actions."""

from groningen.config.comparisons import (
    AFTER,
    ARM_IDS,
    BEFORE,
    arm_of,
    distinct_arm_ids,
    format_arm,
)
from groningen.errors import GroningenError, UnavailableError
from groningen.formatting.comparisons import HEADLINES
from groningen.hotspot.collectors import switches_off
from groningen.hotspot.flags import merged_settings, settings_of
from groningen.rpc.peers import Peers
from groningen.rpc.services import EXECUTOR, VALIDATOR
from groningen.services.console.conductor import actions, failures, notices, probes
from groningen.services.console.conductor.blocks import add_block
from groningen.services.console.conductor.compare import verdict as comparisons
from groningen.services.console.conductor.state import Change, GroupState
from groningen.stats.power import MIN_BLOCK_COUNT
from groningen.v1.config_pb2 import ArmConfig
from groningen.v1.executor_pb2 import DryRunRequest
from groningen.v1.jvm_pb2 import ExperimentArgs, JvmProfile
from groningen.v1.pipeline_pb2 import BlockPlan, Failure
from groningen.v1.trial_pb2 import PURPOSE_COMPARISON, Arm, Trial
from groningen.v1.verdict_pb2 import OUTCOME_INCONCLUSIVE, OUTCOME_REGRESSED, Verdict


class _RefusedFlagsError(GroningenError):
    pass


class ComparisonPerformer:
    def __init__(self, peers: Peers, state: GroupState, change: Change) -> None:
        self._peers = peers
        self._state = state
        self._change = change
        self._group = change.records.group

    async def perform(self, action: actions.PrepareArm | actions.JudgeComparison) -> None:
        if isinstance(action, actions.JudgeComparison):
            await self._judge(action.out_of_time)
            return
        try:
            await self._prepare(action.arm_id, action.probe)
        except UnavailableError:
            raise
        except GroningenError as error:
            message = f"{format_arm(self._state.config, action.arm_id)} can't be run: {error}"
            # A watch withdraws the flags of an arm that is blamed.
            blamed = action.arm_id * isinstance(error, _RefusedFlagsError)
            self._change.fail(Failure(message=message, arm_id=blamed), self._state.pipeline)

    async def _prepare(self, arm_id: str, probe: Trial) -> None:
        """Raises GroningenError if its JVM isn't there, or refuses its flags."""
        state, records = self._state, self._change.records
        profile = await self._profile(arm_id, probe)
        if state.config.HasField("trace"):
            probes.require_method_timing(profile)
        arm = Arm(id=arm_id, args=_args_for(arm_of(state.config, arm_id), profile), profile=profile)
        arm.profile.ClearField("flags")
        if arm.args.flags:
            request = DryRunRequest(
                profile=arm.profile, args=arm.args, config=state.config_of(arm_id)
            )
            if arm.args.drop_owner_flags:
                request.profile.ClearField("owner_flags")
            answer = await self._peers.call(
                EXECUTOR, lambda stub: stub.DryRun, request, replica=self._group.executor
            )
            if answer.rejection:
                raise _RefusedFlagsError(
                    f"Java {profile.version} refuses its flags: {answer.rejection}"
                )
        records.arms.append(arm)
        records.profile = profile if arm_id == BEFORE else None
        block_count = state.config.comparison.block_count
        self._group.block_plan.CopyFrom(BlockPlan(arm_id=AFTER, block_count=block_count))
        self._change.events.append(notices.on_arm(state.config, arm))

    async def _profile(self, arm_id: str, probe: Trial) -> JvmProfile:
        state = self._state
        if state.profile and arm_id not in distinct_arm_ids(state.config):
            return state.profile
        config = state.config_of(arm_id)
        return await probes.profile_of_main(self._peers, self._group.executor, config, probe)

    async def _judge(self, out_of_time: bool) -> None:
        request = comparisons.so_far(self._state, out_of_time)
        if out_of_time and len(request.blocks) < MIN_BLOCK_COUNT:
            self._change.fail(failures.too_few_blocks(len(request.blocks)), self._state.pipeline)
            return
        judged = await self._peers.call(VALIDATOR, lambda stub: stub.JudgeComparison, request)
        self._group.progress.complete_block_count = len(request.blocks)
        if judged.HasField("verdict"):
            self._conclude(comparisons.completed(self._state, judged.verdict))
        else:
            add_block(self._state, self._change, PURPOSE_COMPARISON, ARM_IDS)

    def _conclude(self, verdict: Verdict) -> None:
        is_traced = self._state.config.HasField("trace") and not self._state.is_stopping
        if is_traced and verdict.outcome in (OUTCOME_REGRESSED, OUTCOME_INCONCLUSIVE):
            self._group.held_verdict.CopyFrom(verdict)
            message = f"{HEADLINES[verdict.outcome]}. Both arms are now traced, to find where."
            self._change.events.append(notices.notice(message))
        else:
            self._change.finish(verdict)


def _args_for(arm: ArmConfig, profile: JvmProfile) -> ExperimentArgs:
    if arm.drop_owner_flags:
        return ExperimentArgs(
            flags=arm.flags, replaced_flags=profile.owner_flags, drop_owner_flags=True
        )
    inherited = [*profile.owner_flags, *profile.other_jvm_flags]
    flags = [*switches_off(inherited, arm.flags), *arm.flags]
    names = merged_settings(flags).keys()
    replaced = [each for each in profile.owner_flags if settings_of(each).keys() <= names]
    return ExperimentArgs(flags=flags, replaced_flags=replaced)
