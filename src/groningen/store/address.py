"""Reads a Redis URL, and makes connections to the server or to the primary that Sentinel names."""

import asyncio
import contextlib
import re
from collections.abc import AsyncIterator
from dataclasses import dataclass, field, replace
from typing import Any, Self
from urllib.parse import unquote, urlsplit

from redis import exceptions
from redis.asyncio import BlockingConnectionPool, Connection, ConnectionPool, SSLConnection
from redis.asyncio.connection import AbstractConnection, parse_url
from redis.asyncio.retry import Retry
from redis.asyncio.sentinel import MasterNotFoundError, Sentinel, SentinelConnectionPool
from redis.backoff import ExponentialBackoff

from groningen.errors import InputError

UNSAFE_OPTION = "unsafe_no_password"
_SENTINEL_URL = re.compile(
    r"(rediss?)\+sentinel://(?:([^/?#]*)@)?([^/?#@]+)/([^/?#@]+)(/[0-9]+)?/?(\?.*)?", re.IGNORECASE
)
_SENTINEL_PORT = 26379
_CONNECT_SECONDS = 3
# The parser's own message can quote a part of the password.
_BAD_URL = (
    "bad Redis URL: it must be like redis://:PASSWORD@HOST:6379, rediss://..., unix:///PATH or "
    "redis+sentinel://:PASSWORD@HOST:26379,HOST:26379/NAME, with the password percent-encoded "
    "and only options that redis-py knows"
)
_AT_MAXMEMORY = "Redis has reached its maxmemory; delete pipelines, or raise that limit"


class _PrimaryPool(SentinelConnectionPool, BlockingConnectionPool):  # type: ignore[misc]
    """A Sentinel connection pool that waits for a free connection instead of failing."""

    async def get_master_address(self) -> Any:
        try:
            return await super().get_master_address()  # type: ignore[no-untyped-call]
        except MasterNotFoundError:
            # The original message describes each client, including its settings.
            raise MasterNotFoundError(
                f"no Sentinel names a live primary for {self.service_name!r}: they are down, "
                "refuse the URL's sentinel_password, don't know that name or are failing over"
            ) from None


@dataclass(frozen=True)
class Address:
    """The location of the Redis server or its Sentinels, with the credentials for them."""

    options: dict[str, Any] = field(repr=False)
    allows_no_password: bool = False
    # The name under which these Sentinels know the primary.
    service_name: str = ""
    sentinels: tuple["Address", ...] = ()

    @classmethod
    def parse(cls, url: str) -> Self:
        """Parse a Redis URL. Raises InputError, whose message quotes no part of the URL."""
        try:
            match = _SENTINEL_URL.fullmatch(url)
            address = cls._of_sentinel(*match.groups("")) if match else cls._of_server(url)
            ConnectionPool(**address.options).make_connection()  # type: ignore[no-untyped-call]
        except (ValueError, TypeError):
            raise InputError(_BAD_URL) from None
        return address

    @classmethod
    def _of_server(cls, url: str) -> Self:
        options, parts = dict(parse_url(url)), urlsplit(url)
        names = re.sub("=[^&]*", "", parts.query)
        if parts.scheme != "unix" and "@" in parts.path + names + parts.fragment:
            raise ValueError("a part of the password would be taken for the host")
        return cls(options, options.pop(UNSAFE_OPTION, "") == "true")

    @classmethod
    def _of_sentinel(cls, *parts: str) -> Self:
        scheme, login, hosts, name, database, query = parts
        primary = cls._of_server(f"{scheme}://{login}@{database}{query}")
        shared = {k: v for k, v in primary.options.items() if k.startswith(("ssl_", "connection_"))}
        shared |= {k: primary.options.pop(f"sentinel_{k}", None) for k in ("username", "password")}
        places = [urlsplit(f"//{each}") for each in hosts.split(",")]
        if not all(each.hostname for each in places):
            raise ValueError("a Sentinel has no host")
        sentinels = tuple(
            cls(shared | {"host": each.hostname, "port": each.port or _SENTINEL_PORT})
            for each in places
        )
        return replace(primary, service_name=unquote(name), sentinels=sentinels)

    @property
    def socket_path(self) -> str:
        """Return the Unix socket's path, or an empty string for TCP."""
        return str(self.options.get("path", ""))

    def anonymous(self) -> Self:
        return replace(self, options=self.options | {"username": None, "password": None})

    @contextlib.asynccontextmanager
    async def pool(self, retry_count: int = 3) -> AsyncIterator[ConnectionPool]:
        options = {
            "max_connections": 64,
            "socket_timeout": 30,
            "socket_connect_timeout": _CONNECT_SECONDS,
            "retry": Retry(ExponentialBackoff(cap=1.0, base=0.1), retry_count),
            **self.options,
        }
        async with contextlib.AsyncExitStack() as stack:
            pool: ConnectionPool
            if self.sentinels:
                uses_tls = options.pop("connection_class", Connection) is SSLConnection
                manager = self._manager(uses_tls)
                for each in manager.sentinels:
                    stack.push_async_callback(each.aclose)
                pool = _PrimaryPool(self.service_name, manager, ssl=uses_tls, **options)  # type: ignore[no-untyped-call]
            else:
                pool = BlockingConnectionPool(**options)
            pool.connection_class = _patched(pool.connection_class)
            stack.push_async_callback(pool.disconnect)
            yield pool

    def _manager(self, uses_tls: bool) -> Sentinel:
        places = [(each.options["host"], each.options["port"]) for each in self.sentinels]
        own = ("host", "port", "connection_class")
        options = {k: v for k, v in self.sentinels[0].options.items() if k not in own}
        timeouts = dict.fromkeys(("socket_timeout", "socket_connect_timeout"), _CONNECT_SECONDS)
        return Sentinel(places, sentinel_kwargs={"ssl": uses_tls, **timeouts, **options})


def _patched(base: type[AbstractConnection]) -> type[AbstractConnection]:
    """Subclass a redis-py connection to survive failovers, explain errors and be cancellable."""

    async def send_packed_command(self: AbstractConnection, *args: Any, **kwargs: Any) -> None:
        # redis-py sends through `asyncio.wait_for`, which before Python 3.12 swallows a
        # cancellation that arrives as the write completes. A task would then outlive Ctrl-C.
        task = asyncio.current_task()
        assert task is not None
        requests_before = task.cancelling()
        await base.send_packed_command(self, *args, **kwargs)
        if task.cancelling() > requests_before:
            # Its reply would otherwise be read as the next command's.
            await self.disconnect(nowait=True)
            raise asyncio.CancelledError

    async def read_response(self: AbstractConnection, *args: Any, **kwargs: Any) -> Any:
        try:
            return await base.read_response(self, *args, **kwargs)
        except exceptions.ReadOnlyError:
            # The command is sent again on a new connection, to wherever the address leads now.
            await self.disconnect(nowait=True)
            raise exceptions.ConnectionError("its address leads to a read-only replica") from None
        except exceptions.OutOfMemoryError:
            raise exceptions.OutOfMemoryError(_AT_MAXMEMORY) from None
        except exceptions.ResponseError as error:
            # A server quotes the arguments of a command that it doesn't know.
            if self.password:
                error.args = (str(error).replace(self.password, "***"),)
            raise

    overrides = {"send_packed_command": send_packed_command, "read_response": read_response}
    return type(base.__name__, (base,), overrides)
