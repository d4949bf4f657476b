"""The updates that profile a traced JVM, analyse its traces and give the verdict."""

from groningen.formatting.traces import format_selection
from groningen.reasons import make_reason, verbatim
from groningen.services.console.conductor import probes, traced_blocks
from groningen.services.console.conductor.actions import Needs, UpdateContext, update
from groningen.services.console.conductor.trace import plan
from groningen.v1.trial_pb2 import Trial
from groningen.v1.validator_pb2 import TRACE_STEP_SELECT, TraceStep


@update(Needs.PROBED_HOST)
async def profile_jvm(context: UpdateContext, probe: Trial) -> None:
    """Profile the program's JVM. Raises InputError if it can't time methods."""
    state = context.state
    profile = await probes.profile_of_main(context.peers, state.group.executor, state.config, probe)
    probes.require_method_timing(profile)
    context.records.profile = profile
    reason = make_reason("TRACING_BEGINS", main=profile.main, version=profile.version)
    context.notify(reason)


@update()
async def analyze(context: UpdateContext, step: TraceStep.ValueType) -> None:
    state = context.state
    left = traced_blocks.remaining(state, plan.steps_of(state))
    is_unfinished = any(isinstance(each, traced_blocks.Planned) for each in left)
    is_cut_short = is_unfinished and not state.analysis.added_repeat_count
    spare_count = 0 if is_unfinished else plan.spare_repeat_count(state)
    verdict = await traced_blocks.analyze(context, step, is_cut_short, spare_count)
    if step == TRACE_STEP_SELECT and context.records.analysis:
        chosen = verbatim(format_selection(context.records.analysis.selection))
        context.notify(chosen)
    if not verdict.outcome:
        return
    verdict.tested.command.extend(state.config.command.args)
    verdict.tested.java_version = state.brief_profile.version
    context.finish(verdict)
