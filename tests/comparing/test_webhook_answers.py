"""How a receiver's response and a configured proxy affect a webhook's delivery."""

import email.utils
import random
import time

import pytest

from groningen.config.webhooks import WebhookPolicy
from groningen.services.console.webhook_sender import WebhookSender, open_session, seconds_to_wait
from groningen.v1.webhook_pb2 import Delivery
from tests.support.receiver import SECRET, Receiver


@pytest.fixture
def receiver():
    with Receiver() as running:
        yield running


@pytest.fixture
def attempt(store, receiver, monkeypatch, caplog):
    """Makes one attempt, and gives the wait before the next, or None if there is none."""
    sender = WebhookSender(store, WebhookPolicy.parse([receiver.host, "hooks.test"], SECRET))

    async def run(url):
        waits = [None]

        async def postpone(delivery, seconds):
            waits.append(seconds)

        monkeypatch.setattr(store.outbox, "postpone", postpone)
        delivery = Delivery(id="msg_1", url=f"{url}/hush?token=hush")
        delivery.announcement.time.GetCurrentTime()
        async with open_session() as http:
            await sender._attempt(http, delivery)
        assert "hush" not in caplog.text
        return waits[-1]

    return run


async def test_an_address_that_is_gone_gets_no_more(attempt, receiver, caplog):
    receiver.statuses = [410]
    assert [await attempt(receiver.url) for _ in range(2)] == [None, None]
    assert len(receiver.requests) == 1
    assert caplog.text.count("A webhook to 127.0.0.1 is given up as it is gone") == 2
    await attempt(f"{receiver.url}/other")
    assert len(receiver.requests) == 2


async def test_retry_after_is_heeded_in_both_its_forms(attempt, receiver):
    in_an_hour = email.utils.formatdate(time.time() + 3600, usegmt=True)
    for header, least in {"120": 120, in_an_hour: 3590, "9" * 400: 86400, "soon": 0}.items():
        receiver.statuses, receiver.retry_after = [429], header
        assert least < await attempt(receiver.url) <= least + 11


def test_waits_double_with_jitter():
    random.seed(1)
    for failure_count, most in [(0, 1), (5, 32), (80, 3600)]:
        waits = [seconds_to_wait(failure_count, 0) for _ in range(100)]
        assert most / 2 <= min(waits) < 0.6 * most < 0.9 * most < max(waits) <= most


async def test_requests_go_through_the_proxy_of_their_scheme(
    attempt, receiver, monkeypatch, caplog
):
    monkeypatch.setenv("no_proxy", "other.test")
    monkeypatch.setenv("http_proxy", receiver.host)
    monkeypatch.delenv("https_proxy", raising=False)
    monkeypatch.setenv("HTTPS_PROXY", f"http://me:hush@{receiver.host}")
    assert await attempt("https://hooks.test")
    assert "the proxy answered with status 403" in caplog.text
    assert await attempt("http://hooks.test") is await attempt(receiver.url) is None
    tunnel, proxied, direct = receiver.requests
    assert tunnel[:2] == ("hooks.test:443", "Basic bWU6aHVzaA==")
    assert proxied[0].startswith("http://hooks.test/") and direct[0].startswith("/hook/")
