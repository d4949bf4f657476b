"""Collects the triggers that start a watch run. One run serves all the pending triggers."""

from datetime import datetime

from groningen.services.console.control.watches import records
from groningen.v1 import watch_pb2 as pb
from groningen.v1.watch_pb2 import Release, Trigger
from groningen.v1.watch_record_pb2 import WatchRecord

# A watch run is labelled with the first of these that is pending.
_RANKING = (
    pb.TRIGGER_CREATION,
    pb.TRIGGER_ANNOUNCEMENT,
    pb.TRIGGER_IMAGE,
    pb.TRIGGER_ARTIFACT,
    pb.TRIGGER_RETUNE_SCHEDULE,
    pb.TRIGGER_UPDATE,
    pb.TRIGGER_SCHEDULE,
)


def add_scheduled(record: WatchRecord, now: datetime) -> None:
    """Add a trigger for each schedule whose time has come, and set that schedule's next time."""
    for trigger, time in records.scheduled_times(record).items():
        if time <= now:
            records.add_trigger(record, trigger)
            records.reschedule(record, trigger, now)


def take_pending(record: WatchRecord) -> tuple[Trigger.ValueType, Release]:
    """Remove the pending triggers or the oldest commit, and return what to run next.

    A release goes before any commit, because commits are checked against the release's model.
    """
    if not record.pending_triggers:
        return pb.TRIGGER_COMMIT, record.pending_commits.pop(0)
    trigger = min(record.pending_triggers, key=_RANKING.index)
    record.ClearField("pending_triggers")
    return trigger, record.watch.release
