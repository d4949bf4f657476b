"""Tracks which releases a watch's flags are confirmed for, and which await a check."""

from copy import deepcopy
from datetime import datetime

from groningen.config.traces import inputs_of, with_input
from groningen.config.watches import group_of
from groningen.reasons import reason_in
from groningen.services.console.control.watches.records import INITIAL, default_name
from groningen.v1 import watch_pb2 as pb
from groningen.v1.config_pb2 import PipelineConfig
from groningen.v1.watch_pb2 import Release, WatchConfig
from groningen.v1.watch_record_pb2 import WatchRecord

_MAX_CONFIRMED = 20


def as_run(record: WatchRecord, release: Release) -> Release:
    """Return a copy of the release as it would run now, with digest, image and name filled in."""
    run = deepcopy(release)
    run.artifact_digest = record.watch.release.artifact_digest
    run.image = run.image or record.inspection.found.image
    if run.name == INITIAL:
        run.name = default_name(run)
    return run


def release_named(record: WatchRecord, name: str) -> Release | None:
    """Return the named release as it would run now, or the latest if the name is empty."""
    latest = record.watch.release
    if not name:
        return as_run(record, latest)
    # A name means the release last announced under it, even if an earlier one was confirmed.
    runs = [(each, as_run(record, each)) for each in (latest, *reversed(record.known_releases))]
    return next((run for each, run in runs if name in (each.name, run.name)), None)


def is_confirmed(record: WatchRecord, release: Release) -> bool:
    return release in record.confirmed_releases and not record.problems


def is_underway(record: WatchRecord, release: Release) -> bool:
    """Return whether a watch run for the release is in progress or pending."""
    return is_running(record, release) or _is_due(record, release)


def is_running(record: WatchRecord, release: Release) -> bool:
    """Return whether a watch run is in progress for the release. A commit's check doesn't count."""
    watch_run = record.watch.last_firing
    is_of_release = watch_run.trigger != pb.TRIGGER_COMMIT and watch_run.release == release
    return record.HasField("work") and is_of_release


def is_awaited(record: WatchRecord, release: Release) -> bool:
    """Return whether the release's first check, or a retune on it, is running or due."""
    is_in_progress = is_running(record, release)
    is_due = _is_due(record, release) and not record.watch.paused
    if not is_confirmed(record, release):
        return is_in_progress or is_due
    needs_retune = record.retune_is_overdue or pb.TRIGGER_RETUNE_SCHEDULE in record.pending_triggers
    return (is_in_progress and _is_retuning(record)) or (is_due and needs_retune)


def confirm(record: WatchRecord, now: datetime) -> None:
    """Mark the flags as confirmed for the current watch run's release. It is safe to repeat.

    Nothing is confirmed if the flags have a problem, or if an update has changed the conditions.
    """
    watch_run, recommendation = record.watch.last_firing, record.tuning.recommendation
    if record.problems or conditions(record.work.config) != conditions(record.watch.config):
        return
    is_recorded = recommendation.check_time.ToDatetime() >= watch_run.start_time.ToDatetime()
    if is_recorded and record.confirmed_releases[-1:] == [watch_run.release]:
        return
    recommendation.checked_release.CopyFrom(watch_run.release)
    recommendation.check_time.FromDatetime(now)
    others = [deepcopy(e) for e in record.confirmed_releases if e.name != watch_run.release.name]
    record.ClearField("confirmed_releases")
    record.confirmed_releases.extend([*others, watch_run.release][-_MAX_CONFIRMED:])


def conditions(config: WatchConfig) -> PipelineConfig:
    """Return the part of a watch's configuration whose change voids its flags' confirmations."""
    snapshot = deepcopy(with_input(group_of(config).config, inputs_of(config.trace)[0]))
    for field in ("budget", "search", "placement", "user", "webhooks"):
        snapshot.ClearField(field)
    return snapshot


def _is_due(record: WatchRecord, release: Release) -> bool:
    return bool(record.pending_triggers) and release == as_run(record, record.watch.release)


def _is_retuning(record: WatchRecord) -> bool:
    """Return whether the watch run has yet to search for new flags or compare them with the old."""
    work, steps = record.work, record.watch.last_firing.steps
    if any(each.question == pb.QUESTION_BETTER_FLAGS and each.ended for each in steps):
        return work.HasField("challenger")
    return work.retune_is_due or any(reason_in(work, e) for e in ("drift", "gc_slowdown"))
