"""What a change to a watch's record has to tell its webhooks."""

from copy import deepcopy

from groningen.services.console.conductor.announcements import addressed
from groningen.services.console.control.watches.view import recommendation_of
from groningen.v1.config_pb2 import WEBHOOK_TOPIC_RECOMMENDATION
from groningen.v1.watch_pb2 import RECOMMENDATION_STATE_WITHDRAWN, Recommendation
from groningen.v1.watch_record_pb2 import WatchRecord
from groningen.v1.webhook_pb2 import Announcement, Delivery


def deliveries(before: WatchRecord, after: WatchRecord) -> list[Delivery]:
    """Announce the first tuning, a withdrawal, and any change of what the watch serves."""
    watch = after.watch
    if not (watch.config.pipeline.webhooks and after.HasField("tuning")):
        return []
    old, new = _served(before), _served(after)
    is_withdrawn = new.state == RECOMMENDATION_STATE_WITHDRAWN != old.state
    is_resized = new.verdict.workload_change.after != old.verdict.workload_change.after
    if before.HasField("tuning") and old.flags == new.flags and not (is_withdrawn or is_resized):
        return []
    flags = new.environment_value or "its own flags"
    text = f"{watch.id}: run release {new.release_name} on {flags}. {new.warning}"
    news = Announcement(
        topic=WEBHOOK_TOPIC_RECOMMENDATION,
        text=" ".join(text.split()),
        watch_id=watch.id,
        # A failed delivery is noted in this pipeline's events.
        pipeline_id=next((e.pipeline_id for e in reversed(watch.last_firing.steps) if e.ended), ""),
        recommendation=new,
    )
    return addressed(news, watch.config.pipeline.webhooks)


def _served(record: WatchRecord) -> Recommendation:
    """Overlook a failed look at the release, as an executor's restart changes nothing."""
    seen = deepcopy(record)
    seen.watch.ClearField("inspection_failure")
    return recommendation_of(seen)
