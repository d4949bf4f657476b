"""The HTTP port: Prometheus metrics, and a health check."""

import asyncio
import contextlib
import socket
import ssl
from collections.abc import AsyncIterator, Callable, Iterator

import prometheus_client
import uvicorn
from starlette.applications import Starlette
from starlette.requests import Request
from starlette.responses import PlainTextResponse, Response
from starlette.routing import Route

from groningen.errors import InputError, LimitError, UnauthenticatedError
from groningen.rpc.access import Tokens
from groningen.rpc.tls import Tls


class _Server(uvicorn.Server):
    @contextlib.contextmanager
    def capture_signals(self) -> Iterator[None]:
        """They are the whole process's to handle."""
        yield


@contextlib.asynccontextmanager
async def serving_http(
    host: str, port: int, tokens: Tokens, tls: Tls | None, is_healthy: Callable[[], bool]
) -> AsyncIterator[int]:
    """Gives the port that was bound."""

    async def health(request: Request) -> Response:
        return PlainTextResponse("ok\n") if is_healthy() else PlainTextResponse("draining\n", 503)

    async def metrics(request: Request) -> Response:
        try:
            caller = tokens.admit(request.headers.get("authorization", ""))
        except UnauthenticatedError as error:
            return PlainTextResponse(f"{error}\n", 401, {"WWW-Authenticate": "Bearer"})
        except LimitError as error:
            return PlainTextResponse(f"{error}\n", 429)
        if caller.users or caller.clusters:
            return PlainTextResponse("the metrics are of all users and clusters\n", 403)
        text = await asyncio.to_thread(prometheus_client.generate_latest)
        return Response(text, media_type=prometheus_client.CONTENT_TYPE_LATEST)

    app = Starlette(routes=[Route("/healthz", health), Route("/metrics", metrics)])
    config = uvicorn.Config(
        app, log_config=None, access_log=False, lifespan="off", timeout_graceful_shutdown=1
    )
    if tls and tls.certificate:
        config.ssl_certfile, config.ssl_keyfile = str(tls.certificate), str(tls.key)
        if tls.requires_client_certificate:
            config.ssl_ca_certs, config.ssl_cert_reqs = str(tls.authority), ssl.CERT_REQUIRED
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = socket.create_server((host.strip("[]"), port), family=family)
    except OSError as error:
        raise InputError(f"can't listen on {host}:{port}: {error.strerror}") from None
    server = _Server(config)
    with listener:
        task = asyncio.create_task(server.serve([listener]))
        try:
            yield listener.getsockname()[1]
        finally:
            server.should_exit = True
            await asyncio.wait([task])
