"""Stores the leases that decide which console runs each pipeline.

Each lease has a new fencing token, which is checked on every write.
"""

import secrets
from collections.abc import Sequence
from dataclasses import dataclass

from redis.asyncio import Redis

from groningen.store import keys
from groningen.store.client import ALLOW_OOM

LEASE_SECONDS = 10

# A holder may retake its own lease: it has been restarted, and needn't wait for the expiry.
_ACQUIRE = """
local taken = {}
for index, key in ipairs(KEYS) do
  local holder = redis.call("HGET", key, "holder")
  if #taken < tonumber(ARGV[4]) and (not holder or holder == ARGV[1]) then
    redis.call("HSET", key, "holder", ARGV[1], "fence", ARGV[2])
    redis.call("EXPIRE", key, ARGV[3])
    table.insert(taken, index - 1)
  end
end
return taken
"""
_EXTEND = """
local lost = {}
for index, key in ipairs(KEYS) do
  if redis.call("HGET", key, "fence") == ARGV[index + 1] then
    redis.call("EXPIRE", key, ARGV[1])
  else
    table.insert(lost, index - 1)
  end
end
return lost
"""


@dataclass(frozen=True)
class Lease:
    pipeline_id: str
    fence: str


class Leases:
    """The pipelines' leases. Each method handles many at once, since every write syncs the disk."""

    def __init__(self, redis: Redis) -> None:
        self._acquire = redis.register_script(ALLOW_OOM + _ACQUIRE)
        self._extend = redis.register_script(_EXTEND)

    async def acquire(
        self, pipeline_ids: Sequence[str], holder: str, limit: int = 1
    ) -> list[Lease]:
        """Take and return the leases of up to `limit` pipelines that no other console holds."""
        fence, names = secrets.token_hex(8), [keys.lease(each) for each in pipeline_ids]
        taken = await self._acquire(names, [holder, fence, LEASE_SECONDS, limit])
        return [Lease(pipeline_ids[index], fence) for index in taken]

    async def renew(self, leases: Sequence[Lease]) -> list[Lease]:
        """Extend the leases, and return the ones that have expired or passed to another console."""
        return await self._extend_by(LEASE_SECONDS, leases)

    async def release(self, leases: Sequence[Lease]) -> None:
        await self._extend_by(0, leases)

    async def _extend_by(self, seconds: int, leases: Sequence[Lease]) -> list[Lease]:
        names = [keys.lease(each.pipeline_id) for each in leases]
        lost = await self._extend(names, [seconds, *(each.fence for each in leases)])
        return [leases[index] for index in lost]
