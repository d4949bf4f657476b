"""Registers this process's replicas, and reports their load with a periodic heartbeat."""

import asyncio
import contextlib
import platform
import re
import secrets
import socket
from collections.abc import AsyncIterator
from pathlib import Path
from typing import Any

from google.protobuf.timestamp_pb2 import Timestamp

from groningen.host.startup import Servicers
from groningen.processes import limits
from groningen.rpc.service_context import Drainable, ServiceContext
from groningen.rpc.services import EXECUTOR, Service
from groningen.sizes import GIB
from groningen.store import StoreError
from groningen.store.replicas import HEARTBEAT_SECONDS
from groningen.v1.fleet_pb2 import HostOffer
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
            offer=_detect_offer(context) if service == EXECUTOR else None,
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


def _detect_offer(context: ServiceContext) -> HostOffer:
    """Return the CPUs, memory and attributes that this executor offers, detecting any not given."""
    cpu_count, memory_bytes = limits.cpu_count(), limits.total_memory_bytes()
    cpu_count = min(cpu_count, len(context.offer.isolation.cores) or cpu_count)
    model = re.search(r"^model name\s*: (.+)", Path("/proc/cpuinfo").read_text(), re.MULTILINE)
    attributes = {
        "host": socket.gethostname(),
        "cpu_model": model[1] if model else platform.machine(),
        "size": f"{cpu_count} CPUs, {memory_bytes / GIB:.0f} GB",
    }
    whole = HostOffer(cpu_count=cpu_count, memory_bytes=memory_bytes, attributes=attributes)
    whole.MergeFrom(context.offer.host)
    whole.attributes["executor"] = context.replica_name
    return whole
