"""Keeps an alarm for each regression, until it is acknowledged or resolved.

An alarm stores its releases with their complete launch, because an update of the watch changes the
parts that a release leaves unset.
"""

from collections.abc import Callable
from datetime import datetime

from groningen.config.launches import launch_of
from groningen.reasons import reason_in
from groningen.services.console.control.watches.records import with_full_launch
from groningen.v1 import watch_pb2 as pb
from groningen.v1.watch_pb2 import Alarm, FiringStep, Release
from groningen.v1.watch_record_pb2 import WatchRecord

# The questions that compare releases or commits, and so can raise an alarm.
QUESTIONS = (pb.QUESTION_REGRESSION, pb.QUESTION_TRACE_CHECK)
_MAX_ALARMS = 100


def raise_for(record: WatchRecord, step: FiringStep, now: datetime) -> None:
    """Raise an alarm for the last watch run's release, unless that release already has one.

    `step` is the pipeline of that run which found the problem.
    """
    watch_run, alarms = record.watch.last_firing, record.watch.alarms
    release = with_full_launch(record, watch_run.release)
    if any(each.release == release for each in alarms):
        return
    record.alarm_count += 1
    alarm = alarms.add(
        number=record.alarm_count,
        release=release,
        is_commit=watch_run.trigger == pb.TRIGGER_COMMIT,
        earlier_release=with_full_launch(record, record.earlier_release)
        if has_earlier(record)
        else None,
        pipeline_id=step.pipeline_id,
        coded_reason=reason_in(step, "reason"),
    )
    alarm.time.FromDatetime(now)
    del alarms[:-_MAX_ALARMS]


def has_earlier(record: WatchRecord) -> bool:
    """Return whether the record has a previous release, other than the last watch run's release."""
    release = record.watch.last_firing.release
    return record.HasField("earlier_release") and record.earlier_release != release


def last_good_release(record: WatchRecord) -> Release | None:
    """Return the release that preceded the oldest regression which can still be fixed, or None."""
    return next((e.earlier_release for e in record.watch.alarms if _is_resolvable(e)), None)


def resolvable_since(record: WatchRecord, good: Release) -> list[Alarm]:
    """Return the alarms of the releases after `good`, except that of the current release."""
    release = with_full_launch(record, record.watch.last_firing.release)
    alarms = [each for each in record.watch.alarms if _is_resolvable(each)]
    numbers = [each.number for each in alarms if _is_same(each.earlier_release, good)]
    return [e for e in alarms if numbers and e.number >= numbers[0] and e.release != release]


def resolve_since(record: WatchRecord, good: Release) -> None:
    """End the alarms of the releases after `good`, except that of the current release."""
    resolved = resolvable_since(record, good)
    end(record, lambda alarm: alarm in resolved)


def end(record: WatchRecord, is_over: Callable[[Alarm], bool]) -> None:
    alarms = record.watch.alarms
    for index in reversed([at for at, each in enumerate(alarms) if is_over(each)]):
        del alarms[index]


def _is_resolvable(alarm: Alarm) -> bool:
    return not alarm.is_commit and alarm.HasField("earlier_release")


def _is_same(first: Release, second: Release) -> bool:
    """Return whether two releases have the same launch and digest.

    If they have neither a digest nor an image, their names must match too.
    """
    is_alike = (
        launch_of(first) == launch_of(second) and first.artifact_digest == second.artifact_digest
    )
    return is_alike and bool(first.artifact_digest or first.image or first.name == second.name)
