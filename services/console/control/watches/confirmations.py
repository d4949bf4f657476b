"""Which releases a watch's flags are confirmed for, and which wait for a check."""

from copy import deepcopy
from datetime import datetime

from groningen.config.traces import inputs_of, with_input
from groningen.config.watches import group_of
from groningen.services.console.control.watches.releases import INITIAL, default_name
from groningen.v1 import watch_pb2 as pb
from groningen.v1.config_pb2 import PipelineConfig
from groningen.v1.watch_pb2 import Release, WatchConfig
from groningen.v1.watch_record_pb2 import WatchRecord

_MAX_CONFIRMED = 20


def as_run(record: WatchRecord, release: Release) -> Release:
    """Return the release as a firing would run it now: with the workload's image, and named."""
    run = deepcopy(release)
    run.artifact_digest = record.watch.release.artifact_digest
    run.image = run.image or record.sighting.found.image
    if run.name == INITIAL:
        run.name = default_name(run)
    return run


def release_named(record: WatchRecord, name: str) -> Release | None:
    """Return the release of that name as it would run now; with no name, the latest."""
    latest = record.watch.release
    if not name:
        return as_run(record, latest)
    # A name stands for what was last announced under it, whatever was confirmed under it before.
    runs = [(each, as_run(record, each)) for each in (latest, *reversed(record.known_releases))]
    return next((run for each, run in runs if name in (each.name, run.name)), None)


def is_confirmed(record: WatchRecord, release: Release) -> bool:
    return release in record.confirmed_releases and not record.complaints


def is_underway(record: WatchRecord, release: Release) -> bool:
    """Tell whether a firing for the release is running, or is due once the watch is free."""
    return is_running(record, release) or _is_due(record, release)


def is_running(record: WatchRecord, release: Release) -> bool:
    """Tell whether a firing is running for the release, and not for a commit."""
    firing = record.watch.last_firing
    is_of_release = firing.trigger != pb.TRIGGER_COMMIT and firing.release == release
    return record.HasField("work") and is_of_release


def is_awaited(record: WatchRecord, release: Release) -> bool:
    """Tell whether the release's first check, or a retune on it, is running or due."""
    is_firing = is_running(record, release)
    is_due = _is_due(record, release) and not record.watch.paused
    if not is_confirmed(record, release):
        return is_firing or is_due
    owes_retune = record.owes_retune or pb.TRIGGER_RETUNE_SCHEDULE in record.pending_triggers
    return (is_firing and _is_retuning(record)) or (is_due and owes_retune)


def confirm(record: WatchRecord, now: datetime) -> None:
    """Note that the running firing has no more to ask of the flags. A repeat changes nothing."""
    firing, recommendation = record.watch.last_firing, record.tuning.recommendation
    if record.complaints or conditions(record.work.config) != conditions(record.watch.config):
        return
    is_noted = recommendation.check_time.ToDatetime() >= firing.start_time.ToDatetime()
    if is_noted and record.confirmed_releases[-1:] == [firing.release]:
        return
    recommendation.checked_release.CopyFrom(firing.release)
    recommendation.check_time.FromDatetime(now)
    others = [deepcopy(e) for e in record.confirmed_releases if e.name != firing.release.name]
    record.ClearField("confirmed_releases")
    record.confirmed_releases.extend([*others, firing.release][-_MAX_CONFIRMED:])


def conditions(config: WatchConfig) -> PipelineConfig:
    """Return what is run and how it is judged. A confirmation holds only while that stays."""
    snapshot = deepcopy(with_input(group_of(config).config, inputs_of(config.trace)[0]))
    for field in ("budget", "search", "placement", "user", "webhooks"):
        snapshot.ClearField(field)
    return snapshot


def _is_due(record: WatchRecord, release: Release) -> bool:
    return bool(record.pending_triggers) and release == as_run(record, record.watch.release)


def _is_retuning(record: WatchRecord) -> bool:
    """Tell whether the running firing has a search, or the runoff after one, still to finish."""
    work, steps = record.work, record.watch.last_firing.steps
    if any(each.question == pb.QUESTION_BETTER_FLAGS and each.ended for each in steps):
        return work.HasField("challenger")
    return bool(work.retune_is_due or work.drift or work.collector_blame)
