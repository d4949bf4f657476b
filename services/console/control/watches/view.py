"""A watch's record, as its callers see it."""

from copy import deepcopy
from datetime import datetime

from groningen.config.drivers import driver_of
from groningen.config.watches import group_of
from groningen.delivery.transitions import Patch, empty_patch, patch_for
from groningen.errors import InputError
from groningen.services.console.control.watches import confirmations
from groningen.services.console.control.watches.records import counted_spendings, scheduled_times
from groningen.v1 import watch_pb2 as pb
from groningen.v1.watch_pb2 import Recommendation, RecommendationState, Release, Watch
from groningen.v1.watch_record_pb2 import WatchRecord

_ENDINGS = {pb.FIRING_RESULT_FAILED: "failed", pb.FIRING_RESULT_STOPPED: "was stopped"}


def watch_of(record: WatchRecord, now: datetime) -> Watch:
    watch = deepcopy(record.watch)
    if record.HasField("tuning"):
        watch.recommendation.CopyFrom(recommendation_of(record))
    if (times := scheduled_times(record)) and not watch.paused:
        watch.next_fire_time.FromDatetime(min(times.values()))
    watch.spent_trial_count = sum(count for _, count in counted_spendings(record, now))
    return watch


def recommendation_of(record: WatchRecord, release_name: str = "") -> Recommendation:
    """Return the flags that are confirmed for a release, or none and the reason."""
    watch, shown = record.watch, deepcopy(record.tuning.recommendation)
    release = confirmations.release_named(record, release_name)
    shown.watch_id, shown.release_name = watch.id, release.name if release else release_name
    shown.state = _state(record, release)
    shown.awaits_check = bool(release and confirmations.is_awaited(record, release))
    warnings = [shown.warning, *(text for _, text in sorted(record.complaints.items()))]
    if shown.state == pb.RECOMMENDATION_STATE_UNCHECKED:
        warnings.append(_why_unchecked(record, release, shown.release_name))
    elif shown.state == pb.RECOMMENDATION_STATE_WITHDRAWN and not record.HasField("failed_release"):
        warnings.append("So they are withdrawn.")
    warnings += [
        f"Alarm {each.number} stands for release {each.release.name}. {each.reason}"
        for each in watch.alarms
        if each.release.name == shown.release_name and not each.is_commit
    ]
    if shown.flags and shown.state != pb.RECOMMENDATION_STATE_CONFIRMED:
        shown.ClearField("flags")
        shown.ClearField("verdict")
    if driver_of(group_of(watch.config).config).runs_in_container:
        try:
            shown.kubernetes_patch, shown.patch_type = _patch(record, shown)
        except InputError as error:
            shown.kubernetes_patch, shown.patch_type = empty_patch(record.edits)
            warnings.append(f"The patch is empty, as {error}; edit the workload by hand.")
    shown.warning = " ".join(filter(None, warnings))
    shown.argument_file = "".join(f"{flag}\n" for flag in shown.flags)
    shown.environment_value = " ".join(shown.flags)
    return shown


def _state(record: WatchRecord, release: Release | None) -> RecommendationState.ValueType:
    if not record.HasField("tuning"):
        return pb.RECOMMENDATION_STATE_UNCHECKED
    if not record.tuning.recommendation.flags:
        return pb.RECOMMENDATION_STATE_OWN_FLAGS
    if record.complaints:
        return pb.RECOMMENDATION_STATE_WITHDRAWN
    is_seen = not record.watch.inspection_failure
    if release and is_seen and confirmations.is_confirmed(record, release):
        return pb.RECOMMENDATION_STATE_CONFIRMED
    return pb.RECOMMENDATION_STATE_UNCHECKED


def _why_unchecked(record: WatchRecord, release: Release | None, name: str) -> str:
    watch, firing = record.watch, record.watch.last_firing
    opening = f"No flags are confirmed for release {name}"
    if watch.inspection_failure:
        return f"The release can't be identified: {watch.inspection_failure}."
    if release is None:
        return f"{opening}, which hasn't been announced."
    if confirmations.is_underway(record, release):
        work = "its check" if record.HasField("tuning") else "the first tuning"
        if watch.paused and not confirmations.is_running(record, release):
            return f"{opening}: the watch is paused."
        state = f"waits for {watch.waiting_for}" if watch.waiting_for else "hasn't ended yet"
        return f"{opening}: {work} {state}."
    if firing.release == release and firing.result in _ENDINGS:
        cause = firing.reason.partition("\n")[0].rstrip(".")
        ending = f"firing {firing.number} {_ENDINGS[firing.result]} ({cause})"
        return f"{opening}: {ending}. Announce it again to have it checked."
    if name in (*watch.skipped_releases, *firing.skipped_releases):
        return f"{opening}, which a later one replaced before its check."
    return f"{opening} as it is now. Announce it to have it checked."


def _patch(record: WatchRecord, shown: Recommendation) -> Patch:
    """Write the patch against the container as it was last seen. Raises InputError."""
    found, change = record.sighting.found, shown.verdict.workload_change
    if record.edits and found.HasField("container"):
        return patch_for(found.container, record.edits, record.edits[-1] if shown.flags else None)
    return Patch(change.patch, change.patch_type) if shown.flags else empty_patch(record.edits)
