"""Analyses a group's traced trials, one step for each request."""

from collections.abc import Sequence

import numpy as np

from groningen.config.comparisons import ARM_IDS
from groningen.config.traces import max_overhead_of
from groningen.errors import InputError
from groningen.reasons import make_reason, sentences
from groningen.tracing import renames, suspects
from groningen.tracing.check import check
from groningen.tracing.filters import entries_for, entries_of
from groningen.tracing.looks import Look, needs_more_runs
from groningen.tracing.model import fit_model
from groningen.tracing.overhead import Costs, measured_overhead
from groningen.tracing.selection import select, with_landmarks
from groningen.tracing.table import Table
from groningen.v1 import trace_pb2, verdict_pb2
from groningen.v1 import validator_pb2 as pb
from groningen.v1.reason_pb2 import Reason
from groningen.v1.trace_pb2 import TRACING_FILTER, TRACING_FULL, TraceAnalysis, TraceConfig
from groningen.v1.trial_pb2 import Trial
from groningen.v1.validator_pb2 import AnalyzeTracesRequest, AnalyzeTracesResponse
from groningen.v1.verdict_pb2 import Verdict

_MIN_SUSPECT_RUN_COUNT = 3


def analyze(request: AnalyzeTracesRequest, trials: Sequence[Trial]) -> AnalyzeTracesResponse:
    """Take the requested step of the analysis. Raises InputError if the runs don't allow it."""
    response, trace = AnalyzeTracesResponse(analysis=request.analysis), request.config.trace
    analysis = response.analysis
    if request.config.HasField("comparison"):
        before, after = (Table.of_trials(t for t in trials if t.arm_id == e) for e in ARM_IDS)
        if request.step == pb.TRACE_STEP_SELECT:
            analysis.selection.filter = _likely_methods(before, after, trace.max_overhead)
        else:
            response.verdict.CopyFrom(_with_suspects(before, after))
        return response
    table = Table.of_trials(trials)
    if request.step == pb.TRACE_STEP_SELECT:
        analysis.selection.CopyFrom(select(table, trace.criterion, max_overhead_of(trace)))
    elif request.step == pb.TRACE_STEP_FIND_RENAMES:
        _find_renames(analysis, table)
    elif verdict := _conclusion(request, analysis, table):
        response.verdict.CopyFrom(verdict)
    else:
        analysis.added_repeat_count += 1
    return response


def _conclusion(
    request: AnalyzeTracesRequest, analysis: TraceAnalysis, table: Table
) -> Verdict | None:
    """Return the verdict of a trace or a check, or None if each input should be run again."""
    trace = request.config.trace
    if not analysis.is_check:
        summary = _summary(analysis, table, trace)
        if request.spare_repeat_count and needs_more_runs(analysis.model, trace.margin):
            analysis.ClearField("model")
            return None
        return summary
    count = trace.repeat_count + analysis.added_repeat_count
    look = Look(trace.repeat_count, count, count + request.spare_repeat_count)
    checked = check(analysis.model, table, trace.margin, analysis.changed_methods, look)
    if request.is_cut_short and checked.outcome != verdict_pb2.OUTCOME_REGRESSED:
        checked.outcome = verdict_pb2.OUTCOME_INCONCLUSIVE
        reason = make_reason("TRACE_CUT_SHORT", finding=checked.coded_reason)
        checked.coded_reason.CopyFrom(reason)
    return checked if checked.outcome else None


def _likely_methods(before: Table, after: Table, max_overhead: float) -> str:
    """Return a JFR filter of the methods that got slower, plus others that are cheap to trace."""
    both = Table.joined([before, after]).traced_as(TRACING_FULL)
    before, after = (e.traced_as(TRACING_FULL).with_methods(both.methods) for e in (before, after))
    slower = both.columns_of(each.method for each in suspects.between(before, after))
    nothing = np.zeros(0, dtype=np.intp)
    chosen = with_landmarks(after, Costs.estimated(both, both), nothing, max_overhead, slower)
    if not len(chosen):
        raise InputError("no traced method takes a notable part of its time")
    return ";".join(both.methods[each] for each in chosen)


def _with_suspects(before: Table, after: Table) -> Verdict:
    methods = sorted({*before.methods, *after.methods})
    arms = [each.traced_as(TRACING_FILTER).with_methods(methods) for each in (before, after)]
    if min(map(len, arms)) < _MIN_SUSPECT_RUN_COUNT:
        raise InputError("the time ran out")
    return Verdict(suspects=suspects.between(*arms))


def _find_renames(analysis: TraceAnalysis, table: Table) -> None:
    old, full = Table.of_message(analysis.model.runs), table.traced_as(TRACING_FULL)
    analysis.ClearField("changed_methods")
    if full:
        analysis.changed_methods.extend(renames.find_changes(old, full))
    else:
        missing = renames.missing_methods(old, table)
        analysis.changed_methods.extend(trace_pb2.MethodChange(method=each) for each in missing)
    analysis.has_scouted = bool(full) or not analysis.changed_methods


def _summary(analysis: TraceAnalysis, table: Table, trace: TraceConfig) -> Verdict:
    """Return a trace's verdict, with a selection of methods and a model if the runs allow them.

    Raises InputError if the owner asked for a model and none can be fitted.
    """
    full, filtered = table.traced_as(TRACING_FULL), table.traced_as(TRACING_FILTER)
    if not table or ((full or filtered) and not table.methods):
        raise InputError("no traced method was called" if table else "the time ran out")
    verdict, input_count = Verdict(outcome=verdict_pb2.OUTCOME_TRACED), len(set(table.inputs))
    summary, remarks = verdict.trace, _unused_entries(filtered, trace.filter)
    if full and not analysis.HasField("selection"):
        try:
            analysis.selection.CopyFrom(select(table, trace.criterion, max_overhead_of(trace)))
        except InputError as error:
            remarks.append(make_reason("TRACE_NO_SELECTION", error=str(error)))
    try:
        if filtered or trace.fit_model:
            analysis.model.CopyFrom(
                fit_model(table.traced_as(trace_pb2.TRACING_NONE, TRACING_FILTER))
            )
            summary.fit.CopyFrom(analysis.model.fit)
    except InputError as error:
        if trace.fit_model:
            raise
        remarks.append(make_reason("TRACE_NO_MODEL", error=str(error)))
    if analysis.HasField("selection"):
        summary.selection.CopyFrom(analysis.selection)
        summary.selection.ClearField("scores")
        summary.selection.ClearField("cuts")
    summary.run_count, summary.input_count = len(table), input_count
    summary.method_count = len(table.methods)
    overheads = (measured_overhead(table, each) for each in (TRACING_FULL, TRACING_FILTER))
    summary.overheads.extend(each for each in overheads if each)
    traced = make_reason(
        "TRACED", run_count=len(table), input_count=input_count, method_count=len(table.methods)
    )
    verdict.coded_reason.CopyFrom(sentences(traced, *remarks))
    return verdict


def _unused_entries(filtered: Table, method_filter: str) -> list[Reason]:
    matching = {entry for each in filtered.called().methods for entry in entries_for(each)}
    idle = [e for e in entries_of(method_filter) if e not in matching and not e.startswith("@")]
    return [make_reason("TRACE_UNUSED_ENTRIES", count=len(idle), example=e) for e in idle[:1]]
