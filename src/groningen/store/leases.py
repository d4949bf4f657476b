"""Stores the leases that say which console runs each pipeline and schedules each cluster.

Each lease has a new fencing token, which is checked on every write.
"""

import secrets
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from groningen.store import keys
from groningen.store.client import ALLOW_OOM
from groningen.store.journal import Repository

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
# A lease is "HOLDER TOKEN", which as a whole is its fencing token. Times are by Redis's clock.
_RENEW = """
local name, token, milliseconds = ARGV[1], ARGV[2], tonumber(ARGV[3])
local time = redis.call("TIME")
local now = time[1] * 1000 + math.floor(time[2] / 1000)
redis.call("ZADD", KEYS[1], now + milliseconds, name)
redis.call("ZREMRANGEBYSCORE", KEYS[1], "-inf", now)
local wanted, leases = {}, redis.call("HGETALL", KEYS[2])
for at = 4, #ARGV do
  wanted[ARGV[at]] = true
end
for at = 1, #leases, 2 do
  local holder = string.match(leases[at + 1], "^%S+")
  if not redis.call("ZSCORE", KEYS[1], holder) or holder == name and not wanted[leases[at]] then
    redis.call("HDEL", KEYS[2], leases[at])
  end
end
for at = 4, #ARGV do
  redis.call("HSETNX", KEYS[2], ARGV[at], name .. " " .. token)
end
return {redis.call("ZRANGE", KEYS[1], 0, -1), redis.call("HGETALL", KEYS[2])}
"""


@dataclass(frozen=True)
class Lease:
    pipeline_id: str
    fence: str


class Leases(Repository):
    """The pipelines' leases. Each method handles many at once, since every write syncs the disk."""

    async def acquire(self, ids: Sequence[str], holder: str, limit: int = 1) -> list[Lease]:
        """Take and return the leases of up to `limit` pipelines that no other console holds."""
        fence, names = secrets.token_hex(8), [keys.lease(each) for each in ids]
        args = [holder, fence, LEASE_SECONDS, limit]
        taken = await self._redis.run(ALLOW_OOM + _ACQUIRE, names, args)
        return [Lease(ids[index], fence) for index in taken]

    async def renew(self, leases: Sequence[Lease], seconds: int = LEASE_SECONDS) -> list[Lease]:
        """Extend the leases, and return the ones that have expired or passed to another console."""
        names = [keys.lease(each.pipeline_id) for each in leases]
        lost = await self._redis.run(_EXTEND, names, [seconds, *(each.fence for each in leases)])
        return [leases[index] for index in lost]

    async def release(self, leases: Sequence[Lease]) -> None:
        await self.renew(leases, seconds=0)


@dataclass(frozen=True)
class LeaseState:
    # The names of all live schedulers.
    schedulers: frozenset[str] = frozenset()
    # Each cluster that the caller holds, with its fencing token.
    fences: tuple[tuple[str, str], ...] = ()


class ClusterLeases(Repository):
    async def renew(
        self, scope: str, holder: str, wanted: Sequence[str], seconds: float
    ) -> LeaseState:
        """Renew a scheduler's leases: take the wanted clusters that are free, and release the rest.

        With `seconds` of 0, the scheduler gives up every lease and is no longer listed as alive.
        """
        names = [keys.schedulers(scope), keys.cluster_leases(scope)]
        args = [holder, secrets.token_hex(8), str(round(1000 * seconds)), *wanted]
        reply = await self._redis.run(ALLOW_OOM + _RENEW, names, args)
        alive, leases = ([each.decode() for each in part] for part in reply)
        fences = zip(leases[::2], leases[1::2], strict=True)
        own = sorted(each for each in fences if each[1].startswith(f"{holder} "))
        return LeaseState(frozenset(alive), tuple(own))

    async def holders(self, scope: str) -> dict[str, str]:
        leases: Any = await self._redis.hgetall(keys.cluster_leases(scope))
        return {cluster.decode(): fence.decode().split()[0] for cluster, fence in leases.items()}
