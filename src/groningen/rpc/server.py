"""Runs a gRPC server with health checks, reflection and tracing."""

import contextlib
from collections.abc import AsyncIterator, Mapping
from dataclasses import dataclass
from typing import Any

import grpc
from grpc_health.v1 import health, health_pb2, health_pb2_grpc
from grpc_reflection.v1alpha import reflection
from opentelemetry.instrumentation.grpc import aio_server_interceptor, filters

from groningen.errors import InputError
from groningen.rpc.access import Caller, Tokens
from groningen.rpc.channels import MAX_MESSAGE_BYTES
from groningen.rpc.interceptor import HEALTH_SERVICE, AccessInterceptor
from groningen.rpc.services import Service
from groningen.rpc.tls import Tls

_GRACE_SECONDS = 1.0
_OPTIONS = [
    ("grpc.max_receive_message_length", MAX_MESSAGE_BYTES),
    # Otherwise two servers silently share a port.
    ("grpc.so_reuseport", 0),
    # Callers ping during long, quiet streams; see `channels.py`.
    ("grpc.http2.min_ping_interval_without_data_ms", 5_000),
]


@dataclass(frozen=True)
class Server:
    port: int
    health: health.aio.HealthServicer


@contextlib.asynccontextmanager
async def serving(
    servicers: Mapping[Service[Any], object],
    address: str,
    tokens: Tokens | Caller,
    tls: Tls | None = None,
) -> AsyncIterator[Server]:
    """Serve the services at HOST:PORT or unix:PATH for the length of the `with` block."""
    tracing: Any = aio_server_interceptor
    not_health = filters.negate(filters.health_check())
    server = grpc.aio.server(
        interceptors=[tracing(filter_=not_health), AccessInterceptor(tokens)], options=_OPTIONS
    )
    checks = health.aio.HealthServicer()
    health_pb2_grpc.add_HealthServicer_to_server(checks, server)
    for service, servicer in servicers.items():
        service.add_to_server(servicer, server)
        await checks.set(service.proto_name, health_pb2.HealthCheckResponse.SERVING)
    names = [service.proto_name for service in servicers]
    reflection.enable_server_reflection([*names, HEALTH_SERVICE, reflection.SERVICE_NAME], server)
    try:
        if tls and tls.certificate:
            port = server.add_secure_port(address, tls.server_credentials())
        else:
            port = server.add_insecure_port(address)
    except RuntimeError:
        raise InputError(f"can't listen on {address}: it is in use, or not this host's") from None
    await server.start()
    try:
        yield Server(port, checks)
    finally:
        await checks.enter_graceful_shutdown()
        await server.stop(_GRACE_SECONDS)
