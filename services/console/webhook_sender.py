"""Delivers queued webhook messages at least once, signed as Standard Webhooks specifies."""

import asyncio
import base64
import contextlib
import email.utils
import hmac
import ipaddress
import json
import logging
import random
import time
import urllib.request
from collections.abc import Sequence
from dataclasses import dataclass
from http import HTTPStatus

import aiohttp
from yarl import URL

from groningen.config.files.documents import to_document
from groningen.config.webhooks import WebhookPolicy
from groningen.errors import ConflictError, NotFoundError
from groningen.formatting.reasons import fill_texts
from groningen.masking import known
from groningen.store import Store, StoreError
from groningen.telemetry import logs
from groningen.v1.pipeline_pb2 import EVENT_KIND_WARNING, Event
from groningen.v1.webhook_pb2 import Delivery

ANSWER_SECONDS = 10
_ROUND_SECONDS = 0.5
_MAX_AT_ONCE = 50
# If a console dies during a delivery, another takes the delivery over after this long.
_CLAIM_SECONDS = ANSWER_SECONDS + 5
_MAX_BACKOFF_SECONDS = 3600
_DAY_SECONDS = 24 * 3600
_MIN_ATTEMPT_COUNT = 12

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Fault:
    # This names only the URL's host and port, since the rest can be a secret.
    message: str
    is_gone: bool = False
    retry_after_seconds: float = 0


class WebhookSender:
    """Posts the webhook messages queued in the store, with retries. Several may share one store."""

    def __init__(self, store: Store, policy: WebhookPolicy) -> None:
        self._store = store
        self._policy = policy

    async def run(self) -> None:
        """Send deliveries until cancelled. They run concurrently, so a slow one delays no other."""
        running: set[asyncio.Task[None]] = set()
        async with open_session() as http, asyncio.TaskGroup() as tasks:
            while True:
                with contextlib.suppress(StoreError):
                    room = _MAX_AT_ONCE - len(running)
                    for delivery in await self._store.outbox.claim(room, _CLAIM_SECONDS):
                        running.add(task := tasks.create_task(self._attempt(http, delivery)))
                        task.add_done_callback(running.discard)
                await asyncio.sleep(_ROUND_SECONDS)

    async def _attempt(self, http: aiohttp.ClientSession, delivery: Delivery) -> None:
        """Post a message, then dequeue it or record the failure. If interrupted, it is retried."""
        try:
            if fault := await self._post(http, delivery):
                await self._note_failure(delivery, fault)
            else:
                await self._store.outbox.remove(delivery)
        except StoreError as error:
            log.warning("A webhook's delivery can't be noted: %s", error)
        except Exception:
            log.exception("A webhook's delivery hit a bug")

    async def _post(self, http: aiohttp.ClientSession, delivery: Delivery) -> Fault | None:
        if refusal := self._policy.refusal(delivery.url):
            return Fault(refusal)
        if await self._store.outbox.is_gone(delivery.url):
            return Fault("it answered with status 410 less than a day ago", is_gone=True)
        known.begin(*await self._store.pipelines.get_many([delivery.announcement.pipeline_id]))
        body = json.dumps(to_document(known.record(fill_texts(delivery.announcement)))).encode()
        headers = signed_headers(self._policy.keys, delivery.id, round(time.time()), body)
        fault = await post(http, delivery.url, body, headers)
        if fault and fault.is_gone:
            await self._store.outbox.note_gone(delivery.url, _DAY_SECONDS)
        return fault

    async def _note_failure(self, delivery: Delivery, fault: Fault) -> None:
        wait = seconds_to_wait(delivery.failure_count, fault.retry_after_seconds)
        delivery.failure_count += 1
        what = f"A webhook to {URL(delivery.url).host}"
        age = time.time() - delivery.announcement.time.seconds
        # A message that is old because no console was running still gets its retries.
        is_too_old = age > 3 * _DAY_SECONDS and delivery.failure_count >= _MIN_ATTEMPT_COUNT
        if fault.is_gone or is_too_old:
            why = "as it is gone" if fault.is_gone else "after three days"
            await self._warn(delivery, f"{what} is given up {why}: {fault.message}")
            await self._store.outbox.remove(delivery)
            return
        if delivery.failure_count == 1:
            await self._warn(delivery, f"{what} failed, and will be tried again: {fault.message}")
        await self._store.outbox.postpone(delivery, wait)

    async def _warn(self, delivery: Delivery, message: str) -> None:
        pipeline_id = delivery.announcement.pipeline_id
        with logs.about(pipeline_id=pipeline_id):
            logs.log_event(message, is_warning=True)
        with contextlib.suppress(NotFoundError, ConflictError):
            pipeline = await self._store.pipelines.get(pipeline_id)
            if not pipeline.pruned:
                event = Event(kind=EVENT_KIND_WARNING, message=message)
                await self._store.pipelines.warn(pipeline, event)


def seconds_to_wait(failure_count: int, retry_after_seconds: float) -> float:
    """Return the wait before the next attempt: Retry-After, plus backoff with jitter."""
    backoff = min(2**failure_count, _MAX_BACKOFF_SECONDS)
    asked = min(max(retry_after_seconds, 0), _DAY_SECONDS)
    return asked + random.uniform(backoff / 2, backoff)


def open_session() -> aiohttp.ClientSession:
    # With `trust_env`, aiohttp would also send the operator's .netrc passwords to receivers.
    timeout = aiohttp.ClientTimeout(total=ANSWER_SECONDS)
    return aiohttp.ClientSession(timeout=timeout, cookie_jar=aiohttp.DummyCookieJar())


async def post(
    http: aiohttp.ClientSession, url: str, body: bytes, headers: dict[str, str]
) -> Fault | None:
    """Post the body, and return the failure, or None on success. Redirects aren't followed."""
    try:
        async with http.post(
            url, data=body, headers=headers, allow_redirects=False, proxy=_proxy_for(URL(url))
        ) as response:
            if HTTPStatus.OK <= response.status < HTTPStatus.MULTIPLE_CHOICES:
                return None
            return Fault(
                f"it answered with status {response.status}",
                response.status == HTTPStatus.GONE,
                _seconds_until(response.headers.get("retry-after", "")),
            )
    except TimeoutError:
        return Fault(f"it didn't answer within {ANSWER_SECONDS} s")
    except aiohttp.ClientHttpProxyError as error:
        return Fault(f"the proxy answered with status {error.status}")
    except aiohttp.ClientProxyConnectionError:
        return Fault("the proxy can't be reached")
    except aiohttp.ClientConnectorError as error:
        return Fault(str(error))
    except (aiohttp.ClientError, ValueError) as error:
        return Fault(f"the exchange broke off ({type(error).__name__})")


def signed_headers(
    keys: Sequence[bytes], message_id: str, unix_seconds: int, body: bytes
) -> dict[str, str]:
    signed = f"{message_id}.{unix_seconds}.".encode() + body
    digests = (base64.b64encode(hmac.digest(key, signed, "sha256")).decode() for key in keys)
    return {
        "content-type": "application/json",
        "webhook-id": message_id,
        "webhook-timestamp": str(unix_seconds),
        "webhook-signature": " ".join(f"v1,{each}" for each in digests),
    }


def _proxy_for(url: URL) -> str | None:
    """Return the proxy that the environment sets for the URL, or None. Loopback never uses one."""
    is_loopback = url.host == "localhost"
    with contextlib.suppress(ValueError):
        is_loopback = ipaddress.ip_address(url.host or "").is_loopback
    proxy = urllib.request.getproxies().get(url.scheme)
    if not proxy or is_loopback or urllib.request.proxy_bypass(f"{url.host}:{url.port}"):
        return None
    return proxy if "://" in proxy else f"http://{proxy}"


def _seconds_until(retry_after: str) -> float:
    """Return the seconds that a Retry-After header asks for, or 0 if it can't be parsed."""
    if retry_after.isdecimal():
        return float(retry_after)
    with contextlib.suppress(ValueError, OverflowError):
        if date := email.utils.parsedate_tz(retry_after):
            return email.utils.mktime_tz(date) - time.time()
    return 0
