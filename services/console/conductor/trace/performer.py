"""Carries out the actions of a trace, and of a comparison's search for suspects."""

from copy import deepcopy

from groningen.arms import BASELINE
from groningen.config.traces import SCOUT
from groningen.formatting.traces import format_selection
from groningen.rpc.peers import Peers
from groningen.rpc.services import VALIDATOR
from groningen.services.console.conductor import actions, notices, probes
from groningen.services.console.conductor.conditions import conditions
from groningen.services.console.conductor.state import Change, GroupState
from groningen.services.console.conductor.trace import plan
from groningen.v1 import validator_pb2 as pb
from groningen.v1.trial_pb2 import Trial
from groningen.v1.validator_pb2 import AnalyzeTracesRequest, TraceStep
from groningen.v1.verdict_pb2 import OUTCOME_INCONCLUSIVE, OUTCOME_REGRESSED, Verdict

_ANALYSIS_SECONDS = 1800


class TracePerformer:
    def __init__(self, peers: Peers, state: GroupState, change: Change) -> None:
        self._peers = peers
        self._state = state
        self._change = change

    async def perform(self, action: actions.PrepareTrace | actions.AnalyzeTraces) -> None:
        """Raises InputError if the JVM or the runs don't allow it."""
        if isinstance(action, actions.PrepareTrace):
            await self._prepare(action.probe)
        else:
            await self._analyze(action.step)

    async def _prepare(self, probe: Trial) -> None:
        config = self._state.config
        profile = await probes.profile_of_main(
            self._peers, self._state.group.executor, config, probe
        )
        probes.require_method_timing(profile)
        self._change.records.profile = profile
        self._change.events.append(
            notices.notice(f"Tracing {profile.main} on Java {profile.version}.")
        )

    async def _analyze(self, step: TraceStep.ValueType) -> None:
        state, is_last = self._state, step == pb.TRACE_STEP_CONCLUDE
        probe = probes.instrumented(state, BASELINE)
        trials = [*([probe] if probe else []), *plan.recorded_trials(state)]
        request = AnalyzeTracesRequest(
            step=step,
            pipeline_id=state.pipeline.id,
            trial_numbers=[e.number for e in trials if not (is_last and e.arm_id == SCOUT)],
            config=state.config,
            analysis=state.analysis,
        )
        answer = await self._peers.call(
            VALIDATOR, lambda stub: stub.AnalyzeTraces, request, timeout=_ANALYSIS_SECONDS
        )
        self._change.records.analysis = answer.analysis
        if is_last:
            self._finish(answer.verdict)
        elif step == pb.TRACE_STEP_SELECT and not state.group.HasField("held_verdict"):
            chosen = format_selection(answer.analysis.selection)
            self._change.events.append(notices.notice(chosen))

    def _finish(self, verdict: Verdict) -> None:
        state = self._state
        if state.group.HasField("held_verdict"):
            self._change.records.group.held_verdict.suspects.extend(verdict.suspects)
            none = "no traced method took clearly longer"
            release_verdict(state, self._change, "" if verdict.suspects else none)
            return
        is_cut_short = any(isinstance(each, plan.Planned) for each in plan.remaining(state))
        if state.analysis.is_check and is_cut_short and verdict.outcome != OUTCOME_REGRESSED:
            verdict.outcome = OUTCOME_INCONCLUSIVE
            verdict.reason = f"Time ran out before all its runs were made. {verdict.reason}"
        verdict.pipeline_id, verdict.group = state.pipeline.id, state.group.name
        verdict.tested.CopyFrom(conditions(state))
        verdict.tested.command.extend(state.config.command.args)
        verdict.tested.java_version = state.brief_profile.version
        self._change.finish(verdict)


def release_verdict(state: GroupState, change: Change, why_no_suspects: str) -> None:
    """Ends a comparison that was being traced. Its outcome stands, whatever came of that."""
    verdict = deepcopy(change.records.group.held_verdict)
    change.records.group.ClearField("held_verdict")
    verdict.tested.CopyFrom(conditions(state))
    if why_no_suspects:
        verdict.comparison.why_no_suspects = why_no_suspects.splitlines()[0].rstrip(".")
    change.finish(verdict)
