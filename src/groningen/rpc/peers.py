"""Calls another service: finds a live replica, and tries others when one doesn't answer."""

from __future__ import annotations

import asyncio
import itertools
import random
from collections import defaultdict
from collections.abc import Awaitable, Callable
from typing import Any, TypeVar

import grpc

from groningen.errors import UnavailableError
from groningen.rpc.channels import bearer, open_channel
from groningen.rpc.services import Service, StubT
from groningen.rpc.status import to_error
from groningen.store import Store
from groningen.v1.replica_pb2 import Replica

RequestT = TypeVar("RequestT")
ResponseT = TypeVar("ResponseT")

# Together longer than a dead replica stays in the registry.
_RETRY_DELAYS = (0, 0, 0.1, 0.2, 0.5, 1, 2, 2, 2, 2, 2)


class Peers:
    """Every call that goes through here must be safe to repeat."""

    def __init__(self, store: Store, token: str, scope: str = "") -> None:
        self._store = store
        self._scope = scope
        self.metadata = bearer(token)
        self._channels: defaultdict[str, dict[str, grpc.aio.Channel]] = defaultdict(dict)
        self._turns: defaultdict[str, itertools.count[int]] = defaultdict(
            lambda: itertools.count(random.SystemRandom().randrange(1 << 16))
        )
        self._calls_in_flight: defaultdict[grpc.aio.Channel, int] = defaultdict(int)

    async def call(
        self,
        service: Service[StubT],
        method: Callable[[StubT], grpc.aio.UnaryUnaryMultiCallable[RequestT, ResponseT]],
        request: RequestT,
        *,
        replica: str = "",
        timeout: float = 60,
    ) -> ResponseT:
        """Raises the GroningenError that the service raised, or UnavailableError."""
        return await self.attempt(
            service,
            lambda stub: method(stub)(request, timeout=timeout, metadata=self.metadata),
            replica=replica,
        )

    async def attempt(
        self,
        service: Service[StubT],
        send: Callable[[StubT], Awaitable[ResponseT]],
        *,
        replica: str = "",
    ) -> ResponseT:
        """Like `call`, for calls that need more than one request message."""
        trouble = "none is running"
        failed: set[str] = set()
        for delay in _RETRY_DELAYS:
            await asyncio.sleep(delay)
            live = await self._live(service)
            if not (suitable := [each for each in live if replica in ("", each.name)]):
                continue
            chosen = self._choose([r for r in suitable if r.address not in failed] or suitable)
            try:
                return await self._send(service, chosen.address, send)
            except grpc.aio.AioRpcError as failure:
                error = to_error(failure)
                if not isinstance(error, UnavailableError):
                    raise error from None
                trouble = str(error)
                failed.add(chosen.address)
        raise UnavailableError(f"no {service.name} {replica}".strip() + f" answers: {trouble}")

    async def close(self) -> None:
        for channels in self._channels.values():
            for channel in channels.values():
                await channel.close()

    async def _live(self, service: Service[Any]) -> list[Replica]:
        replicas = await self._store.replicas.live(service.name)
        reachable = [replica for replica in replicas if replica.scope in ("", self._scope)]
        channels = self._channels[service.name]
        for address in set(channels) - {replica.address for replica in reachable}:
            if address in channels and not self._calls_in_flight[channels[address]]:
                departed = channels.pop(address)
                del self._calls_in_flight[departed]
                await departed.close()
        return reachable

    def _choose(self, replicas: list[Replica]) -> Replica:
        return replicas[next(self._turns[replicas[0].service]) % len(replicas)]

    async def _send(
        self, service: Service[StubT], address: str, send: Callable[[StubT], Awaitable[ResponseT]]
    ) -> ResponseT:
        channels = self._channels[service.name]
        if address not in channels:
            channels[address] = open_channel(address)
        channel = channels[address]
        self._calls_in_flight[channel] += 1
        try:
            return await send(service.stub(channel))
        finally:
            self._calls_in_flight[channel] -= 1
