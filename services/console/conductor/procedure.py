"""Every kind of pipeline, as a pure step from a group's stored state to its next action."""

from collections.abc import Sequence
from typing import Protocol

from groningen.config.pipelines import A_RESUME, has_ended
from groningen.services.console.conductor import actions, auto_pause, blocks, failures, subjects
from groningen.services.console.conductor.actions import Action
from groningen.services.console.conductor.budget import Budget
from groningen.services.console.conductor.compare import steps as comparing
from groningen.services.console.conductor.hosts import steps as hosting
from groningen.services.console.conductor.state import GroupState, is_candidates_failure
from groningen.services.console.conductor.trace import steps as tracing
from groningen.services.console.conductor.tune import pacing
from groningen.services.console.conductor.tune import steps as tuning
from groningen.v1 import trial_pb2 as pb
from groningen.v1.pipeline_pb2 import PIPELINE_KIND_COMPARE, PIPELINE_KIND_TRACE, PIPELINE_KIND_TUNE
from groningen.v1.trial_pb2 import Trial


class Procedure(Protocol):
    """What one kind of pipeline does when no trial is open."""

    def between_blocks(self, state: GroupState) -> Action: ...

    def stopping(self, state: GroupState) -> Action: ...


_PROCEDURES: dict[int, Procedure] = {
    PIPELINE_KIND_TUNE: tuning,
    PIPELINE_KIND_COMPARE: comparing,
    PIPELINE_KIND_TRACE: tracing,
}


def step(state: GroupState) -> Action:
    """For a pipeline that is running, paused or stopping."""
    action = hosted_step(state)
    return hosting.before(action, state) or action


def hosted_step(state: GroupState) -> Action:
    """As if the group always had its host."""
    group, procedure = state.group, _PROCEDURES[state.kind]
    if group.HasField("failure") and group.seen_resume_count < state.pipeline.resume_count:
        # An update may be what mends it, and it has no generation to wait for.
        return (
            actions.TakeSnapshot()
            if state.space is None and state.has_unseen_revision
            else actions.ClearFailure()
        )
    if has_ended(group):
        return _restored(state) or actions.Done()
    position = blocks.position(state)
    for trial in position.open_trials:
        if trial.execution.ending:
            return actions.ValidateTrial(trial)
    if state.is_stopping:
        running = position.open_trials
        return actions.StopTrial(running[0]) if running else procedure.stopping(state)
    if reason := auto_pause.reason_to_pause(state):
        running = position.open_trials
        return actions.StopTrial(running[0]) if running else actions.Pause(reason)
    if state.is_paused and not position.open_trials:
        return _restored(state) or actions.Wait(A_RESUME)
    if not group.executor:
        return actions.Place()
    return _in_block(state, position) or procedure.between_blocks(state)


def _restored(state: GroupState) -> Action | None:
    """None once nothing is on our flags. Only what has gone well can wait for the allowed hours."""
    group = state.group
    is_pressing = state.is_stopping or group.HasField("failure") or group.pause_reason
    return actions.Restore(heeds_hours=not is_pressing) if group.needs_restoring else None


def _in_block(state: GroupState, position: blocks.BlockProgress) -> Action | None:
    if (reason := hosting.disturbance(state)) and _may_go_on(state):
        running = position.open_trials
        return actions.RunTrials(running) if running else actions.RestartBlock(reason, True)
    if (place := position.next_position) is not None and not state.is_paused:
        subject = subjects.free_subject(state, place, position.open_trials)
        if subject is not None and _may_go_on(state):
            return actions.AddTrial(blocks.next_trial(state, place, subject))
    if position.open_trials:
        return _see_through(state, position.open_trials)
    if position.stuck_on:
        return actions.Fail(failures.of_trial(position.stuck_on, state.config))
    return None


def _see_through(state: GroupState, trials: Sequence[Trial]) -> Action:
    config = state.config
    has_rules = (
        config.search_space.flags or config.search_space.collectors or config.search.candidates
    )
    # A misspelt flag shouldn't take a whole run of a long job to find.
    is_unprofiled = state.kind == PIPELINE_KIND_TUNE and state.profile is None
    if has_rules and is_unprofiled and trials[0].execution.runs:
        return actions.ProbeJvm(trials[0].execution.runs[0], probe=None)
    return actions.RunTrials(trials)


def _may_go_on(state: GroupState) -> bool:
    """Whether the rest of the last block is still worth running."""
    purpose = state.blocks[-1].purpose
    if purpose != state.group.progress.stage:
        return False
    if state.kind != PIPELINE_KIND_TUNE:
        return not any(map(is_candidates_failure, blocks.trials_of_last_block(state)))
    if purpose == pb.PURPOSE_SEARCH and pacing.is_generation_over(state):
        return False
    if purpose == pb.PURPOSE_CONFIRMATION:
        return not any(map(is_candidates_failure, blocks.trials_of_last_block(state)))
    if purpose in (pb.PURPOSE_SEARCH, pb.PURPOSE_FINALS) and state.config.budget.HasField(
        "max_time"
    ):
        return not blocks.trials_of_last_block(state) or Budget(state).spare_trial_count > 0
    return True
