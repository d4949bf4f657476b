"""When a release is compared with an earlier one, and what that means for the watch's alarms."""

from datetime import datetime

from groningen.config.comparisons import AFTER
from groningen.config.launches import with_launch
from groningen.config.watches import group_of
from groningen.services.console.control.watches import alarms
from groningen.services.console.watcher.complaints import has_failed
from groningen.services.console.watcher.flag_sets import holds
from groningen.services.console.watcher.reports import Report
from groningen.v1 import watch_pb2 as pb
from groningen.v1.verdict_pb2 import OUTCOME_IMPROVED, OUTCOME_REGRESSED, OUTCOME_UNCHANGED
from groningen.v1.watch_pb2 import FiringStep, Release
from groningen.v1.watch_record_pb2 import WatchRecord


def can_rerun_earlier_release(record: WatchRecord) -> bool:
    return record.HasField("earlier_release") and _can_rerun(record, record.earlier_release)


def needs_own_flags(record: WatchRecord) -> bool:
    """Tell whether a release that broke the flags has yet to meet the one before without them."""
    is_compared = record.work.has_compared_on_own_flags or any(_outcomes(record))
    return can_rerun_earlier_release(record) and not is_compared


def may_be_mended(record: WatchRecord) -> bool:
    """Tell whether a new release may be as good as the one before the oldest alarm."""
    sound, release = record.work.sound_release, record.watch.last_firing.release
    is_still_worse = {OUTCOME_REGRESSED, OUTCOME_UNCHANGED} & set(_outcomes(record))
    return (
        alarms.sound_release(record) == sound != record.earlier_release != release
        and not is_still_worse
        and _can_rerun(record, sound)
    )


def note(record: WatchRecord, step: FiringStep, report: Report, now: datetime) -> None:
    """Raise or mend alarms. It comes before the step's effect on the flags."""
    release = record.watch.last_firing.release
    if step.outcome in (OUTCOME_UNCHANGED, OUTCOME_IMPROVED):
        if step.question == pb.QUESTION_MENDED:
            alarms.mend_since(record, record.work.sound_release)
        elif step.question == pb.QUESTION_REGRESSION:
            alarms.mend_since(record, record.earlier_release)
        elif step.question == pb.QUESTION_TRACE_CHECK:
            alarms.end(record, lambda alarm: alarm.is_commit and alarm.release == release)
    is_broken = step.question == pb.QUESTION_REGRESSION and _fails_by_itself(record, report)
    if is_broken or (step.question in alarms.QUESTIONS and step.outcome == OUTCOME_REGRESSED):
        alarms.raise_for(record, step, now)


def _fails_by_itself(record: WatchRecord, report: Report) -> bool:
    """Tell whether the release failed without any flags of ours."""
    if not (report.failure and report.failure.arm_id == AFTER):
        return False
    flags, probed = record.tuning.recommendation.flags, report.failed_probe_flags
    return not holds(probed, flags) if probed is not None else has_failed(record) or not flags


def _can_rerun(record: WatchRecord, earlier: Release) -> bool:
    """Tell whether it runs something else than the firing's release, and its files are intact."""
    release, snapshot = record.watch.last_firing.release, group_of(record.work.config).config
    is_other = with_launch(snapshot, earlier) != with_launch(snapshot, release)
    return is_other and earlier.artifact_digest == release.artifact_digest


def _outcomes(record: WatchRecord) -> list[int]:
    steps = record.watch.last_firing.steps
    return [each.outcome for each in steps if each.question == pb.QUESTION_REGRESSION]
