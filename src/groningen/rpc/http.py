"""Serves the HTTP port: Prometheus metrics, a health check, and a console's pages."""

import asyncio
import contextlib
import socket
import ssl
from collections.abc import AsyncIterator, Callable, Iterator, Sequence
from dataclasses import dataclass

import prometheus_client
import uvicorn
from starlette.applications import Starlette
from starlette.requests import Request
from starlette.responses import PlainTextResponse, Response
from starlette.routing import Route

from groningen.errors import DeniedError, InputError, LimitError, UnauthenticatedError
from groningen.rpc.access import Tokens
from groningen.rpc.channels import Tls


@dataclass(frozen=True)
class HttpPort:
    host: str
    # The port numbers to try, in order. 0 means any free port.
    numbers: tuple[int, ...]
    tls: Tls | None = None
    is_draining: Callable[[], bool] = lambda: False

    def url(self, host: str, number: int) -> str:
        return f"{'https' if self.tls and self.tls.certificate else 'http'}://{host}:{number}"


class _Server(uvicorn.Server):
    @contextlib.contextmanager
    def capture_signals(self) -> Iterator[None]:
        """Install no signal handlers, since the process handles its signals itself."""
        yield


@contextlib.asynccontextmanager
async def serving_http(
    port: HttpPort, tokens: Tokens, routes: Sequence[Route] = ()
) -> AsyncIterator[int]:
    """Serve HTTP for the length of the `with` block, and yield the port that was bound."""

    async def health(request: Request) -> Response:
        if port.is_draining():
            return PlainTextResponse("draining\n", 503)
        return PlainTextResponse("ok\n")

    async def metrics(request: Request) -> Response:
        try:
            caller = tokens.admit(request.headers.get("authorization", ""))
        except UnauthenticatedError as error:
            return PlainTextResponse(f"{error}\n", 401, {"WWW-Authenticate": "Bearer"})
        except DeniedError as error:
            return PlainTextResponse(f"{error}\n", 403)
        except LimitError as error:
            return PlainTextResponse(f"{error}\n", 429)
        if caller.users or caller.clusters:
            return PlainTextResponse("the metrics are of all users and clusters\n", 403)
        text = await asyncio.to_thread(prometheus_client.generate_latest)
        return Response(text, media_type=prometheus_client.CONTENT_TYPE_LATEST)

    app = Starlette(routes=[Route("/healthz", health), Route("/metrics", metrics), *routes])
    config = uvicorn.Config(
        app, log_config=None, access_log=False, lifespan="off", timeout_graceful_shutdown=1
    )
    if (tls := port.tls) and tls.certificate:
        config.ssl_certfile, config.ssl_keyfile = str(tls.certificate), str(tls.key)
        if tls.requires_client_certificate:
            config.ssl_ca_certs, config.ssl_cert_reqs = str(tls.authority), ssl.CERT_REQUIRED
    server = _Server(config)
    with _listen(port.host, port.numbers) as listener:
        task = asyncio.create_task(server.serve([listener]))
        try:
            yield listener.getsockname()[1]
        finally:
            server.should_exit = True
            await asyncio.wait([task])


def _listen(host: str, numbers: Sequence[int]) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    for number in numbers:
        try:
            return socket.create_server((host.strip("[]"), number), family=family)
        except OSError as error:
            problem = f"can't listen on {host}:{number}: {error.strerror}"
    raise InputError(problem)
