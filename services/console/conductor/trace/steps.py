"""Tracing: what comes between its blocks, as a pure step."""

from groningen.arms import BASELINE
from groningen.config import traces
from groningen.services.console.conductor import actions, failures, probes
from groningen.services.console.conductor.actions import Action
from groningen.services.console.conductor.budget import Budget
from groningen.services.console.conductor.state import GroupState
from groningen.services.console.conductor.trace import plan
from groningen.v1 import trace_pb2 as pb
from groningen.v1.pipeline_pb2 import Failure
from groningen.v1.trial_pb2 import PURPOSE_PROBE, PURPOSE_TRACE
from groningen.v1.validator_pb2 import TRACE_STEP_CONCLUDE

# A method may be called for only some inputs.
_RUNS_TO_MATCH = 3


def between_blocks(state: GroupState) -> Action:
    if state.profile:
        return traced_step(state)
    first_input = traces.inputs_of(state.config.trace)[0]
    if (probe := probes.instrumented(state, BASELINE)) is None:
        return actions.AddBlock(PURPOSE_PROBE, [BASELINE], first_input)
    return probes.next_step(state, BASELINE, first_input) or actions.PrepareTrace(probe)


def stopping(state: GroupState) -> Action:
    """A model or a check of some of the runs would pass for one of all."""
    has_runs = any(each.execution.recording.methods for each in plan.recorded_trials(state))
    is_collecting = not (state.analysis.is_check or state.config.trace.fit_model)
    may_conclude = has_runs and is_collecting
    return actions.AnalyzeTraces(TRACE_STEP_CONCLUDE) if may_conclude else actions.GiveUp()


def traced_step(state: GroupState) -> Action:
    """Of a trace or a comparison, once its JVMs are known."""
    if failed := state.failure_since_resume():
        return actions.Fail(failures.of_trial(failed, state.config))
    if complaint := _of_surveys(state) or _of_matches(state):
        return actions.Fail(Failure(message=complaint, bad_input=True))
    if Budget(state).seconds_left <= 0:
        return actions.AnalyzeTraces(TRACE_STEP_CONCLUDE)
    step = plan.remaining(state)[0]
    if isinstance(step, plan.Planned):
        return actions.AddBlock(PURPOSE_TRACE, sorted(step.arm_ids), step.input, step.tracing)
    return actions.AnalyzeTraces(step)


def _of_surveys(state: GroupState) -> str:
    packages = ", ".join(state.config.trace.packages)
    where = f"in {packages}" if packages else "beside its main class"
    for trial in plan.recorded_trials(state):
        count = len(trial.execution.recording.classes)
        if trial.tracing == pb.TRACING_SURVEY and not count:
            return f"the program has no class {where}; name a package of its own"
        if count > traces.MAX_CLASS_COUNT:
            return (
                f"the program has more than {traces.MAX_CLASS_COUNT:,} classes {where}; "
                "name narrower packages"
            )
    return ""


def _of_matches(state: GroupState) -> str:
    for tracing, what in ((pb.TRACING_FILTER, "the filter"), (pb.TRACING_FULL, "the packages")):
        runs = [each for each in plan.recorded_trials(state) if each.tracing == tracing]
        if len(runs) >= _RUNS_TO_MATCH and not any(e.execution.recording.methods for e in runs):
            return f"{what} matched no method that was called, in {len(runs)} runs"
    return ""
