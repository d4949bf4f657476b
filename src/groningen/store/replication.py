"""Counts the Redis replicas that must confirm a write before anyone may rely on it."""

import asyncio
import contextlib
import logging
import time
from typing import Any

from redis import RedisError, ResponseError
from redis.asyncio import ConnectionPool, Redis

# A replica that leaves may have been promoted, and later writes to the old primary would be lost.
# So writes still wait for it this long, by when the address or Sentinel leads to the new primary.
HANDOVER_SECONDS = 10
_POLL_SECONDS = 1
# A replica reports every second.
_MAX_LAG_SECONDS = 5

log = logging.getLogger(__name__)


class Replication:
    def __init__(self, pool: ConnectionPool) -> None:
        self.replica_count = 0
        self._redis = Redis(connection_pool=pool)
        self._server_id = ""
        self._fewer_since: float | None = None
        self._is_allowed = True

    async def start(self) -> None:
        """Count the Redis replicas for the first time, or warn if the account isn't allowed to."""
        try:
            await self._count()
            await self._redis.wait(0, 1)
        except ResponseError:
            self.replica_count, self._is_allowed = 0, False
            log.warning("Redis denies INFO or WAIT, so a failover may lose its last writes")

    async def keep_counting(self) -> None:
        """Recount the Redis replicas every second, until cancelled."""
        while self._is_allowed:
            await asyncio.sleep(_POLL_SECONDS)
            with contextlib.suppress(RedisError):
                await self._count()

    async def _count(self) -> None:
        info: dict[str, Any] = await self._redis.info("server", "replication")
        if info["role"] != "master":
            # WAIT fails on a replica, and so nothing stale is read from it.
            self.replica_count, self._server_id = 1, ""
            await self._redis.connection_pool.disconnect(inuse_connections=False)
            return
        replicas = (info.get(f"slave{n}", {}) for n in range(info["connected_slaves"]))
        count = sum(
            each.get("state") == "online" and each.get("lag", 0) <= _MAX_LAG_SECONDS
            for each in replicas
        )
        if count < self.replica_count and info.get("run_id") == self._server_id:
            self._fewer_since = self._fewer_since or time.monotonic()
            if time.monotonic() - self._fewer_since < HANDOVER_SECONDS:
                return
        self.replica_count, self._fewer_since = count, None
        self._server_id = info.get("run_id", "")
