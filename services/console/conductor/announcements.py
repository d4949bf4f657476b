"""Builds the webhook deliveries that announce a change to a group."""

import secrets
from collections.abc import Iterator, Sequence

from groningen.config.groups import DEFAULT_GROUP
from groningen.reasons import make_reason, reason_in, set_reason
from groningen.v1 import config_pb2 as pb
from groningen.v1.pipeline_pb2 import Pipeline, SubjectGroup
from groningen.v1.verdict_pb2 import OUTCOME_REGRESSED
from groningen.v1.webhook_pb2 import Announcement, Delivery


def deliveries(pipeline: Pipeline, before: SubjectGroup, after: SubjectGroup) -> list[Delivery]:
    found = []
    name = pipeline.id + (f", {after.name}" if after.name != DEFAULT_GROUP else "")
    for each in _announcements(before, after) if pipeline.config.webhooks else ():
        text = make_reason("ANNOUNCE_FOR_PIPELINE", name=name, text=each.coded_text)
        set_reason(each, "text", text)
        each.pipeline_id, each.kind, each.group = pipeline.id, pipeline.kind, after.name
        each.watch_id = pipeline.watch_id
        found += addressed(each, pipeline.config.webhooks)
    return found


def addressed(announcement: Announcement, webhooks: Sequence[pb.WebhookConfig]) -> list[Delivery]:
    """Timestamp the announcement, and return a delivery for each webhook that wants its topic."""
    announcement.time.GetCurrentTime()
    return [
        Delivery(id=f"msg_{secrets.token_hex(12)}", url=each.url, announcement=announcement)
        for each in webhooks
        if announcement.topic in each.topics or not each.topics
    ]


def _announcements(before: SubjectGroup, after: SubjectGroup) -> Iterator[Announcement]:
    if after.HasField("verdict") and not before.HasField("verdict"):
        verdict, reason = after.verdict, reason_in(after.verdict, "reason")
        is_regression = verdict.outcome == OUTCOME_REGRESSED
        yield Announcement(
            topic=pb.WEBHOOK_TOPIC_REGRESSION if is_regression else pb.WEBHOOK_TOPIC_VERDICT,
            coded_text=make_reason("ANNOUNCE_VERDICT", outcome=verdict.outcome, reason=reason),
            verdict=verdict,
        )
    if after.HasField("failure") and not before.HasField("failure"):
        text = make_reason("ANNOUNCE_FAILURE", cause=reason_in(after.failure, "message"))
        yield Announcement(topic=pb.WEBHOOK_TOPIC_FAILURE, coded_text=text, failure=after.failure)
    known = {each.index for each in before.unrestored_subjects if each.stuck}
    stuck = [each for each in after.unrestored_subjects if each.stuck]
    if new := [each for each in stuck if each.index not in known]:
        yield Announcement(
            topic=pb.WEBHOOK_TOPIC_UNRESTORED,
            coded_text=make_reason("ANNOUNCE_UNRESTORED", index=new[0].index, cause=new[0].detail),
            unrestored_subjects=stuck,
        )
