"""Comparing: what comes between its blocks, as a pure step."""

from groningen.config.comparisons import ARM_IDS, BEFORE, distinct_arm_ids
from groningen.services.console.conductor import actions, failures, probes, repeating
from groningen.services.console.conductor.actions import Action
from groningen.services.console.conductor.budget import Budget
from groningen.services.console.conductor.state import GroupState
from groningen.services.console.conductor.trace import steps
from groningen.v1 import trial_pb2 as pb
from groningen.v1.pipeline_pb2 import Failure


def between_blocks(state: GroupState) -> Action:
    if state.group.HasField("held_verdict"):
        return steps.traced_step(state)
    if failed := state.failure_since_resume():
        return actions.Fail(failures.of_arm(failed, state.config))
    programs = distinct_arm_ids(state.config)
    if unprobed := [each for each in programs if probes.instrumented(state, each) is None]:
        return actions.AddBlock(pb.PURPOSE_PROBE, unprobed)
    for arm_id in ARM_IDS:
        if not state.arms[arm_id].HasField("profile"):
            probed = arm_id if arm_id in programs else BEFORE
            probe = probes.instrumented(state, probed)
            assert probe is not None
            return probes.next_step(state, probed) or actions.PrepareArm(arm_id, probe)
    for failure in filter(None, (repeating.failure_to_repeat(state, each) for each in programs)):
        return actions.Fail(failure)
    if (scoring := state.settled(state.config.scoring)) != state.config.scoring:
        return actions.SettleScoring(scoring)
    budget = Budget(state)
    return actions.JudgeComparison(out_of_time=budget.seconds_left < budget.comparison_seconds)


def stopping(state: GroupState) -> Action:
    if state.group.HasField("held_verdict"):
        return actions.Fail(Failure(message="it was stopped"))
    has_begun = state.group.progress.stage == pb.PURPOSE_COMPARISON
    return actions.JudgeComparison(out_of_time=False) if has_begun else actions.GiveUp()
