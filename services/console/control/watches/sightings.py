"""What a look at a watch's artifacts and workload means for its record."""

from copy import deepcopy

from groningen.services.console.control.watches import records as records
from groningen.services.console.control.watches.releases import default_name
from groningen.v1 import watch_pb2 as pb
from groningen.v1.watch_record_pb2 import ReleaseSighting, WatchRecord


def note_sighting(record: WatchRecord, sighting: ReleaseSighting | str) -> None:
    """Take in what the look found, or why it failed."""
    record.watch.inspection_failure = sighting if isinstance(sighting, str) else ""
    if isinstance(sighting, str):
        return
    found, current = sighting.found, record.watch.release
    release = deepcopy(current)
    release.artifact_digest = found.artifact_digest
    is_announced = pb.TRIGGER_ANNOUNCEMENT in record.pending_triggers
    # An announced image stands until the workload's own changes.
    has_new_image = found.image != record.sighting.found.image
    names_image = is_announced and current.image not in ("", record.sighting.found.image)
    if record.watch.config.follow_image and has_new_image and not names_image:
        release.image = found.image
    if release != current:
        trigger = pb.TRIGGER_IMAGE if release.image != current.image else pb.TRIGGER_ARTIFACT
        release.name = release.name if is_announced else default_name(release)
        records.set_release(record, release)
        records.add_trigger(record, trigger)
    if record.HasField("work") and (
        _is_rewritten(record.work.sighting, sighting) or _is_patched_while_tuned(record, sighting)
    ):
        record.work.spoilt = True
    record.sighting.CopyFrom(sighting)


def _is_rewritten(then: ReleaseSighting, now: ReleaseSighting) -> bool:
    """A file that is back to what it was may have been missing, or another, for some trials."""
    if then.executor == now.executor:
        return then.found.artifact_stamp != now.found.artifact_stamp
    return then.found.artifact_digest != now.found.artifact_digest


def _is_patched_while_tuned(record: WatchRecord, sighting: ReleaseSighting) -> bool:
    """Tell whether the flags or the size of a running search's baseline have changed."""
    step = records.open_step(record)
    then, now = record.sighting.found.container, sighting.found.container
    if not (step and step.question == pb.QUESTION_BETTER_FLAGS and then.name):
        return False
    old, new = ([*filter(None, [*e.command, *e.args, *e.options])] for e in (then, now))
    return old != new or then.resources != now.resources
