"""What a change to a group has to tell its pipeline's webhooks."""

import secrets
from collections.abc import Iterator, Sequence

from groningen.config.groups import DEFAULT_GROUP
from groningen.formatting.reasons import text_of
from groningen.formatting.verdicts import format_outcome
from groningen.v1 import config_pb2 as pb
from groningen.v1.pipeline_pb2 import Pipeline, SubjectGroup
from groningen.v1.verdict_pb2 import OUTCOME_REGRESSED
from groningen.v1.webhook_pb2 import Announcement, Delivery


def deliveries(pipeline: Pipeline, before: SubjectGroup, after: SubjectGroup) -> list[Delivery]:
    found = []
    name = pipeline.id + (f", {after.name}" if after.name != DEFAULT_GROUP else "")
    for news in _news(before, after) if pipeline.config.webhooks else ():
        news.text = " ".join(f"{name}: {news.text}".split())
        news.pipeline_id, news.kind, news.group = pipeline.id, pipeline.kind, after.name
        news.watch_id = pipeline.watch_id
        found += addressed(news, pipeline.config.webhooks)
    return found


def addressed(news: Announcement, webhooks: Sequence[pb.WebhookConfig]) -> list[Delivery]:
    """Date the announcement, and return a delivery for each webhook that wants its topic."""
    news.time.GetCurrentTime()
    return [
        Delivery(id=f"msg_{secrets.token_hex(12)}", url=each.url, announcement=news)
        for each in webhooks
        if news.topic in each.topics or not each.topics
    ]


def _news(before: SubjectGroup, after: SubjectGroup) -> Iterator[Announcement]:
    if after.HasField("verdict") and not before.HasField("verdict"):
        verdict = after.verdict
        is_regression = verdict.outcome == OUTCOME_REGRESSED
        yield Announcement(
            topic=pb.WEBHOOK_TOPIC_REGRESSION if is_regression else pb.WEBHOOK_TOPIC_VERDICT,
            text=f"{format_outcome(verdict.outcome)}. {text_of(verdict, 'reason')}",
            verdict=verdict,
        )
    if after.HasField("failure") and not before.HasField("failure"):
        text = f"FAILED: {text_of(after.failure, 'message')}"
        yield Announcement(topic=pb.WEBHOOK_TOPIC_FAILURE, text=text, failure=after.failure)
    known = {each.index for each in before.unrestored_subjects if each.stuck}
    stuck = [each for each in after.unrestored_subjects if each.stuck]
    if new := [each for each in stuck if each.index not in known]:
        yield Announcement(
            topic=pb.WEBHOOK_TOPIC_UNRESTORED,
            text=f"subject {new[0].index} is NOT RESTORED: {new[0].detail}",
            unrestored_subjects=stuck,
        )
