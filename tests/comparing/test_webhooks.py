import asyncio
import base64
import contextlib

import pytest

from groningen.client import AsyncClient
from groningen.config.webhooks import WebhookPolicy
from groningen.errors import ConfigError, InputError
from groningen.formatting.reasons import render
from groningen.host import Hosting, shared_services
from groningen.rpc.services import EXECUTOR, SERVICES
from groningen.services.console.conductor.announcements import deliveries
from groningen.v1.pipeline_pb2 import Pipeline, SubjectGroup
from tests.support.receiver import SECRET, Receiver
from tests.support.site import (
    ADMIN_TOKEN,
    PARALLEL,
    SimulatedDriver,
    all_tokens,
    job_config,
    simulated_executor,
)
from tests.support.waiting import eventually

NEXT_SECRET = base64.b64encode(b"another key, for the changeover.").decode()


@pytest.fixture
def receiver():
    with Receiver() as running:
        yield running


@pytest.fixture
async def console(redis_url, receiver, tmp_path):
    """Starts one, with the other services."""

    @contextlib.asynccontextmanager
    async def running():
        policy = WebhookPolicy.parse([receiver.host], f"{NEXT_SECRET} {SECRET}")
        hosting = Hosting(tokens=all_tokens(), webhooks=policy)
        services = [each for each in SERVICES.values() if each != EXECUTOR]
        async with (
            shared_services(services, hosting, None, redis_url) as hosted,
            AsyncClient(hosted.address, ADMIN_TOKEN) as client,
        ):
            yield client

    async with simulated_executor(redis_url, SimulatedDriver(tmp_path)):
        yield running


def regression(*webhooks):
    comparison = {"before": {"flags": [PARALLEL]}, "block_count": 6}
    return job_config(comparison=comparison, webhooks=webhooks)


async def test_a_regression_is_delivered_through_refusals_and_a_restart(console, receiver, store):
    async def has_had(count):
        return len(receiver.requests) >= count

    async def is_postponed():
        events = client.events(pipeline.id, follow=False)
        return any(["will be tried again" in each.message async for each in events])

    receiver.statuses = [307]
    quiet = {"url": f"{receiver.url}/verdicts", "topics": ["WEBHOOK_TOPIC_VERDICT"]}
    async with console() as client:
        pipeline = await client.create_pipeline(regression({"url": receiver.url}, quiet))
        await eventually(is_postponed)
    async with console():
        await eventually(lambda: has_had(2))

    first, second = receiver.requests
    assert first == second
    path, _, news = second
    assert (path, news["topic"], news["kind"]) == ("/hook", "REGRESSION", "COMPARE")
    assert news["text"].startswith(f"{pipeline.id}: REGRESSED.")
    assert news["verdict"]["outcome"] == "REGRESSED"


async def test_a_claim_keeps_others_off_until_it_lapses(site, store):
    pipeline = await site.client.create_pipeline(job_config())
    pipeline = await site.client.wait(pipeline.id)
    pipeline.config.webhooks.add(url="https://hooks.test/")
    records = await store.groups.load(pipeline, 0)
    records.deliveries = deliveries(pipeline, SubjectGroup(), records.group)
    await store.groups.save(pipeline, 0, records, [])

    (delivery,) = await store.outbox.claim(5, seconds=0)
    claims = await asyncio.gather(*(store.outbox.claim(5, seconds=60) for _ in range(3)))
    assert sorted(claims, key=len) == [[], [], [delivery]]
    await store.outbox.remove(delivery)
    await store.outbox.postpone(delivery, 0)
    assert await store.outbox.claim(5, seconds=0) == []


def test_each_subject_that_sticks_is_announced_once():
    def group(*stuck):
        left = [{"index": each, "stuck": True, "detail": "it is down"} for each in stuck]
        return SubjectGroup(name="default", unrestored_subjects=[*left, {"index": 9}])

    def texts(before, after):
        pipeline = Pipeline(id="p", config={"webhooks": [{"url": "https://hooks.test/"}]})
        return [
            render(each.announcement.coded_text) for each in deliveries(pipeline, before, after)
        ]

    assert texts(group(), group(1)) == ["p: subject 1 is NOT RESTORED: it is down"]
    assert texts(group(1), group(1)) == texts(group(1), group()) == []
    assert texts(group(1), group(1, 2)) == ["p: subject 2 is NOT RESTORED: it is down"]


async def test_a_bad_address_is_refused_at_creation(console, receiver):
    async with console() as client:
        for url, words in {
            "hooks.test/x": "begins with https://",
            "ftp://hooks.test/": "begins with https://",
            "https://hooks.test:port/": "(?i)port",
            f"http://me:secret@{receiver.host}/": "no user or password",
            f"{receiver.url}\n": "no spaces",
            "https://hooks.test/": "serve --webhook-host hooks.test$",
        }.items():
            with pytest.raises(ConfigError, match=words) as refusal:
                await client.create_pipeline(regression({"url": url}))
            assert refusal.value.violations[0].field == "webhooks[0].url"


@pytest.mark.parametrize(
    ("url", "is_allowed"),
    [
        ("https://HOOKS.test/a", True),
        ("https://hooks.test:8443/", False),
        ("https://hooks.test.other.test/", False),
        ("https://a.b.corp.test/", True),
        ("https://notcorp.test/", False),
        ("http://ci.test:8080/", True),
        ("http://ci.test/", False),
    ],
)
def test_only_the_operators_hosts_and_ports_are_allowed(url, is_allowed):
    policy = WebhookPolicy.parse(["hooks.test", "*.corp.test", "ci.test:8080"], SECRET)
    assert (not policy.refusal(url)) == is_allowed


@pytest.mark.parametrize("secret", ["", "short", "not base64 at all, though long enough"])
def test_webhooks_need_a_real_secret(secret):
    with pytest.raises(InputError, match="GRONINGEN_WEBHOOK_SECRET"):
        WebhookPolicy.parse(["hooks.test"], secret)
