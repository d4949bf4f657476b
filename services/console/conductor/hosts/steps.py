"""What a group must settle with the fleet before its next action. Pure, like the procedure."""

from groningen.config.groups import is_live
from groningen.services.console.conductor import actions, blocks
from groningen.services.console.conductor.actions import Action
from groningen.services.console.conductor.budget import Budget
from groningen.services.console.conductor.state import NO_POSITION, GroupState, is_host_probe
from groningen.v1.trial_pb2 import PURPOSE_FINALS, PURPOSE_PROBE, PURPOSE_SEARCH, Trial

# They run trials, or start JVMs for a probe or a dry run.
_NEED_A_HOST = (
    *(actions.AddTrial, actions.RunTrials, actions.ProbeJvm, actions.Breed),
    *(actions.HoldFinals, actions.ChooseWinner, actions.ConfirmHandPicked, actions.PrepareArm),
    actions.PrepareTrace,
)
# On a host that is never quiet, a noisy answer is better than none.
_MAX_DISTURBED_COUNT = 2
_MAX_RERUN_SHARE = 0.5


def before(action: Action, state: GroupState) -> Action | None:
    """Live subjects run on their owner's hosts, and need nothing of the fleet."""
    group, ticket = state.group, state.ticket
    if isinstance(action, actions.Wait | actions.Done):
        return actions.LeaveHost() if ticket else None
    if is_live(state.config) or state.is_stopping or not isinstance(action, _NEED_A_HOST):
        return None
    if ticket is None or ticket.executor in group.refusals:
        return actions.QueueBlock()
    if isinstance(action, actions.AddTrial) and ticket.block_number != len(state.blocks):
        return actions.QueueBlock()
    if ticket.executor != group.executor and (running := blocks.position(state).open_trials):
        return actions.LoseTrial(running[0])
    if not ticket.executor:
        return actions.AwaitHost()
    if ticket.executor != group.executor or not group.hardware:
        return actions.TakeHost()
    if isinstance(
        action, actions.AddTrial | actions.ProbeJvm | actions.PrepareArm | actions.PrepareTrace
    ):
        return _restart_if_moved(state) or _host_probe(state)
    return None


def _restart_if_moved(state: GroupState) -> Action | None:
    """Arms are compared only on one host."""
    here = state.group.executor
    for trial in blocks.trials_of_last_block(state):
        if trial.validity.valid and trial.execution.executor != here and not is_host_probe(trial):
            return actions.RestartBlock(f"it has moved to executor {here}")
    return None


def _host_probe(state: GroupState) -> Action | None:
    """So that no candidate is blamed for what a host lacks, and no arm meets its cold caches."""
    if state.group.progress.stage == PURPOSE_PROBE:
        return None
    for trial in state.trials:
        is_here = (
            trial.purpose == PURPOSE_PROBE and trial.execution.executor == state.group.executor
        )
        if is_here and trial.validity.valid and shows_the_jvm(trial, state):
            return None
    running = blocks.position(state).open_trials
    return (
        actions.RunTrials(running)
        if running
        else actions.AddTrial(blocks.next_trial(state, NO_POSITION, 0))
    )


def shows_the_jvm(probe: Trial, state: GroupState) -> bool:
    """The group's own probe is where its profile came from."""
    versions = (run.version for run in probe.execution.runs)
    return not is_host_probe(probe) or state.brief_profile.version in versions


def disturbance(state: GroupState) -> str:
    """Why the last block should begin again; empty if it needn't, or has done so too often."""
    if not state.blocks or (block := state.blocks[-1]).purpose == PURPOSE_PROBE:
        return ""
    for trial in blocks.trials_of_last_block(state):
        is_news = trial.HasField("validity") and trial.number > block.restarted_after_trial_number
        is_disturbed = trial.execution.disturbance and not is_host_probe(trial)
        if is_news and is_disturbed and _may_rerun(state):
            return f"trial {trial.number} was disturbed: {trial.execution.disturbance}"
    return ""


def _may_rerun(state: GroupState) -> bool:
    rerun_count = len(state.trials) - state.spent_trial_count
    block, budget = state.blocks[-1], Budget(state)
    is_searching = block.purpose in (PURPOSE_SEARCH, PURPOSE_FINALS)
    needed = len(block.arm_ids) + (2 * budget.reserved_block_count + 1 if is_searching else 0)
    return (
        block.disturbed_count < _MAX_DISTURBED_COUNT
        and budget.seconds_left > budget.seconds_for(needed)
        and rerun_count < _MAX_RERUN_SHARE * state.config.budget.max_trial_count
    )
