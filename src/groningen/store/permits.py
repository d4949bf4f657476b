"""Limits how many of a pool's subjects restart at once, across all executors.

The restarting and the healthy subjects are each a sorted set, scored by when an entry expires, so a
dead executor blocks nobody.
"""

import enum
from collections.abc import Mapping
from typing import NamedTuple

from groningen.store import keys
from groningen.store.journal import Repository

# An entry expires unless it is reported again within this time.
LAPSE_SECONDS = 60

_PREAMBLE = f"""
local now = tonumber(redis.call("TIME")[1])
local function add(key, subject)
  redis.call("ZADD", key, now + {LAPSE_SECONDS}, subject)
  redis.call("EXPIRE", key, {LAPSE_SECONDS})
end
for _, key in ipairs(KEYS) do redis.call("ZREMRANGEBYSCORE", key, "-inf", now) end
"""
_REPORT = f"""{_PREAMBLE}
for index = 1, #ARGV, 2 do
  for place, key in ipairs(KEYS) do
    if tonumber(ARGV[index + 1]) == place then add(key, ARGV[index])
    else redis.call("ZREM", key, ARGV[index]) end
  end
end
"""
_ACQUIRE = f"""{_PREAMBLE}
local subject, max_restarting, min_healthy = ARGV[1], tonumber(ARGV[2]), tonumber(ARGV[3])
if not redis.call("ZSCORE", KEYS[1], subject) then
  if redis.call("ZCARD", KEYS[1]) >= max_restarting then return 1 end
  local own = redis.call("ZSCORE", KEYS[2], subject) and 1 or 0
  if redis.call("ZCARD", KEYS[2]) - own < min_healthy then return 2 end
end
redis.call("ZREM", KEYS[2], subject)
add(KEYS[1], subject)
return 0
"""
_SHARE = f"""{_PREAMBLE}
add(KEYS[1], ARGV[1])
return redis.call("ZRANGE", KEYS[1], 0, -1)
"""


class Limits(NamedTuple):
    max_restarting: int
    min_healthy: int


class SubjectStatus(enum.IntEnum):
    UNCERTAIN = 0
    RESTARTING = 1
    HEALTHY = 2


class Answer(enum.IntEnum):
    GRANTED = 0
    TOO_MANY_RESTARTING = 1
    TOO_FEW_HEALTHY = 2


class Permits(Repository):
    async def share_limits(self, pool: str, own: Limits) -> list[Limits]:
        """Publish one group's restart limits, and return the limits of all the pool's groups."""
        entries = await self._redis.run(_SHARE, [keys.pool_limits(pool)], [" ".join(map(str, own))])
        return [Limits(*map(int, each.split())) for each in entries]

    async def report(self, pool: str, statuses: Mapping[str, SubjectStatus]) -> None:
        """Store each subject's status. This renews or releases the subject's restart permit."""
        args = [x for name, each in statuses.items() for x in (name, int(each))]
        await self._redis.run(_REPORT, [keys.permits(pool), keys.healthy(pool)], args)

    async def acquire(
        self, pool: str, subject: str, max_restarting: int, min_healthy: int
    ) -> Answer:
        """Ask for a permit to restart a subject within the pool's limits. It is safe to repeat."""
        names, limits = [keys.permits(pool), keys.healthy(pool)], [max_restarting, min_healthy]
        return Answer(await self._redis.run(_ACQUIRE, names, [subject, *limits]))
