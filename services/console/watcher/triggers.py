"""Notices what calls for a firing. All that comes before the next one is answered by it."""

from datetime import datetime

from groningen.services.console.control.watches import records as records
from groningen.v1 import watch_pb2 as pb
from groningen.v1.watch_pb2 import Release, Trigger
from groningen.v1.watch_record_pb2 import WatchRecord

# The one that tells most comes first.
_RANKING = (
    pb.TRIGGER_CREATION,
    pb.TRIGGER_ANNOUNCEMENT,
    pb.TRIGGER_IMAGE,
    pb.TRIGGER_ARTIFACT,
    pb.TRIGGER_RETUNE_SCHEDULE,
    pb.TRIGGER_UPDATE,
    pb.TRIGGER_SCHEDULE,
)


def note_time(record: WatchRecord, now: datetime) -> None:
    for trigger, time in records.scheduled_times(record).items():
        if time <= now:
            records.add_trigger(record, trigger)
            records.reschedule(record, trigger, now)


def take_pending(record: WatchRecord) -> tuple[Trigger.ValueType, Release]:
    """A release comes before commits, which need its model."""
    if not record.pending_triggers:
        return pb.TRIGGER_COMMIT, record.pending_commits.pop(0)
    trigger = min(record.pending_triggers, key=_RANKING.index)
    record.ClearField("pending_triggers")
    return trigger, record.watch.release
