"""Works through a plan of traced blocks and analyses, for a trace or a traced comparison."""

import collections
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple, TypeAlias

from groningen.arms import BASELINE
from groningen.config import traces
from groningen.config.traces import SCOUT, SURVEY
from groningen.messages import seconds_of
from groningen.reasons import make_reason
from groningen.rpc.services import VALIDATOR
from groningen.services.console.conductor import probes, updates
from groningen.services.console.conductor.actions import Action, UpdateContext
from groningen.services.console.conductor.budget import Budget
from groningen.services.console.conductor.failures import bad_input
from groningen.services.console.conductor.kind import Kind
from groningen.services.console.conductor.state import GroupState
from groningen.tracing.filters import entries_of
from groningen.v1 import trace_pb2 as pb
from groningen.v1.pipeline_pb2 import SubjectGroup
from groningen.v1.reason_pb2 import Reason
from groningen.v1.trace_pb2 import Tracing
from groningen.v1.trial_pb2 import PURPOSE_TRACE, Block, Trial
from groningen.v1.validator_pb2 import TRACE_STEP_CONCLUDE, AnalyzeTracesRequest, TraceStep
from groningen.v1.verdict_pb2 import Verdict

_ANALYSIS_SECONDS = 1800
# A method may be called for only some inputs.
_RUNS_TO_MATCH = 3


class Planned(NamedTuple):
    """A block of traced runs that a plan calls for: its arms, its input and its kind of tracing."""

    arm_ids: frozenset[str]
    input: str = ""
    # Set only in a comparison. In a trace, each arm is itself a way of tracing.
    tracing: Tracing.ValueType = pb.TRACING_UNSPECIFIED


Step: TypeAlias = "Planned | TraceStep.ValueType"


def remaining(state: GroupState, steps: Iterable[Step]) -> list[Step]:
    """Return the plan's steps without the blocks already run, followed by the final analysis."""
    done = collections.Counter(complete_blocks(state))
    left: list[Step] = []
    for step in steps:
        if isinstance(step, Planned) and done[step]:
            done[step] -= 1
        else:
            left.append(step)
    return [*left, TRACE_STEP_CONCLUDE]


def next_action(
    kind: Kind, steps: Iterable[Step], analyze: Callable[[TraceStep.ValueType], Action]
) -> Action:
    """Return the action for the first step that is still to do, or a failure if tracing failed."""
    state = kind.state
    if failed := state.failure_since_resume():
        return kind.fail(kind.failure_of(failed))
    if problem := _survey_problem(state) or _filter_problem(state):
        return kind.fail(bad_input(problem))
    step = remaining(state, steps)[0] if Budget(state).seconds_left > 0 else TRACE_STEP_CONCLUDE
    if not isinstance(step, Planned):
        return analyze(step)
    arm_ids = sorted(step.arm_ids)
    return updates.add_block(
        Block(purpose=PURPOSE_TRACE, arm_ids=arm_ids, input=step.input, tracing=step.tracing)
    )


async def analyze(
    context: UpdateContext,
    step: TraceStep.ValueType,
    is_cut_short: bool = False,
    spare_repeat_count: int = 0,
) -> Verdict:
    """Have the validator analyse the recorded trials. Only the last step may return an outcome.

    Raises InputError if the runs don't allow that step.
    """
    state, probe = context.state, probes.instrumented(context.state, BASELINE)
    trials = [*([probe] if probe else []), *recorded_trials(state)]
    is_last = step == TRACE_STEP_CONCLUDE
    request = AnalyzeTracesRequest(
        step=step,
        pipeline_id=state.pipeline.id,
        trial_numbers=[each.number for each in trials if not (is_last and each.arm_id == SCOUT)],
        config=state.config,
        analysis=state.analysis,
        is_cut_short=is_cut_short,
        spare_repeat_count=spare_repeat_count,
    )
    answer = await context.peers.call(
        VALIDATOR, lambda stub: stub.AnalyzeTraces, request, timeout=_ANALYSIS_SECONDS
    )
    context.records.analysis = answer.analysis
    return answer.verdict


def estimate_progress(state: GroupState, steps: Iterable[Step], group: SubjectGroup) -> None:
    """Fill in a group's counts of traced blocks, and its time left."""
    done, progress = len(complete_blocks(state)), group.progress
    left = [each for each in remaining(state, steps) if isinstance(each, Planned)]
    progress.complete_block_count, group.block_plan.block_count = done, done + len(left)
    if trial_count := state.spent_trial_count:
        seconds = seconds_of(progress.elapsed) / trial_count * sum(len(e.arm_ids) for e in left)
        progress.time_left.FromSeconds(round(min(seconds, max(0.0, Budget(state).seconds_left))))


def complete_blocks(state: GroupState) -> list[Planned]:
    counts = collections.Counter(each.block_number for each in recorded_trials(state))
    return [
        Planned(frozenset(block.arm_ids), block.input, block.tracing)
        for block in state.blocks_for(PURPOSE_TRACE)
        if counts[block.number] == len(block.arm_ids)
    ]


def recorded_trials(state: GroupState) -> list[Trial]:
    return [each for each in state.trials if each.tracing and each.validity.valid]


def traced_names(state: GroupState, trial: Trial) -> Sequence[str]:
    """Return the packages, classes or methods that the executor should trace in a trial."""
    analysis, trace = state.analysis, state.config.trace
    if trial.tracing == pb.TRACING_SURVEY:
        return trace.packages
    if trial.tracing == pb.TRACING_FULL:
        return classes_of(state, trial.arm_id)
    if trial.tracing != pb.TRACING_FILTER:
        return []
    if analysis.is_check:
        successors = (each.renamed_to for each in analysis.changed_methods)
        return [*analysis.model.runs.methods, *filter(None, successors)]
    return entries_of(trace.filter or analysis.selection.filter)


def classes_of(state: GroupState, arm_id: str) -> Sequence[str]:
    surveys = (each for each in recorded_trials(state) if each.tracing == pb.TRACING_SURVEY)
    return next(e for e in surveys if e.arm_id in (arm_id, SURVEY)).execution.recording.classes


def _survey_problem(state: GroupState) -> Reason | None:
    packages = list(state.config.trace.packages)
    for trial in recorded_trials(state):
        count = len(trial.execution.recording.classes)
        if trial.tracing == pb.TRACING_SURVEY and not count:
            return make_reason("NO_CLASS_TO_TRACE", packages=packages)
        if count > traces.MAX_CLASS_COUNT:
            return make_reason("TOO_MANY_CLASSES", packages=packages, limit=traces.MAX_CLASS_COUNT)
    return None


def _filter_problem(state: GroupState) -> Reason | None:
    for tracing in (pb.TRACING_FILTER, pb.TRACING_FULL):
        runs = [each for each in recorded_trials(state) if each.tracing == tracing]
        if len(runs) >= _RUNS_TO_MATCH and not any(e.execution.recording.methods for e in runs):
            is_filter = tracing == pb.TRACING_FILTER
            return make_reason("NO_METHOD_MATCHED", is_filter=is_filter, count=len(runs))
    return None
