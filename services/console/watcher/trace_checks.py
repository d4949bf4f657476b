"""Decides when a watch fits a model of traces or checks against one, and records the results."""

from groningen.reasons import make_reason, reason_in, sentences, set_reason
from groningen.services.console.control.watches import records
from groningen.v1 import watch_pb2 as pb
from groningen.v1.verdict_pb2 import OUTCOME_REGRESSED, Verdict
from groningen.v1.watch_pb2 import FiringStep
from groningen.v1.watch_record_pb2 import WatchRecord

QUESTIONS = (pb.QUESTION_TRACE_CHECK, pb.QUESTION_TRACE_MODEL)
_NAMED_SUSPECT_COUNT = 3


def is_commit_check(record: WatchRecord) -> bool:
    return record.watch.last_firing.trigger == pb.TRIGGER_COMMIT


def needs_check(record: WatchRecord) -> bool:
    has_model = record.work.config.HasField("trace") and bool(record.model_pipeline_id)
    return has_model and _is_new(record)


def needs_model(record: WatchRecord) -> bool:
    is_due = _is_new(record) or not record.model_pipeline_id
    return record.work.config.HasField("trace") and is_due and not is_commit_check(record)


def apply_step(record: WatchRecord, step: FiringStep, verdict: Verdict | None) -> None:
    """Record the trace model that a finished pipeline fitted, or the result of its model check."""
    if step.question == pb.QUESTION_TRACE_MODEL:
        # An older release's model would blame each commit for what this one changed.
        is_current = record.work.config.trace == record.watch.config.trace
        record.model_pipeline_id = step.pipeline_id if verdict and is_current else ""
    elif not step.pipeline_id:
        # The model has been pruned or deleted.
        record.ClearField("model_pipeline_id")
        if is_commit_check(record):
            records.add_trigger(record, pb.TRIGGER_UPDATE)
    elif verdict and verdict.outcome == OUTCOME_REGRESSED:
        if names := [each.method for each in verdict.suspects[:_NAMED_SUSPECT_COUNT]]:
            suspects = make_reason("WATCH_SUSPECTS", methods=names)
            set_reason(step, "reason", sentences(reason_in(step, "reason"), suspects))
        if (check := verdict.trace.check).retune_may_help:
            slowdown = make_reason("WATCH_GC_SLOWDOWN", share=check.collector_share)
            set_reason(record.work, "gc_slowdown", slowdown)


def _is_new(record: WatchRecord) -> bool:
    return record.watch.last_firing.release != record.earlier_release
