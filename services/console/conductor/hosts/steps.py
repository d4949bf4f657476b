"""Decides, with no side effect, whether a group must get or leave a host before its next action."""

from groningen.config.groups import is_live
from groningen.reasons import make_reason
from groningen.services.console.conductor import actions, blocks, updates
from groningen.services.console.conductor.actions import Action, HostAction, Needs
from groningen.services.console.conductor.budget import Budget
from groningen.services.console.conductor.kind import Kind
from groningen.services.console.conductor.state import NO_POSITION, GroupState, is_host_probe
from groningen.v1.reason_pb2 import Reason
from groningen.v1.trial_pb2 import PURPOSE_PROBE, Trial

# On a host that is never quiet, a noisy answer is better than none.
_MAX_DISTURBED_COUNT = 2
_MAX_RERUN_SHARE = 0.5


def prerequisite(action: Action, kind: Kind) -> Action | None:
    """Return what must happen before `action` has the host that it needs, or None if nothing."""
    state, group, ticket = kind.state, kind.state.group, kind.state.ticket
    match action:
        case actions.Wait() | actions.Done():
            return HostAction.LEAVE_HOST if ticket else None
        case actions.RunBlock():
            needs = Needs.HOST
        case actions.Update(needs=needs):
            pass
        case _:
            return None
    # Live subjects run on their owner's hosts.
    if needs == Needs.NOTHING or is_live(state.config) or state.is_stopping:
        return None
    if ticket is None or ticket.executor in group.refusals:
        return HostAction.QUEUE_BLOCK
    if needs == Needs.OWN_TICKET and ticket.block_number != len(state.blocks):
        return HostAction.QUEUE_BLOCK
    if ticket.executor != group.executor and blocks.progress_of(state).open_trials:
        return HostAction.LOSE_TRIALS
    if not ticket.executor:
        return HostAction.AWAIT_HOST
    if ticket.executor != group.executor or not group.hardware:
        return HostAction.TAKE_HOST
    return None if needs == Needs.HOST else _restart_if_moved(state) or _probe_host(kind)


def _restart_if_moved(state: GroupState) -> Action | None:
    """Return an action that restarts the block if it changed host, as its arms must share one."""
    here = state.group.executor
    for trial in state.last_block_trials():
        if trial.validity.valid and trial.execution.executor != here and not is_host_probe(trial):
            return updates.restart_block(make_reason("BLOCK_MOVED", executor=here))
    return None


def _probe_host(kind: Kind) -> Action | None:
    """Return an action that runs the baseline once on a new host, or None if that isn't needed.

    The run keeps the measured arms from meeting a missing file or a cold cache.
    """
    state = kind.state
    if state.group.progress.stage == PURPOSE_PROBE:
        return None
    for trial in state.trials:
        is_here = (
            trial.purpose == PURPOSE_PROBE and trial.execution.executor == state.group.executor
        )
        if is_here and trial.validity.valid and shows_the_jvm(trial, state):
            return None
    if running := blocks.progress_of(state).open_trials:
        return actions.RunBlock(running)
    return updates.add_trials([blocks.plan_trial(kind, NO_POSITION, 0)])


def shows_the_jvm(probe: Trial, state: GroupState) -> bool:
    """Return False only if the trial probed a new host and didn't run the group's JVM version."""
    versions = (run.version for run in probe.execution.runs)
    return not is_host_probe(probe) or state.brief_profile.version in versions


def disturbance(kind: Kind) -> Reason | None:
    """Return a reason to repeat the last block if other load on the host disturbed it, or None."""
    state = kind.state
    if not state.blocks or (block := state.blocks[-1]).purpose == PURPOSE_PROBE:
        return None
    for trial in state.last_block_trials():
        is_new = trial.HasField("validity") and trial.number > block.restarted_after_trial_number
        is_disturbed = trial.execution.disturbance and not is_host_probe(trial)
        if is_new and is_disturbed and _may_rerun(kind):
            cause = trial.execution.disturbance
            return make_reason("TRIAL_DISTURBED", number=trial.number, cause=cause)
    return None


def _may_rerun(kind: Kind) -> bool:
    state = kind.state
    rerun_count = len(state.trials) - state.spent_trial_count
    block, budget = state.blocks[-1], Budget(state)
    needed = len(block.arm_ids) + kind.reserved_trial_count()
    return (
        block.disturbed_count < _MAX_DISTURBED_COUNT
        and budget.seconds_left > budget.seconds_for(needed)
        and rerun_count < _MAX_RERUN_SHARE * state.config.budget.max_trial_count
    )
