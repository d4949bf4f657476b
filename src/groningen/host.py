"""Runs services in this process. `tune`, `demo` and `serve` differ only in where they listen."""

import asyncio
import contextlib
import importlib
import secrets
import socket
from collections.abc import AsyncIterator, Collection, Sequence
from dataclasses import dataclass
from typing import Any

from groningen.rpc.peers import Peers
from groningen.rpc.server import serving
from groningen.rpc.services import CONSOLE, SERVICES, Service
from groningen.rpc.surroundings import Surroundings
from groningen.state_folder import StateFolder
from groningen.store import Store, StoreError, embedded_redis, open_store
from groningen.store.replicas import HEARTBEAT_SECONDS
from groningen.v1.replica_pb2 import Replica

_ANY_ADDRESS = ("0.0.0.0", "[::]")


@dataclass(frozen=True)
class Endpoint:
    host: str
    # 0 for any that is free.
    port: int
    # Besides the token that services share through the store.
    tokens: Collection[str] = ()


@contextlib.asynccontextmanager
async def embedded_services(state: StateFolder, redis_url: str | None) -> AsyncIterator[str]:
    """All six on Unix sockets, serving only this state folder. Gives the console's address."""
    async with contextlib.AsyncExitStack() as stack:
        surroundings = await _surroundings(stack, state, redis_url, state.id, {"command"})
        addresses = {}
        for service in SERVICES.values():
            addresses[service] = "unix:" + state.socket_path("sockets", f"{service.name}.sock")
        servicers = await _start(stack, addresses, surroundings)
        for service, servicer in servicers.items():
            await stack.enter_async_context(serving({service: servicer}, addresses[service]))
        await stack.enter_async_context(_registered(surroundings, addresses))
        yield addresses[CONSOLE]


@contextlib.asynccontextmanager
async def shared_services(
    services: Sequence[Service[Any]],
    endpoint: Endpoint,
    state: StateFolder | None,
    redis_url: str | None,
    drivers: Collection[str],
) -> AsyncIterator[str]:
    """On one TCP port, for every user of the store. Gives their address.

    An executor needs a state folder, and so does the embedded store.
    """
    async with contextlib.AsyncExitStack() as stack:
        surroundings = await _surroundings(stack, state, redis_url, "", drivers)
        tokens = [await surroundings.store.replicas.service_token(), *endpoint.tokens]
        servicers = await _start(stack, services, surroundings)
        port = await stack.enter_async_context(
            serving(servicers, f"{endpoint.host}:{endpoint.port}", tokens)
        )
        host = socket.gethostname() if endpoint.host in _ANY_ADDRESS else endpoint.host
        address = f"{host}:{port}"
        await stack.enter_async_context(_registered(surroundings, dict.fromkeys(services, address)))
        yield address


async def _surroundings(
    stack: contextlib.AsyncExitStack,
    state: StateFolder | None,
    redis_url: str | None,
    scope: str,
    drivers: Collection[str],
) -> Surroundings:
    if redis_url is None:
        assert state is not None
        redis_url = await stack.enter_async_context(embedded_redis(state))
    store = await stack.enter_async_context(open_store(redis_url))
    peers = Peers(store, await store.replicas.service_token(), scope)
    stack.push_async_callback(peers.close)
    return Surroundings(
        store=store,
        peers=peers,
        replica_name=state.id if state else secrets.token_hex(6),
        scope=scope,
        work_folder=state.private("trials") if state else None,
        drivers=frozenset(drivers),
    )


async def _start(
    stack: contextlib.AsyncExitStack, services: Collection[Service[Any]], surroundings: Surroundings
) -> dict[Service[Any], object]:
    """Imports only the services asked for, so that a lone extractor stays small."""
    servicers = {}
    for service in services:
        module = importlib.import_module(f"groningen.services.{service.name}.servicer")
        servicers[service] = await stack.enter_async_context(module.running(surroundings))
    return servicers


@contextlib.asynccontextmanager
async def _registered(
    surroundings: Surroundings, addresses: dict[Service[Any], str]
) -> AsyncIterator[None]:
    store = surroundings.store
    replicas = [
        Replica(
            service=service.name,
            name=surroundings.replica_name,
            address=address,
            scope=surroundings.scope,
        )
        for service, address in addresses.items()
    ]
    await store.replicas.announce(replicas)
    heartbeat = asyncio.create_task(_beat(store, replicas))
    try:
        yield
    finally:
        heartbeat.cancel()
        with contextlib.suppress(StoreError):
            await store.replicas.withdraw(replicas)


async def _beat(store: Store, replicas: list[Replica]) -> None:
    while True:
        await asyncio.sleep(HEARTBEAT_SECONDS)
        with contextlib.suppress(StoreError):
            await store.replicas.announce(replicas)
