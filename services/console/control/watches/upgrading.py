"""Fills in what a record from before confirmations, edits and alarms doesn't hold."""

from groningen.services.console.control.watches import alarms
from groningen.services.console.control.watches.records import time_of
from groningen.v1 import watch_pb2 as pb
from groningen.v1.verdict_pb2 import OUTCOME_REGRESSED
from groningen.v1.watch_record_pb2 import WatchRecord


def upgraded(record: WatchRecord) -> WatchRecord:
    """Change the record in place, and return it. It is stored with its next change."""
    if record.is_upgraded:
        return record
    record.is_upgraded = True
    recommendation, firing = record.tuning.recommendation, record.watch.last_firing
    is_updated = pb.TRIGGER_UPDATE in record.pending_triggers or (
        firing.trigger == pb.TRIGGER_UPDATE
        and firing.result not in (pb.FIRING_RESULT_CHECKED, pb.FIRING_RESULT_TUNED)
    )
    if recommendation.HasField("checked_release") and not (record.complaints or is_updated):
        record.confirmed_releases.append(recommendation.checked_release)
    if (verdict := recommendation.verdict).HasField("workload_change") and recommendation.flags:
        change = verdict.workload_change
        edit = record.edits.add(
            flags=verdict.flags, tested=verdict.tested.container, resources=change.after
        )
        edit.own.resources.CopyFrom(change.before)
    for step in firing.steps:
        if step.question in alarms.QUESTIONS and step.outcome == OUTCOME_REGRESSED:
            alarms.raise_for(record, step, time_of(firing.start_time))
    return record
