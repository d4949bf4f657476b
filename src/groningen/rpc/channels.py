"""Opens gRPC channels with the options that all callers share."""

from typing import Any

import grpc
from opentelemetry.instrumentation.grpc import aio_client_interceptors

from groningen.rpc.tls import Tls

# A search history of 10,000 trials, with that of its warm start, is past gRPC's usual 4 MB.
MAX_MESSAGE_BYTES = 32 << 20
_OPTIONS = [
    ("grpc.max_receive_message_length", MAX_MESSAGE_BYTES),
    # Services reach each other directly. A proxy in the environment is meant for the internet.
    ("grpc.enable_http_proxy", 0),
    # Notices a frozen or vanished server during a stream that may last a day.
    ("grpc.keepalive_time_ms", 10_000),
    ("grpc.keepalive_timeout_ms", 20_000),
    ("grpc.http2.ping_timeout_ms", 20_000),
    ("grpc.http2.max_pings_without_data", 0),
    # A restarted replica comes back at the same address.
    ("grpc.initial_reconnect_backoff_ms", 100),
    ("grpc.max_reconnect_backoff_ms", 1_000),
]


def open_channel(address: str, tls: Tls | None = None, *, traced: bool = True) -> grpc.aio.Channel:
    tracing: Any = aio_client_interceptors
    interceptors = tracing() if traced else None
    if tls:
        credentials = tls.channel_credentials()
        return grpc.aio.secure_channel(address, credentials, _OPTIONS, interceptors=interceptors)
    return grpc.aio.insecure_channel(address, _OPTIONS, interceptors=interceptors)


def bearer(token: str) -> tuple[tuple[str, str], ...]:
    return (("authorization", f"Bearer {token}"),)
