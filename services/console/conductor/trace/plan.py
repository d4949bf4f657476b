"""Lists the blocks of a trace in order, with the analyses that come between them."""

import random
from collections.abc import Iterator

from groningen.config import traces
from groningen.config.traces import ARM_OF_TRACINGS, FILTER, FULL, SCOUT, SURVEY
from groningen.services.console.conductor.budget import Budget
from groningen.services.console.conductor.state import GroupState
from groningen.services.console.conductor.traced_blocks import Planned, Step
from groningen.v1 import validator_pb2 as pb


def steps_of(state: GroupState) -> Iterator[Step]:
    """Yield a trace's blocks and analysis steps, in order. An analysis may add later ones."""
    trace, analysis = state.config.trace, state.analysis
    arms = frozenset(ARM_OF_TRACINGS[each] for each in trace.tracings)
    if FULL in arms:
        yield _on_first_input(state, SURVEY)
    elif analysis.is_check:
        yield from _scouting(state)
    yield from _on_all_inputs(state, arms, trace.repeat_count)
    if traces.selects_first(trace):
        if not analysis.HasField("selection"):
            yield pb.TRACE_STEP_SELECT
        yield from _on_all_inputs(state, arms - {FULL} | {FILTER}, trace.repeat_count)
    modelled = arms if analysis.is_check else frozenset([FILTER])
    yield from _on_all_inputs(state, modelled, analysis.added_repeat_count, "added")


def spare_repeat_count(state: GroupState) -> int:
    """Return how many more times a check or a model may run each input, within its budget."""
    trace, analysis = state.config.trace, state.analysis
    if not (analysis.is_check or trace.fit_model):
        return 0
    allowed = traces.optional_repeat_count(trace) - analysis.added_repeat_count
    return min(allowed, Budget(state).trials_left // len(traces.inputs_of(trace)))


def _scouting(state: GroupState) -> Iterator[Step]:
    """Yield the steps that check whether the model's methods still exist, and that find renames."""
    analysis = state.analysis
    if not analysis.has_scouted:
        yield _on_first_input(state, SCOUT)
        if analysis.changed_methods:
            yield from (_on_first_input(state, each) for each in (SURVEY, FULL))
        yield pb.TRACE_STEP_FIND_RENAMES


def _on_first_input(state: GroupState, arm_id: str) -> Planned:
    return Planned(frozenset([arm_id]), traces.inputs_of(state.config.trace)[0])


def _on_all_inputs(
    state: GroupState, arms: frozenset[str], repeat_count: int, purpose: str = "inputs"
) -> Iterator[Planned]:
    """Yield a block for each input and repeat, shuffled so that drift can't mimic input size."""
    inputs = traces.inputs_of(state.config.trace)
    shuffler = random.Random(f"{state.config.search.seed}:{purpose}:{sorted(arms)}")
    for _ in range(repeat_count):
        yield from (Planned(arms, each) for each in shuffler.sample(inputs, len(inputs)))
