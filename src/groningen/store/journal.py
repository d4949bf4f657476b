"""Atomic changes, and the event log that reports them."""

import asyncio
import contextlib
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from redis import RedisError
from redis.asyncio import Redis

from groningen.errors import ConflictError, InputError
from groningen.store import keys
from groningen.v1.pipeline_pb2 import Event

ABSENT = b""
_COMMIT = Path(__file__).with_name("commit.lua").read_text()
_PAGE_SIZE = 500


@dataclass(frozen=True)
class Write:
    """One hash field to set. With `expected`, the commit is refused unless the field holds that."""

    key: str
    field: str
    value: bytes
    expected: bytes | None = None


class Journal:
    """All of a process's watchers share one subscription, as a connection for each won't scale."""

    def __init__(self, redis: Redis) -> None:
        self._redis = redis
        self._commit = redis.register_script(_COMMIT)
        self._watchers: defaultdict[str, set[asyncio.Event]] = defaultdict(set)

    async def commit(
        self, pipeline_id: str, writes: Sequence[Write], events: Sequence[Event], fence: str = ""
    ) -> None:
        """Safe to repeat. Raises ConflictError for a stale fence or an unexpected value."""
        args: list[str | bytes | int] = [fence, keys.CHANGES, pipeline_id, len(events)]
        args += [event.SerializeToString() for event in events]
        for write in writes:
            guard = b"*" if write.expected is None else b"=" + write.expected
            args += [write.field, guard, write.value]
        names = [keys.events(pipeline_id), keys.lease(pipeline_id), *(w.key for w in writes)]
        if not await self._commit(names, args):
            raise ConflictError(f"another process has changed pipeline {pipeline_id}")

    async def events_after(self, pipeline_id: str, cursor: str) -> list[Event]:
        """One page of events; empty when there are no more yet."""
        if not re.fullmatch(r"(\d{1,18}-\d{1,18})?", cursor):
            raise InputError(f"{cursor!r} is not an event's cursor")
        start = f"({cursor}" if cursor else "-"
        entries: Any = await self._redis.xrange(keys.events(pipeline_id), start, count=_PAGE_SIZE)
        return [_event(*entry) for entry in entries]

    @contextlib.contextmanager
    def watch(self, pipeline_id: str) -> Iterator["Watch"]:
        changed = asyncio.Event()
        self._watchers[pipeline_id].add(changed)
        try:
            yield Watch(changed)
        finally:
            self._watchers[pipeline_id].discard(changed)
            if not self._watchers[pipeline_id]:
                del self._watchers[pipeline_id]

    async def relay_changes(self) -> None:
        """Wakes watchers, until cancelled. They also poll, so a lost message is only a delay."""
        while True:
            with contextlib.suppress(RedisError):
                async with self._redis.pubsub(ignore_subscribe_messages=True) as subscription:
                    await subscription.subscribe(keys.CHANGES)
                    while True:
                        if message := await subscription.get_message(timeout=60):
                            for changed in self._watchers.get(message["data"].decode(), ()):
                                changed.set()
            await asyncio.sleep(1)


class Watch:
    """Tells when a pipeline's event log may have grown."""

    def __init__(self, changed: asyncio.Event) -> None:
        self._changed = changed

    async def wait(self, seconds: float = 2.0) -> bool:
        """Whether a change was announced since the last call, waiting at most that long."""
        try:
            async with asyncio.timeout(seconds):
                await self._changed.wait()
        except TimeoutError:
            return False
        self._changed.clear()
        return True


def _event(entry_id: bytes, fields: dict[bytes, bytes]) -> Event:
    event = Event.FromString(fields[b"event"])
    event.cursor = entry_id.decode()
    event.time.FromMilliseconds(int(event.cursor.partition("-")[0]))
    return event
