"""Builds the webhook deliveries that a change of a watch's record causes."""

from copy import deepcopy

from groningen.reasons import make_reason, reason_in
from groningen.services.console.conductor.announcements import addressed
from groningen.services.console.control.watches.view import recommendation_of
from groningen.v1.config_pb2 import WEBHOOK_TOPIC_RECOMMENDATION
from groningen.v1.watch_pb2 import RECOMMENDATION_STATE_WITHDRAWN, Recommendation
from groningen.v1.watch_record_pb2 import WatchRecord
from groningen.v1.webhook_pb2 import Announcement, Delivery


def deliveries(before: WatchRecord, after: WatchRecord) -> list[Delivery]:
    """Return deliveries for the first tuning, a withdrawal, or a change of the served flags."""
    watch = after.watch
    if not (watch.config.pipeline.webhooks and after.HasField("tuning")):
        return []
    old, new = _served(before), _served(after)
    is_withdrawn = new.state == RECOMMENDATION_STATE_WITHDRAWN != old.state
    is_resized = new.verdict.workload_change.after != old.verdict.workload_change.after
    if before.HasField("tuning") and old.flags == new.flags and not (is_withdrawn or is_resized):
        return []
    warning, release = reason_in(new, "warning"), new.release_name
    text = make_reason(
        "WATCH_SERVES", watch_id=watch.id, release=release, flags=new.flags, warning=warning
    )
    announcement = Announcement(
        topic=WEBHOOK_TOPIC_RECOMMENDATION,
        coded_text=text,
        watch_id=watch.id,
        # A failed delivery is noted in this pipeline's events.
        pipeline_id=next((e.pipeline_id for e in reversed(watch.last_firing.steps) if e.ended), ""),
        recommendation=new,
    )
    return addressed(announcement, watch.config.pipeline.webhooks)


def _served(record: WatchRecord) -> Recommendation:
    """Return the recommendation, ignoring a failed inspection (an executor may be restarting)."""
    seen = deepcopy(record)
    seen.watch.ClearField("inspection_failure")
    return recommendation_of(seen)
