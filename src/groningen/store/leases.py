"""Which console conducts a pipeline. Each lease has a new fencing token, checked on every write."""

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
    """Each call takes many leases, since every write waits for the disk."""

    def __init__(self, redis: Redis) -> None:
        self._acquire = redis.register_script(ALLOW_OOM + _ACQUIRE)
        self._extend = redis.register_script(_EXTEND)

    async def acquire(self, pipeline_ids: Sequence[str], holder: str, most: int = 1) -> list[Lease]:
        """Of those that no other holder has."""
        fence, names = secrets.token_hex(8), [keys.lease(each) for each in pipeline_ids]
        taken = await self._acquire(names, [holder, fence, LEASE_SECONDS, most])
        return [Lease(pipeline_ids[index], fence) for index in taken]

    async def renew(self, leases: Sequence[Lease]) -> list[Lease]:
        """Gives those that have expired or passed to another holder."""
        return await self._extend_by(LEASE_SECONDS, leases)

    async def release(self, leases: Sequence[Lease]) -> None:
        await self._extend_by(0, leases)

    async def _extend_by(self, seconds: int, leases: Sequence[Lease]) -> list[Lease]:
        names = [keys.lease(each.pipeline_id) for each in leases]
        lost = await self._extend(names, [seconds, *(each.fence for each in leases)])
        return [leases[index] for index in lost]
