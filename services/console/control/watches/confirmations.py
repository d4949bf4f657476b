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

_MOST_CONFIRMED = 20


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
    watch = record.watch
    latest = as_run(record, watch.release)
    if name in ("", watch.release.name, latest.name):
        return latest
    running = [watch.last_firing.release] if _is_checking_release(record) else []
    others = [*running, *reversed(record.confirmed_releases), *reversed(record.known_releases)]
    return next((as_run(record, each) for each in others if each.name == name), None)


def is_confirmed(record: WatchRecord, release: Release) -> bool:
    return release in record.confirmed_releases and not record.complaints


def is_underway(record: WatchRecord, release: Release) -> bool:
    """Tell whether a firing for the release is running, or is due once the watch is free."""
    if _is_checking_release(record) and record.watch.last_firing.release == release:
        return True
    return bool(record.pending_triggers) and release == as_run(record, record.watch.release)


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
    record.confirmed_releases.extend([*others, firing.release][-_MOST_CONFIRMED:])


def conditions(config: WatchConfig) -> PipelineConfig:
    """Return what is run and how it is judged. A confirmation holds only while that stays."""
    snapshot = deepcopy(with_input(group_of(config).config, inputs_of(config.trace)[0]))
    for field in ("budget", "search", "placement", "user", "webhooks"):
        snapshot.ClearField(field)
    return snapshot


def _is_checking_release(record: WatchRecord) -> bool:
    return record.HasField("work") and record.watch.last_firing.trigger != pb.TRIGGER_COMMIT
