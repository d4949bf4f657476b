"""Registers this process's replicas, and reports their load with a periodic heartbeat."""

import asyncio
import contextlib
import secrets
from collections.abc import AsyncIterator
from typing import Any

from google.protobuf.timestamp_pb2 import Timestamp

from groningen.host.offers import detect_offer
from groningen.host.startup import Servicers
from groningen.rpc.service_context import Drainable, ServiceContext
from groningen.rpc.services import EXECUTOR, Service
from groningen.store import StoreError
from groningen.store.replicas import HEARTBEAT_SECONDS
from groningen.v1.replica_pb2 import Replica


@contextlib.asynccontextmanager
async def registered(
    context: ServiceContext,
    addresses: dict[Service[Any], str],
    servicers: Servicers,
    uses_tls: bool = False,
) -> AsyncIterator[None]:
    registry, incarnation = context.store.replicas, secrets.token_hex(6)
    started = Timestamp()
    started.GetCurrentTime()
    replicas = [
        Replica(
            service=service.name,
            name=context.replica_name,
            address=address,
            scope=context.scope,
            incarnation=incarnation,
            uses_tls=uses_tls,
            clusters=context.offer.clusters,
            drivers=context.offer.drivers,
            start_time=started,
            offer=detect_offer(context.offer, context.replica_name)
            if service == EXECUTOR
            else None,
        )
        for service, address in addresses.items()
    ]

    async def announce() -> None:
        for service, replica in zip(addresses, replicas, strict=True):
            if isinstance(servicer := servicers[service], Drainable):
                replica.load.CopyFrom(servicer.load())
        await registry.announce(replicas)

    async def beat() -> None:
        while True:
            await asyncio.sleep(HEARTBEAT_SECONDS)
            with contextlib.suppress(StoreError):
                await announce()

    await announce()
    heartbeat = asyncio.create_task(beat())
    try:
        yield
    finally:
        heartbeat.cancel()
        with contextlib.suppress(StoreError):
            await registry.withdraw(replicas)
