"""Regressions that stay in view until they are acknowledged or mended.

An alarm holds its releases in full, as an update of the watch changes what any other release runs.
"""

from collections.abc import Callable
from datetime import datetime

from groningen.config.launches import launch_of
from groningen.services.console.control.watches.releases import in_full
from groningen.v1 import watch_pb2 as pb
from groningen.v1.watch_pb2 import Alarm, FiringStep, Release
from groningen.v1.watch_record_pb2 import WatchRecord

# Their regressions are of a release or a commit. The others compare flags.
QUESTIONS = (pb.QUESTION_REGRESSION, pb.QUESTION_TRACE_CHECK)
_MAX_ALARMS = 100


def raise_for(record: WatchRecord, step: FiringStep, now: datetime) -> None:
    """Raise an alarm for a step of the last firing, unless one stands for what it ran."""
    firing, alarms = record.watch.last_firing, record.watch.alarms
    release = in_full(record, firing.release)
    if any(each.release == release for each in alarms):
        return
    record.alarm_count += 1
    alarm = alarms.add(
        number=record.alarm_count,
        release=release,
        is_commit=firing.trigger == pb.TRIGGER_COMMIT,
        earlier_release=in_full(record, record.earlier_release) if has_earlier(record) else None,
        pipeline_id=step.pipeline_id,
        reason=step.reason,
    )
    alarm.time.FromDatetime(now)
    del alarms[:-_MAX_ALARMS]


def has_earlier(record: WatchRecord) -> bool:
    """Tell whether the last firing is of another release than the one that last ran."""
    release = record.watch.last_firing.release
    return record.HasField("earlier_release") and record.earlier_release != release


def sound_release(record: WatchRecord) -> Release | None:
    """Return the release before the oldest alarm that a later release may mend."""
    return next((each.earlier_release for each in record.watch.alarms if _can_mend(each)), None)


def mendable_since(record: WatchRecord, sound: Release) -> list[Alarm]:
    """Return the alarms of the releases that followed one in full, but for the firing's own."""
    release = in_full(record, record.watch.last_firing.release)
    alarms = [each for each in record.watch.alarms if _can_mend(each)]
    numbers = [each.number for each in alarms if _is_same(each.earlier_release, sound)]
    return [e for e in alarms if numbers and e.number >= numbers[0] and e.release != release]


def mend_since(record: WatchRecord, sound: Release) -> None:
    """End the alarms that followed a release in full, as the firing's is no worse than it."""
    mended = mendable_since(record, sound)
    end(record, lambda alarm: alarm in mended)


def end(record: WatchRecord, is_over: Callable[[Alarm], bool]) -> None:
    alarms = record.watch.alarms
    for index in reversed([at for at, each in enumerate(alarms) if is_over(each)]):
        del alarms[index]


def _can_mend(alarm: Alarm) -> bool:
    return not alarm.is_commit and alarm.HasField("earlier_release")


def _is_same(first: Release, second: Release) -> bool:
    """Tell whether they run the same. Without a digest or an image, only the name shows that."""
    is_alike = (launch_of(first), first.artifact_digest) == (
        launch_of(second),
        second.artifact_digest,
    )
    return is_alike and bool(first.artifact_digest or first.image or first.name == second.name)
