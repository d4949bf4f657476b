from groningen.errors import InputError
from groningen.services.console.conductor.state import GroupState
from groningen.services.console.conductor.tune.history import (
    failed_arm_ids,
    has_measured_a_candidate,
    search_history,
)
from groningen.store import Store
from groningen.v1.hypothesizer_pb2 import SearchHistory
from groningen.v1.pipeline_pb2 import PIPELINE_KIND_TUNE, Pipeline


async def histories_of(
    store: Store, earlier: Pipeline, group_names: list[str]
) -> list[SearchHistory]:
    """Return a history for each name, from the earlier group of that name or the only group."""
    if earlier.kind != PIPELINE_KIND_TUNE:
        raise InputError(f"pipeline {earlier.id} didn't tune, so it has nothing to start from")
    if earlier.pruned:
        raise InputError(f"the trials of pipeline {earlier.id} are past their retention")
    groups = await store.groups.load_all(earlier)
    states = {each.group.name: GroupState(earlier, each) for each in groups}
    if len(states) == 1:
        states = dict.fromkeys(group_names, *states.values())
    for name in group_names:
        if name not in states:
            raise InputError(f"pipeline {earlier.id} has no group {name} to start from")
    return [_history_of(states[name]) for name in group_names]


def _history_of(state: GroupState) -> SearchHistory:
    """Return the group's search history, or that of its own warm start if it didn't search."""
    if state.earlier and not state.generations:
        failed = {*state.earlier.invalid_arm_ids, *failed_arm_ids(state)}
        for name in failed & state.arms.keys():
            state.earlier.candidates[name].CopyFrom(state.arms[name].candidate)
        state.earlier.invalid_arm_ids[:] = sorted(failed)
        return state.earlier
    if not has_measured_a_candidate(state):
        raise InputError(f"pipeline {state.pipeline.id} has measured no candidate to start from")
    history = search_history(state)
    history.ClearField("earlier")
    return history
