"""Decides when a release is compared with an earlier one, and raises or resolves alarms."""

from datetime import datetime

from groningen.config.comparisons import AFTER
from groningen.config.launches import launch_of
from groningen.hotspot.flags import includes
from groningen.services.console.control.watches import alarms
from groningen.services.console.control.watches.records import with_full_launch
from groningen.services.console.watcher import trace_checks
from groningen.services.console.watcher.problems import has_failed
from groningen.services.console.watcher.reports import Report
from groningen.v1 import watch_pb2 as pb
from groningen.v1.verdict_pb2 import OUTCOME_IMPROVED, OUTCOME_REGRESSED, OUTCOME_UNCHANGED
from groningen.v1.watch_pb2 import FiringStep, Release
from groningen.v1.watch_record_pb2 import WatchRecord


def can_rerun_earlier_release(record: WatchRecord) -> bool:
    earlier = with_full_launch(record, record.earlier_release)
    return record.HasField("earlier_release") and _can_rerun(record, earlier)


def needs_own_flags(record: WatchRecord) -> bool:
    """Return whether the release has yet to be compared with the previous one, both untuned."""
    is_compared = record.work.has_compared_on_own_flags or any(_outcomes(record))
    return can_rerun_earlier_release(record) and not is_compared


def may_have_recovered(record: WatchRecord) -> bool:
    """Return whether to compare a new release with the last good one, to resolve alarms."""
    good, release = record.work.last_good_release, record.watch.last_firing.release
    earlier = with_full_launch(record, record.earlier_release)
    is_compared = alarms.has_earlier(record) and good == earlier
    is_still_worse = {OUTCOME_REGRESSED, OUTCOME_UNCHANGED} & set(_outcomes(record))
    return (
        alarms.last_good_release(record) == good
        and record.earlier_release != release
        and not (is_compared or is_still_worse)
        and bool(alarms.resolvable_since(record, good))
        and _can_rerun(record, good)
    )


def apply_step(record: WatchRecord, step: FiringStep, report: Report, now: datetime) -> None:
    """Raise or resolve alarms from a finished pipeline. Call this before it changes the flags."""
    release = with_full_launch(record, record.watch.last_firing.release)
    if step.outcome in (OUTCOME_UNCHANGED, OUTCOME_IMPROVED):
        if step.question == pb.QUESTION_MENDED:
            alarms.resolve_since(record, record.work.last_good_release)
        elif step.question == pb.QUESTION_REGRESSION:
            alarms.resolve_since(record, with_full_launch(record, record.earlier_release))
        elif step.question == pb.QUESTION_TRACE_CHECK:
            alarms.end(record, lambda alarm: alarm.is_commit and alarm.release == release)
    is_new = alarms.has_earlier(record) and not trace_checks.is_commit_check(record)
    is_broken = is_new and _fails_by_itself(record, step, report)
    if is_broken or (step.question in alarms.QUESTIONS and step.outcome == OUTCOME_REGRESSED):
        alarms.raise_for(record, step, now)


def _fails_by_itself(record: WatchRecord, step: FiringStep, report: Report) -> bool:
    """Return whether the watch run's release failed without any flags of ours."""
    is_of_releases = step.question in (pb.QUESTION_REGRESSION, pb.QUESTION_MENDED)
    if not report.failure or (is_of_releases and report.failure.arm_id != AFTER):
        return False
    flags, arm_id = record.tuning.recommendation.flags, report.failure.arm_id
    if report.failed_probe_flags is not None:
        return not includes(report.failed_probe_flags, flags)
    # Both arms of a check for drift are the same. No arm is named if the host is to blame.
    is_recommended = arm_id == AFTER or (step.question == pb.QUESTION_DRIFT and bool(arm_id))
    return is_recommended and (has_failed(record) or not flags)


def _can_rerun(record: WatchRecord, earlier: Release) -> bool:
    """Return whether an earlier release has another launch, and its files weren't overwritten."""
    release = with_full_launch(record, record.watch.last_firing.release)
    is_other = launch_of(earlier) != launch_of(release)
    return is_other and earlier.artifact_digest == release.artifact_digest


def _outcomes(record: WatchRecord) -> list[int]:
    steps = record.watch.last_firing.steps
    return [each.outcome for each in steps if each.question == pb.QUESTION_REGRESSION]
