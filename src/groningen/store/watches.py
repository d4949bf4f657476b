"""Stores watches, their runs, and the time at which each watch is next due to be processed."""

from collections.abc import Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any

from groningen.errors import NotFoundError
from groningen.store import keys
from groningen.store.journal import ABSENT, Changes, Repository, Write, encode
from groningen.store.outbox import delivery_writes
from groningen.store.retrying import WriteConflictError
from groningen.v1.watch_pb2 import Firing
from groningen.v1.watch_record_pb2 import WatchRecord
from groningen.v1.webhook_pb2 import Delivery

KEPT_RUN_COUNT = 1000

_CLAIM = """
local due = redis.call("ZRANGEBYSCORE", KEYS[1], "-inf", ARGV[1], "LIMIT", 0, ARGV[2])
for _, id in ipairs(due) do
  redis.call("ZADD", KEYS[1], ARGV[3], id)
end
return due
"""
# Any other time there means that the watch has been woken since it was claimed.
_POSTPONE = """
if tonumber(redis.call("ZSCORE", KEYS[1], ARGV[1])) == tonumber(ARGV[2]) then
  if ARGV[3] == "" then
    redis.call("ZREM", KEYS[1], ARGV[1])
  else
    redis.call("ZADD", KEYS[1], ARGV[3], ARGV[1])
  end
end
"""
_WAKE = """
if redis.call("EXISTS", KEYS[1]) == 1 then
  redis.call("ZADD", KEYS[2], 0, ARGV[1])
end
"""
_DELETE = """
local version = redis.call("HGET", KEYS[1], ARGV[2])
if version and version ~= ARGV[3] then
  return 0
end
redis.call("UNLINK", KEYS[1])
redis.call("ZREM", KEYS[2], ARGV[1])
redis.call("ZREM", KEYS[3], ARGV[1])
return 1
"""


@dataclass(frozen=True)
class Claim:
    """A console's reservation of a due watch. It only avoids duplicate work, and is not a lock."""

    watch_id: str
    end_microseconds: int


def wake_write(watch_id: str) -> Write:
    return Write(keys.WATCH_TIMES, watch_id, b"1", kind="index")


def update_writes(
    before: WatchRecord, after: WatchRecord, deliveries: Sequence[Delivery]
) -> list[Write]:
    """Return the writes that replace a watch's record, and set `after.version` to the next one.

    Their commit is refused if the watch has changed since `before` was read.
    """
    after.version = before.version + 1
    key, run = keys.watch(after.watch.id), after.watch.last_firing
    writes = _record(after, expected_version=b"%d" % before.version)
    if run != before.watch.last_firing:
        oldest = keys.numbered(keys.WATCH_RUN, run.number - KEPT_RUN_COUNT)
        writes.append(Write(key, keys.numbered(keys.WATCH_RUN, run.number), encode(run)))
        writes.append(Write(key, oldest, ABSENT))
    return [*writes, *(write for each in deliveries for write in delivery_writes(each))]


class Watches(Repository):
    async def create(self, record: WatchRecord) -> None:
        """Store a new watch, which is due at once. Raises ConflictError if the id is taken."""
        watch_id = record.watch.id
        listing = Write(keys.WATCHES, watch_id, b"1", kind="index")
        writes = [*_record(record, expected_version=ABSENT), listing, wake_write(watch_id)]
        await self._journal.write(keys.WATCH_TIMES, writes)

    async def update(
        self,
        before: WatchRecord,
        after: WatchRecord,
        deliveries: Sequence[Delivery],
        *,
        wakes: bool,
    ) -> None:
        """Replace a watch's record and queue the webhook deliveries. `wakes` makes it due now.

        Raises ConflictError if the watch has changed since `before` was read.
        """
        writes = update_writes(before, after, deliveries)
        if wakes:
            await self._journal.write(keys.WATCH_TIMES, [*writes, wake_write(after.watch.id)])
        else:
            await self._journal.write(keys.watch(after.watch.id), writes)

    async def wake(self, watch_id: str) -> None:
        """Make the watch due now, if it still exists."""
        await self._redis.run(_WAKE, [keys.watch(watch_id), keys.WATCH_TIMES], [watch_id])

    async def delete(self, record: WatchRecord) -> None:
        """Delete a watch. Raises ConflictError if it has changed since `record` was read."""
        watch_id = record.watch.id
        names = [keys.watch(watch_id), keys.WATCHES, keys.WATCH_TIMES]
        if not await self._redis.run(_DELETE, names, [watch_id, keys.VERSION, record.version]):
            raise WriteConflictError(f"another process has changed watch {watch_id}")

    async def get(self, watch_id: str) -> WatchRecord:
        """Read a watch's record. Raises NotFoundError."""
        stored: Any = await self._redis.hget(keys.watch(watch_id), keys.WATCH)
        if not stored:
            raise NotFoundError(f"there is no watch {watch_id[:100]!r}")
        return WatchRecord.FromString(stored)

    async def get_many(self, watch_ids: Sequence[str]) -> list[WatchRecord]:
        """Read the watches with these ids, skipping any that don't exist."""
        async with self._redis.pipeline(transaction=False) as batch:
            for watch_id in watch_ids:
                batch.hget(keys.watch(watch_id), keys.WATCH)
            return [WatchRecord.FromString(each) for each in await batch.execute() if each]

    async def ids(self, count: int, after: str = "") -> list[str]:
        names: Any = await self._redis.zrangebylex(keys.WATCHES, f"({after}", "+", 0, count)
        return [name.decode() for name in names]

    async def count(self) -> int:
        return int(await self._redis.zcard(keys.WATCHES))

    async def runs(self, watch_id: str, numbers: Sequence[int]) -> list[Firing]:
        """Read the watch's runs with these numbers, skipping any that are no longer stored."""
        fields = [keys.numbered(keys.WATCH_RUN, number) for number in numbers]
        stored: Any = await self._redis.hmget(keys.watch(watch_id), fields) if fields else []
        return [Firing.FromString(each) for each in stored if each]

    async def claim(self, now: datetime, limit: int, length: timedelta) -> list[Claim]:
        """Reserve up to `limit` due watches for `length`, after which they are due again."""
        end = _microseconds(now + length)
        names = await self._redis.run(_CLAIM, [keys.WATCH_TIMES], [_microseconds(now), limit, end])
        return [Claim(name.decode(), end) for name in names]

    async def postpone(self, claim: Claim, until: datetime | None) -> None:
        """Make a claimed watch due at `until`, or never if None, unless its due time changed."""
        args = [claim.watch_id, claim.end_microseconds, _microseconds(until) if until else ""]
        await self._redis.run(_POSTPONE, [keys.WATCH_TIMES], args)

    def changes(self) -> AbstractContextManager[Changes]:
        """Listen, in a `with` block, for a user creating or changing any watch."""
        return self._journal.changes(keys.WATCH_TIMES)


def _record(record: WatchRecord, expected_version: bytes) -> list[Write]:
    key = keys.watch(record.watch.id)
    return [
        Write(key, keys.WATCH, encode(record)),
        Write(key, keys.VERSION, b"%d" % record.version, expected_version),
    ]


def _microseconds(time: datetime) -> int:
    return round(time.timestamp() * 1e6)
