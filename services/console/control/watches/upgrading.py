"""Migrates a watch's record that an earlier version of Groningen stored."""

from groningen.reasons import verbatim
from groningen.services.console.control.watches import alarms
from groningen.services.console.control.watches.records import time_of
from groningen.v1 import watch_pb2 as pb
from groningen.v1.verdict_pb2 import OUTCOME_REGRESSED
from groningen.v1.watch_record_pb2 import WatchRecord


def upgraded(record: WatchRecord) -> WatchRecord:
    """Fill in the fields that an old record lacks, in place, and return the record.

    The result is stored with the record's next change.
    """
    for kind, text in record.problem_texts.items():
        record.problems[kind].CopyFrom(verbatim(text))
    record.ClearField("problem_texts")
    if record.is_upgraded:
        return record
    record.is_upgraded = True
    recommendation, watch_run = record.tuning.recommendation, record.watch.last_firing
    is_updated = pb.TRIGGER_UPDATE in record.pending_triggers or (
        watch_run.trigger == pb.TRIGGER_UPDATE
        and watch_run.result not in (pb.FIRING_RESULT_CHECKED, pb.FIRING_RESULT_TUNED)
    )
    if recommendation.HasField("checked_release") and not (record.problems or is_updated):
        record.confirmed_releases.append(recommendation.checked_release)
    if (verdict := recommendation.verdict).HasField("workload_change") and recommendation.flags:
        change = verdict.workload_change
        edit = record.edits.add(
            flags=verdict.flags, tested=verdict.tested.container, resources=change.after
        )
        edit.own.resources.CopyFrom(change.before)
    for step in watch_run.steps:
        if step.question in alarms.QUESTIONS and step.outcome == OUTCOME_REGRESSED:
            alarms.raise_for(record, step, time_of(watch_run.start_time))
    return record
