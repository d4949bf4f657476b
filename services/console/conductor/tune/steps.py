"""Tuning: what comes between its blocks, as a pure step."""

import math
from collections.abc import Callable

from groningen.arms import BASELINE
from groningen.config.checks.pipeline import min_trial_count
from groningen.services.console.conductor import actions, failures, probes, repeating, subjects
from groningen.services.console.conductor.actions import Action
from groningen.services.console.conductor.budget import Budget
from groningen.services.console.conductor.state import GroupState
from groningen.services.console.conductor.tune import pacing
from groningen.stats.power import MIN_BLOCK_COUNT
from groningen.v1 import trial_pb2 as pb

# Two candidates and the baseline.
_SMALLEST_BLOCK = 3
_MAX_FINALISTS = 5


def between_blocks(state: GroupState) -> Action:
    if state.has_outdated_space:
        return actions.BuildSpace()
    return _BY_STAGE[state.group.progress.stage](state)


def stopping(state: GroupState) -> Action:
    if state.has_outdated_space:
        return actions.BuildSpace()
    if state.group.HasField("block_plan"):
        return actions.JudgeConfirmation(out_of_time=False)
    if not state.has_measured_a_candidate():
        return actions.GiveUp()
    if state.has_unseen_revision:
        return actions.TakeSnapshot()
    return actions.ChooseWinner(sorted({trial.arm_id for trial in state.measured_trials()}))


def _after_probe(state: GroupState) -> Action:
    if (probe := probes.instrumented(state, BASELINE)) is None:
        return actions.AddBlock(pb.PURPOSE_PROBE, [BASELINE])
    if state.profile is None or not state.profile.start_count:
        if action := probes.next_step(state, BASELINE):
            return action
        runs, wanted = probe.execution.runs, state.config.command.main_jvm
        if (run := probes.main_run(runs, wanted)) is None:
            return actions.Fail(failures.no_such_jvm(wanted, runs))
        return actions.ProbeJvm(run, probe)
    count = subjects.calibration_trial_count(state)
    return actions.AddBlock(pb.PURPOSE_CALIBRATION, [BASELINE] * count)


def _after_calibration(state: GroupState) -> Action:
    budget = Budget(state)
    if (scoring := state.settled(state.config.scoring)) != state.config.scoring:
        return actions.SettleScoring(scoring)
    if state.space is None:
        if failure := repeating.failure_to_repeat(state, BASELINE):
            return actions.Fail(failure)
        if budget.total_trial_count < min_trial_count(state.config):
            return actions.Fail(failures.too_little_time(state, budget))
        return actions.BuildSpace()
    if state.config.search.confirm_only_block_count:
        return actions.ConfirmHandPicked() if state.space.hand_picked else actions.ChooseWinner([])
    # The first generation comes before the finals' share.
    return pacing.before_generation(state) or actions.Breed(
        max(_SMALLEST_BLOCK, budget.spare_trial_count - 1)
    )


def _in_search(state: GroupState) -> Action:
    if action := pacing.before_generation(state):
        return action
    budget = Budget(state)
    room = budget.search_trial_count
    if not state.has_measured_a_candidate():
        # With no finalist, all but the shortest confirmation is better spent on finding one.
        room = max(room, budget.trials_left - 2 * MIN_BLOCK_COUNT)
    return actions.Breed(room - 1) if room >= _SMALLEST_BLOCK else actions.EndSearch()


def _in_finals(state: GroupState) -> Action:
    """Each round drops the weakest, so the runs go to the close contenders."""
    rounds = state.blocks_for(pb.PURPOSE_FINALS)
    among = list(rounds[-1].arm_ids) if rounds else []
    room = Budget(state).finals_trial_count
    if room < _SMALLEST_BLOCK:
        return actions.ChooseWinner(among)
    count = max(2, min(_MAX_FINALISTS, round(math.sqrt(room)), room - 1))
    return actions.HoldFinals(among, max(2, subjects.most_candidates(state, count)))


def _in_confirmation(state: GroupState) -> Action:
    budget = Budget(state, state.group.block_plan.arm_id)
    return actions.JudgeConfirmation(out_of_time=budget.seconds_left < 2 * budget.trial_seconds)


_BY_STAGE: dict[int, Callable[[GroupState], Action]] = {
    pb.PURPOSE_PROBE: _after_probe,
    pb.PURPOSE_CALIBRATION: _after_calibration,
    pb.PURPOSE_SEARCH: _in_search,
    pb.PURPOSE_FINALS: _in_finals,
    pb.PURPOSE_CONFIRMATION: _in_confirmation,
}
