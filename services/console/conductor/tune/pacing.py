"""Holds a generation back for another service's signals, and for the owner's changes."""

from groningen.reasons import make_reason
from groningen.services.console.conductor import actions, updates
from groningen.services.console.conductor.actions import Action
from groningen.services.console.conductor.state import GroupState
from groningen.services.console.conductor.tune import search_space
from groningen.services.console.conductor.tune.actions import estimate_leaders
from groningen.v1.config_pb2 import SYNC_MODE_RELEASE_AFTER, SYNC_MODE_RELEASE_AND_END


def before_generation(state: GroupState) -> Action | None:
    """Return what must happen before the next generation or the finals, or None if nothing."""
    pipeline, group, mode = state.pipeline, state.group, state.config.sync.mode
    last = len(state.generations)
    if mode == SYNC_MODE_RELEASE_AND_END and last and not is_generation_over(state):
        reason = make_reason("AWAITS_GENERATION_END", number=last)
        return actions.Wait(reason, last, _seconds_left(state), estimate_leaders())
    needed = {SYNC_MODE_RELEASE_AND_END: last + 1, SYNC_MODE_RELEASE_AFTER: last}.get(mode, 0)
    if pipeline.released_generation_number < needed:
        reason = make_reason("AWAITS_GENERATION_RELEASE", number=needed)
        return actions.Wait(reason, needed, first=estimate_leaders())
    if state.has_unseen_revision:
        return updates.adopt_revision(search_space.rebuild_space)
    if group.seen_candidate_count < len(pipeline.added_candidates):
        return search_space.take_candidate()
    return None


def is_generation_over(state: GroupState) -> bool:
    """Return whether the end of the last generation has been signalled, or is overdue."""
    return state.config.sync.mode == SYNC_MODE_RELEASE_AND_END and (
        state.pipeline.ended_generation_number >= len(state.generations)
        or _seconds_left(state) <= 0
    )


def _seconds_left(state: GroupState) -> float:
    start, now = state.generations[-1].start_offset, state.group.progress.elapsed
    end = start.ToMilliseconds() + state.config.sync.max_generation_time.ToMilliseconds()
    return (end - now.ToMilliseconds()) / 1000
