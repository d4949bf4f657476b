"""Tracks a watch's budget of trials. A pipeline starts only if its own whole budget fits."""

from datetime import datetime

from groningen.services.console.control.watches.records import counted_spendings
from groningen.v1.watch_record_pb2 import WatchRecord

_MAX_SPENDINGS = 500


def time_with_room(record: WatchRecord, trial_count: int, now: datetime) -> datetime:
    """Return the earliest time at which the budget has room for `trial_count` more trials.

    If the count exceeds the whole budget, return the time at which all of the budget is free.
    """
    spendings = counted_spendings(record, now)
    spent, time = sum(count for _, count in spendings), now
    for end, count in spendings:
        if spent + trial_count > record.watch.config.budget.max_trial_count:
            spent, time = spent - count, end
    return time


def spend(record: WatchRecord, trial_count: int, now: datetime) -> None:
    """Count trials against the budget, and forget those that are older than the budget's period."""
    spendings = record.spendings
    del spendings[: len(spendings) - len(counted_spendings(record, now))]
    if trial_count:
        spendings.add(trial_count=trial_count).time.FromDatetime(now)
    if len(spendings) > _MAX_SPENDINGS:
        spendings[1].trial_count += spendings[0].trial_count
        del spendings[0]
