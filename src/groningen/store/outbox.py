"""Queues webhook deliveries. Each is stored atomically with the change that it announces."""

import hashlib

from groningen.store import keys
from groningen.store.journal import Repository, Write, encode
from groningen.v1.webhook_pb2 import Delivery

# By the store's clock, which all consoles share.
_NOW = 'local time = redis.call("TIME") local now = time[1] + time[2] / 1e6'
_CLAIM = f"""{_NOW}
local claimed = {{}}
for _, id in ipairs(redis.call("ZRANGEBYSCORE", KEYS[2], "-inf", now, "LIMIT", 0, ARGV[1])) do
  redis.call("ZADD", KEYS[2], now + ARGV[2], id)
  table.insert(claimed, redis.call("HGET", KEYS[1], id))
end
return claimed
"""
_REMOVE = """
redis.call("HDEL", KEYS[1], ARGV[1])
redis.call("ZREM", KEYS[2], ARGV[1])
"""
_POSTPONE = f"""{_NOW}
if redis.call("HEXISTS", KEYS[1], ARGV[1]) == 1 then
  redis.call("HSET", KEYS[1], ARGV[1], ARGV[2])
  redis.call("ZADD", KEYS[2], now + ARGV[3], ARGV[1])
end
"""
_KEYS = (keys.OUTBOX, keys.OUTBOX_TIMES)


def delivery_writes(delivery: Delivery) -> list[Write]:
    return [
        Write(keys.OUTBOX, delivery.id, encode(delivery)),
        Write(keys.OUTBOX_TIMES, delivery.id, b"1", kind="index"),
    ]


def _gone_key(url: str) -> str:
    return keys.gone_webhook(hashlib.sha256(url.encode()).hexdigest())


class Outbox(Repository):
    async def claim(self, limit: int, seconds: float) -> list[Delivery]:
        """Return up to `limit` due deliveries, and make each due again in `seconds` as a retry."""
        records = await self._redis.run(_CLAIM, _KEYS, [limit, seconds])
        return list(map(Delivery.FromString, records))

    async def postpone(self, delivery: Delivery, seconds: float) -> None:
        await self._redis.run(_POSTPONE, _KEYS, [delivery.id, encode(delivery), seconds])

    async def note_gone(self, url: str, seconds: int) -> None:
        """Remember for `seconds` that the URL has answered 410 Gone."""
        await self._redis.set(_gone_key(url), 1, ex=seconds)

    async def is_gone(self, url: str) -> bool:
        return bool(await self._redis.exists(_gone_key(url)))

    async def remove(self, delivery: Delivery) -> None:
        await self._redis.run(_REMOVE, _KEYS, [delivery.id])
