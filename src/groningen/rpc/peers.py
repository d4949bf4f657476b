"""Calls another service: finds a live replica, and tries others when one doesn't answer."""

from __future__ import annotations

import asyncio
import contextlib
import itertools
import math
import random
import time
from collections import defaultdict
from collections.abc import Awaitable, Callable
from typing import Any, TypeVar

import grpc

from groningen.errors import UnavailableError
from groningen.rpc.channels import Tls, bearer, open_channel
from groningen.rpc.services import Service, StubT
from groningen.rpc.status import to_error
from groningen.store import Store, StoreError
from groningen.v1.replica_pb2 import Replica

RequestT = TypeVar("RequestT")
T = TypeVar("T")

# These add up to more than the time that a dead replica stays in the registry.
_RETRY_DELAYS = (0, 0, 0.1, 0.2, 0.5, 1, 2, 2, 2, 2, 2)
# How old a view of the registry may be, for a first attempt and for the others.
_STALE_SECONDS = 1.0
_FRESH_SECONDS = 0.05


class Peers:
    """A client for the other services. It retries, so every call must be safe to repeat."""

    def __init__(self, store: Store, token: str, scope: str = "", tls: Tls | None = None) -> None:
        self._tls = tls or Tls()
        self._cache: dict[str, tuple[float, list[Replica]]] = {}
        self._registry = asyncio.Lock()
        self._store = store
        self._scope = scope
        self.metadata = bearer(token)
        self._channels: defaultdict[str, dict[str, grpc.aio.Channel]] = defaultdict(dict)
        self._round_robin: defaultdict[str, itertools.count[int]] = defaultdict(
            lambda: itertools.count(random.SystemRandom().randrange(1 << 16))
        )
        self._calls_in_flight: defaultdict[grpc.aio.Channel, int] = defaultdict(int)

    async def call(
        self,
        service: Service[StubT],
        method: Callable[[StubT], grpc.aio.UnaryUnaryMultiCallable[RequestT, T]],
        request: RequestT,
        *,
        replica: str = "",
        timeout: float = 60,
    ) -> T:
        """Call a method on a live replica of the service, or on the named one, with retries.

        Raises the GroningenError that the service raised, or UnavailableError.
        """
        return await self.attempt(
            service,
            lambda stub: method(stub)(request, timeout=timeout, metadata=self.metadata),
            replica=replica,
        )

    async def attempt(
        self, service: Service[StubT], send: Callable[[StubT], Awaitable[T]], *, replica: str = ""
    ) -> T:
        """Run `send` with a live replica's stub, retrying as `call` does. This suits streams."""
        cause = "none is running"
        failed: set[str] = set()
        for attempt, delay in enumerate(_RETRY_DELAYS):
            await asyncio.sleep(delay)
            live = await self.live(service, _FRESH_SECONDS if attempt else _STALE_SECONDS)
            if not (suitable := [each for each in live if replica in ("", each.name)]):
                continue
            preferred = [each for each in suitable if each.address not in failed] or suitable
            chosen = preferred[next(self._round_robin[service.name]) % len(preferred)]
            try:
                return await self._send(service, chosen, send)
            except grpc.aio.AioRpcError as failure:
                error = to_error(failure)
                if not isinstance(error, UnavailableError):
                    raise error from None
                cause = str(error)
                failed.add(chosen.address)
        raise UnavailableError(f"no {service.name} {replica}".strip() + f" answers: {cause}")

    async def close(self) -> None:
        for channels in self._channels.values():
            for channel in channels.values():
                await channel.close()

    async def live(self, service: Service[Any], max_age: float = _STALE_SECONDS) -> list[Replica]:
        """Return the service's live replicas, from a cache that is at most `max_age` seconds old.

        While Redis doesn't answer, the last known replicas are returned.
        """

        def is_due() -> bool:
            seen_at, _ = self._cache.get(service.name, (-math.inf, []))
            return time.monotonic() - seen_at >= max_age

        if is_due():
            async with self._registry:
                if is_due():
                    _, replicas = self._cache.get(service.name, (0.0, []))
                    with contextlib.suppress(StoreError):
                        replicas = await self._look_up(service)
                    self._cache[service.name] = (time.monotonic(), replicas)
        return self._cache[service.name][1]

    async def _look_up(self, service: Service[Any]) -> list[Replica]:
        replicas = await self._store.replicas.live(service.name)
        reachable = [replica for replica in replicas if replica.scope in ("", self._scope)]
        channels = self._channels[service.name]
        for address in set(channels) - {replica.address for replica in reachable}:
            if address in channels and not self._calls_in_flight[channels[address]]:
                departed = channels.pop(address)
                del self._calls_in_flight[departed]
                await departed.close()
        return reachable

    async def _send(
        self, service: Service[StubT], replica: Replica, send: Callable[[StubT], Awaitable[T]]
    ) -> T:
        channels, address = self._channels[service.name], replica.address
        if address not in channels:
            channels[address] = open_channel(address, self._tls if replica.uses_tls else None)
        channel = channels[address]
        self._calls_in_flight[channel] += 1
        try:
            return await send(service.stub(channel))
        finally:
            self._calls_in_flight[channel] -= 1
