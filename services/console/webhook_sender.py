"""Delivers the outbox's messages to webhooks, each at least once."""

import asyncio
import contextlib
import json
import logging
import random
import time

import aiohttp
from yarl import URL

from groningen.config.files.documents import to_document
from groningen.config.webhooks import WebhookPolicy
from groningen.errors import ConflictError, NotFoundError
from groningen.formatting.reasons import fill_texts
from groningen.masking import known
from groningen.services.console import webhook_request
from groningen.services.console.webhook_request import Fault
from groningen.store import Store, StoreError
from groningen.telemetry import logs
from groningen.v1.pipeline_pb2 import EVENT_KIND_WARNING, Event
from groningen.v1.webhook_pb2 import Delivery

_ROUND_SECONDS = 0.5
_MAX_AT_ONCE = 50
# If a console dies during a delivery, another takes the delivery over after this long.
_CLAIM_SECONDS = webhook_request.ANSWER_SECONDS + 5
_MAX_BACKOFF_SECONDS = 3600
_DAY_SECONDS = 24 * 3600
_MIN_ATTEMPT_COUNT = 12

log = logging.getLogger(__name__)


class WebhookSender:
    """Posts the outbox's messages, with retries. Several senders may share one store."""

    def __init__(self, store: Store, policy: WebhookPolicy) -> None:
        self._store = store
        self._policy = policy

    async def run(self) -> None:
        """Send deliveries until cancelled. They run concurrently, so a slow one delays no other."""
        running: set[asyncio.Task[None]] = set()
        async with webhook_request.open_session() as http, asyncio.TaskGroup() as tasks:
            while True:
                with contextlib.suppress(StoreError):
                    room = _MAX_AT_ONCE - len(running)
                    for delivery in await self._store.outbox.claim(room, _CLAIM_SECONDS):
                        running.add(task := tasks.create_task(self._attempt(http, delivery)))
                        task.add_done_callback(running.discard)
                await asyncio.sleep(_ROUND_SECONDS)

    async def _attempt(self, http: aiohttp.ClientSession, delivery: Delivery) -> None:
        """Try one delivery. If this is interrupted, the claim expires and it is tried again."""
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
        headers = webhook_request.signed_headers(
            self._policy.keys, delivery.id, round(time.time()), body
        )
        fault = await webhook_request.post(http, delivery.url, body, headers)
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
