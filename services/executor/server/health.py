"""Runs a server's readiness probe: an HTTP request, a gRPC check, a connection or a command."""

import asyncio
import errno
import os
from typing import Any

import aiohttp
import grpc
from grpc_health.v1 import health_pb2, health_pb2_grpc

from groningen.config.checks.server import parse_address
from groningen.errors import MeasurementError
from groningen.messages import seconds_of
from groningen.services.executor.programs import run_briefly
from groningen.v1.config_pb2 import Readiness, ServerConfig

# A server counts as dead only after this many failed probes in a row.
FATAL_FAILURE_COUNT = 3
_MIN_PROBE_SECONDS = 3.0
_MAX_PROBE_SECONDS = 30.0


async def probe_failure(server: ServerConfig, cwd: str) -> str:
    """Run the server's readiness probe, unless it is a log line. Return why it failed, or ""."""
    interval = seconds_of(server.poll_interval)
    seconds = min(max(interval, _MIN_PROBE_SECONDS), _MAX_PROBE_SECONDS)
    try:
        if server.ready.command:
            await run_briefly("its probe", server.ready.command, cwd, seconds)
            return ""
        async with asyncio.timeout(seconds):
            return await _ask(server.ready)
    except TimeoutError:
        return f"its probe got no answer within {seconds:g} s"
    except MeasurementError as error:
        return str(error)


async def _ask(ready: Readiness) -> str:
    if ready.http_url:
        return await _ask_http(ready.http_url)
    if ready.grpc_address:
        return await _ask_grpc(*parse_address(ready.grpc_address))
    if ready.tcp_address:
        return await _connect(*parse_address(ready.tcp_address)[:2])
    return ""


async def _ask_http(url: str) -> str:
    """Probe the URL on a new connection, as an old one can't show that the server accepts more."""
    try:
        async with aiohttp.request("GET", url, allow_redirects=False) as response:
            await response.content.read(1 << 16)
            problem = f"{response.url.path} answers with status {response.status}"
            return "" if response.ok else problem
    except aiohttp.ClientConnectorError as error:
        return _no_connection(error.host, error.port, error.os_error)
    except aiohttp.ClientError as error:
        return f"its probe got no HTTP answer ({type(error).__name__})"


async def _ask_grpc(host: str, port: int, service: str) -> str:
    # A shared connection would remember an earlier refusal, and back off.
    options = [("grpc.use_local_subchannel_pool", 1), ("grpc.enable_http_proxy", 0)]
    async with grpc.aio.insecure_channel(f"{host}:{port}", options) as channel:
        try:
            stub: Any = health_pb2_grpc.HealthStub(channel)
            answer = await stub.Check(health_pb2.HealthCheckRequest(service=service))
        except grpc.aio.AioRpcError as error:
            return f"{host}:{port} fails its gRPC health check with {error.code().name}"
    status = health_pb2.HealthCheckResponse.ServingStatus.Name(answer.status)
    return "" if status == "SERVING" else f"{host}:{port} is {status}"


async def _connect(host: str, port: int) -> str:
    try:
        _, writer = await asyncio.open_connection(host.strip("[]"), port)
    except OSError as error:
        return _no_connection(host, port, error)
    writer.close()
    return ""


def _no_connection(host: str, port: int | None, error: OSError) -> str:
    is_the_systems = type(error).__module__ == "builtins"
    cause = os.strerror(error.errno or errno.ECONNREFUSED) if is_the_systems else str(error)
    return f"{host}:{port} takes no connection ({cause})"
