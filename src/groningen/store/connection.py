"""Opens the store, and checks that it is one we can use and trust."""

import contextlib
import logging
from collections.abc import AsyncIterator
from typing import Any
from urllib.parse import urlsplit

from redis import RedisError, ResponseError
from redis.asyncio import BlockingConnectionPool, Redis
from redis.asyncio.retry import Retry
from redis.backoff import ExponentialBackoff

from groningen.background import in_background
from groningen.errors import InputError, UnavailableError
from groningen.store import keys
from groningen.store.cancellable import cancellable
from groningen.store.cluster_leases import ClusterLeases
from groningen.store.gc_events import GcEvents
from groningen.store.groups import Groups
from groningen.store.journal import Journal
from groningen.store.leases import Leases
from groningen.store.outbox import Outbox
from groningen.store.permits import Permits
from groningen.store.pipelines import Pipelines
from groningen.store.removal import Removal
from groningen.store.replicas import Replicas
from groningen.store.sessions import Sessions
from groningen.store.tickets import Tickets
from groningen.store.trials import Trials
from groningen.store.watches import Watches

FORMAT_VERSION = 1
FIRST_REDIS_VERSION = 7
_SAFE_SETTINGS = {"appendonly": "yes", "appendfsync": "always", "maxmemory-policy": "noeviction"}

log = logging.getLogger(__name__)


class Store:
    def __init__(self, redis: Redis) -> None:
        self.journal = Journal(redis)
        self.pipelines = Pipelines(redis, self.journal)
        self.trials = Trials(redis, self.journal)
        self.tickets = Tickets(redis, self.journal)
        self.groups = Groups(redis, self.journal, self.trials)
        self.removal = Removal(redis, self.pipelines)
        self.gc_events = GcEvents(redis, self.journal)
        self.leases = Leases(redis)
        self.cluster_leases = ClusterLeases(redis)
        self.permits = Permits(redis)
        self.outbox = Outbox(redis)
        self.watches = Watches(redis, self.journal)
        self.replicas = Replicas(redis)
        self.sessions = Sessions(redis)


@contextlib.asynccontextmanager
async def open_store(url: str) -> AsyncIterator[Store]:
    """Raises InputError for a bad URL or a newer format, UnavailableError for no answer."""
    async with _client(url) as redis:
        try:
            await _check_version(redis)
            await _check_format(redis)
            await _warn_if_unsafe(redis)
        except RedisError as error:
            # Not the URL: it may hold a password.
            raise UnavailableError(f"can't use Redis: {error}") from None
        if urlsplit(url).scheme != "unix" and not urlsplit(url).password:
            log.warning("Redis has no password: whoever can reach it can run commands as you")
        store = Store(redis)
        async with in_background(store.journal.relay_changes()):
            yield store


def _client(url: str) -> Redis:
    try:
        pool = BlockingConnectionPool.from_url(
            url,
            max_connections=64,
            socket_timeout=30,
            socket_connect_timeout=3,
            retry=Retry(ExponentialBackoff(cap=1.0, base=0.1), retries=3),
        )
    except ValueError:
        # The parser's own words can quote a part of the password.
        raise InputError(
            "bad Redis URL: it must be like redis://:PASSWORD@HOST:6379, rediss://... or "
            "unix:///PATH, with the password percent-encoded"
        ) from None
    pool.connection_class = cancellable(pool.connection_class)
    return Redis.from_pool(pool)


async def _check_version(redis: Redis) -> None:
    # An account may be denied INFO.
    with contextlib.suppress(ResponseError):
        version = str((await redis.info("server"))["redis_version"])
        if int(version.partition(".")[0]) < FIRST_REDIS_VERSION:
            raise InputError(f"Redis must be version {FIRST_REDIS_VERSION} or later, not {version}")


async def _check_format(redis: Redis) -> None:
    await redis.set(keys.FORMAT, FORMAT_VERSION, nx=True)
    version: Any = await redis.get(keys.FORMAT)
    if version != str(FORMAT_VERSION).encode():
        raise InputError(
            f"the store has format {version.decode(errors='replace')}, and this Groningen "
            f"reads format {FORMAT_VERSION}; use the release that wrote it, or a later one"
        )


async def _warn_if_unsafe(redis: Redis) -> None:
    try:
        settings = await redis.config_get(*_SAFE_SETTINGS)
    except ResponseError:
        log.warning("Redis won't show its settings; it should sync every write and never evict")
        return
    for name, safe in _SAFE_SETTINGS.items():
        if settings.get(name) != safe:
            log.warning(
                "Redis may lose trials: its %s is %s, not %s", name, settings.get(name), safe
            )
