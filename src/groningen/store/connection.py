"""Opens the store."""

import asyncio
import contextlib
from collections.abc import AsyncIterator

from redis import AuthenticationError, RedisError

from groningen.background import in_background
from groningen.errors import UnavailableError
from groningen.store.address import Address
from groningen.store.checks import check_server
from groningen.store.client import Client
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

_OPENING_SECONDS = 60


class Store:
    def __init__(self, redis: Client) -> None:
        self._redis = redis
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

    def shorten_timeout(self) -> None:
        """Use a short timeout for all further commands, so that Redis can't delay a shutdown."""
        self._redis.shorten_timeout()


@contextlib.asynccontextmanager
async def open_store(url: str) -> AsyncIterator[Store]:
    """Open the store. Raises InputError for a bad URL or server, UnavailableError for no answer."""
    address = Address.parse(url)
    async with address.pool() as pool:
        redis = Client(pool, address.socket_path)
        try:
            async with asyncio.timeout(_OPENING_SECONDS):
                await check_server(redis, address)
                await redis.replication.start()
        except AuthenticationError:
            raise UnavailableError(
                "can't use Redis: the URL's password is missing or wrong"
            ) from None
        except (RedisError, TimeoutError) as error:
            # The message leaves out the URL, which may hold a password.
            raise UnavailableError(f"can't use Redis: {str(error) or 'no answer'}") from None
        store = Store(redis)
        async with in_background(store.journal.relay_changes(), redis.replication.keep_counting()):
            yield store
