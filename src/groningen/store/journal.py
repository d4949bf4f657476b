"""Commits changes atomically with their events, and reads and follows the event log."""

import asyncio
import contextlib
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from google.protobuf.message import Message
from redis import RedisError
from redis.exceptions import OutOfMemoryError

from groningen.errors import InputError
from groningen.store import keys
from groningen.store.client import ALLOW_OOM, Client
from groningen.store.retrying import WriteConflictError
from groningen.v1.pipeline_pb2 import EVENT_KIND_WARNING, PIPELINE_STATE_STOPPING, Event, Pipeline
from groningen.waiting import wait_for_event

ABSENT = b""
MAX_EVENT_COUNT = 200_000
CURSOR = "[0-9]{1,13}-[0-9]{1,18}"
_COMMIT = Path(__file__).with_name("commit.lua").read_text()
_PAGE_SIZE = 500
# In case an announcement is lost without the subscription failing.
_POLL_SECONDS = 30
_PING_SECONDS = 10


@dataclass(frozen=True)
class Write:
    """A write to one field of a Redis hash, as part of an atomic commit.

    With `expected`, the commit is refused unless the field holds that value. An "index" write adds
    the field to a sorted set instead, an "append" appends to a string, and a "check" writes
    nothing.
    """

    key: str
    field: str
    value: bytes
    expected: bytes | None = None
    kind: Literal["set", "index", "append", "check"] = "set"


def encode(record: Message) -> bytes:
    """Serialize a record deterministically, so that a repeated write can be recognised."""
    return record.SerializeToString(deterministic=True)


class Changes:
    """A listener that is woken when a pipeline, or another topic, may have changed."""

    def __init__(self) -> None:
        self._changed = asyncio.Event()

    def wake(self) -> None:
        self._changed.set()

    async def wait(self, seconds: float = _POLL_SECONDS) -> bool:
        """Wait up to `seconds`, at most 30, and return whether there is a new change."""
        has_changed = await wait_for_event(self._changed, min(seconds, _POLL_SECONDS))
        self._changed.clear()
        return has_changed


class Journal:
    """The pipelines' event logs, and the commits that append to them.

    All listeners in a process share one subscription, as a connection for each wouldn't scale.
    """

    def __init__(self, redis: Client) -> None:
        self._redis = redis
        self._listeners: defaultdict[str, set[Changes]] = defaultdict(set)

    async def commit(
        self,
        pipeline_id: str,
        writes: Sequence[Write],
        events: Sequence[Event],
        fence: str = "",
        *,
        creates: bool = False,
        frees_memory: bool = False,
    ) -> None:
        """Store the writes and the events atomically. It is safe to repeat.

        At Redis's maxmemory, only a change that leads towards deleting the pipeline is stored: one
        with `frees_memory`, or any change to a pipeline that is stopping.

        Raises ConflictError for a stale fencing token, an unexpected value or a deleted pipeline.
        """
        args: list[str | bytes | int] = [fence, int(creates), keys.CHANGES, pipeline_id]
        args += [MAX_EVENT_COUNT, len(events)]
        args += [(b"!" if _is_warning(each) else b" ") + encode(each) for each in events]
        for write in writes:
            guard = b"*" if write.expected is None else b"=" + write.expected
            args += [write.kind, write.field, guard, write.value]
        own = (keys.events, keys.lease, keys.pipeline, keys.warnings)
        names = [key(pipeline_id) for key in own] + [write.key for write in writes]
        try:
            is_stored = await self._redis.run(_COMMIT, names, args)
        except OutOfMemoryError:
            if not (frees_memory or await self._is_stopping(pipeline_id)):
                raise
            is_stored = await self._redis.run(ALLOW_OOM + _COMMIT, names, args)
        if not is_stored:
            raise WriteConflictError(f"another process has changed pipeline {pipeline_id}")

    async def _is_stopping(self, pipeline_id: str) -> bool:
        record: Any = await self._redis.hget(keys.pipeline(pipeline_id), keys.PIPELINE)
        return Pipeline.FromString(record or b"").state == PIPELINE_STATE_STOPPING

    async def write(self, topic: str, writes: Sequence[Write]) -> None:
        """Atomically store writes that belong to no pipeline, and wake the topic's listeners."""
        await self.commit(topic, writes, [], creates=True)

    async def import_events(self, pipeline_id: str, events: Sequence[Event]) -> None:
        """Append imported events under their original cursors, skipping any that are stored."""
        async with self._redis.pipeline(transaction=False) as batch:
            for event in events:
                for key in (keys.events, keys.warnings) if _is_warning(event) else (keys.events,):
                    batch.xadd(key(pipeline_id), {"event": encode(event)}, id=event.cursor)
            await batch.execute(raise_on_error=False)

    async def events_after(self, pipeline_id: str, cursor: str) -> list[Event]:
        """Return the next page of events after `cursor`. It is empty if there are no more yet."""
        start = _past(cursor) or "-"
        entries: Any = await self._redis.xrange(keys.events(pipeline_id), start, count=_PAGE_SIZE)
        return [_event(*entry) for entry in entries]

    async def events_before(
        self, pipeline_id: str, cursor: str, count: int, *, only_warnings: bool = False
    ) -> list[Event]:
        """Return up to `count` events before `cursor`, or the latest ones, newest first."""
        key = (keys.warnings if only_warnings else keys.events)(pipeline_id)
        entries: Any = await self._redis.xrevrange(key, _past(cursor) or "+", count=count)
        return [_event(*entry) for entry in entries]

    @contextlib.contextmanager
    def changes(self, pipeline_id: str) -> Iterator[Changes]:
        self._listeners[pipeline_id].add(listener := Changes())
        try:
            yield listener
        finally:
            self._listeners[pipeline_id].discard(listener)
            if not self._listeners[pipeline_id]:
                del self._listeners[pipeline_id]

    async def relay_changes(self) -> None:
        """Wake this process's listeners whenever Redis announces a change, until cancelled."""
        while True:
            with contextlib.suppress(RedisError):
                async with self._redis.pubsub() as subscription:
                    await subscription.subscribe(keys.CHANGES)
                    # A primary whose host has vanished closes no connection.
                    is_pinged = False
                    while (
                        message := await subscription.get_message(timeout=_PING_SECONDS)
                    ) or not is_pinged:
                        if is_pinged := not message:
                            await subscription.ping()
                        elif message["type"] in ("subscribe", "message"):
                            self._wake_listeners(message)
            await asyncio.sleep(1)

    def _wake_listeners(self, message: dict[str, Any]) -> None:
        # A new subscription, as after a restart of Redis, may have missed a change to any topic.
        is_new = message["type"] == "subscribe"
        for topic in self._listeners if is_new else [message["data"].decode()]:
            for listener in self._listeners.get(topic, ()):
                listener.wake()


class Repository:
    """The base of the classes that each read and write one kind of record."""

    def __init__(self, redis: Client, journal: Journal) -> None:
        self._redis = redis
        self._journal = journal


def _past(cursor: str) -> str:
    if not re.fullmatch(f"({CURSOR})?", cursor):
        raise InputError(f"{cursor[:100]!r} is not an event's cursor")
    return cursor and f"({cursor}"


def _is_warning(event: Event) -> bool:
    return event.kind == EVENT_KIND_WARNING


def _event(entry_id: bytes, fields: dict[bytes, bytes]) -> Event:
    event = Event.FromString(fields[b"event"])
    event.cursor = entry_id.decode()
    event.time.FromMilliseconds(int(event.cursor.partition("-")[0]))
    return event
