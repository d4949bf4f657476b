"""Decides when a watch run starts, and when the watch's trial budget allows another pipeline."""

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
_MAX_SPENDINGS = 500


def add_due_triggers(record: WatchRecord, now: datetime) -> None:
    for trigger, time in records.scheduled_times(record).items():
        if time <= now:
            records.add_trigger(record, trigger)
            records.reschedule(record, trigger, now)


def take_pending(record: WatchRecord) -> tuple[Trigger.ValueType, Release]:
    """Dequeue the next watch run's work, and return its trigger and its release or commit.

    A release goes before any commit, because commits are checked against the release's model.
    """
    if not record.pending_triggers:
        return pb.TRIGGER_COMMIT, record.pending_commits.pop(0)
    trigger = min(record.pending_triggers, key=_RANKING.index)
    record.ClearField("pending_triggers")
    return trigger, record.watch.release


def time_with_room(record: WatchRecord, trial_count: int, now: datetime) -> datetime:
    """Return the earliest time when the rolling budget allows `trial_count` more trials.

    If the count exceeds the whole budget, return the time when all earlier trials have expired.
    """
    spendings = records.counted_spendings(record, now)
    spent, time = sum(count for _, count in spendings), now
    for end, count in spendings:
        if spent + trial_count > record.watch.config.budget.max_trial_count:
            spent, time = spent - count, end
    return time


def spend(record: WatchRecord, trial_count: int, now: datetime) -> None:
    """Count trials against the budget, and forget those that are older than the budget's period."""
    spendings = record.spendings
    del spendings[: len(spendings) - len(records.counted_spendings(record, now))]
    if trial_count:
        spendings.add(trial_count=trial_count).time.FromDatetime(now)
    if len(spendings) > _MAX_SPENDINGS:
        spendings[1].trial_count += spendings[0].trial_count
        del spendings[0]
