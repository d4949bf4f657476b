"""Stores the leases that decide which scheduler serves each cluster."""

import secrets
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from redis.asyncio import Redis

from groningen.store import keys
from groningen.store.client import ALLOW_OOM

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
class LeaseState:
    # The names of all live schedulers.
    schedulers: frozenset[str] = frozenset()
    # Each cluster that the caller holds, with its fencing token.
    fences: tuple[tuple[str, str], ...] = ()


class ClusterLeases:
    def __init__(self, redis: Redis) -> None:
        self._redis = redis
        self._renew = redis.register_script(ALLOW_OOM + _RENEW)

    async def renew(
        self, scope: str, holder: str, wanted: Sequence[str], seconds: float
    ) -> LeaseState:
        """Renew a scheduler's leases: take the wanted clusters that are free, and release the rest.

        With `seconds` of 0, the scheduler gives up every lease and is no longer listed as alive.
        """
        names = [keys.schedulers(scope), keys.cluster_leases(scope)]
        args = [holder, secrets.token_hex(8), str(round(1000 * seconds)), *wanted]
        alive, leases = (
            [each.decode() for each in part] for part in await self._renew(names, args)
        )
        fences = zip(leases[::2], leases[1::2], strict=True)
        own = sorted(each for each in fences if each[1].startswith(f"{holder} "))
        return LeaseState(frozenset(alive), tuple(own))

    async def holders(self, scope: str) -> dict[str, str]:
        leases: Any = await self._redis.hgetall(keys.cluster_leases(scope))
        return {cluster.decode(): fence.decode().split()[0] for cluster, fence in leases.items()}
